// Copies a plugin's manifest from one stage (a config root) to another. The target's grants are never changed.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { isMap, isScalar, stringify } from 'yaml';
import { directoryTree, onDisk, repositoryTop } from '../../../adapters/git/directory.js';
import { readArtifactFile } from '../../../reconciler/load/artifact.js';
import { Loader } from '../../../reconciler/load/load.js';
import type { LocatedNode } from '../../../reconciler/load/located.js';
import { isAddress } from '../../../schemas/address.js';
import { sha256, short } from '../../../schemas/digest.js';
import { givesCommand, type Grant, type Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { isRemote } from '../../../schemas/remote.js';
import { ungranted } from '../../../station/registry/admission.js';
import type { Repo } from './added.js';
import { parseDraft, writtenAs } from './drafts.js';
import { applyEdits, type Edit, setBlock, setKey } from './edit.js';

interface Promotion {
  manifest: Manifest;
  source_root: string;
  /** From the target's root. */
  written: string[];
  /** The fields that only the target's manifest had. */
  dropped: string[];
  grant_lacks: string[];
}

const refusal = (message: string, hint: string): StationError =>
  new StationError('promotion_refused', message, { hint });

async function stageAt(dir: string): Promise<Repo> {
  const tree = await directoryTree(dir);
  const { config, problems } = await new Loader().load(tree);
  if (!config)
    throw refusal(`${dir} is not a valid config root: ${problems[0]?.message}`, `run station validate ${dir}`);
  return { dir, tree, config };
}

function rebased(path: string, from: Repo, to: Repo): string {
  return posix.relative(`/${to.tree.root}`, posix.join('/', from.tree.root, path)) || '.';
}

/** Stages share an artifact only if its name has its digest. Any other is copied, as an upgrade would overwrite it. */
async function placeArtifact(manifest: Manifest, from: Repo, to: Repo): Promise<{ path: string; bytes?: Uint8Array }> {
  const { id, artifact } = manifest;
  if (isAddress(artifact)) return { path: artifact };
  const { bytes } = await readArtifactFile(from.tree, artifact, () => from.config.locate(manifest, 'artifact'));
  if (sha256(bytes) !== manifest.sha256)
    throw refusal(`${artifact} is not what ${from.dir} pins`, `run station pin ${from.dir}, and let that stage run it`);
  const digest = short(manifest.sha256);
  if (artifact.startsWith('../') && artifact.includes(digest)) return { path: rebased(artifact, from, to) };
  const path = `artifacts/${id}-${digest}${artifact.endsWith('.tar.gz') ? '.tar.gz' : posix.extname(artifact)}`;
  const file = join(to.dir, path);
  if (!existsSync(file)) return { path, bytes };
  if (onDisk(() => readFileSync(file)).equals(bytes)) return { path };
  throw refusal(`${file} exists, with other bytes`, 'move it aside');
}

function removal(text: string, { node }: LocatedNode, key: string): Edit[] {
  if (!isMap(node)) return [];
  const index = node.items.findIndex((item) => isScalar(item.key) && item.key.source === key);
  const [before, item, after] = [-1, 0, 1].map((step) => node.items[index + step]);
  if (!item) return [];
  const [start, end] = [item.key.range[0], (item.value ?? item.key).range[node.flow ? 1 : 2]];
  if (!node.flow) return [{ start: text.lastIndexOf('\n', start) + 1, end, text: '' }];
  if (before?.value) return [{ start: before.value.range[1], end, text: '' }];
  return [{ start, end: after?.key.range[0] ?? end, text: '' }];
}

/** A server's blocks stay readable. Any other nested value is written as JSON, which YAML reads too. */
function change(text: string, node: LocatedNode, key: string, value: unknown): Edit[] {
  if (value === undefined) return removal(text, node, key);
  if (value && ['run', 'tools', 'server'].includes(key)) return [setBlock(text, node, key, value)];
  const isTextList = Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === 'string');
  if (typeof value === 'string' || isTextList) return [setKey(text, node, key, value, 'sha256')];
  const edit = setKey(text, node, key, 'NESTED', 'sha256');
  // YAML lets a block list be indented like its key, but not the flow value that replaces it.
  const indent = text[edit.start] === '-' ? '  ' : '';
  return [{ ...edit, text: edit.text.replace(/["']?NESTED["']?/, () => indent + JSON.stringify(value)) }];
}

/** Loading derives the artifact and digest of a remote server. */
const asWritten = (manifest: Manifest): object =>
  isRemote(manifest) ? { ...manifest, artifact: undefined, sha256: undefined } : manifest;

function manifestText(wanted: Manifest, to: Repo): { file: string; text: string } | undefined {
  const old = to.config.plugins.get(wanted.id);
  if (!old) {
    const file = `plugins/${wanted.id}.yaml`;
    if (existsSync(join(to.dir, file))) throw refusal(`${join(to.dir, file)} holds something else`, 'rename it');
    return { file, text: stringify(asWritten(wanted)) };
  }
  if (same(old, wanted)) return undefined;
  const { file } = to.config.locate(old);
  const { text, node } = writtenAs(to.dir, file, old.id);
  const [was, now] = [asWritten(old), asWritten(wanted)];
  const keys = Object.keys({ ...was, ...now }).filter((key) => !same(Reflect.get(was, key), Reflect.get(now, key)));
  const edits = keys.flatMap((key) => change(text, node, key, Reflect.get(now, key)));
  return { file, text: applyEdits(text, edits) };
}

function lacks(manifest: Manifest, proven: Grant | undefined, grant: Grant | undefined): string[] {
  if (!grant || grant.disabled)
    return [grant ? 'everything: it is disabled' : 'everything: the plugin has no grant there'];
  const commands = manifest.commands.filter(
    (name) => (!proven || givesCommand(proven, name)) && !givesCommand(grant, name),
  );
  const services = (proven?.services ?? []).filter((name) => !grant.services?.includes(name));
  return [
    ...ungranted(manifest, grant),
    ...(isRemote(manifest) && manifest.url !== grant.remote?.url ? [`address ${manifest.url}`] : []),
    ...commands.map((name) => `command ${name}`),
    ...services.map((name) => `service ${name}`),
  ];
}

export async function promote(id: string, fromDir: string, toDir: string): Promise<Promotion> {
  const [from, to] = [await stageAt(fromDir), await stageAt(toDir)];
  const top = repositoryTop(resolve(fromDir));
  if (!top || top !== repositoryTop(resolve(toDir)) || from.tree.root === to.tree.root)
    throw new StationError('usage', '--from and --to must be two config roots of one repository');
  const proven = from.config.plugins.get(id);
  if (!proven)
    throw new StationError('plugin_unknown', `${fromDir} has no plugin ${id}`, {
      hint: `look in ${join(fromDir, 'plugins')}`,
    });

  const artifact = await placeArtifact(proven, from, to);
  const manifest = { ...proven, artifact: artifact.path };
  if (proven.source) manifest.source = { ...proven.source, path: rebased(proven.source.path, from, to) };
  const old = to.config.plugins.get(id);
  if (old?.$schema) manifest.$schema = old.$schema;
  else delete manifest.$schema;
  const draft = manifestText(manifest, to);
  if (draft && !same(parseDraft(draft.text, id, { root: to.tree.root, file: draft.file }), manifest))
    throw refusal(
      `${join(toDir, draft.file)} cannot be edited safely`,
      'write its values out, without aliases or merge keys',
    );

  // The artifact comes first, so that no manifest ever names a file that is not there.
  const files: [string, Uint8Array | string][] = [];
  if (artifact.bytes) files.push([artifact.path, artifact.bytes]);
  if (draft) files.push([draft.file, draft.text]);
  for (const [file, content] of files)
    onDisk(() => {
      mkdirSync(dirname(join(toDir, file)), { recursive: true });
      writeFileSync(join(toDir, file), content);
    });
  const grant_lacks = lacks(manifest, from.config.grants.get(id), to.config.grants.get(id));
  const dropped = Object.keys(old ?? {}).filter((key) => !(key in manifest));
  return { manifest, source_root: from.tree.root, written: files.map(([file]) => file), dropped, grant_lacks };
}
