import { short } from '../schemas/digest.js';
import { problem, type Problem, problemOf } from '../schemas/errors.js';
import { same } from '../schemas/json.js';
import { Mutex } from '../schemas/semaphore.js';
import { applyProposal } from './gate/apply-proposal.js';
import { updateConditions } from './gate/conditions.js';
import type { GateDeps, PassContext } from './gate/context.js';
import { repairArtifacts, repairRoutes } from './gate/drift.js';
import { ProposalQueue } from './gate/queue.js';
import { verifyProposal } from './gate/verify-proposal.js';
import type { Attribution } from './ledger/decision.js';
import type { Narrowings } from './ledger/ledger.js';
import type { PassEvent } from './ledger/log.js';
import { narrowAuthority } from './narrow/apply.js';
import { configAfter } from './narrow/held.js';
import { plan } from './plan/plan.js';
import type { Downloads, StatusBranch } from './ports.js';
import { queueStatus, sendStatus } from './report/report.js';
import { readStatus, type Status, withUnsent } from './report/status.js';
import type { TrustDeps } from './trust/record.js';
import { accept, trust } from './trust/history.js';

export interface PassReport extends Status {
  /** Whether the outcome differs from the one before, and so made a status commit. */
  changed: boolean;
  /** What this pass changed or newly refused. */
  changes: PassEvent['changes'];
}

export interface ReconcilerDeps extends TrustDeps, GateDeps {
  name: string;
  statusBranch: StatusBranch;
  downloads: Downloads;
}

/** From commit to generation. Passes must not overlap, but `trustNewCommits` and `accept` may run beside one. */
export class Reconciler {
  readonly #trusting = new Mutex();
  /** The head that was last fetched, and why it is held, if it is. */
  #fetched: { head: string; held?: Problem } | undefined;
  #afterTrusting = (): void => {};

  constructor(readonly deps: ReconcilerDeps) {}

  /** One pass. However it goes, it ends in a status, and git hears of that. */
  async reconcile(pass: PassContext): Promise<PassReport> {
    const queue = new ProposalQueue(this.deps, pass);
    let problems: Problem[] | undefined;
    try {
      await this.trustNewCommits();
      while (!problems) problems = await this.#applyTrustedCommit(queue, pass);
      if (this.#fetched?.held) problems = [...problems, this.#fetched.held];
    } catch (error) {
      // R1. A failed read changes nothing.
      problems = [problemOf(error)];
    }
    await queue.close();
    return this.#report(problems);
  }

  /** Gives whatever keeps the commit from being used, or undefined if a newer commit was trusted meanwhile. */
  async #applyTrustedCommit(queue: ProposalQueue, pass: PassContext): Promise<Problem[] | undefined> {
    const { station, ledger, source, loader, downloads } = this.deps;
    const { commit, withheld, isCurrent, outdated } = this.#watchTrust();
    // The commits before an unsigned one still land. Those of a history that was rewritten may be gone.
    if (!commit || this.#fetched?.held?.code === 'history_rewritten') return [];
    const tree = source.tree(commit);
    const { applicable, problems, grants } = await loader.load(tree);
    if (!isCurrent()) return undefined;
    narrowAuthority(this.deps, grants, commit, { drift: 'it had more authority than git gives' });
    if (!applicable) return problems;

    const head = { commit, tree, downloads, config: configAfter(applicable, withheld, station.registry) };
    repairRoutes(station, ledger, head);
    const batches = plan(
      head.config,
      station.registry.snapshot(),
      station.environments.all(),
      ledger.memory(station.registry),
    );
    const settled = queue.run({ head, isCurrent }, batches, async (gate, batch) =>
      applyProposal(gate, await verifyProposal(gate, batch)),
    );
    const refused = await Promise.race([settled, outdated]);

    if (pass.signal.aborted)
      return [problem('pass_stopped', `the pass was stopped before all of ${short(commit)} was applied`)];
    if (!refused) return undefined;
    if (queue.full)
      return [problem('superseded', `newer commits kept coming, so not all of ${short(commit)} was applied`)];
    const damaged = await repairArtifacts(station, ledger, head, (oid) => source.tree(oid));
    await updateConditions(this.deps, { head, isCurrent }, refused, damaged);
    return isCurrent() ? [] : undefined;
  }

  /** What is trusted now. `outdated` resolves when that has changed. */
  #watchTrust(): { commit?: string; withheld: Narrowings[]; isCurrent: () => boolean; outdated: Promise<undefined> } {
    const { ledger } = this.deps;
    const [commit, withheld] = [ledger.trusted.get(), ledger.withheld.get()];
    const isCurrent = (): boolean => ledger.trusted.get() === commit && same(ledger.withheld.get(), withheld);
    const outdated = new Promise<undefined>((resolve) => {
      this.#afterTrusting = () => (isCurrent() ? undefined : resolve(undefined));
    });
    return { commit, withheld: Object.values(withheld ?? {}), isCurrent, outdated };
  }

  /** Fetches, trusts each new commit that may be trusted (R2, R3), and narrows what it narrows (R4). A running pass then plans again. */
  trustNewCommits(): Promise<void> {
    return this.#fetchAndTrust((head) => trust(this.deps, head));
  }

  /** As `trustNewCommits`, with an operator's word for the held commit whose id starts with `prefix`. */
  accept(prefix: string, attribution: Attribution): Promise<void> {
    return this.#fetchAndTrust((head) => accept(this.deps, head, prefix, attribution));
  }

  #fetchAndTrust(trustUpTo: (head: string) => Promise<Problem | undefined>): Promise<void> {
    return this.#trusting.run(async () => {
      const head = await this.deps.source.fetch();
      try {
        this.#fetched = { ...this.#fetched, head };
        this.#fetched = { head, held: await trustUpTo(head) };
      } finally {
        this.#afterTrusting();
      }
    });
  }

  async #report(problems: Problem[]): Promise<PassReport> {
    const { name, station, ledger, source, loader, statusBranch } = this.deps;
    const result = { commit: this.#fetched?.head ?? ledger.lastPass.get()?.commit ?? null, problems };
    const snapshot = station.registry.snapshot();
    const { status, event } = station.store.transaction(() => {
      if (!same(result, ledger.lastPass.get())) ledger.lastPass.set(result);
      const now = readStatus(name, station.store, snapshot);
      return { status: now, event: queueStatus(ledger, now, source.root) };
    });
    loader.save();
    await sendStatus(ledger, statusBranch);
    return { ...withUnsent(status, ledger), changed: event !== undefined, changes: event?.changes ?? [] };
  }
}
