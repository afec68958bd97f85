// R1. No person may have reviewed a builder's commit, so a mistake in its manifest stops only that plugin.
import { posix } from 'node:path';
import type { Service, StationDocument } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Catalog } from './catalog.js';
import type { InvalidManifest } from './config.js';
import type { KnownFile, ParsedFile } from './file.js';
import { identityOf } from './kinds.js';

/** A file that is too broken to give an id is taken to be named after its plugin. */
export function invalidPluginsOf({ path, invalidDocuments }: ParsedFile): string[] {
  return invalidDocuments.map(({ kind, id }) => (kind === 'Plugin' ? (id ?? posix.parse(path).name) : ''));
}

/** The plugins that some builder may change, as a signer or through a Service. */
export function buildersPlugins(station: StationDocument | undefined, services: Map<string, Service>): Set<string> {
  return new Set([
    ...(station?.signers ?? []).flatMap(({ plugins }) => plugins),
    ...[...services.values()].flatMap(({ builder }) => builder?.plugins ?? []),
  ]);
}

/** The plugins that `problems` are about. Undefined unless each problem lies in a manifest that a builder may change. */
export function invalidManifests(
  catalog: Catalog,
  manifestFiles: KnownFile[],
  problems: Problem[],
): InvalidManifest[] | undefined {
  const listed = buildersPlugins(catalog.all('Station').get('Station'), catalog.all('Service'));
  const invalid = new Map<string, InvalidManifest>();
  let unreadable = false;
  for (const problem of problems) {
    const file = manifestFiles.find(({ path }) => path === problem.file);
    if (!file) return undefined;
    const plugins = file.problems.includes(problem)
      ? invalidPluginsOf(file)
      : file.documents.map(({ document }) => identityOf(document));
    if (!plugins.every((plugin) => listed.has(plugin))) return undefined;
    unreadable ||= file.invalidDocuments.some(({ id }) => id === undefined);
    for (const plugin of plugins)
      if (!invalid.has(plugin)) invalid.set(plugin, { plugin, problem, content_id: file.id });
  }
  // An unreadable file may also hold the manifest of any other plugin that has a grant, which must not read as removed.
  const hidden = (plugin: string): boolean => !catalog.all('Plugin').has(plugin) && !invalid.has(plugin);
  return unreadable && [...catalog.all('Grant').keys()].some(hidden) ? undefined : [...invalid.values()];
}
