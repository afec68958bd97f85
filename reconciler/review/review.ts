// The reviewer's plan: two configs in, data out. What takes running or git to learn comes in as `Learnt`.
import type { Description, Manifest } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { commandOf } from '../../schemas/server.js';
import type { Config } from '../load/config.js';
import { toolchainProblem } from '../load/source.js';
import { manifestProblem } from '../plan/admission.js';
import { documentHash, judgesOf } from '../plan/judges.js';
import { narrowed } from '../plan/revocations.js';
import { authorityChanges, keysOf, type Finding } from './authority.js';
import { differences, type Difference, type Rules } from './difference.js';

export interface Learnt {
  /** By plugin, for those whose bytes change. A side that has no such plugin is undefined. */
  descriptions: Map<string, Record<'before' | 'after', Description | Problem | undefined>>;
  /** By plugin: a commit in the base's history that pinned its new bytes. */
  pinned_before: Map<string, string>;
  /** Files that changed while their pins did not. */
  stray_pins: Problem[];
}

export interface Base {
  name: string;
  commit: string | null;
  /** Whatever makes the comparison other than it seems. */
  notes: string[];
}

export interface PluginChange {
  plugin: string;
  mark: 'proposal' | 'rollback' | 'removal';
  before: Pick<Manifest, 'version' | 'sha256'> | null;
  after: Pick<Manifest, 'version' | 'sha256'> | null;
  pinned_in: string | null;
  fields: Difference[];
  tools: Difference[];
  /** Why the tools of a side are not known. */
  undescribed: string[];
}

export interface Consequence {
  plugin: string;
  outcome: 'degraded' | 'rejected' | 'revoked' | 'unmet' | 'rechecked' | 'self_judged';
  text: string;
}

export interface Review {
  base: Base;
  changed: boolean;
  authority: Finding[];
  judges: Finding[];
  plugins: PluginChange[];
  /** R5. These land whole or not at all. */
  together: string[];
  consequences: Consequence[];
  stray_pins: Problem[];
}

const MANIFEST: Rules = {
  capabilities: { noun: 'request for', more: 'changes' },
  commands: { noun: 'command', more: 'changes' },
  claims: { noun: 'claim', more: 'changes' },
  requires: { noun: 'requirement', more: 'changes' },
};

function toolChanges(
  { descriptions }: Learnt,
  id: string,
  was: Manifest | undefined,
  now: Manifest | undefined,
): Pick<PluginChange, 'tools' | 'undescribed'> {
  const { before, after } = descriptions.get(id) ?? {};
  const tools = (manifest: Manifest | undefined, side: typeof before): Map<string, object> => {
    if (manifest?.runtime === 'mcp-stdio')
      return new Map(manifest.tools?.map(({ name, ...rest }) => [commandOf(id, name), rest]));
    return new Map(side && 'commands' in side ? side.commands.map(({ name, ...rest }) => [name, rest]) : []);
  };
  const [old, fresh] = [tools(was, before), tools(now, after)];
  // A schema is shown whole where it is new, and key by key where it changed.
  const whole: Rules = { input_schema: { noun: 'input_schema', more: 'changes' } };
  return {
    tools: keysOf(fresh).flatMap((name) =>
      differences(old.has(name) ? {} : whole, old.get(name), fresh.get(name)).map((found) => ({
        ...found,
        text: `${name} ${found.text}`,
      })),
    ),
    undescribed: Object.entries({ old: before, new: after }).flatMap(([age, side]) =>
      side && 'code' in side ? [`the ${age} bytes could not be described: ${side.code}: ${side.message}`] : [],
    ),
  };
}

function pluginChange(
  id: string,
  old: Manifest | undefined,
  fresh: Manifest | undefined,
  learnt: Learnt,
): PluginChange {
  const pin = (side: Manifest | undefined): PluginChange['before'] =>
    side ? { version: side.version, sha256: side.sha256 } : null;
  const rest = (side: Manifest): object => ({
    ...side,
    id: undefined,
    version: undefined,
    sha256: undefined,
    tools: undefined,
  });
  const pinned_in = learnt.pinned_before.get(id) ?? null;
  return {
    plugin: id,
    mark: fresh ? (pinned_in ? 'rollback' : 'proposal') : 'removal',
    before: pin(old),
    after: pin(fresh),
    pinned_in,
    fields: fresh ? differences(MANIFEST, old && rest(old), rest(fresh)) : [],
    ...toolChanges(learnt, id, old, fresh),
  };
}

/** Which of the things that a plugin stands on differ. */
export function touched(
  id: string,
  before: Config | undefined,
  after: Config,
): Record<'manifest' | 'grant' | 'judges', boolean> {
  return {
    manifest: documentHash(before?.plugins.get(id)) !== documentHash(after.plugins.get(id)),
    grant: documentHash(before?.grants.get(id)) !== documentHash(after.grants.get(id)),
    judges: before !== undefined && judgesOf(before, id).hash !== judgesOf(after, id).hash,
  };
}

/** R4. Whether taking away is all that it takes to reach the new grant, so that it needs no proposal. */
function takesAway(id: string, before: Config | undefined, after: Config): boolean {
  const [old, fresh] = [before?.grants.get(id), after.grants.get(id)];
  return old !== undefined && fresh !== undefined && same(narrowed(old, [fresh], [...after.services.values()]), fresh);
}

/** Whether all that happens to a plugin is that its grant shrinks or goes. */
export function onlyNarrows(id: string, before: Config | undefined, after: Config): boolean {
  const { manifest, grant, judges } = touched(id, before, after);
  return grant && !manifest && (!after.grants.has(id) || (!judges && takesAway(id, before, after)));
}

function consequences(before: Config | undefined, after: Config): Consequence[] {
  const stops = (config: Config | undefined, id: string): boolean =>
    !config?.plugins.has(id) || (config.grants.get(id)?.disabled ?? true);
  const owners = new Map<string, string[]>();
  for (const { id, commands } of after.plugins.values())
    for (const command of commands) owners.set(command, [...(owners.get(command) ?? []), id]);

  return [...after.plugins].flatMap(([plugin, manifest]): Consequence[] => {
    const one = (outcome: Consequence['outcome'], text: string): Consequence[] => [{ plugin, outcome, text }];
    const changed = touched(plugin, before, after);
    if (stops(after, plugin) && !stops(before, plugin))
      return one('revoked', 'its grant is disabled or gone, so it stops at once');
    if (after.grants.get(plugin)?.disabled) return [];
    const absent = manifest.requires.find((id) => stops(after, id) && (changed.manifest || !stops(before, id)));
    if (absent) return one('unmet', `it requires ${absent}, which would not serve`);
    if (!Object.values(changed).includes(true)) return [];
    const found =
      manifestProblem(after, manifest, (command) => owners.get(command)?.find((id) => id !== plugin)) ??
      toolchainProblem(after, manifest);
    if (found) return one(changed.manifest || stops(before, plugin) ? 'rejected' : 'degraded', found.message);
    if (!changed.judges) return [];
    if (before?.plugins.get(plugin)?.sha256 === manifest.sha256)
      return one('rechecked', 'its judges change, so it is verified again, and degraded if it fails');
    return one('self_judged', 'its bytes and its judges change together, so it must also pass the judges of the base');
  });
}

/** Without `before`, everything is new. */
export function review(base: Base, before: Config | undefined, after: Config, learnt: Learnt): Review {
  const ids = keysOf(before?.plugins, after.plugins);
  const plugins = ids
    .filter((id) => touched(id, before, after).manifest)
    .map((id) => pluginChange(id, before?.plugins.get(id), after.plugins.get(id), learnt));
  const moving = ids.filter((id) => {
    const { manifest, grant } = touched(id, before, after);
    const waits = after.plugins.has(id) && after.grants.get(id)?.disabled;
    return !waits && (manifest || (grant && !takesAway(id, before, after)));
  });
  const lists = {
    ...authorityChanges(before, after),
    plugins,
    together: before && moving.length > 1 ? moving : [],
    consequences: consequences(before, after),
    stray_pins: learnt.stray_pins,
  };
  return { base, changed: Object.values(lists).some((list) => list.length > 0), ...lists };
}
