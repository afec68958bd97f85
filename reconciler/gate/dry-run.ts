// The gate resolves each environment as it would be after a proposal, so a commit that breaks one never lands.
import type { Description, Environment } from '../../schemas/documents.js';
import { nextAfter, type Problem } from '../../schemas/errors.js';
import type { Environments } from '../../station/environment/environments.js';
import { type Member, ResolutionError, resolve, type PluginLookup } from '../../station/environment/resolve.js';
import type { Station } from '../../station/station.js';
import type { Config } from '../load/config.js';
import type { PreparedChange, Objections, Proposal } from '../plan/proposal.js';
import { environmentSubject, pluginSubject, type Subject } from '../plan/subject.js';

export async function failureOf(
  environment: Environment,
  lookup: PluginLookup<Member>,
): Promise<ResolutionError | undefined> {
  try {
    await resolve(environment, lookup);
    return undefined;
  } catch (error) {
    if (error instanceof ResolutionError) return error;
    throw error;
  }
}

export function located(config: Config, environment: Environment, { problem, key, plugin }: ResolutionError): Problem {
  return { ...problem, ...config.locate(environment, key, plugin) };
}

/** The plugins that would serve once those in `moving` have been replaced, or removed where it holds undefined. */
export function proposedLookup(
  environments: Environments,
  moving: Map<string, Member | undefined>,
): PluginLookup<Member> {
  const serving = environments.lookup();
  return {
    member: async (plugin) => (moving.has(plugin) ? moving.get(plugin) : serving.member(plugin)),
    ask: (member, config) => environments.ask(member, config),
    checksGrant: () => true,
  };
}

/** The environments that the proposal does not change, but which select a plugin that it replaces or removes. Each comes with the first such plugin. */
function affected(environments: Environments, proposal: Proposal): { environment: Environment; plugin: string }[] {
  const replaced = proposal.preparedChanges.filter(({ action }) => action !== 'recheck');
  return environments
    .selecting([...replaced, ...proposal.removals].map(({ plugin }) => plugin))
    .filter(({ environment }) => !proposal.environments.some(({ id }) => id === environment.id));
}

/** Whether the proposal changes or affects an environment. If not, `dryRun` has none to resolve. */
export function needsDryRun({ environments }: Station, proposal: Proposal): boolean {
  return proposal.environments.length > 0 || affected(environments, proposal).length > 0;
}

export async function dryRun(
  { environments }: Station,
  config: Config,
  proposal: Proposal,
  descriptions: Map<PreparedChange, Description>,
): Promise<Objections> {
  const moving = new Map<string, Member | undefined>(proposal.removals.map(({ plugin }) => [plugin, undefined]));
  for (const [{ action, plugin, manifest, grant }, description] of descriptions)
    if (action !== 'recheck') moving.set(plugin, { manifest, grant, description });
  const proposed = proposedLookup(environments, moving);
  // In an environment that it does not change, a proposal answers only for its own plugins' grants.
  const checksGrant = ({ manifest }: Member): boolean => moving.has(manifest.id);
  const now = { ...proposedLookup(environments, new Map()), checksGrant };
  const then = { ...proposed, checksGrant };

  const objections: Objections = new Map();
  const object = (environment: Environment, failure: ResolutionError, otherwise: Subject): void =>
    void objections.set(
      moving.has(failure.plugin) ? pluginSubject(failure.plugin) : otherwise,
      located(config, environment, failure),
    );
  for (const { id, after } of proposal.environments) {
    const failure = after && (await failureOf(after, proposed));
    if (after && failure) object(after, failure, environmentSubject(id));
  }
  for (const { environment, plugin } of affected(environments, proposal)) {
    const failure = await failureOf(environment, then);
    // An environment that was already broken in the same way is not this proposal's fault. An outage proves nothing.
    if (
      failure &&
      (nextAfter(failure.problem) === 'wait' || failure.message !== (await failureOf(environment, now))?.message)
    )
      object(environment, failure, pluginSubject(plugin));
  }
  return objections;
}
