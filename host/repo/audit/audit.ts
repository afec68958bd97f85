// What ran on a station at a given time, with which permissions, and who granted them.
import type { Clone } from '../../../adapters/git/clone.js';
import { reportPath } from '../../../reconciler/report/layout.js';
import { RESTORED } from '../../../reconciler/report/summary.js';
import type { Problem } from '../../../schemas/errors.js';
import {
  gapBefore,
  statusRefs,
  reportsOnBranch,
  type StationReport,
  type StatusRef,
  decisionsAt,
} from '../status-branch/read.js';
import type { ReportedStatus, ReportedDecision, ReportedGrant, ReportedPlugin } from '../status-branch/shapes.js';
import { Origins, type Permission } from './origins.js';

/** The last decision whose verifier reports admitted the artifact. */
export type Admission = Pick<ReportedDecision, 'at' | 'action' | 'commit' | 'reports'> & { status_commit: string };

export interface PluginAudit extends ReportedPlugin {
  grant: ReportedGrant | null;
  permissions: Permission[];
  admitted: Admission | null;
}

type ReportSummary = Pick<ReportedStatus, 'reported_at' | 'state' | 'commit' | 'config_root' | 'authority'> & {
  status_commit: string;
};

export interface StationAudit {
  station: string;
  /** The latest report at the queried time; null if the station had made none. */
  report: ReportSummary | null;
  /** Set if reports from around the queried time are missing. */
  gap?: Problem;
  plugins: PluginAudit[];
  /** Newest first. */
  history: { at: string; status_commit: string; commit: string | null; changes: string[] }[];
}

type AuditQuery = { plugin?: string; station?: string; at?: Date };

type Served = Pick<ReportedPlugin, 'id' | 'sha256' | 'generation' | 'policy_revision'>;

/** Finds the grant and the admission of a serving plugin. Pass it a branch's reports from newest to oldest. */
export class AdmissionFinder {
  grant: ReportedGrant | null = null;
  admitted: Admission | null = null;

  constructor(private readonly served: Served) {}

  async consider(clone: Clone, report: StationReport): Promise<void> {
    const { id, sha256, generation, policy_revision } = this.served;
    if (!sha256 || (this.grant && this.admitted)) return;
    // Only a commit that lists the plugin's report file changed it.
    if (!Object.hasOwn(report.status.report_hashes, reportPath(id))) return;
    for (const { at, action, outcome, commit, reports, after } of (await decisionsAt(clone, report, id)).reverse()) {
      if (after?.manifest.sha256 !== sha256) continue;
      if (after.generation === generation && after.policy_revision === policy_revision) this.grant ??= after.grant;
      if (this.grant && outcome === 'applied' && reports.length > 0)
        this.admitted ??= { status_commit: report.oid, at, action, commit, reports };
    }
  }
}

function changesIn({ message, status }: StationReport, plugin: string | undefined): string[] {
  const changes = message.split('\n').flatMap((line) => (line.startsWith('- ') ? [line.slice(2)] : []));
  if (plugin === undefined) return changes;
  const own = changes.filter((line) => line.split(/:? /).some((word, index) => word === plugin && index < 4));
  const isUnlisted = own.length === 0 && Object.hasOwn(status.report_hashes, reportPath(plugin));
  // A restore puts every plugin back as it was in the backup, with no decision on any.
  const restores = changes.filter((line) => line.endsWith(` ${RESTORED}`) && !own.includes(line));
  return [...restores, ...(isUnlisted ? [`see ${reportPath(plugin)}`] : own)];
}

async function auditStation(
  clone: Clone,
  origins: Origins,
  [station, ref]: StatusRef,
  { plugin, at }: AuditQuery,
): Promise<StationAudit> {
  const history: StationAudit['history'] = [];
  let current: StationReport | undefined;
  let next: StationReport | undefined;
  let finders: [ReportedPlugin, AdmissionFinder][] = [];
  for await (const report of reportsOnBranch(clone, ref)) {
    const { reported_at, commit, plugins } = report.status;
    if (!current) {
      if (at && Date.parse(reported_at) > at.getTime()) {
        next = report;
        continue;
      }
      current = report;
      finders = plugins.filter(({ id }) => id === (plugin ?? id)).map((one) => [one, new AdmissionFinder(one)]);
    }
    for (const [, finder] of finders) await finder.consider(clone, report);
    const changes = changesIn(report, plugin);
    if (changes.length > 0)
      history.push({ at: reported_at, status_commit: report.oid, commit: commit ?? null, changes });
  }
  const gap = next && (await gapBefore(clone, station, next, current?.status));
  if (!current) return { station, report: null, gap, plugins: [], history };

  const { reported_at, state, commit = null, config_root = null, authority } = current.status;
  const plugins: PluginAudit[] = [];
  for (const [served, { grant, admitted }] of finders) {
    const live = grant && served.commit && served.state !== 'revoked';
    const permissions = live
      ? await origins.of(served.id, grant, served.commit ?? '', config_root)
      : served.granted.map((permission) => ({ permission, introduced: null }));
    plugins.push({ ...served, grant, permissions, admitted });
  }
  const report = { status_commit: current.oid, reported_at, state, commit, config_root, authority };
  return { station, report, gap, plugins, history };
}

export async function audit(clone: Clone, query: AuditQuery): Promise<StationAudit[]> {
  const origins = new Origins(clone);
  const audits = [];
  for (const branch of await statusRefs(clone, query.station))
    audits.push(await auditStation(clone, origins, branch, query));
  return audits;
}
