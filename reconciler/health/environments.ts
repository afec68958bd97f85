// R13. What a health rollback does to environments. It undoes only the proposal's own changes, offers no tool that is not
// offered now, and keeps every tool gate.
import type { Environment } from '../../schemas/documents.js';
import { type Json, same } from '../../schemas/json.js';
import { type Member, resolve, type Resolved } from '../../station/environment/resolve.js';
import type { Station } from '../../station/station.js';
import { proposedLookup } from '../gate/dry-run.js';
import { narrowEnvironment } from '../narrow/environments.js';
import type { EnvironmentChange } from '../plan/changes.js';

/** What a plugin needs beside it in an environment after the rollback. Undefined if it does not serve then. */
type Requirements = (plugin: string) => string[] | undefined;

/** Those of `plugins` that would serve, and whose requirements are among them. */
function selectable(plugins: string[], requirements: Requirements): string[] {
  const left = plugins.filter((plugin) => requirements(plugin)?.every((one) => plugins.includes(one)));
  return left.length < plugins.length ? selectable(left, requirements) : plugins;
}

/** `now`, less the differences that `change` made and that no later commit has touched. The `kept` plugins stay as they are. */
function withoutChange(
  now: Environment,
  { before, after }: EnvironmentChange,
  kept: string[],
  requirements: Requirements,
): Environment {
  const undone = <Value>(read: (one: Environment | null) => Value): Value =>
    read(same(read(now), read(after)) ? before : now);
  const selects = (plugin: string): boolean =>
    kept.includes(plugin) || undone((one) => one?.plugins.includes(plugin) ?? false);
  const plugins = selectable([...new Set([...now.plugins, ...(before?.plugins ?? [])])].filter(selects), requirements);
  const sections = plugins.flatMap((plugin) => {
    const read = (one: Environment | null): Json | undefined =>
      one && Object.hasOwn(one.config, plugin) ? one.config[plugin] : undefined;
    const section = kept.includes(plugin) ? read(now) : undone(read);
    return section === undefined ? [] : [[plugin, section] as const];
  });
  // The earlier model service may have been removed since, so the model stays as it is now.
  const settings = undone((one) => one?.agent);
  const agent = now.agent && settings && { ...settings, model: now.agent.model };
  const running = { ...now, agent, model_document: agent && now.model_document };
  const [tools, workspace] = [undone((one) => one?.tools), undone((one) => one?.workspace)];
  const access = { callers: undone((one) => one?.callers), calls_per_minute: undone((one) => one?.calls_per_minute) };
  return narrowEnvironment({ ...running, ...access, plugins, config: Object.fromEntries(sections), tools, workspace }, [
    now,
  ]);
}

/** The environment after the rollback. `moving` has each plugin that goes back, as undefined if it is removed. */
async function rolledBack(
  { environments, registry }: Station,
  change: EnvironmentChange,
  moving: Map<string, Member | undefined>,
  culprit: string,
): Promise<Environment | null> {
  const { id, before, after } = change;
  const now = environments.get(id);
  if (!now) return before && !after ? narrowEnvironment(before, []) : null;
  if (!before && same(now, after)) return null;

  // Older bytes may block less, so they count as the same tool gate only if the gate's own probe failed.
  const gatesOf = ({ tool_gates }: Resolved<Member>): string[] =>
    tool_gates.map(
      ({ command, member: { manifest } }) => `${command} ${manifest.id === culprit ? '' : manifest.sha256}`,
    );
  const live = await environments.current(id).catch(() => undefined);
  const checks = (plugin: string): boolean =>
    !live ||
    [...live.tool_gates, ...(live.loop ? live.guards : [])].some(({ member }) => member.manifest.id === plugin);
  const requirements: Requirements = (plugin) => {
    const member = moving.has(plugin) ? moving.get(plugin) : registry.serving(plugin);
    // A tool gate or a guard stays without what it requires, so that the environment stops rather than go on unchecked.
    return member && (checks(plugin) ? [] : member.manifest.requires);
  };
  const gated = withoutChange(
    now,
    change,
    live?.tool_gates.map(({ member }) => member.manifest.id) ?? [],
    requirements,
  );
  // A list in `tools` must name only tools that exist, and a list in `only` need not.
  const unlisted = { ...gated, tools: undefined, only: gated.only ?? gated.tools };
  for (const candidate of [gated, unlisted]) {
    const resolved = await resolve(candidate, {
      ...proposedLookup(environments, moving),
      checksGrant: () => false,
    }).catch(() => undefined);
    if (resolved && (!live || gatesOf(live).every((gate) => gatesOf(resolved).includes(gate)))) return candidate;
  }
  return { ...withoutChange(now, change, [], requirements), tools: undefined, only: [] };
}

/** The environments that differ after the rollback, by id. `changes` are those that the proposal itself made. */
export async function rollBackEnvironments(
  station: Station,
  changes: EnvironmentChange[],
  moving: Map<string, Member | undefined>,
  culprit: string,
): Promise<Map<string, Environment | null>> {
  const serving = station.environments.all();
  const others = [...serving.values()]
    .filter(
      ({ id, plugins }) => !changes.some((change) => change.id === id) && plugins.some((plugin) => moving.has(plugin)),
    )
    .map((one) => ({ id: one.id, before: one, after: one }));
  const results = new Map<string, Environment | null>();
  for (const change of [...changes, ...others]) {
    const after = await rolledBack(station, change, moving, culprit);
    if (!same(after, serving.get(change.id) ?? null)) results.set(change.id, after);
  }
  return results;
}
