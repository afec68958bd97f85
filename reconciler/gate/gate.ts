// Only the gate publishes. It takes proposals in their order, and hears the next few while one has its turn.
import { short } from '../../schemas/digest.js';
import { problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Loaded } from '../load/config.js';
import { isCandidate } from '../plan/changes.js';
import { isOutdated } from '../plan/outdated.js';
import { subjectsOf, type Batch } from '../plan/plan.js';
import { Intake, type Head } from './intake.js';
import { recordCancel, recordRefusal } from './outcome.js';
import { Trial, type Court } from './trial.js';

export interface Watch {
  signal: AbortSignal;
  progress(message: string): void;
}

const STOPPED = new StationError('pass_stopped', 'the pass was stopped');

/** The gate for one pass. */
export class Gate {
  readonly #court: Court;
  /** Those under way, oldest first, each with the number of proposals that had landed when it began. */
  readonly #trials = new Map<Trial, number>();
  #landed = 0;

  constructor(
    station: Station,
    ledger: Ledger,
    head: Head,
    private readonly watch: Watch,
  ) {
    this.#court = {
      station,
      ledger,
      head,
      intake: new Intake(station, ledger.verdicts, head),
      progress: (message) => watch.progress(message),
    };
  }

  /** Takes each proposal to its outcome for as long as `wanted` says so, and gives the plugins and environments that were refused. */
  async settle(batches: Batch[], wanted: () => boolean): Promise<Set<string>> {
    const { signal } = this.watch;
    const refused = new Set<string>();
    const stopAll = (): void => this.#trials.forEach((_landed, trial) => trial.stop(STOPPED));
    signal.addEventListener('abort', stopAll);
    try {
      for (let next = 0; wanted() && !signal.aborted;) {
        for (const batch of batches.slice(next, (next += LIMITS.hearings_at_once - this.#trials.size)))
          this.#trials.set(new Trial(this.#court, batch), this.#landed);
        const [trial] = this.#trials.keys();
        if (!trial) break;
        if (await this.#conclude(trial)) this.#landed++;
        else for (const subject of subjectsOf(trial.batch)) refused.add(subject);
        this.#dismiss(trial);
      }
      return refused;
    } finally {
      signal.removeEventListener('abort', stopAll);
      stopAll();
      for (const trial of this.#trials.keys()) await trial.hearing.catch(() => {}).then(() => this.#dismiss(trial));
    }
  }

  /** Without `loaded` the commit is not trusted, and has only taken something away. */
  stopIfOutdated(commit: string, loaded: Loaded | null): void {
    for (const trial of this.#trials.keys()) {
      if (!loaded || isOutdated(trial.batch, loaded))
        trial.stop(new StationError('superseded', `${short(commit)} superseded it`));
    }
  }

  /** Writes the outcome in the ledger, and says whether the proposal landed. */
  async #conclude(trial: Trial): Promise<boolean> {
    const { ledger, head } = this.#court;
    try {
      const refusal = await trial.conclude(this.#trials.get(trial) !== this.#landed);
      if (refusal) recordRefusal(ledger, head, trial.batch, refusal);
      return !refusal;
    } catch (error) {
      if (!trial.signal.aborted) throw error;
      recordCancel(ledger, head, trial.batch.changes, problemOf(trial.signal.reason));
      return false;
    }
  }

  #dismiss(trial: Trial): void {
    const { leases } = this.#court.station;
    this.#trials.delete(trial);
    for (const change of trial.batch.changes) {
      if (change.before) leases.retire(change.before.manifest);
      if (isCandidate(change)) leases.retire(change.manifest);
    }
  }
}
