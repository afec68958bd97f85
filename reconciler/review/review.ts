// The plan that a reviewer reads, as data. Whatever needs git or a running plugin to find out comes in as `ReviewFacts`.
import { type Description, givesCommand, type Grant, type Manifest } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import { isServer, type Package, serverCommands } from '../../schemas/server.js';
import { type Difference, differences, type Rules, shown } from '../plan/difference.js';
import { subjectsOf } from '../plan/plan.js';
import { publishedName } from '../plan/subject.js';
import { authorityChanges, type Finding, keysOf } from './authority.js';
import { type Consequence, consequences } from './consequences.js';
import { type PackageChanges, packageChanges } from './packages.js';
import { type Prediction, touched } from './prediction.js';

export interface ReviewFacts {
  /** By plugin, for those whose bytes change. A side that has no such plugin is undefined. */
  descriptions: Map<string, Record<'before' | 'after', Description | Problem | undefined>>;
  /** Likewise, for servers. A side that is no archive has none. */
  packages: Map<string, Record<'before' | 'after', Package[] | Problem>>;
  /** By plugin: a commit in the base's history that pinned its new bytes. They are no rollback if they repeat an upgrade. */
  pinned_before: Map<string, { commit: string; is_rollback: boolean }>;
  /** Files that changed while their pins did not. */
  stray_pins: Problem[];
}

export interface ReviewBase {
  name: string;
  commit: string | null;
  /** Caveats about the comparison, such as a missing merge base. */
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
  /** For a server whose archive changes: its packages, or why they are not known. */
  packages?: PackageChanges | Problem;
}

export interface Review {
  base: ReviewBase;
  changed: boolean;
  authority: Finding[];
  judges: Finding[];
  plugins: PluginChange[];
  /** R5. These land whole or not at all. */
  together: string[];
  consequences: Consequence[];
  stray_pins: Problem[];
}

function manifestRules(fresh: Manifest, grant: Grant | undefined): Rules {
  const isWithheld = (name: string): boolean =>
    fresh.commands.includes(name) && grant !== undefined && !givesCommand(grant, name);
  const show = (name: string): string => (isWithheld(name) ? `${shown(name)} (not granted)` : shown(name));
  return {
    capabilities: { noun: 'request for', more: 'changes' },
    commands: { noun: 'command', more: 'changes', show },
    claims: { noun: 'claim', more: 'changes' },
    requires: { noun: 'requirement', more: 'changes' },
  };
}

/** All that a server says to a client: by command, and its instructions under its id. */
function pinnedTexts(manifest: Manifest): Map<string, object> {
  const texts = serverCommands(manifest).map(
    ({ command, tool, prompt }) => [command, { ...(tool ?? prompt), name: undefined }] as const,
  );
  return new Map<string, object>([[manifest.id, { instructions: manifest.server?.instructions }], ...texts]);
}

function toolChanges(
  { descriptions }: ReviewFacts,
  id: string,
  was: Manifest | undefined,
  now: Manifest | undefined,
): Pick<PluginChange, 'tools' | 'undescribed'> {
  const { before, after } = descriptions.get(id) ?? {};
  const tools = (manifest: Manifest | undefined, side: typeof before): Map<string, object> => {
    if (manifest && isServer(manifest)) return pinnedTexts(manifest);
    return new Map(side && 'commands' in side ? side.commands.map(({ name, ...rest }) => [name, rest]) : []);
  };
  const [old, fresh] = [tools(was, before), tools(now, after)];
  // A schema is shown whole where it is new, and key by key where it changed.
  const whole: Rules = Object.fromEntries(
    ['input_schema', 'output_schema', 'annotations'].map((noun) => [noun, { noun, more: 'changes' }]),
  );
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
  grant: Grant | undefined,
  facts: ReviewFacts,
): PluginChange {
  const pin = (side: Manifest | undefined): PluginChange['before'] =>
    side ? { version: side.version, sha256: side.sha256 } : null;
  const rest = (side: Manifest): object => ({
    ...side,
    id: undefined,
    version: undefined,
    sha256: undefined,
    tools: undefined,
    server: undefined,
    ...(side.url !== undefined && { artifact: undefined }),
  });
  const sides = facts.packages.get(id);
  const pinned = facts.pinned_before.get(id);
  return {
    plugin: id,
    mark: fresh ? (pinned?.is_rollback ? 'rollback' : 'proposal') : 'removal',
    before: pin(old),
    after: pin(fresh),
    pinned_in: pinned?.commit ?? null,
    fields: fresh ? differences(manifestRules(fresh, grant), old && rest(old), rest(fresh)) : [],
    ...toolChanges(facts, id, old, fresh),
    ...(sides && { packages: packageChanges(sides.before, sides.after) }),
  };
}

/** Without a base config, everything is new. */
export function review(base: ReviewBase, prediction: Prediction, facts: ReviewFacts): Review {
  const [before, after] = [prediction.base?.config, prediction.head.config];
  const ids = keysOf(before?.plugins, after.plugins);
  const plugins = ids
    .filter((id) => touched(id, before, after).manifest)
    .map((id) => pluginChange(id, before?.plugins.get(id), after.plugins.get(id), after.grants.get(id), facts));
  const together = prediction.batches.map(subjectsOf).find((subjects) => before && subjects.length > 1) ?? [];
  const lists = {
    ...authorityChanges(before, after),
    plugins,
    together: together.map(publishedName),
    consequences: consequences(prediction),
    stray_pins: facts.stray_pins,
  };
  return { base, changed: Object.values(lists).some((list) => list.length > 0), ...lists };
}
