// What a station last reported, as a config to compare with. Anyone who can push may have written it, so it is checked.
import type { Clone } from '../../../adapters/git/clone.js';
import { isOid } from '../../../adapters/git/objects.js';
import type { Loader } from '../../../reconciler/load/load.js';
import { short } from '../../../schemas/digest.js';
import type { Grant, Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { isGrant, isManifest, isService } from '../../../schemas/generated/validators.js';
import { decisionsAt, latestReport, type StationReport } from '../status-branch/read.js';
import type { ReportedPlugin } from '../status-branch/shapes.js';
import { type Baseline, configAt } from './base.js';

function unreadable(name: string, why: string): StationError {
  return new StationError('report_unreadable', `status/${name} cannot be read: ${why}`);
}

/** A plugin's serving manifest and grant, and the commits that may hold its artifact. */
async function servingOf(
  clone: Clone,
  report: StationReport,
  { id, generation, policy_revision }: ReportedPlugin,
): Promise<{ manifest: Manifest; grant: Grant; commits: string[] }> {
  const decisions = await decisionsAt(clone, report, id);
  const { after, receipt } =
    decisions.find(
      (one) => one.after && one.after.generation === generation && one.after.policy_revision === policy_revision,
    ) ?? {};
  if (!after) throw unreadable(report.status.station, `no report has the serving manifest of ${id}`);
  const { service_documents, ...written } = after.grant;
  const [manifest, grant, services]: [unknown, unknown, unknown[]] = [after.manifest, written, service_documents ?? []];
  if (!isManifest(manifest) || !isGrant(grant) || !services.every((service) => isService(service)))
    throw unreadable(report.status.station, `the report on ${id} holds an invalid document`);
  const commits = [after.commit, receipt?.commit ?? ''].filter(isOid);
  return { manifest, grant: services.length > 0 ? { ...grant, service_documents: services } : grant, commits };
}

/** Plugins, grants and their services are those that serve. The rest is as in the commit that the station trusts. */
export async function reportedBase(checkout: Clone, loader: Loader, name: string): Promise<Baseline> {
  const branch = `status/${name}`;
  const ref = (await checkout.statusRefs()).get(name);
  if (!ref)
    throw new StationError('base_missing', `this checkout has no branch ${branch}`, {
      hint: `run \`git fetch origin ${branch}:refs/remotes/origin/${branch}\`, or add the repo of --status-url as a remote`,
    });
  const report = await latestReport(checkout, ref);
  const commit = report?.status.trusted_commit;
  if (!report || !commit) throw unreadable(name, 'it has no valid report that names a trusted commit');
  const at = new Date(report.status.reported_at).toISOString();
  const served = await Promise.all(
    report.status.plugins.filter(({ generation }) => generation).map((plugin) => servingOf(checkout, report, plugin)),
  );
  if (!(await checkout.resolve(commit)))
    throw new StationError('base_missing', `${name} is at ${short(commit)}, which this checkout does not have`, {
      hint: `run \`git fetch origin ${commit}\``,
    });
  const label = `station ${name}, as reported at ${at}`;
  const { base, before } = await configAt(checkout, loader, { name: label, commit, notes: [] });
  if (!before) return { base, before };

  const { config } = before;
  const plugins = new Map(served.map(({ manifest }) => [manifest.id, manifest]));
  const grants = new Map([...config.grants].filter(([id]) => !config.plugins.has(id)));
  const services = new Map(config.services);
  for (const { grant } of served) {
    // The contract that it serves under may since have been deleted.
    const known = grant.contract === undefined || config.contracts.has(grant.contract);
    grants.set(grant.plugin, known ? grant : { ...grant, contract: undefined });
    for (const service of grant.service_documents ?? []) services.set(service.id, service);
  }
  const locate = (): { file: string } => ({ file: 'status.json' });
  return {
    base,
    before: { ...before, config: { ...config, plugins, grants, services, locate } },
    origins: new Map(served.map(({ manifest, commits }) => [manifest.id, commits])),
  };
}
