import { lstatSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative, sep } from 'node:path';
import { directoryTree, onDisk } from '../../adapters/git/directory.js';
import type { Config } from '../../reconciler/load/config.js';
import { Loader } from '../../reconciler/load/load.js';
import { repositoryPath } from '../../reconciler/load/paths.js';
import { irregular } from '../../reconciler/load/scan.js';
import type { Tree } from '../../reconciler/ports.js';
import { isAddress } from '../../schemas/address.js';
import { sha256 } from '../../schemas/digest.js';
import { routedCommands, type Grant, type Manifest } from '../../schemas/documents.js';
import { StationError, type Problem } from '../../schemas/errors.js';
import { ungranted } from '../../station/registry/admission.js';
import { foldersAbove } from '../../station/workspace/paths.js';
import { newGrant, newManifest, proofread, updatedManifest, type Facts } from './drafts.js';
import { inspect, readLocal, type Inspected } from './inspect.js';
import { downloadUnpinned } from './remote.js';
import { sourceDigest } from './source-digest.js';

export interface AddOptions {
  dir: string;
  id?: string;
  version?: string;
  capability?: string[];
  source?: string;
  toolchain?: string;
  entry?: string;
}

export interface Added {
  plugin: Manifest;
  written: string[];
  grant: {
    file: string;
    created: boolean;
    /** The capabilities and commands of the manifest that the grant does not give. */
    lacks: string[];
  };
}

interface Repo {
  dir: string;
  tree: Tree;
  config: Config;
}

function idOf(path: string): string {
  return parse(path)
    .name.toLowerCase()
    .replace(/[^a-z0-9_-]+/g, '-');
}

function nextVersion(before: Manifest | undefined, digest: string): string {
  if (!before) return '1.0.0';
  if (before.sha256 === digest) return before.version;
  const [, release, patch] = /^(\d+\.\d+)\.(\d+)$/.exec(before.version) ?? [];
  if (patch) return `${release}.${BigInt(patch) + 1n}`;
  throw new StationError('usage', `no patch version follows ${before.id} ${before.version}`, {
    hint: 'give --version',
  });
}

function fromRoot(dir: string, path: string): string {
  return onDisk(() => relative(realpathSync(dir), realpathSync(path))).replaceAll(sep, '/') || '.';
}

/** Above the config root an artifact may be another stage's too, so only one that is surely its own is replaced. */
function ownsArtifact({ config }: Repo, { artifact }: Manifest): boolean {
  const pinners = [...config.plugins.values(), ...config.verifiers.values()].filter(
    (other) => other.artifact === artifact,
  );
  return artifact.startsWith('artifacts/') && pinners.length === 1;
}

function artifactPath(repo: Repo, path: string, id: string, { runtime, extension }: Inspected): string {
  const given = fromRoot(repo.dir, path);
  if (given.startsWith('artifacts/')) return given;
  const before = repo.config.plugins.get(id);
  return before?.runtime === runtime && ownsArtifact(repo, before) ? before.artifact : `artifacts/${id}${extension}`;
}

async function sourceOf(
  { dir, tree, config }: Repo,
  { source: folder, ...given }: AddOptions,
  before: Manifest | undefined,
): Promise<Manifest['source']> {
  const path = folder === undefined ? before?.source?.path : repositoryPath(tree.root, fromRoot(dir, folder));
  const { toolchain = before?.source?.toolchain, entry = before?.source?.entry } = given;
  if ((given.toolchain ?? given.entry) !== undefined && !(path && toolchain && entry))
    throw new StationError('usage', 'a build needs --source, --toolchain and --entry');
  if (path === undefined) return undefined;
  if (toolchain && !config.services.get(toolchain)?.toolchain)
    throw new StationError('reference_dangling', `there is no toolchain Service ${toolchain}`, {
      hint: 'add it to services/, or correct the name',
    });
  return { path, sha256: await sourceDigest(tree, path), ...(toolchain && { toolchain }), ...(entry && { entry }) };
}

function requireOwnCommands({ plugins }: Config, { id, commands }: Manifest): void {
  for (const other of plugins.values()) {
    const command = other.id === id ? undefined : routedCommands(other).find((name) => commands.includes(name));
    if (command)
      throw new StationError('command_taken', `${id} would declare ${command}, which belongs to ${other.id}`, {
        hint: `if this is a new version of ${other.id}, add --id ${other.id}`,
      });
  }
}

function lacking(manifest: Manifest, grant: Grant | undefined): string[] {
  if (!grant) return [];
  return [
    ...ungranted(manifest, grant),
    ...manifest.commands.filter((name) => grant.commands?.includes(name) === false),
  ];
}

/** Writes the files that differ, after checking all of them. Only those in `replaceable` may exist already. */
function writeAll(dir: string, files: Map<string, Buffer>, replaceable: string[]): string[] {
  const changed = [...files].filter(([path, bytes]) => {
    const stats = lstatSync(join(dir, path), { throwIfNoEntry: false });
    if (stats?.isFile() && stats.size === bytes.length && bytes.equals(readFileSync(join(dir, path)))) return false;
    if (!stats || (stats.isFile() && replaceable.includes(path))) return true;
    throw new StationError('file_exists', `${path} already exists, and is not this plugin's own file`);
  });
  for (const [path] of changed) mkdirSync(dirname(join(dir, path)), { recursive: true });
  for (const [path, bytes] of changed) writeFileSync(join(dir, path), bytes);
  return changed.map(([path]) => path);
}

async function requirePlainFolders(tree: Tree, path: string): Promise<void> {
  for (const folder of foldersAbove(path)) {
    const entry = await tree.entry(folder);
    if (entry && entry.kind !== 'folder') throw new StationError('not_regular', irregular(entry, 'folder'));
  }
}

async function addTo(repo: Repo, path: string, options: AddOptions): Promise<Added> {
  const { dir, tree, config } = repo;
  const remote = isAddress(path) ? await downloadUnpinned(tree, path) : undefined;
  const id = options.id ?? idOf(remote ? new URL(remote.address).pathname.replace(/[:@][^/]*$/, '') : path);
  const before = config.plugins.get(id);
  const artifact = await inspect(
    remote?.address.split('?')[0] ?? path,
    remote ? Buffer.from(remote.bytes) : readLocal(path),
  );
  const digest = sha256(artifact.bytes);
  const facts: Facts = {
    version: options.version ?? nextVersion(before, digest),
    runtime: artifact.runtime,
    artifact: remote?.address ?? artifactPath(repo, path, id, artifact),
    sha256: digest,
    commands: [...new Set(artifact.commands)].sort(),
    capabilities: [...new Set(options.capability ?? before?.capabilities)].sort(),
    source: await sourceOf(repo, options, before),
  };
  const file = before ? config.locate(before).file : `plugins/${id}.yaml`;
  const text = before
    ? updatedManifest(
        file,
        onDisk(() => readFileSync(join(dir, file), 'utf8')),
        before,
        facts,
      )
    : newManifest(id, facts);
  const plugin = proofread(text, id, { root: tree.root, file });
  requireOwnCommands(config, plugin);
  if (!remote) await requirePlainFolders(tree, plugin.artifact);

  const grant = config.grants.get(id);
  const grantFile = grant ? config.locate(grant).file : `grants/${id}.yaml`;
  const files = new Map<string, Buffer>(remote ? [] : [[plugin.artifact, artifact.bytes]]).set(file, Buffer.from(text));
  if (!grant) files.set(grantFile, Buffer.from(newGrant(plugin)));
  const replaceable = before ? [file, ...(ownsArtifact(repo, before) ? [before.artifact] : [])] : [];
  const written = onDisk(() => writeAll(dir, files, replaceable));
  return { plugin, written, grant: { file: grantFile, created: !grant, lacks: lacking(plugin, grant) } };
}

/** Only a config that loads can say whether the plugin and its grant exist, so any other is left alone. */
export async function add(path: string, options: AddOptions): Promise<Added | { problems: Problem[] }> {
  const tree = await directoryTree(options.dir);
  const { config, problems } = await new Loader().load(tree);
  return config ? addTo({ dir: options.dir, tree, config }, path, options) : { problems };
}
