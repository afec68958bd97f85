import { abortedBy, outlasts } from '../schemas/abort.js';
import { type Problem, problemOf } from '../schemas/errors.js';
import { same } from '../schemas/json.js';
import { LIMITS } from '../schemas/limits.js';
import { applyProposal } from './gate/apply-proposal.js';
import { markRunning, updateConditions } from './gate/conditions.js';
import type { GateDeps, PassContext, Round } from './gate/context.js';
import { DriftChecks } from './gate/drift.js';
import { ProposalQueue } from './gate/queue.js';
import { applySampling } from './gate/sampling.js';
import { verifyProposal } from './gate/verify-proposal.js';
import type { PassEvent } from './ledger/log.js';
import { narrowAuthority } from './narrow/apply.js';
import { configAfter } from './narrow/held.js';
import { type Batch, plan, subjectsOf } from './plan/plan.js';
import { PlanScope } from './plan/scope.js';
import type { Subject } from './plan/subject.js';
import type { Downloads, StatusBranch } from './ports.js';
import { sendStatus } from './report/outbox.js';
import { queueStatus } from './report/report.js';
import { readStatus, type Status, withUnsent } from './report/status.js';
import { type BranchDeps, FollowedBranch, type Trusted } from './trust/branch.js';

export interface PassReport extends Status {
  /** Whether the outcome differs from the one before, and so made a status commit. */
  changed: boolean;
  /** What this pass changed or newly refused. */
  changes: PassEvent['changes'];
}

export interface ReconcilerDeps extends BranchDeps, GateDeps {
  name: string;
  statusBranch: StatusBranch;
  downloads: Downloads;
}

/** From commit to generation. Passes must not overlap, but `branch` may trust newer commits beside one. */
export class Reconciler {
  readonly branch: FollowedBranch;
  /** What the running pass has reported so far, and when it last looked for news. */
  #progress: { changes: PassEvent['changes']; at: number } = { changes: [], at: 0 };

  readonly #scope: PlanScope;
  readonly #drift: DriftChecks;

  constructor(readonly deps: ReconcilerDeps) {
    this.#scope = new PlanScope(deps.station.store);
    this.#drift = new DriftChecks(deps);
    this.branch = new FollowedBranch(deps);
  }

  /** One pass. However it goes, it ends with a report. */
  async reconcile(pass: PassContext): Promise<PassReport> {
    // Most verifiers are scripts, and their runtime can start while the commits are read.
    this.deps.station.runtimes.javascript?.prepare?.();
    const queue = new ProposalQueue(this.deps, pass);
    this.#progress = { changes: [], at: performance.now() };
    let problems: Problem[] | undefined;
    try {
      await this.branch.trustNewCommits();
      while (!problems) problems = await this.#apply(this.branch.toApply(), queue, pass.signal);
      if (this.branch.held) problems = [...problems, this.branch.held];
    } catch (error) {
      // R1. A failed read changes nothing.
      problems = [problemOf(error)];
    }
    // A commit that is trusted from here on is the next pass's to report.
    const { head } = this.branch;
    await queue.close();
    this.deps.ledger.conditions.stopRunning();
    return this.#report(head, problems);
  }

  /** Gives whatever keeps the commit from being used, or undefined if it must be planned again. */
  async #apply(
    trusted: Trusted | undefined,
    queue: ProposalQueue,
    signal: AbortSignal,
  ): Promise<Problem[] | undefined> {
    if (!trusted) return [];
    const { station, ledger, source, loader, downloads } = this.deps;
    const { commit, isCurrent } = trusted;
    const tree = source.tree(commit);
    const { applicable, problems, grants } = await loader.load(tree);
    if (!isCurrent()) return undefined;
    const whole = this.#drift.isDue(this.branch.head);
    if (whole) narrowAuthority(this.deps, grants, commit, { drift: 'it had more authority than git gives' });
    if (!applicable) return problems;

    const head = { commit, tree, downloads, config: configAfter(applicable, trusted.withheld, station.registry) };
    applySampling(station, head.config);
    const round = { head, isCurrent, rollbacks: ledger.rollbacks };
    const memory = ledger.memory(station.registry);
    const batches = this.#scope.plan(head.config, whole, (scope) => plan(head.config, station, memory, scope));
    this.#drift.repairRoutes(head, batches, whole);
    const ended = queue.run(round, batches, async (gate, one) => applyProposal(gate, await verifyProposal(gate, one)));
    const outcome = Promise.race([ended, trusted.outdated]);
    while (await outlasts(outcome, this.#progress.at + LIMITS.progress_report_ms - performance.now()))
      await this.#reportProgress(round, batches, queue);
    const refused = await outcome;
    if (!refused) return undefined;
    queue.requireFinished(commit);
    await station.remoteChecks.checkDue(AbortSignal.any([signal, abortedBy(trusted.outdated)]));
    return (await this.#settle(round, refused, whole)) ? [] : undefined;
  }

  /** Checks everything but the `proposed` subjects. Gives false if the round is out of date. */
  async #settle(round: Round, proposed: Set<Subject>, whole = false): Promise<boolean> {
    return updateConditions(this.deps, round, proposed, await this.#drift.repairArtifacts(round.head, whole));
  }

  /** R12. What has landed or narrowed is reported although another proposal hangs. */
  async #reportProgress(round: Round, batches: Batch[], queue: ProposalQueue): Promise<void> {
    const hasNews = queue.isComplete && this.deps.ledger.log.hasUnreported();
    // The pass may be stopped while it settles.
    if (hasNews && (await this.#settle(round, new Set(batches.flatMap(subjectsOf)))) && queue.isComplete) {
      markRunning(this.deps, queue.unfinished());
      await this.#report(this.branch.head, this.branch.held ? [this.branch.held] : []);
    }
    this.#progress.at = performance.now();
  }

  async #report(head: string | undefined, problems: Problem[], again = false): Promise<PassReport> {
    const { name, station, ledger, source, loader, statusBranch } = this.deps;
    const result = { commit: head ?? ledger.lastPass.get()?.commit ?? null, problems };
    const snapshot = station.registry.snapshot();
    const { status, event } = station.store.transaction(() => {
      if (!same(result, ledger.lastPass.get())) ledger.lastPass.set(result);
      const now = readStatus(name, station.store, snapshot);
      return { status: now, event: queueStatus(ledger, now, source.root) };
    });
    const changes = (this.#progress.changes = [...this.#progress.changes, ...(event?.changes ?? [])]);
    loader.save();
    // A branch that had to be put back is news for one more report.
    if ((await sendStatus(ledger, statusBranch, name)) && !again) return this.#report(head, problems, true);
    return { ...withUnsent(status, ledger), changed: event !== undefined || changes.length > 0, changes };
  }
}
