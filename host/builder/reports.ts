// Feedback for a builder: a plugin's commits, its rejections and rollbacks, and the verdicts on frozen proposals.
import { posix } from 'node:path';
import type { Condition } from '../../reconciler/ledger/conditions.js';
import { Verdicts } from '../../reconciler/ledger/verdicts.js';
import type { Config } from '../../reconciler/load/config.js';
import type { Commit, Source } from '../../reconciler/ports.js';
import type { GateResult } from '../../reconciler/review/verify-prediction.js';
import { failedChecksOf, type Report } from '../../reconciler/verify/report.js';
import type { Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Scope } from './scope.js';

interface BuilderReport {
  problem: Problem | null;
  failed_checks: Condition['checks'];
}

interface FrozenReport extends BuilderReport {
  version: string;
  branch: string;
  commit: string;
  verdict: GateResult['verdict'];
}

const frozen = (store: Store, plugin: string): Setting<FrozenReport[]> => new Setting(store, `frozen/${plugin}`);

export function noteFrozen(store: Store, plugin: string, proposal: FrozenReport): void {
  const kept = frozen(store, plugin);
  kept.set([proposal, ...(kept.get() ?? [])].slice(0, LIMITS.builder_entries));
}

/** A builder writes the candidate, and so could choose the names of a replay's report in order to read live data from them. */
function withCountsAlone(report: Report): Report {
  const { replayed: evidence, checks } = report;
  return evidence ? { ...report, checks: checks.map((check) => ({ ...check, evidence })) } : report;
}

/** The fault in the manifest, if any, then the reports on frozen proposals, then the station's, each newest first. */
export function reportsOn(
  store: Store,
  { invalid }: Config,
  plugin: string,
): { reports: (BuilderReport & { from: string })[] } {
  const inManifest = invalid.get(plugin)?.problem;
  const refusals = new Verdicts(store).latestAgainst(plugin, LIMITS.builder_entries);
  const proposals = (frozen(store, plugin).get() ?? []).filter(({ problem }) => problem);
  return {
    reports: [
      ...(inManifest ? [{ from: 'manifest', problem: inManifest, failed_checks: [] }] : []),
      ...proposals.map((proposal) => ({ from: 'proposal', ...proposal })),
      ...refusals.map(({ proposal_hash, problem, reports }) => ({
        from: 'station',
        proposal_hash,
        problem,
        failed_checks: failedChecksOf(reports.map(withCountsAlone)),
      })),
    ],
  };
}

type HistoryEntry = Pick<Commit, 'subject' | 'author' | 'time'> & { commit: string; files: string[] };

/** The latest commits that changed the plugin's files, newest first. */
export async function historyOf(source: Source, head: string, scope: Scope): Promise<{ commits: HistoryEntry[] }> {
  const commits: HistoryEntry[] = [];
  for (const { oid, parent, subject, author, time } of await source.recent(head, 0, LIMITS.builder_commits)) {
    const changed = parent
      ? (await source.changes(parent, oid)).map((path) => posix.relative(`/${source.root}`, `/${path}`))
      : (await source.tree(oid).list('.')).map(({ path }) => path);
    const files = changed.filter((path) => scope.owns(path));
    if (files.length > 0) commits.push({ commit: oid, subject, author, time, files });
    if (commits.length === LIMITS.builder_entries) break;
  }
  return { commits };
}
