// R4 for environments: callers, tools, models and access to files go at once. Tool gates stay, since dropping one would widen.
import { filterCallers, keepsUsers } from '../../schemas/callers.js';
import { type Callers, type Environment, modelsOf, type WorkspaceSettings } from '../../schemas/documents.js';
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

function callersLeft({ callers }: Environment, keeps: Parameters<typeof filterCallers>[1]): Callers | undefined {
  const left = callers && filterCallers(callers, keeps);
  return left && left.users.length + left.groups.length > 0 ? left : undefined;
}

function narrowCallers(
  current: Environment,
  written: Environment[],
): Pick<Environment, 'callers' | 'calls_per_minute'> {
  const rates = written.map(({ calls_per_minute = Infinity }) => calls_per_minute);
  const rate = Math.min(current.calls_per_minute ?? Infinity, rates.length > 0 ? Math.max(...rates) : Infinity);
  return {
    callers: callersLeft(current, (kind, name) => written.some(({ callers }) => callers?.[kind].includes(name))),
    calls_per_minute: rate === Infinity ? undefined : rate,
  };
}

/** Under another provider or claim, the same names are other people. */
function narrowIdentity(current: Environment, identity: GrantsRead['identity']): Environment {
  const stays = identity === 'unreadable' || !current.identity || keepsUsers(current.identity, identity ?? undefined);
  return stays ? current : { ...current, identity: undefined };
}

function keepModels(current: Environment, keeps: (model: string) => boolean): Environment {
  const only_models = modelsOf(current).filter(keeps);
  return only_models.length < modelsOf(current).length ? { ...current, only_models } : current;
}

/** A model goes if its Service no longer lists it, or is deleted. */
function narrowModels(current: Environment, { documents, complete }: GrantsRead['services']): Environment {
  const written = documents.filter(({ id }) => id === current.model_document?.id);
  if (written.length === 0 && !complete) return current;
  return keepModels(current, (name) => written.some(({ model }) => model?.models.includes(name)));
}

/** `current`, less the callers, tools and agent that none of `written` has, and the files that any of them denies. */
export function narrowEnvironment(current: Environment, written: Environment[]): Environment {
  const offers = (one: Environment, plugin: string): boolean =>
    one.plugins.includes(plugin) && !one.withdrawn?.includes(plugin);
  const withdrawn = current.plugins.filter(
    (plugin) => !offers(current, plugin) || !written.some((one) => offers(one, plugin)),
  );
  const narrowed = {
    ...keepModels(narrowWorkspace(current, written), () => written.some(({ agent }) => agent)),
    ...narrowCallers(current, written),
    withdrawn: withdrawn.length > 0 ? withdrawn : undefined,
  };
  const lists = written.map(({ only, tools }) => only ?? tools);
  if (lists.length === 0 || lists.includes(undefined)) return narrowed;
  const listed = [...new Set(lists.flatMap((list) => list ?? []))].sort();
  const left = (current.only ?? current.tools ?? listed).filter((tool) => listed.includes(tool));
  return current.tools ? { ...narrowed, tools: left } : { ...narrowed, only: left };
}

/** Those of the `current` environments that must narrow at once, as they should become. */
export function narrowEnvironments(
  { environments: { documents, complete }, services, identity }: GrantsRead,
  current: Environment[],
): Environment[] {
  return current.flatMap((environment) => {
    const written = documents.filter(({ id }) => id === environment.id);
    const after = narrowIdentity(
      narrowModels(written.length > 0 || complete ? narrowEnvironment(environment, written) : environment, services),
      identity,
    );
    return same(after, environment) ? [] : [after];
  });
}

/** `current`, less only what was removed between `from` and `to`. */
export function subtractEnvironment(current: Environment, from: Environment, to: Environment): Environment {
  const [held, was, now] = [current, from, to].map(({ only, tools }) => only ?? tools);
  const left = held && was && now ? held.filter((tool) => !was.includes(tool) || now.includes(tool)) : now;
  const { withdrawn, narrower_workspaces } = to;
  const callers = callersLeft(
    current,
    (kind, name) => !from.callers?.[kind].includes(name) || Boolean(to.callers?.[kind].includes(name)),
  );
  const { calls_per_minute } = from.calls_per_minute === to.calls_per_minute ? current : to;
  const kept = {
    ...current,
    only: same(was, now) ? held : left,
    withdrawn,
    narrower_workspaces,
    callers,
    calls_per_minute,
  };
  const stays = (model: string): boolean => !modelsOf(from).includes(model) || modelsOf(to).includes(model);
  return {
    ...keepModels(narrowEnvironment(current, [kept]), stays),
    ...(from.identity && !to.identity && { identity: undefined }),
  };
}
