// R4 for environments: tools and access to files go at once. Tool gates stay, since dropping one would widen.
import type { Environment, WorkspaceSettings } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { isLive, isStricter, listsOf, settingsOf } from '../../schemas/workspace-policy.js';
import type { GrantsRead } from '../load/config.js';

const COPY: WorkspaceSettings = { mode: 'copy', hide: [], protect: [] };

/** The order of patterns matters, so two lists cannot be merged. Stricter settings are kept beside the current ones. */
function narrowWorkspace(current: Environment, written: Environment[]): Environment {
  const add = (environment: Environment, settings: WorkspaceSettings): Environment => ({
    ...environment,
    narrower_workspaces: [...(environment.narrower_workspaces ?? []), settings],
  });
  let narrowed = current;
  for (const settings of written.flatMap(settingsOf))
    if (isStricter(listsOf([settings]), listsOf(settingsOf(narrowed)))) narrowed = add(narrowed, settings);
  return isLive(narrowed) && !written.some(isLive) ? add(narrowed, COPY) : narrowed;
}

/** `current`, less the tools that none of `written` offers, and the files that any of them denies. */
export function narrowEnvironment(current: Environment, written: Environment[]): Environment {
  const offers = (one: Environment, plugin: string): boolean =>
    one.plugins.includes(plugin) && !one.withdrawn?.includes(plugin);
  const withdrawn = current.plugins.filter(
    (plugin) => !offers(current, plugin) || !written.some((one) => offers(one, plugin)),
  );
  const narrowed = { ...narrowWorkspace(current, written), withdrawn: withdrawn.length > 0 ? withdrawn : undefined };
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

/** `current`, less only what was removed between `from` and `to`. */
export function subtractEnvironment(current: Environment, from: Environment, to: Environment): Environment {
  const [held, was, now] = [current, from, to].map(({ only, tools }) => only ?? tools);
  const left = held && was && now ? held.filter((tool) => !was.includes(tool) || now.includes(tool)) : now;
  const { withdrawn, narrower_workspaces } = to;
  return narrowEnvironment(current, [
    { ...current, only: same(was, now) ? held : left, withdrawn, narrower_workspaces },
  ]);
}
