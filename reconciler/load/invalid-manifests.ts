// R1. No person may have reviewed a builder's commit, so a mistake in its manifest stops only that plugin.
import { posix } from 'node:path';
import type { Service, StationDocument } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Catalog } from './catalog.js';
import type { InvalidManifest } from './config.js';
import type { KnownFile, ParsedFile } from './file.js';
import { identityOf } from './kinds.js';
import { type DanglingReference, danglingReferences } from './references.js';

/** The plugins whose manifest an invalid document of the file may be: the one that it names, and the one that names the file. */
export function invalidPluginsOf({ path, invalidDocuments }: ParsedFile): string[] {
  return invalidDocuments.flatMap(({ kind, id }) => [...(kind === 'Plugin' && id ? [id] : []), posix.parse(path).name]);
}

/** The plugins that some builder may change, as a signer or through a Service. */
export function buildersPlugins(station: StationDocument | undefined, services: Map<string, Service>): Set<string> {
  return new Set([
    ...(station?.signers ?? []).flatMap(({ plugins }) => plugins),
    ...[...services.values()].flatMap(({ builder }) => builder?.plugins ?? []),
  ]);
}

/**
 * The plugins that `faults` and dangling references are about. Undefined unless each lies in a manifest that a builder
 * may change, or comes from the lack of one.
 */
export function invalidManifests(
  catalog: Catalog,
  manifestFiles: KnownFile[],
  faults: Problem[],
): Map<string, InvalidManifest> | undefined {
  const listed = buildersPlugins(catalog.all('Station').get('Station'), catalog.all('Service'));
  const invalid = new Map<string, InvalidManifest>();
  const blame = (plugin: string, problem: Problem, file: string, ids: string[]): void => {
    const first = invalid.get(plugin) ?? { plugin, problem, file, content_ids: [] };
    invalid.set(plugin, { ...first, content_ids: [...new Set([...first.content_ids, ...ids])] });
  };
  // Here a broken document excuses no reference, since it could pass itself off as anything that is missing.
  const dangling = danglingReferences(catalog, (kind, id) => !catalog.all(kind).has(id));
  const found: DanglingReference[] = [...faults.map((problem) => ({ problem })), ...dangling];
  let unsure = false;
  for (const { problem, plugin: missing } of found) {
    if (missing && listed.has(missing)) {
      blame(missing, problem, `plugins/${missing}.yaml`, []);
      continue;
    }
    const file = manifestFiles.find(({ path }) => path === problem.file);
    if (!file) return undefined;
    const named = file.documents.map(({ document }) => identityOf(document));
    // A plugin that has a valid manifest elsewhere is blamed only if no other can be.
    const suspects = invalidPluginsOf(file).filter((plugin) => listed.has(plugin));
    const likely = suspects.filter((plugin) => named.includes(plugin) || !catalog.all('Plugin').has(plugin));
    const plugins = file.problems.includes(problem) ? (likely.length > 0 ? likely : suspects) : named;
    if (plugins.length === 0 || !plugins.every((plugin) => listed.has(plugin))) return undefined;
    const ids = [...named, ...file.invalidDocuments.map(({ id }) => id)];
    unsure ||= problem.code === 'id_repeated' || ids.some((id) => id !== posix.parse(file.path).name);
    for (const plugin of plugins) blame(plugin, problem, file.path, [file.id]);
  }
  // A file whose ids differ from its name may hold the manifest of any plugin that has a grant, which must not read as removed.
  const hidden = (plugin: string): boolean => !catalog.all('Plugin').has(plugin) && !invalid.has(plugin);
  return unsure && [...catalog.all('Grant').keys()].some(hidden) ? undefined : invalid;
}
