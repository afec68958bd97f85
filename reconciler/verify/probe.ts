// K7. The `probe` service: runs a candidate or its predecessor in a disposable station that has no real services.
import { sha256 } from '../../schemas/digest.js';
import type { ProbeRequest } from '../../schemas/documents.js';
import { nextAfter, type Problem, problem, problemOf, StationError } from '../../schemas/errors.js';
import { isProbeRequest } from '../../schemas/generated/validators.js';
import type { Comparison, Probe, ProbeFailure } from '../../schemas/verifier.js';
import type { DisposableStation } from '../../station/disposable.js';
import type { Station } from '../../station/station.js';
import { confirmingTimeouts } from '../../station/timeouts.js';
import type { PreparedChange } from '../plan/proposal.js';
import { CaseStation } from './case.js';
import { probeRun, readRun } from './probe-run.js';
import { compare } from './replay/compare.js';
import type { Build } from './toolchain.js';

export class ProbeService {
  /** The first fault that was the station's and not the plugin's. No verdict that follows one may stand (R9). */
  outage: Problem | undefined;
  /** Set once the verifier has had samples replayed. */
  comparison: Comparison | undefined;
  #comparing: Promise<Comparison> | undefined;
  #cases: CaseStation | undefined;

  /** `accept` are the lines of the suite. It is undefined for a verifier that may not use samples. */
  constructor(
    private readonly parent: Station,
    private readonly prepared: PreparedChange,
    private readonly build: (signal: AbortSignal) => Promise<Build>,
    private readonly accept: string[] | undefined,
  ) {}

  get #caseStation(): CaseStation {
    return (this.#cases ??= new CaseStation(this.parent));
  }

  get #station(): DisposableStation {
    return this.#caseStation.station;
  }

  readonly serve = async (request: unknown, signal: AbortSignal): Promise<Probe[keyof Probe]> => {
    if (!isProbeRequest(request))
      throw new StationError(
        'request_invalid',
        'probe takes { do: remove | describe | build | compare }, { do: install, subject }, { do: invoke, command }, { do: run, script } or { do: replay, run }',
      );
    switch (request.do) {
      case 'install':
        return this.#install(request.subject, signal);
      case 'remove':
        this.#station.registry.switch([{ plugin: this.prepared.plugin }], this.prepared.receipt.commit);
        return null;
      case 'describe':
        return this.#describe(signal);
      case 'invoke':
        return this.#invoke(request, signal);
      case 'build':
        return this.#build(signal);
      case 'compare':
        // It runs once, so that asking again gives no further names.
        return (this.#comparing ??= this.#compare(signal));
      case 'run':
        return this.#run(request, signal);
      case 'replay':
        return readRun(this.#station, request.run);
    }
  };

  async close(): Promise<void> {
    await this.#cases?.station.close();
  }

  async #install(subject: 'candidate' | 'predecessor' | 'broken', signal: AbortSignal): Promise<Probe['install']> {
    const documents = subject === 'predecessor' ? this.prepared.before : this.prepared;
    if (!documents) throw new StationError('request_invalid', `${this.prepared.plugin} has no predecessor`);
    const { grant } = documents;
    // The `broken` subject declares a command that it lacks, so that a verifier can see what a failed install leaves behind.
    const manifest =
      subject === 'broken'
        ? { ...documents.manifest, commands: [...documents.manifest.commands, 'probe.absent'] }
        : documents.manifest;
    try {
      this.#station.serve(manifest, grant, await this.#station.admit(manifest, grant, signal));
      return { error: null };
    } catch (error) {
      return { error: this.#failure(problemOf(error), subject === 'candidate') };
    }
  }

  async #describe(signal: AbortSignal): Promise<Probe['describe']> {
    const serving = this.#station.registry.serving(this.prepared.plugin);
    if (!serving) return null;
    const identity = { sha256: serving.manifest.sha256, generation: serving.generation };
    try {
      const description = await this.#station.describe(serving.manifest, serving.grant, signal);
      const fromPins = this.#station.describedFromPins.has(identity.sha256);
      return { ...identity, description, ...(fromPins && { from_pins: true }), error: null };
    } catch (error) {
      return { ...identity, description: null, error: this.#failure(problemOf(error)) };
    }
  }

  async #invoke(request: Extract<ProbeRequest, { do: 'invoke' }>, signal: AbortSignal): Promise<Probe['invoke']> {
    try {
      const result = await this.#caseStation.call(request, signal);
      return { ...result, error: result.error && this.#failure(result.error) };
    } catch (error) {
      return {
        sha256: null,
        output: null,
        error: this.#failure(problemOf(error)),
        files: request.files ?? {},
        fuel: 0,
      };
    }
  }

  /** An error's own message could hold something of a sample. */
  async #compare(signal: AbortSignal): Promise<Comparison> {
    if (!this.accept)
      throw new StationError('request_invalid', 'only a verifier with `uses_samples: true` may compare');
    try {
      return (this.comparison = await compare(this.parent, this.prepared, this.accept, signal));
    } catch (error) {
      const { code } = problemOf(error);
      throw StationError.from((this.outage ??= problem(code, `the replay was stopped by ${code}`)));
    }
  }

  async #run(request: Extract<ProbeRequest, { do: 'run' }>, signal: AbortSignal): Promise<Probe['run']> {
    // A resumed run cannot be made again, so its time-out throws, and the verifier gives no verdict.
    const run = await confirmingTimeouts(
      () => probeRun(this.#station, this.prepared.plugin, request, signal),
      ({ events }) => events.findLast((event) => event.type === 'run_ended')?.error ?? null,
    );
    for (const event of run.events) if ('error' in event && event.error) this.#failure(event.error);
    return run;
  }

  async #build(signal: AbortSignal): Promise<Probe['build']> {
    try {
      const { bytes, ...answer } = await confirmingTimeouts(() => this.build(signal));
      return { ...answer, sha256: bytes ? sha256(bytes) : null, error: null };
    } catch (error) {
      return { exit_code: null, stdout: '', stderr: '', sha256: null, error: this.#failure(problemOf(error)) };
    }
  }

  #failure(found: Problem, decisive = true): ProbeFailure {
    if (decisive && nextAfter(found) === 'wait') this.outage ??= found;
    return { code: found.code, message: found.message };
  }
}
