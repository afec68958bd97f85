// The text of the documents that `station add` writes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import type { Config } from '../../../reconciler/load/config.js';
import { parseFile } from '../../../reconciler/load/file.js';
import type { DocumentLocation } from '../../../reconciler/load/normalise.js';
import { locateFile, textOf, type LocatedNode } from '../../../reconciler/load/located.js';
import type { Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { blockPair } from './block.js';
import { applyEdits, inline, setBlock, setKey, type Value } from './edit.js';

/** The keys of a manifest that follow from the artifact and the command line, in the order they are written. */
export type ManifestFacts = Pick<
  Manifest,
  'version' | 'runtime' | 'artifact' | 'sha256' | 'commands' | 'source' | 'package' | 'run' | 'tools'
> & {
  capabilities: string[];
};

function documentText(kind: string, values: Record<string, Value | undefined>): string {
  const lines = Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}: ${inline(value)}\n`,
  );
  return `kind: ${kind}\napi_version: 1\n${lines.join('')}`;
}

export function newManifest(id: string, { run, tools, ...facts }: ManifestFacts): string {
  const blocks = Object.entries({ run, tools }).map(([key, value]) => (value ? blockPair(key, value) : ''));
  return documentText('Plugin', { id, ...facts }) + blocks.join('');
}

/** Exactly what this version needs, so that a later one gets nothing more without a review. */
export function newGrant({ id, capabilities, commands }: Manifest): string {
  const advice = `# Review this before you commit it: it is all that ${id} may do, whatever its manifest requests.\n`;
  return advice + documentText('Grant', { plugin: id, capabilities, commands });
}

/** The text of a document's file, and the document's place in it. */
export function writtenAs(dir: string, file: string, id: string): { text: string; node: LocatedNode } {
  const text = onDisk(() => readFileSync(join(dir, file), 'utf8'));
  const node = locateFile(file, text).nodes.find(({ members }) => textOf(members.get('id')) === id);
  if (node) return { text, node };
  throw new StationError('file_inaccessible', `${file} changed while it was being read`, { hint: 'try again' });
}

/** Rewrites only the values whose meaning changes. */
export function updatedManifest(dir: string, file: string, before: Manifest, fresh: ManifestFacts): string {
  const { source, run, tools, ...facts } = fresh;
  const { text, node } = writtenAs(dir, file, before.id);
  const oldSource = node.members.get('source');
  const changes = (values: Record<string, Value>, old: object | undefined): [string, Value][] =>
    Object.entries(values).filter(([key, value]) => !same(value, old && Reflect.get(old, key)));
  const edits = changes(facts, before).map(([key, value]) => setKey(text, node, key, value, 'commands'));
  if (source && !oldSource) edits.push(setKey(text, node, 'source', source, 'sha256'));
  if (source && oldSource)
    edits.push(...changes(source, before.source).map(([key, value]) => setKey(text, oldSource, key, value, 'path')));
  if (run && !same(run, before.run)) edits.push(setBlock(text, node, 'run', run));
  if (tools && !same(tools, before.tools)) edits.push(setBlock(text, node, 'tools', tools));
  return applyEdits(text, edits);
}

/** Reads a draft as a station would, so that nothing invalid is ever written. */
export function parseDraft(text: string, id: string, origin: DocumentLocation): Manifest {
  const { documents, problems } = parseFile(text, 'Plugin', origin);
  const manifest = documents
    .map(({ document }) => document)
    .find((found) => found.kind === 'Plugin' && found.id === id);
  if (manifest?.kind === 'Plugin' && problems.length === 0) return manifest;
  const [first] = problems;
  throw new StationError(first?.code ?? 'internal', `the manifest would be invalid: ${first?.message}`, {
    hint: first?.hint,
  });
}

type EnvironmentDraft = { file: string; text: string; exists: boolean };

/** The environment `id`, new or existing, with `plugin` in it. */
export function withPlugin(dir: string, config: Config, id: string, plugin: string): EnvironmentDraft {
  const before = config.environments.get(id);
  if (!before) {
    const [file, text] = [`environments/${id}.yaml`, documentText('Environment', { id, plugins: [plugin] })];
    const [fault] = parseFile(text, 'Environment', { root: '', file }).problems;
    if (fault) throw new StationError('usage', `the environment would be invalid: ${fault.message}`);
    return { file, text, exists: false };
  }
  const { file } = config.locate(before);
  const { text, node } = writtenAs(dir, file, id);
  const edits = before.plugins.includes(plugin)
    ? []
    : [setKey(text, node, 'plugins', [...before.plugins, plugin], 'id')];
  return { file, text: applyEdits(text, edits), exists: true };
}
