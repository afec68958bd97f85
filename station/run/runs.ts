// Starts, resumes and stops runs.
import { randomUUID } from 'node:crypto';
import { sha256 } from '../../schemas/digest.js';
import type { Manifest } from '../../schemas/documents.js';
import { problem, StationError, type Problem } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { RunEvent, RunFact, Usage } from '../../schemas/run.js';
import type { ToolCallContext } from '../environment/tool-call.js';
import { revokedProblem } from '../registry/revocations.js';
import type { Station } from '../station.js';
import { drive, endFacts } from './driver.js';
import { RunLog, type Guest, type RunRecord } from './log.js';
import { apply, replay } from './state.js';

/** A plugin that a library caller adds to one run. It needs a grant from git, and no manifest there. */
export interface Addition {
  manifest: Manifest;
  bytes: Uint8Array;
  config?: Json;
}

export interface RunRequest {
  environment: string;
  task: string;
  allocation: string;
  caller: string;
  additions: Addition[];
}

export interface RunListener {
  /** Aborting it cancels the run. */
  signal: AbortSignal;
  onEvent(event: RunEvent, run: string): void;
  onInvocation: ToolCallContext['onInvocation'];
}

export interface RunResult extends RunRecord {
  output: string | null;
  error: Problem | null;
  steps: number;
  usage: Usage;
  /** Set once the conversation has been deleted. The answer and the number of steps are then unknown. */
  data?: 'not_kept';
}

const PAUSED = problem('run_paused', 'the station stopped while the run was going on');

export function resultOf(record: RunRecord, events: RunEvent[]): RunResult {
  const { end, step, usage } = replay(events);
  const last = events.at(-1);
  return {
    ...record,
    output: end?.output ?? null,
    error: last?.type === 'paused' ? last.error : (end?.error ?? null),
    steps: step,
    usage: end?.usage ?? usage,
    ...(events[0]?.type === 'run_ended' && { data: 'not_kept' }),
  };
}

export class Runs {
  readonly log: RunLog;
  readonly #going = new Map<string, { allocation: string; stop: AbortController; over: Promise<unknown> }>();

  constructor(private readonly station: Station) {
    this.log = new RunLog(station.store);
  }

  /** Settles when the run has ended or paused. It rejects only if the run could not be recorded. */
  async start(
    { environment, task, allocation, caller, additions }: RunRequest,
    listener: RunListener,
  ): Promise<RunResult> {
    const { environments, allocations, store } = this.station;
    if (Buffer.byteLength(task) > LIMITS.document_bytes)
      throw new StationError('input_invalid', `the task is larger than ${LIMITS.document_bytes} bytes`);
    const instructions = environments.require(environment).agent?.instructions ?? null;
    allocations.open(allocation);
    const guests: Guest[] = [];
    for (const addition of additions) guests.push(await this.#admit(addition, listener.signal));
    this.#requireRoom();
    const record: RunRecord = {
      id: randomUUID(),
      environment,
      allocation,
      caller,
      state: 'running',
      started_at: new Date().toISOString(),
    };
    const events = store.transaction(() => {
      this.log.create(record, guests);
      return this.log.append(record.id, [{ type: 'run_started', environment, task, instructions }]);
    });
    return this.#go(record, events, listener);
  }

  async resume(id: string, listener: RunListener): Promise<RunResult> {
    const record = this.log.get(id);
    if (record.state !== 'paused') throw new StationError('run_not_paused', `the run ${id} is ${record.state}`);
    this.station.allocations.open(record.allocation);
    this.#requireRoom();
    return this.#go(record, this.log.append(id, [{ type: 'resumed' }]), listener);
  }

  /** Whether `id` is a run that had not ended. */
  async cancel(id: string, reason: StationError): Promise<boolean> {
    const going = this.#going.get(id);
    going?.stop.abort(reason);
    await going?.over;
    if (going || !this.log.isPaused(id)) return going !== undefined;
    this.log.append(id, endFacts(replay(this.log.events(id)), 'cancelled', reason.problem));
    this.#dropUnkeptData(id);
    return true;
  }

  /** The id of a run that is going on in this allocation, if any is. */
  using(allocation: string): string | undefined {
    return [...this.#going].find(([, run]) => run.allocation === allocation)?.[0];
  }

  pauseAll(): void {
    for (const { stop } of this.#going.values()) stop.abort(StationError.from(PAUSED));
  }

  /** Only a new owner may call this: whatever still reads as running died with the owner before it. */
  recover(): void {
    for (const id of this.log.running()) this.log.append(id, [{ type: 'paused', error: PAUSED }]);
  }

  /** A run needs its conversation until it has ended. That holds the inputs and outputs of all its plugins. */
  #dropUnkeptData(id: string): void {
    const plugins = this.log.events(id).flatMap((event) => (event.type === 'resolved' ? event.cast : []));
    const { registry, records } = this.station;
    if (records.anyUnkept(`run:${id}`) || plugins.some(({ plugin }) => !registry.keepsData(plugin)))
      this.log.dropData(id);
  }

  #requireRoom(): void {
    if (this.#going.size >= LIMITS.runs_at_once)
      throw new StationError('queue_full', `${this.#going.size} runs are already going on`);
  }

  async #admit({ manifest, bytes, config }: Addition, signal: AbortSignal): Promise<Guest> {
    const { registry, artifacts } = this.station;
    const policy = registry.guestPolicy(manifest.id);
    if (!policy || policy.grant.disabled)
      throw new StationError('grant_missing', `${manifest.id} needs a grant in git, and no manifest there`, {
        hint: 'the grant must not be disabled, and a new one waits while the station is suspended or in a blackout window',
      });
    const revocation = registry.revocations.of(manifest.id);
    if (revocation) throw StationError.from(revokedProblem(manifest.id, revocation));
    if (bytes.length > LIMITS.artifact_bytes)
      throw new StationError('artifact_too_large', `${manifest.id} is over ${LIMITS.artifact_bytes} bytes`);
    if (sha256(bytes) !== manifest.sha256)
      throw new StationError('digest_mismatch', `the bytes of ${manifest.id} differ from its pin`);
    artifacts.put(bytes);
    return {
      manifest,
      config,
      generation: registry.install(manifest, await this.station.admit(manifest, policy.grant, signal), null),
    };
  }

  async #go({ id, allocation }: RunRecord, fresh: RunEvent[], listener: RunListener): Promise<RunResult> {
    const state = replay(this.log.events(id));
    const stop = new AbortController();
    const cancel = (): void => stop.abort(new StationError('cancelled', 'the caller cancelled the run'));
    const commit = (facts: RunFact[]): void => {
      for (const event of this.log.append(id, facts)) {
        apply(state, event);
        listener.onEvent(event, id);
      }
    };
    if (listener.signal.aborted) cancel();
    listener.signal.addEventListener('abort', cancel);
    for (const event of fresh) listener.onEvent(event, id);

    const over = drive({
      station: this.station,
      allocation,
      caller: `run:${id}`,
      signal: stop.signal,
      onInvocation: listener.onInvocation,
      state,
      guests: this.log.guests(id),
      commit,
    });
    this.#going.set(id, { allocation, stop, over: over.catch(() => {}) });
    try {
      await over;
      const result = resultOf(this.log.get(id), this.log.events(id));
      if (result.state !== 'paused') this.#dropUnkeptData(id);
      return result;
    } finally {
      this.#going.delete(id);
      listener.signal.removeEventListener('abort', cancel);
    }
  }
}
