// Calls that a tool gate has made wait for an operator.
import { randomUUID } from 'node:crypto';
import { unlessAborted } from '../../schemas/abort.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { Shares } from '../../schemas/shares.js';
import type { Approval } from '../invoke/records.js';
import { isShortFor } from '../store/short-ids.js';

export interface WaitingCall {
  id: string;
  /** The id under which the call is recorded. It is not `id`, since one call can wait more than once. */
  invocation: string;
  environment: string;
  tool: string;
  input: Json;
  allocation: string;
  caller: string;
  /** The plugin whose tool gate asked for approval. `reason` is what it said. */
  gate: string;
  reason: string | null;
  since: string;
}

type OperatorWord = Pick<Approval, 'decision' | 'by' | 'why'>;

export class Approvals {
  readonly #waiting = new Map<string, { call: WaitingCall; decide: (outcome: OperatorWord | StationError) => void }>();
  readonly #places = new Shares();

  list(): WaitingCall[] {
    return [...this.#waiting.values()].map(({ call }) => call);
  }

  /** The call whose id starts with `given`, if only one's does. */
  find(given: string): WaitingCall | undefined {
    const [call, other] = this.list().filter(({ id }) => isShortFor(given, id));
    return other ? undefined : call;
  }

  get(given: string): WaitingCall {
    const call = this.find(given);
    if (!call) throw new StationError('approval_unknown', `no call ${given} waits for approval`);
    return call;
  }

  /** Gives the operator's decision. It rejects after the time limit, and when the caller gives up. */
  async wait(
    what: Omit<WaitingCall, 'id' | 'since'>,
    signal: AbortSignal,
    onWait: (call: WaitingCall) => void,
  ): Promise<Approval> {
    const release = this.#places.take(what.caller, LIMITS.waiting_approvals);
    if (!release) throw new StationError('queue_full', `${this.#places.total} calls already wait for approval`);
    const call = { id: randomUUID().slice(0, 13), ...what, since: new Date().toISOString() };
    const decided = new Promise<OperatorWord | StationError>((decide) => this.#waiting.set(call.id, { call, decide }));
    const late = `nobody approved it within ${LIMITS.approval_wait_ms / 60_000} minutes`;
    const timer = setTimeout(
      () => this.decide(call.id, new StationError('approval_denied', late)),
      LIMITS.approval_wait_ms,
    );
    try {
      onWait(call);
      const outcome = await unlessAborted(decided, signal).catch(
        () => new StationError('cancelled', 'the call was cancelled while it waited for approval'),
      );
      if (outcome instanceof StationError) throw outcome;
      return { gate: call.gate, ...outcome, at: new Date().toISOString() };
    } finally {
      clearTimeout(timer);
      release();
      this.#waiting.delete(call.id);
    }
  }

  decide(id: string, outcome: OperatorWord | StationError): void {
    this.#waiting.get(id)?.decide(outcome);
    this.#waiting.delete(id);
  }

  /** Fails every waiting call, since nobody could approve one while the owner shuts down. */
  abandonAll(): void {
    for (const { decide } of this.#waiting.values())
      decide(new StationError('owner_leaving', 'the station stopped while the call waited for approval'));
  }
}
