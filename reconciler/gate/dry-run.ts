// A commit that would break an environment never lands: the gate resolves each one that a proposal touches, as it would be.
import type { Description, Environment } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import { ResolutionError, resolve, type Member, type Roster } from '../../station/environment/resolve.js';
import type { Station } from '../../station/station.js';
import type { Config } from '../load/config.js';
import { subjectOf } from '../plan/environments.js';
import type { Entrant, Proposal } from '../plan/proposal.js';
import type { Objections } from './decide.js';

export async function failureOf(
  environment: Environment,
  roster: Roster<Member>,
): Promise<ResolutionError | undefined> {
  try {
    await resolve(environment, roster);
    return undefined;
  } catch (error) {
    if (error instanceof ResolutionError) return error;
    throw error;
  }
}

export function located(config: Config, environment: Environment, { problem, key, plugin }: ResolutionError): Problem {
  return { ...problem, ...config.locate(environment, key, plugin) };
}

export async function dryRun(
  { environments }: Station,
  config: Config,
  proposal: Proposal,
  descriptions: Map<Entrant, Description>,
): Promise<Objections> {
  const moving = new Map<string, Member | undefined>(proposal.removals.map(({ plugin }) => [plugin, undefined]));
  for (const [{ action, plugin, manifest, grant }, description] of descriptions)
    if (action !== 'recheck') moving.set(plugin, { manifest, grant, description });
  const now: Roster<Member> = environments.roster();
  const then: Roster<Member> = {
    ...now,
    member: async (plugin) => (moving.has(plugin) ? moving.get(plugin) : now.member(plugin)),
  };

  const objections: Objections = new Map();
  for (const { id, after } of proposal.environments) {
    const failure = after && (await failureOf(after, then));
    if (after && failure)
      objections.set(moving.has(failure.plugin) ? failure.plugin : subjectOf(id), located(config, after, failure));
  }
  for (const environment of environments.all().values()) {
    const [touched] = environment.plugins.filter((plugin) => moving.has(plugin));
    if (touched === undefined || proposal.environments.some(({ id }) => id === environment.id)) continue;
    const failure = await failureOf(environment, then);
    // What was broken in the same way already is not this proposal's doing.
    if (!failure || failure.message === (await failureOf(environment, now))?.message) continue;
    objections.set(moving.has(failure.plugin) ? failure.plugin : touched, located(config, environment, failure));
  }
  return objections;
}
