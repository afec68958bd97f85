import { short } from '../schemas/digest.js';
import { problemOf, StationError, type Problem } from '../schemas/errors.js';
import { same } from '../schemas/json.js';
import type { Station } from '../station/station.js';
import { Gate, type Watch } from './gate/gate.js';
import { reviewTheRest } from './gate/review.js';
import type { Signature } from './ledger/decision.js';
import type { Ledger, PassResult } from './ledger/ledger.js';
import type { PassEvent } from './ledger/log.js';
import { Loader } from './load/load.js';
import { plan } from './plan/plan.js';
import type { Source, StatusBranch } from './ports.js';
import { queueStatus, sendStatus } from './report/report.js';
import { readStatus, withUnsent, type Status } from './report/status.js';
import { absorb } from './trust/absorb.js';
import { checkHistory } from './trust/history.js';

export interface PassReport extends Status {
  /** What this pass changed or newly refused. */
  changes: PassEvent['changes'];
}

/** From commit to generation. Passes must not overlap. */
export class Reconciler {
  readonly loader = new Loader();

  constructor(
    readonly name: string,
    readonly station: Station,
    readonly ledger: Ledger,
    readonly source: Source,
    readonly statusBranch: StatusBranch,
  ) {}

  /** One pass. However it goes, it ends in a status, and git hears of that. */
  async reconcile(watch: Watch): Promise<PassReport> {
    const result: PassResult = { commit: this.ledger.lastPass.get()?.commit ?? null, problems: [] };
    try {
      result.commit = await this.source.fetch();
      result.problems = await this.#converge(result.commit, watch);
    } catch (error) {
      // R1. A failed read changes nothing.
      result.problems = [problemOf(error)];
    }
    return this.#report(result);
  }

  /** Gives whatever keeps the head from being used. */
  async #converge(commit: string, watch: Watch): Promise<Problem[]> {
    const { station, ledger, source } = this;
    const history = await checkHistory(source, commit, {
      trusted: ledger.trusted.get(),
      vouched: ledger.vouched.get(),
    });
    for (const trusted of history.commits) await absorb(this, trusted);
    if (history.held) return [history.held];

    const tree = source.tree(commit);
    const { config, problems } = await this.loader.load(tree);
    if (!config) return problems;

    const head = { commit, tree, config };
    const gate = new Gate(station, ledger, head, watch);
    const refused = new Set<string>();
    for (const changes of plan(config, station.registry.snapshot(), ledger.memory())) {
      if (!(await gate.settle(changes))) for (const { plugin } of changes) refused.add(plugin);
    }
    await reviewTheRest(station, ledger, head, refused);
    return [];
  }

  async #report(result: PassResult): Promise<PassReport> {
    const { station, ledger } = this;
    const { status, event } = station.store.transaction(() => {
      if (!same(result, ledger.lastPass.get())) ledger.lastPass.set(result);
      const now = readStatus(this.name, station.registry, ledger);
      return { status: now, event: queueStatus(ledger, now) };
    });
    await sendStatus(ledger, this.statusBranch);
    return { ...withUnsent(status, ledger), changes: event?.changes ?? [] };
  }

  /** R2. Vouches for a held commit, and so for the history that leads to it. The next pass goes on from there. */
  async accept(prefix: string, signature: Signature): Promise<void> {
    const { station, ledger, source } = this;
    const head = await source.fetch();
    const { held } = await checkHistory(source, head, { trusted: ledger.trusted.get(), vouched: ledger.vouched.get() });
    if (!held) throw new StationError('nothing_held', `the head ${short(head)} is not held`);
    const commit = await source.find(prefix, head);
    if (!commit)
      throw new StationError('commit_unknown', `the branch, whose head is ${short(head)}, has no commit ${prefix}`);
    station.store.transaction(() => {
      ledger.vouched.set(commit.oid);
      ledger.log.add({ lever: 'accept', target: commit.oid, ...signature });
    });
  }

  /** R9. Sets aside the rejections of one plugin's proposals, or of all. The next pass judges them again. */
  retry(plugin: string | null, signature: Signature): void {
    const { station, ledger } = this;
    if (plugin !== null && !station.registry.serving(plugin) && !ledger.holdups.all().has(plugin)) {
      throw new StationError('plugin_unknown', `the station knows no plugin ${plugin}`);
    }
    station.store.transaction(() => {
      ledger.verdicts.forget(plugin);
      ledger.log.add({ lever: 'retry', target: plugin, ...signature });
    });
  }
}
