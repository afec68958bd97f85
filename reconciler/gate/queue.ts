// R5. Proposals go through the gate side by side, so a slow one holds up only those that declare the same commands.
import { unlessAborted } from '../../schemas/abort.js';
import { short } from '../../schemas/digest.js';
import { routedCommands } from '../../schemas/documents.js';
import { problemOf, StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex, Semaphore, semaphores } from '../../schemas/semaphore.js';
import type { Refusal } from '../ledger/verdicts.js';
import { isCandidate } from '../plan/changes.js';
import { type Batch, subjectsOf } from '../plan/plan.js';
import type { Subject } from '../plan/subject.js';
import type { GateContext, GateDeps, PassContext, Round, RunningRound } from './context.js';
import { recordCancel, recordRefusal } from './outcome.js';
import { smallArtifacts } from './small-artifacts.js';
import { Switches } from './switches.js';

/** Takes one batch through the gate. Gives the refusal, unless the proposal landed. */
type ProposalWork = (gate: GateContext, batch: Batch) => Promise<Refusal | undefined>;

interface ProposalRun {
  batch: Batch;
  stop: AbortController;
  /** Gives the subjects that were refused. */
  ended: Promise<Subject[]>;
}

const STOPPED = new StationError('pass_stopped', 'the pass was stopped');

function commandsOf({ changes }: Batch): string[] {
  return changes.flatMap((change) => [
    ...(change.before ? routedCommands(change.before.manifest) : []),
    ...(isCandidate(change) ? routedCommands(change.manifest) : []),
  ]);
}

/** The proposals of one pass. */
export class ProposalQueue {
  /** Those that have not ended, by their first subject. */
  readonly #runs = new Map<Subject | undefined, ProposalRun>();
  /** By contract, so that proposals whose verifier hangs hold up none that other verifiers judge. */
  readonly #slots = semaphores(() => new Semaphore(LIMITS.proposals_at_once));
  readonly #retrySlots = semaphores(() => new Semaphore(LIMITS.retried_proposals_at_once));
  /** What all proposals have in common. */
  readonly #shared: Omit<GateContext, 'signal' | 'currentRound' | 'leaveSlot'>;
  readonly #stopAll = (): void => this.#runs.forEach(({ stop }) => stop.abort(STOPPED));
  #round: RunningRound | undefined;
  #rounds = 0;
  #landings = 0;
  #skipped = false;
  #waitingForRound: (() => void)[] = [];
  #synced: Promise<unknown> = Promise.resolve();
  #cancelled: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly deps: GateDeps,
    private readonly pass: PassContext,
  ) {
    this.#shared = {
      ...deps,
      emit: pass.emit,
      switches: new Switches(deps.station.store),
      stepTurns: new Mutex(),
      storedVerifiers: new Set(),
      verifierSlots: semaphores(() => new Semaphore(LIMITS.lane_capacity.verifier - 1)),
    };
    pass.signal.addEventListener('abort', this.#stopAll);
  }

  /** Whether every proposal of the plan has been started, and none stopped. */
  get isComplete(): boolean {
    return !this.#skipped && !this.pass.signal.aborted;
  }

  /** The subjects of the proposals that have not ended. */
  unfinished(): Subject[] {
    return [...this.#runs.values()].flatMap(({ batch }) => subjectsOf(batch));
  }

  /** Throws if the queue left any proposal of the plan for `commit` without an outcome. */
  requireFinished(commit: string): void {
    const rest = `not all of ${short(commit)} was applied`;
    if (this.pass.signal.aborted) throw new StationError('pass_stopped', `the pass was stopped, so ${rest}`);
    if (this.#skipped) throw new StationError('superseded', `newer commits kept coming, so ${rest}`);
  }

  /**
   * Makes `batches` the plan, and gives the subjects that were refused. A proposal of an earlier round goes on if the plan
   * still holds it unchanged, and is cancelled otherwise.
   */
  async run(round: Round, batches: Batch[], work: ProposalWork): Promise<Set<Subject>> {
    // After many rounds no new proposal starts, so that the pass ends and reports although commits keep coming.
    const open = ++this.#rounds <= LIMITS.pass_restarts && !this.pass.signal.aborted;
    const planned = new Map(batches.map((batch) => [subjectsOf(batch)[0], batch]));
    this.#cancel(
      ({ batch }) => !same(batch, planned.get(subjectsOf(batch)[0])),
      new StationError('superseded', `${short(round.head.commit)} superseded it`),
    );
    this.#round = { ...round, storeSmallArtifact: smallArtifacts(this.deps.station, round.head, batches) };
    for (const wake of this.#waitingForRound.splice(0)) wake();

    const conditions = this.deps.ledger.conditions.all();
    const lastByCommand = new Map<string, Promise<unknown>>();
    let older: Promise<unknown> = Promise.resolve();
    for (const [first, batch] of planned) {
      const commands = commandsOf(batch);
      this.#skipped ||= !open && !this.#runs.has(first);
      if (open && !this.#runs.has(first)) {
        const stop = new AbortController();
        const rivals = commands.flatMap((command) => lastByCommand.get(command) ?? []);
        const turn = Promise.allSettled([this.#cancelled, ...rivals]);
        const retried = subjectsOf(batch).some((one) => conditions.get(one)?.problem.code === 'verifier_failed');
        const contract = batch.changes.find(isCandidate)?.judges.contract.id ?? '';
        const slots = (retried ? this.#retrySlots : this.#slots)(contract);
        const forget = (): unknown => this.#runs.get(first)?.stop === stop && this.#runs.delete(first);
        const ended = this.#conclude(batch, work, stop.signal, { turn, older, slots }).finally(forget);
        this.#runs.set(first, { batch, stop, ended });
      }
      const ended = Promise.resolve(this.#runs.get(first)?.ended);
      for (const command of commands) lastByCommand.set(command, ended);
      older = Promise.allSettled([older, ended]);
    }
    const refused = await Promise.all([...this.#runs.values()].map(({ ended }) => ended));
    await this.#synced;
    return new Set(refused.flat());
  }

  /** Cancels whatever has not ended, and waits for it. */
  async close(): Promise<void> {
    this.pass.signal.removeEventListener('abort', this.#stopAll);
    this.#cancel(() => true, STOPPED);
    await this.#cancelled;
    // The report that follows is a synced commit, and fails if the disk does.
    await this.#synced.catch(() => {});
  }

  /** Proposals that land together share one sync, and the next ones go on meanwhile. */
  #landed(): void {
    this.#landings++;
    this.#synced = Promise.all([this.#synced, this.deps.station.store.sync()]).then(() => {});
    this.#synced.catch(() => {});
  }

  #cancel(applies: (run: ProposalRun) => boolean, reason: StationError): void {
    const runs = [...this.#runs].filter(([, run]) => applies(run));
    for (const [first, { stop }] of runs) {
      this.#runs.delete(first);
      stop.abort(reason);
    }
    this.#cancelled = Promise.allSettled([this.#cancelled, ...runs.map(([, { ended }]) => ended)]);
  }

  async #currentRound(signal: AbortSignal): Promise<RunningRound> {
    while (!this.#round?.isCurrent())
      await unlessAborted(new Promise<void>((wake) => this.#waitingForRound.push(wake)), signal);
    signal.throwIfAborted();
    return this.#round;
  }

  /** Takes one batch to its outcome, and writes that in the ledger. `older` settles when every older proposal has ended. */
  async #conclude(
    batch: Batch,
    work: ProposalWork,
    signal: AbortSignal,
    { turn, older, slots }: { turn: Promise<unknown>; older: Promise<unknown>; slots: Semaphore },
  ): Promise<Subject[]> {
    const { station, ledger } = this.deps;
    const currentRound = (): Promise<RunningRound> => this.#currentRound(signal);
    let began: { round: Round; landings: number } | undefined;
    const attempt = (): Promise<Refusal | undefined> =>
      slots.run(async (leaveSlot) => {
        began = { round: await currentRound(), landings: this.#landings };
        return work({ signal, currentRound, leaveSlot, ...this.#shared }, batch);
      }, signal);
    try {
      await unlessAborted(turn, signal);
      let refusal = await attempt();
      // A conflict with what serves may be gone once the older proposals have landed, and a newer commit may mend a file.
      const conflict = refusal?.conflict;
      if (conflict) await unlessAborted(older, signal);
      if (refusal && (began?.round !== (await currentRound()) || (conflict && began?.landings !== this.#landings)))
        refusal = await attempt();
      if (refusal) recordRefusal(this.deps, (await currentRound()).head, batch, refusal);
      else this.#landed();
      return refusal ? subjectsOf(batch) : [];
    } catch (error) {
      if (!signal.aborted) throw error;
      if (began) recordCancel(ledger, began.round.head, batch.changes, problemOf(signal.reason));
      return subjectsOf(batch);
    } finally {
      for (const change of began ? batch.changes : []) {
        if (change.before) station.leases.retire(change.before.manifest);
        if (isCandidate(change)) station.leases.retire(change.manifest);
      }
    }
  }
}
