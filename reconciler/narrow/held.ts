// R4 behind a held commit. The grants of a later commit may carry the held one's changes, so none of them counts as
// written. What counts is the difference that the later commit itself makes, and only where that narrows.
import type { Environment, Grant } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { Narrowings } from '../ledger/ledger.js';
import type { Config, GrantsRead } from '../load/config.js';
import { withServices } from '../load/services.js';
import { narrowEnvironments, subtractEnvironment } from './environments.js';
import { subtractGrant } from './fields.js';
import { narrowGrants, type PluginRuntimes } from './grants.js';

/** What `commit` narrows against its parent. */
export function narrowingsOf(
  parent: GrantsRead,
  commit: GrantsRead,
  current: { grants: Grant[]; environments: Environment[] },
  runtimes: PluginRuntimes,
): Narrowings {
  const services = new Map(parent.services.documents.map((service) => [service.id, service]));
  // A held commit could break or delete a document, so that writing it anew would seem to remove nothing.
  const has = ({ documents }: GrantsRead, { plugin }: Grant): boolean =>
    documents.some((grant) => grant.plugin === plugin);
  const rewritten = current.grants.filter((grant) => !has(parent, grant) && has(commit, grant));
  const before = [...parent.documents.map((written) => withServices(written, services)), ...rewritten];
  const serving = new Map(current.environments.map((one) => [one.id, one]));
  const identityBefore = (id: string): Environment['identity'] =>
    parent.identity === 'unreadable' || (!parent.identity && commit.identity)
      ? serving.get(id)?.identity
      : (parent.identity ?? undefined);
  const idsIn = ({ environments }: GrantsRead): string[] => environments.documents.map(({ id }) => id);
  const environmentsBefore = [
    ...parent.environments.documents,
    ...current.environments.filter(({ id }) => !idsIn(parent).includes(id) && idsIn(commit).includes(id)),
  ];
  return {
    grants: before.flatMap((from) => narrowGrants(commit, [from], runtimes).map((to) => ({ from, to }))),
    environments: environmentsBefore
      .map((one) => ({
        ...one,
        identity: identityBefore(one.id),
        model_document: one.agent && (services.get(one.agent.model) ?? serving.get(one.id)?.model_document),
      }))
      .flatMap((from) => narrowEnvironments(commit, [from]).map((to) => ({ from, to }))),
  };
}

/** Gives `grant` itself if nothing narrows it. */
export function grantAfter(grant: Grant, narrowings: Narrowings[], runtimes: PluginRuntimes): Grant {
  const after = narrowings
    .flatMap(({ grants }) => grants.filter(({ from }) => from.plugin === grant.plugin))
    .reduce((current, { from, to }) => subtractGrant(current, from, to, runtimes.runtimeOf(grant.plugin)), grant);
  return same(after, grant) ? grant : after;
}

/** Gives `environment` itself if nothing narrows it. */
export function environmentAfter(environment: Environment, narrowings: Narrowings[]): Environment {
  const after = narrowings
    .flatMap(({ environments }) => environments.filter(({ from }) => from.id === environment.id))
    .reduce((current, { from, to }) => subtractEnvironment(current, from, to), environment);
  return same(after, environment) ? environment : after;
}

/** The config to plan for: that of the trusted commit, less what operators have removed behind the hold. */
export function configAfter(config: Config, narrowings: Narrowings[], runtimes: PluginRuntimes): Config {
  if (narrowings.length === 0) return config;
  return {
    ...config,
    grants: new Map([...config.grants].map(([id, grant]) => [id, grantAfter(grant, narrowings, runtimes)])),
    environments: new Map([...config.environments].map(([id, one]) => [id, environmentAfter(one, narrowings)])),
  };
}
