import { short } from '../schemas/digest.js';
import { problem, problemOf, StationError, type Problem } from '../schemas/errors.js';
import { same } from '../schemas/json.js';
import { LIMITS } from '../schemas/limits.js';
import type { Station } from '../station/station.js';
import { repairArtifacts, repairRoutes } from './gate/drift.js';
import { Gate, type Watch } from './gate/gate.js';
import { reviewTheRest } from './gate/review.js';
import type { Signature } from './ledger/decision.js';
import type { Ledger, PassResult } from './ledger/ledger.js';
import type { PassEvent } from './ledger/log.js';
import { Loader, type Keep } from './load/load.js';
import { plan } from './plan/plan.js';
import { lessTaken } from './plan/withheld.js';
import type { Downloads, Source, StatusBranch } from './ports.js';
import { queueStatus, sendStatus } from './report/report.js';
import { readStatus, withUnsent, type Status } from './report/status.js';
import { grantsInUse, takeAway } from './trust/absorb.js';
import { trust } from './trust/history.js';

export interface PassReport extends Status {
  /** Whether the outcome differs from the one before, and so made a status commit. */
  changed: boolean;
  /** What this pass changed or newly refused. */
  changes: PassEvent['changes'];
}

/** From commit to generation. Passes must not overlap, but `lookAhead` may run beside one. */
export class Reconciler {
  readonly loader: Loader;
  #gate: Gate | undefined;
  #trusting: Promise<unknown> = Promise.resolve();

  constructor(
    readonly name: string,
    readonly station: Station,
    readonly ledger: Ledger,
    readonly source: Source,
    readonly statusBranch: StatusBranch,
    readonly downloads: Downloads,
    readonly ownKey: string,
    keep?: Keep,
  ) {
    this.loader = new Loader(keep);
  }

  /** One pass. However it goes, it ends in a status, and git hears of that. */
  async reconcile(watch: Watch): Promise<PassReport> {
    const result: PassResult = { commit: this.ledger.lastPass.get()?.commit ?? null, problems: [] };
    try {
      for (
        let start = 1;
        start === 1 || (result.problems[0]?.code === 'superseded' && start <= LIMITS.pass_restarts);
        start++
      ) {
        const held = await this.#trust((head) => (result.commit = head));
        // The commits before an unsigned one still land. Those of a history that was rewritten may be gone.
        const trusted = held?.code === 'history_rewritten' ? undefined : this.ledger.trusted.get();
        result.problems = [...(trusted ? await this.#converge(trusted, watch) : []), ...(held ? [held] : [])];
      }
    } catch (error) {
      // R1. A failed read changes nothing.
      result.problems = [problemOf(error)];
    }
    return this.#report(result);
  }

  /** Takes in newer commits while a pass runs: what they take away goes now, and a verification that they outdate stops. */
  async lookAhead(): Promise<void> {
    await this.#trust(() => {});
  }

  /** Fetches, and trusts what may be trusted. Gives the reason if the head is held. Callers take turns. */
  #trust(onHead: (head: string) => void): Promise<Problem | undefined> {
    const turn = this.#trusting.then(async () => {
      const head = await this.source.fetch();
      onHead(head);
      return trust(this, head, (commit, loaded) => this.#gate?.stopIfOutdated(commit, loaded));
    });
    this.#trusting = turn.catch(() => {});
    return turn;
  }

  /** Gives whatever keeps the commit from being used. */
  async #converge(commit: string, watch: Watch): Promise<Problem[]> {
    const { station, ledger, source } = this;
    const withheld = ledger.withheld.get();
    const superseded = (): Problem[] | false =>
      (ledger.trusted.get() !== commit || !same(ledger.withheld.get(), withheld)) && [
        problem('superseded', `newer commits came while ${short(commit)} was being applied`),
      ];
    const tree = source.tree(commit);
    const { config: written, problems, grants } = await this.loader.load(tree);
    // This finds only drift: a grant in the database that is wider than git's.
    if (!superseded()) takeAway(this, grants, grantsInUse(this), commit, 'it had more authority than git gives');
    if (!written) return superseded() || problems;
    const config = lessTaken(written, Object.values(withheld ?? {}));

    const head = { downloads: this.downloads, commit, tree, config };
    // The gate asks the routes who owns a command.
    repairRoutes(station, ledger, head);
    const batches = plan(
      config,
      station.registry.snapshot(),
      station.environments.all(),
      ledger.memory(station.registry),
    );
    this.#gate = new Gate(station, ledger, head, watch);
    const refused = await this.#gate.settle(batches, () => !superseded());
    if (watch.signal.aborted)
      return [problem('pass_stopped', `the pass was stopped before all of ${short(commit)} was applied`)];

    if (!superseded())
      await reviewTheRest(
        station,
        ledger,
        head,
        refused,
        await repairArtifacts(station, ledger, head, (oid) => source.tree(oid)),
      );
    return superseded() || [];
  }

  async #report(result: PassResult): Promise<PassReport> {
    const { station, ledger } = this;
    const snapshot = station.registry.snapshot();
    const { status, event } = station.store.transaction(() => {
      if (!same(result, ledger.lastPass.get())) ledger.lastPass.set(result);
      const now = readStatus(this.name, station.store, snapshot);
      return { status: now, event: queueStatus(ledger, now, this.source.root) };
    });
    this.loader.save();
    await sendStatus(ledger, this.statusBranch);
    return { ...withUnsent(status, ledger), changed: event !== undefined, changes: event?.changes ?? [] };
  }

  /** R2. Vouches for a held commit, and so for the history that leads to it. The next pass goes on from there. */
  async accept(prefix: string, signature: Signature): Promise<void> {
    const { station, ledger, source } = this;
    let head = '';
    const held = await this.#trust((fetched) => (head = fetched));
    if (!held) throw new StationError('nothing_held', `the head ${short(head)} is not held`);
    const commit = await source.find(prefix, head);
    if (!commit)
      throw new StationError('commit_unknown', `the branch, whose head is ${short(head)}, has no commit ${prefix}`);
    const waiting = await source.since(ledger.trusted.get() ?? '', head);
    if (waiting && !waiting.some(({ oid }) => oid === commit.oid))
      throw new StationError('nothing_held', `${short(commit.oid)} is not among the held commits`, { hint: held.hint });
    station.store.transaction(() => {
      ledger.vouched.set(commit.oid);
      ledger.log.add({ lever: 'accept', target: commit.oid, ...signature });
    });
  }
}
