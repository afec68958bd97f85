// `station trim`: edits grants, and the Services and requests that go with them, down to what a station's records show in use.
import type { LocatedNode } from '../../../reconciler/load/located.js';
import type { Document, Grant, Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { Records } from '../../../station/invoke/records.js';
import type { Store } from '../../../station/store/store.js';
import { type Home, readHome } from '../../home/home.js';
import { hasSmokeRecord, servedAt, type Usage, usageSince } from '../../home/usage.js';
import type { Repo } from './added.js';
import { writtenAs } from './drafts.js';
import { applyEdits, type Edit, setKey } from './edit.js';
import { commandsOf, type Unused, unusedBy, withCases } from './unused.js';
import { writeAll } from './write.js';

export interface Trimmed {
  station: string;
  since: string;
  plugins: { plugin: string; dropped: string[]; notes: string[] }[];
  written: string[];
}

const PATHS_SHOWN = 10;

const without = (items: string[], dropped: string[]): string[] => items.filter((item) => !dropped.includes(item));

function incomplete(message: string): StationError {
  return new StationError('records_incomplete', message);
}

function requireCovered(store: Store, station: string, since: string): void {
  const [first] = store.values<string | null>('SELECT min(installed_at) FROM generations');
  const from = [first ?? new Date().toISOString(), new Records(store).wholeFrom.get() ?? ''].sort().at(-1) ?? '';
  if (from > since)
    throw incomplete(
      `the records of ${station} are whole only from ${from.slice(0, 19)}Z, and not from ${since.slice(0, 19)}Z`,
    );
}

/** The edits of several documents, which may share files. */
class Edits {
  readonly #files = new Map<string, { text: string; edits: Edit[] }>();

  constructor(private readonly repo: Repo) {}

  /** Sets a list at `path`, which has one or two keys. */
  set(document: Extract<Document, { kind: 'Plugin' | 'Grant' | 'Service' }>, path: string[], items: string[]): void {
    const { file } = this.repo.config.locate(document);
    const [key, id] = document.kind === 'Grant' ? ['plugin', document.plugin] : ['id', document.id];
    const { text, node } = writtenAs(this.repo.dir, file, id, key);
    const parent = path.slice(0, -1).reduce<LocatedNode>((above, name) => above.members.get(name) ?? above, node);
    const anchor = [node, parent, parent.members.get(path.at(-1) ?? '')].find((one) => one?.node?.anchor)?.node?.anchor;
    if (anchor)
      throw new StationError('usage', `${file} shares the ${path.at(-1)} of ${id} through the anchor &${anchor}`, {
        hint: 'write them out, so that an edit changes nothing else, or name only other plugins',
      });
    this.#files.set(file, {
      text,
      edits: [...(this.#files.get(file)?.edits ?? []), setKey(text, parent, path.at(-1) ?? '', items, key)],
    });
  }

  write(): string[] {
    return writeAll(
      this.repo.dir,
      [...this.#files].map(([file, { text, edits }]) => ({ file, text: applyEdits(text, edits), exists: true })),
    );
  }
}

/** A manifest that requests what its grant lacks does not land, so it drops the request too. */
function drop(
  edits: Edits,
  manifest: Manifest,
  grant: Grant,
  { commands, capabilities, services, lists }: Unused,
): string[] {
  if (commands.length > 0) edits.set(grant, ['commands'], without(commandsOf({ manifest, grant }), commands));
  if (services.length > 0) edits.set(grant, ['services'], without(grant.services, services));
  for (const document of [grant, manifest])
    if (capabilities.some((one) => document.capabilities.includes(one)))
      edits.set(document, ['capabilities'], without(document.capabilities, capabilities));
  for (const { service, section, key, items } of lists)
    edits.set(service, [section, key], without(Reflect.get(service[section] ?? {}, key) as string[], items));
  return [
    ...commands.map((command) => `the command ${command}`),
    ...capabilities.map((capability) => `the capability ${capability}`),
    ...services.map((service) => `the service ${service}`),
    ...lists.map(({ service, key, items }) => `the ${key} ${items.join(', ')} of ${service.id}`),
  ];
}

/** Real paths may hold ids and names, so a person chooses the patterns for them. */
function openPathNotes({ service_documents = [] }: Grant, { services }: Usage): string[] {
  return service_documents.flatMap(({ id, http }) => {
    const paths = [...new Set(services.flatMap(({ service, path }) => (service === id && path) || []))];
    const more = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : '';
    return http?.paths.includes('/**') && paths.length > 0
      ? `${id} allows every path, and was asked only for ${paths.slice(0, PATHS_SHOWN).join(', ')}${more}`
      : [];
  });
}

/** Without `named`, every plugin that has served since then. */
export function trim(repo: Repo, home: Home, named: string[], since: string): Trimmed {
  const { config } = repo;
  const unknown = named.find((plugin) => !config.plugins.has(plugin) || !config.grants.has(plugin));
  if (unknown !== undefined)
    throw new StationError('plugin_unknown', `${repo.dir} has no plugin ${unknown} with a grant`, {
      hint: 'give its id, and --dir',
    });
  const isShared = (id: string): boolean =>
    [...config.grants.values()].filter(({ services }) => services.includes(id)).length > 1;
  const edits = new Edits(repo);
  const found = readHome(home, (store, { name: station }) => {
    requireCovered(store, station, since);
    const usage = usageSince(store, since);
    const plugins = [...config.plugins].flatMap(([plugin, manifest]) => {
      const grant = config.grants.get(plugin);
      if (!grant || (named.length > 0 && !named.includes(plugin))) return [];
      const [start, used] = [servedAt(store, plugin, since), usage.get(plugin)];
      if (!start && named.length > 0)
        throw incomplete(`${plugin} did not yet serve on ${station} at ${since.slice(0, 19)}Z`);
      if (!start)
        return { plugin, dropped: [], notes: ['is left as it is, since it did not serve when the period began'] };
      if (!used?.commands.size)
        return { plugin, dropped: [], notes: ['had no call, and is left as it is: if nobody needs it, remove it'] };
      const needed = withCases(used, config.suites.get(plugin)?.cases ?? []);
      const unused = unusedBy({ manifest, grant }, start, needed, isShared);
      if (!manifest.smoke || hasSmokeRecord(store, plugin))
        return { plugin, dropped: drop(edits, manifest, grant, unused), notes: openPathNotes(grant, used) };
      const dropped = drop(edits, manifest, grant, { ...unused, capabilities: [], services: [], lists: [] });
      return {
        plugin,
        dropped,
        notes: ['keeps its capabilities and services, since no record shows what its smoke test needs'],
      };
    });
    return { station, since, plugins };
  });
  return { ...found, written: edits.write() };
}
