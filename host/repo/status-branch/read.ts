// A status branch, commit by commit.
import type { Clone } from '../../../adapters/git/clone.js';
import { parseCommit } from '../../../adapters/git/objects.js';
import { type Stamp, stampOf } from '../../../adapters/git/status-branch.js';
import { reportPath } from '../../../reconciler/report/layout.js';
import { problem, type Problem, StationError } from '../../../schemas/errors.js';
import { isDecision, isReportFile, isStatus, parseAs, type ReportedDecision, type ReportedStatus } from './shapes.js';

export interface StatusEntry {
  oid: string;
  raw: Buffer;
  parents: string[];
  message: string;
  /** Undefined if the commit does not end as a station's does. */
  stamp: Stamp | undefined;
  status: ReportedStatus | undefined;
}

export type StatusRef = [station: string, ref: string];
export type StationReport = StatusEntry & { status: ReportedStatus };

export async function statusRefs(clone: Clone, only: string | undefined): Promise<StatusRef[]> {
  const refs = [...(await clone.statusRefs())].filter(([station]) => only === undefined || station === only);
  if (refs.length === 0) throw new StationError('status_absent', `the clone has no branch status/${only ?? '*'}`);
  return refs;
}

export async function* entriesOf(clone: Clone, ref: string, order: 'newest' | 'oldest'): AsyncGenerator<StatusEntry> {
  const oids = await clone.lines('rev-list', '--first-parent', ref, '--');
  for (const oid of order === 'newest' ? oids : oids.reverse()) {
    const raw = (await clone.read(oid)) ?? Buffer.alloc(0);
    const { parents, message } = parseCommit(oid, raw);
    const stamp = stampOf(message);
    yield { oid, raw, parents, message, stamp, status: parseAs(isStatus, await clone.read(`${oid}:status.json`)) };
  }
}

/** Says which reports are missing before `report`, if any are. `before` is the one that precedes it in the clone. */
export async function gapBefore(
  clone: Clone,
  station: string,
  { status, parents }: StationReport,
  before: ReportedStatus | undefined,
): Promise<Problem | undefined> {
  const isShallow = !before && parents.length > 0 && (await clone.isShallow());
  if (!isShallow && status.sequence <= (before?.sequence ?? 0) + 1) return undefined;
  const time = `${before ? `from ${before.reported_at} to` : 'before'} ${status.reported_at}`;
  return problem('reports_missing', `the reports of ${station} ${time} are missing, so what served then is not known`, {
    ...(isShallow && { hint: 'this clone is shallow: run `git fetch --unshallow`' }),
  });
}

/** The station's reports, newest first. Commits by people are skipped. */
export async function* reportsOnBranch(clone: Clone, ref: string): AsyncGenerator<StationReport> {
  for await (const entry of entriesOf(clone, ref, 'newest'))
    if (entry.stamp && entry.status) yield { ...entry, status: entry.status };
}

export async function latestReport(clone: Clone, ref: string | undefined): Promise<StationReport | undefined> {
  if (ref) for await (const report of reportsOnBranch(clone, ref)) return report;
  return undefined;
}

/** The latest decisions on one plugin as of this commit, oldest first. */
export async function decisionsAt(clone: Clone, { oid }: StationReport, plugin: string): Promise<ReportedDecision[]> {
  const decisions: unknown[] = parseAs(isReportFile, await clone.read(`${oid}:${reportPath(plugin)}`))?.decisions ?? [];
  return decisions.filter(isDecision);
}
