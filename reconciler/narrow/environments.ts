// R4 for environments: tools go at once. Tool gates stay, since dropping one would widen.
import type { Environment } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';

/** `current`, less the tools that none of `written` offers. */
export function narrowEnvironment(current: Environment, written: Environment[]): Environment {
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

/** Those of the `current` environments that must narrow at once, as they should become. */
export function narrowEnvironments(
  { documents, complete }: GrantsRead['environments'],
  current: Environment[],
): Environment[] {
  return current.flatMap((environment) => {
    const written = documents.filter(({ id }) => id === environment.id);
    const after = written.length > 0 || complete ? narrowEnvironment(environment, written) : environment;
    return same(after, environment) ? [] : [after];
  });
}

/** `current`, less only the tools that were removed between `from` and `to`. */
export function subtractEnvironment(current: Environment, from: Environment, to: Environment): Environment {
  const [held, was, now] = [current, from, to].map(({ only, tools }) => only ?? tools);
  const left = held && was && now ? held.filter((tool) => !was.includes(tool) || now.includes(tool)) : now;
  return narrowEnvironment(current, [{ ...current, only: same(was, now) ? held : left, withdrawn: to.withdrawn }]);
}
