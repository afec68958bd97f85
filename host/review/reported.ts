// What a station last reported, as a config to compare with. Anyone who can push may have written it, so it is checked.
import type { Checkout } from '../../adapters/git/checkout.js';
import type { Decision } from '../../reconciler/ledger/decision.js';
import type { Loader } from '../../reconciler/load/load.js';
import type { Tree } from '../../reconciler/ports.js';
import { reportPath } from '../../reconciler/report/layout.js';
import type { PluginStatus, Status } from '../../reconciler/report/status.js';
import { short } from '../../schemas/digest.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { isGrant, isManifest, isService } from '../../schemas/generated/validators.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Serving } from '../../station/registry/registry.js';
import { configAt, type Baseline } from './base.js';

async function readJson(tree: Tree, path: string): Promise<unknown> {
  const entry = await tree.entry(path);
  const bytes = entry?.kind === 'file' && (await tree.read(entry, LIMITS.file_bytes));
  if (!bytes) throw new Error(`${path} is missing or too large`);
  return JSON.parse(Buffer.from(bytes).toString());
}

async function servingOf(
  tree: Tree,
  { id, generation, policy_revision }: PluginStatus,
): Promise<{ serving: Serving; commits: string[] }> {
  const { decisions } = (await readJson(tree, reportPath(id))) as { decisions: Decision[] };
  const decision = decisions.find(
    ({ after }) => after?.generation === generation && after.policy_revision === policy_revision,
  );
  if (!decision?.after) throw new Error(`no report tells what ${id} serves with`);
  const serving = decision.after;
  const { service_documents = [], ...grant } = serving.grant;
  if (!isManifest(serving.manifest) || !isGrant(grant) || !service_documents.every((service) => isService(service)))
    throw new Error(`the report on ${id} holds an invalid document`);
  const commits = [serving.commit, decision.receipt?.commit ?? ''].filter((oid) => /^[0-9a-f]{40}$/.test(oid));
  return { serving, commits };
}

async function readReport(
  tree: Tree,
  name: string,
): Promise<{ commit: string; at: string; served: Awaited<ReturnType<typeof servingOf>>[] }> {
  try {
    const status = (await readJson(tree, 'status.json')) as Status & { reported_at: string };
    const commit = status.trusted_commit ?? '';
    if (!/^[0-9a-f]{40}$/.test(commit)) throw new Error('it names no trusted commit');
    const served = [];
    for (const plugin of status.plugins) if (plugin.generation !== null) served.push(await servingOf(tree, plugin));
    return { commit, at: new Date(status.reported_at).toISOString(), served };
  } catch (error) {
    throw new StationError('report_unreadable', `status/${name} cannot be read: ${messageOf(error)}`);
  }
}

/** Plugins, grants and their services are those that serve. The rest is as in the commit that the station trusts. */
export async function reportedBase(checkout: Checkout, loader: Loader, name: string): Promise<Baseline> {
  const branch = `status/${name}`;
  let tip: string | undefined;
  for (const remote of new Set(['origin', ...(await checkout.remotes())]))
    tip ??= await checkout.resolve(`refs/remotes/${remote}/${branch}`);
  tip ??= await checkout.resolve(`refs/heads/${branch}`);
  if (!tip)
    throw new StationError('base_missing', `this checkout has no branch ${branch}`, {
      hint: `run \`git fetch origin ${branch}:refs/remotes/origin/${branch}\``,
    });
  const { commit, at, served } = await readReport(checkout.tree(tip, '.'), name);
  if (!(await checkout.resolve(commit)))
    throw new StationError('base_missing', `${name} is at ${short(commit)}, which this checkout does not have`, {
      hint: `run \`git fetch origin ${commit}\``,
    });
  const { base, before } = await configAt(checkout, loader, {
    name: `station ${name}, as reported at ${at}`,
    commit,
    notes: [],
  });
  if (!before) return { base, before };

  const { config } = before;
  const plugins = new Map(served.map(({ serving: { manifest } }) => [manifest.id, manifest]));
  const grants = new Map([...config.grants].filter(([id]) => !config.plugins.has(id)));
  const services = new Map(config.services);
  for (const {
    serving: { grant },
  } of served) {
    // The contract that it serves under may since have been deleted.
    const known = grant.contract === undefined || config.contracts.has(grant.contract);
    grants.set(grant.plugin, known ? grant : { ...grant, contract: undefined });
    for (const service of grant.service_documents ?? []) services.set(service.id, service);
  }
  const locate = (): { file: string } => ({ file: 'status.json' });
  return {
    base,
    before: { ...before, config: { ...config, plugins, grants, services, locate } },
    origins: new Map(served.map(({ serving, commits }) => [serving.manifest.id, commits])),
  };
}
