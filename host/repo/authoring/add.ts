import { lstatSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative, resolve, sep } from 'node:path';
import { directoryTree, onDisk } from '../../../adapters/git/directory.js';
import { readArtifactFile } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import { Loader } from '../../../reconciler/load/load.js';
import { repositoryPath } from '../../../reconciler/load/paths.js';
import { isOwnFile } from '../../../reconciler/load/plugin-files.js';
import { irregular } from '../../../reconciler/load/scan.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import { sha256 } from '../../../schemas/digest.js';
import { type Grant, type Manifest, routedCommands } from '../../../schemas/documents.js';
import { type Problem, StationError } from '../../../schemas/errors.js';
import { foldersAbove } from '../../../schemas/folders.js';
import { same } from '../../../schemas/json.js';
import { ungranted } from '../../../station/registry/admission.js';
import { type ManifestFacts, newGrant, newManifest, parseDraft, updatedManifest, withPlugin } from './drafts.js';
import { inspect, type Inspected, readLocal } from './inspect.js';
import { parseSpec } from './npm.js';
import { downloadUnpinned } from './remote.js';
import { archivedPackage, packServer, type PreviousServer, type ServerOptions } from './server.js';
import { sourceDigest } from './source-digest.js';

export interface AddOptions extends ServerOptions {
  dir: string;
  mcp?: boolean;
  environment?: string;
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

export interface Repo {
  dir: string;
  tree: Tree;
  config: Config;
}

/** The id prefixes every tool name, so "mcp" and "server", which most packages have in theirs, are dropped. */
function shortName(name: string): string {
  const short = (part: string): string => part.replace(/^@|(?<=^|-)(mcp|server)(-|$)/g, '').replace(/-$/, '');
  return name.split('/').map(short).findLast(Boolean) ?? name;
}

function idOf(path: string): string {
  const name = path.startsWith('npm:') ? shortName(parseSpec(path).name) : parse(resolve(path)).name;
  return name.toLowerCase().replace(/[^a-z0-9_-]+/g, '-');
}

function isServer(path: string, options: AddOptions, before: Manifest | undefined): boolean {
  const folder = (): boolean => onDisk(() => statSync(path, { throwIfNoEntry: false }))?.isDirectory() ?? false;
  if (options.mcp || path.startsWith('npm:') || before?.runtime === 'mcp-stdio' || folder()) return true;
  if ((options.command ?? options.env ?? options.args?.[0]) === undefined) return false;
  throw new StationError('usage', '--command, --env and arguments are for MCP servers', { hint: 'add --mcp' });
}

/** Grants are keyed by id, so a package with a similar name must not inherit one by accident. */
function requireSameOrigin(path: string, { id }: AddOptions, before: Manifest | undefined): void {
  const [old, fresh] = [before?.package, path].map((spec) => (spec?.startsWith('npm:') ? parseSpec(spec).name : ''));
  if (!before || old === fresh || (fresh && id !== undefined)) return;
  throw new StationError('usage', `${before.id} already exists, and is not made from ${fresh || path}`, {
    hint: `give another --id; to replace it, ${fresh ? `give --id ${before.id}` : 'first remove `package` from its manifest'}`,
  });
}

async function previousServer(
  { tree, config }: Repo,
  before: Manifest | undefined,
): Promise<PreviousServer | undefined> {
  if (!before?.run) return undefined;
  // Errors are ignored, because adding again is how a lost or damaged archive is repaired.
  const held = await readArtifactFile(tree, before.artifact, () => config.locate(before))
    .then(({ bytes }) => archivedPackage(before, bytes))
    .catch(() => undefined);
  return { run: before.run, programs: held?.programs ?? new Map() };
}

function capabilitiesOf({ capability, args = [], env = [] }: AddOptions, before: Manifest | undefined): string[] {
  const reads = [...args, ...env].some((text) => text.includes('${workspace}')) ? ['workspace-read'] : [];
  return [...new Set([...(capability ?? before?.capabilities ?? []), ...reads])].sort();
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

/** An artifact above the config root may be shared with another stage, so only the plugin's own is replaced. */
function ownsArtifact({ config }: Repo, { id, artifact }: Manifest): boolean {
  return artifact.startsWith('artifacts/') && isOwnFile(config, [id], artifact);
}

function artifactPath(repo: Repo, path: string, id: string, { runtime, extension }: Inspected): string {
  const given = runtime === 'mcp-stdio' ? '' : fromRoot(repo.dir, path);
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
  if (!grant) return [...manifest.capabilities, ...manifest.commands];
  const commands = manifest.commands.filter((name) => grant.commands?.includes(name) === false);
  return [...ungranted(manifest, grant), ...commands];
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

/** `pin` runs unattended, on pull requests, so it never writes a grant. */
export async function addTo(repo: Repo, path: string, options: AddOptions, by: 'add' | 'pin'): Promise<Added> {
  const { dir, tree, config } = repo;
  const remote = isAddress(path) ? await downloadUnpinned(tree, path) : undefined;
  const id = options.id ?? idOf(remote ? new URL(remote.address).pathname.replace(/[:@][^/]*$/, '') : path);
  const before = config.plugins.get(id);
  requireSameOrigin(path, options, before);
  const selected = options.environment === undefined ? undefined : withPlugin(dir, config, options.environment, id);
  const server =
    !remote && isServer(path, options, before)
      ? await packServer(id, path, options, await previousServer(repo, before))
      : undefined;
  const artifact =
    server ??
    (await inspect(remote?.address.split('?')[0] ?? path, remote ? Buffer.from(remote.bytes) : readLocal(path)));
  const digest = sha256(artifact.bytes);
  const facts: ManifestFacts = {
    version: options.version ?? server?.version ?? nextVersion(before, digest),
    ...(server?.package && { package: server.package }),
    runtime: artifact.runtime,
    artifact: remote?.address ?? artifactPath(repo, path, id, artifact),
    sha256: digest,
    commands: [...new Set(artifact.commands)].sort(),
    capabilities: capabilitiesOf(options, before),
    source: await sourceOf(repo, options, before),
    ...(server && { run: server.run, tools: server.tools }),
  };
  const file = before ? config.locate(before).file : `plugins/${id}.yaml`;
  const text = before ? updatedManifest(dir, file, before, facts) : newManifest(id, facts);
  const plugin = parseDraft(text, id, { root: tree.root, file });
  if (server && !same(plugin.tools, server.tools))
    throw new StationError('description_invalid', `the tools of ${id} cannot be written to ${file} word for word`);
  requireOwnCommands(config, plugin);
  if (!remote) await requirePlainFolders(tree, plugin.artifact);

  const grant = config.grants.get(id);
  const grantFile = grant ? config.locate(grant).file : `grants/${id}.yaml`;
  const files = new Map<string, Buffer>(remote ? [] : [[plugin.artifact, artifact.bytes]]).set(file, Buffer.from(text));
  const created = !grant && by === 'add';
  if (created) files.set(grantFile, Buffer.from(newGrant(plugin)));
  const replaceable = before ? [file, ...(ownsArtifact(repo, before) ? [before.artifact] : [])] : [];
  if (selected) files.set(selected.file, Buffer.from(selected.text));
  if (selected?.exists) replaceable.push(selected.file);
  const written = onDisk(() => writeAll(dir, files, replaceable));
  return { plugin, written, grant: { file: grantFile, created, lacks: created ? [] : lacking(plugin, grant) } };
}

/** Writes nothing if the config is invalid, since it is then unknown whether the plugin and its grant exist. */
export async function add(path: string, options: AddOptions): Promise<Added | { problems: Problem[] }> {
  const tree = await directoryTree(options.dir);
  const { config, problems } = await new Loader().load(tree);
  return config ? addTo({ dir: options.dir, tree, config }, path, options, 'add') : { problems };
}
