// Environments in a plan. They have no judges: what they must pass is the resolver.
import type { Environment } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';

export interface EnvironmentChange {
  id: string;
  before: Environment | null;
  after: Environment | null;
}

const PREFIX = 'environments/';

/** The name under which the ledger keeps an environment among the plugins. No plugin's id has a slash. */
export function subjectOf(id: string): string {
  return PREFIX + id;
}

export function environmentIn(subject: string): string | undefined {
  return subject.startsWith(PREFIX) ? subject.slice(PREFIX.length) : undefined;
}

export function environmentChanges(
  wanted: Map<string, Environment>,
  serving: Map<string, Environment>,
): EnvironmentChange[] {
  return [...new Set([...wanted.keys(), ...serving.keys()])]
    .sort()
    .map((id) => ({ id, before: serving.get(id) ?? null, after: wanted.get(id) ?? null }))
    .filter(({ before, after }) => !same(before, after));
}

/** R4. `current`, less the tools that none of `written` offers. Tool gates stay, since dropping one would widen. */
export function narrowedEnvironment(current: Environment, written: Environment[]): Environment {
  const offers = (one: Environment, plugin: string): boolean =>
    one.plugins.includes(plugin) && !one.withdrawn?.includes(plugin);
  const withdrawn = current.plugins.filter(
    (plugin) => !offers(current, plugin) || !written.some((one) => offers(one, plugin)),
  );
  const narrowed = { ...current, withdrawn: withdrawn.length > 0 ? withdrawn : undefined };
  const lists = written.map(({ only, tools }) => only ?? tools);
  if (lists.length === 0 || lists.includes(undefined)) return narrowed;
  const listed = [...new Set(lists.flatMap((list) => list ?? []))].sort();
  const left = (current.only ?? current.tools ?? listed).filter((tool) => listed.includes(tool));
  return current.tools ? { ...narrowed, tools: left } : { ...narrowed, only: left };
}

/** The environments that must shrink at once, as they should become. */
export function withdrawals(
  { documents, complete }: GrantsRead['environments'],
  current: Environment[],
): Environment[] {
  return current.flatMap((environment) => {
    const written = documents.filter(({ id }) => id === environment.id);
    const after = written.length > 0 || complete ? narrowedEnvironment(environment, written) : environment;
    return same(after, environment) ? [] : [after];
  });
}
