// The text of the documents that `station add` writes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import type { Config } from '../../../reconciler/load/config.js';
import { parseFile } from '../../../reconciler/load/file.js';
import type { DocumentLocation } from '../../../reconciler/load/normalise.js';
import { locateFile, textOf, type LocatedNode } from '../../../reconciler/load/located.js';
import type { Environment, Manifest, WorkspaceSettings } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { type ServerListing, serverCommands } from '../../../schemas/server.js';
import { blockPair } from './block.js';
import { applyEdits, type Edit, inline, setBlock, setKey, type Value } from './edit.js';

/** The keys of a manifest that follow from the artifact and the command line, in the order they are written. */
export type ManifestFacts = Pick<
  Manifest,
  'version' | 'runtime' | 'commands' | 'source' | 'package' | 'run' | 'url' | 'transport' | 'tools' | 'server'
> &
  Partial<Pick<Manifest, 'artifact' | 'sha256'>> & { capabilities: string[] };

/** The new text of a document's file. */
export interface Draft {
  file: string;
  text: string;
  exists: boolean;
}

export function documentText(kind: string, values: Record<string, Value | undefined>): string {
  const lines = Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}: ${inline(value)}\n`,
  );
  return `kind: ${kind}\napi_version: 1\n${lines.join('')}`;
}

export function newManifest(id: string, { run, server, tools, ...facts }: ManifestFacts): string {
  const blocks = Object.entries({ run, server, tools }).map(([key, value]) => (value ? blockPair(key, value) : ''));
  return documentText('Plugin', { id, ...facts }) + blocks.join('');
}

/** The text of a document's file, and the document's place in it. */
export function writtenAs(dir: string, file: string, id: string, key = 'id'): { text: string; node: LocatedNode } {
  const text = onDisk(() => readFileSync(join(dir, file), 'utf8'));
  const node = locateFile(file, text).nodes.find(({ members }) => textOf(members.get(key)) === id);
  if (node) return { text, node };
  throw new StationError('file_inaccessible', `${file} changed while it was being read`, { hint: 'try again' });
}

/** Rewrites only the values whose meaning changes. */
export function updatedManifest(dir: string, file: string, before: Manifest, fresh: Partial<ManifestFacts>): string {
  const { source, run, tools, server, ...facts } = fresh;
  const { text, node } = writtenAs(dir, file, before.id);
  const oldSource = node.members.get('source');
  const changes = (values: Record<string, Value>, old: object | undefined): [string, Value][] =>
    Object.entries(values).filter(([key, value]) => !same(value, old && Reflect.get(old, key)));
  const edits = changes(facts, before).map(([key, value]) => setKey(text, node, key, value, 'commands'));
  if (source && !oldSource) edits.push(setKey(text, node, 'source', source, 'sha256'));
  if (source && oldSource)
    edits.push(...changes(source, before.source).map(([key, value]) => setKey(text, oldSource, key, value, 'path')));
  for (const [key, block] of Object.entries({ run, tools, server }))
    if (block && !same(block, Reflect.get(before, key))) edits.push(setBlock(text, node, key, block));
  return applyEdits(text, edits);
}

/** The keys of a manifest that follow from what a server says of itself. */
export function listingFacts(id: string, listing: ServerListing): ServerListing & { commands: string[] } {
  const commands = serverCommands({ id, ...listing }).map(({ command }) => command);
  if (commands.length > 0) return { ...listing, commands: commands.sort() };
  throw new StationError('description_invalid', 'the server offers no tool, prompt or resource', {
    hint: 'check its arguments and variables: many servers list nothing until they have a key',
  });
}

/** Reads a draft as a station would, so that nothing invalid is ever written. */
export function parseDraft(text: string, id: string, origin: DocumentLocation, listing?: ServerListing): Manifest {
  if (Buffer.byteLength(text) > LIMITS.document_bytes)
    throw new StationError(
      'description_invalid',
      `the manifest of ${id} would be over ${LIMITS.document_bytes} bytes`,
      {
        hint: 'start the server with fewer tools, if it has an option for that',
      },
    );
  const { documents, problems } = parseFile(text, 'Plugin', origin);
  const manifest = documents
    .map(({ document }) => document)
    .find((found) => found.kind === 'Plugin' && found.id === id);
  if (manifest?.kind === 'Plugin' && problems.length === 0) {
    if (!listing || same([manifest.tools, manifest.server], [listing.tools, listing.server])) return manifest;
    throw new StationError(
      'description_invalid',
      `what ${id} says of itself cannot be written to ${origin.file} word for word`,
    );
  }
  const [first] = problems;
  throw new StationError(first?.code ?? 'internal', `the manifest would be invalid: ${first?.message}`, {
    hint: first?.hint,
  });
}

function modeEdits(
  text: string,
  node: LocatedNode,
  before: Environment,
  mode: WorkspaceSettings['mode'] | undefined,
): Edit[] {
  if (mode === undefined || mode === before.workspace?.mode) return [];
  const written = node.members.get('workspace');
  return [written ? setKey(text, written, 'mode', mode, 'mode') : setKey(text, node, 'workspace', { mode }, 'plugins')];
}

/**
 * The environment `id`, new or existing, with `plugin` in it. Without `mode`, an existing one's workspace stays as it is. A new
 * one always gets the `workspace` key, since without that no file is hidden.
 */
export function withPlugin(
  dir: string,
  config: Config,
  id: string,
  plugin: string,
  mode?: WorkspaceSettings['mode'],
): Draft {
  const before = config.environments.get(id);
  if (!before) {
    const [file, text] = [
      `environments/${id}.yaml`,
      documentText('Environment', { id, plugins: [plugin], workspace: { mode: mode ?? 'copy' } }),
    ];
    const [fault] = parseFile(text, 'Environment', { root: '', file }).problems;
    if (fault) throw new StationError('usage', `the environment would be invalid: ${fault.message}`);
    return { file, text, exists: false };
  }
  const { file } = config.locate(before);
  const { text, node } = writtenAs(dir, file, id);
  const edits = before.plugins.includes(plugin)
    ? []
    : [setKey(text, node, 'plugins', [...before.plugins, plugin], 'id')];
  return { file, text: applyEdits(text, [...edits, ...modeEdits(text, node, before, mode)]), exists: true };
}
