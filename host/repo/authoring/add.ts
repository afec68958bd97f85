import { realpathSync, statSync } from 'node:fs';
import { parse, relative, resolve, sep } from 'node:path';
import { downloads } from '../../../adapters/artifacts/downloads.js';
import { directoryTree, onDisk } from '../../../adapters/git/directory.js';
import { readArtifact, readArtifactFile } from '../../../reconciler/load/artifact.js';
import { Loader } from '../../../reconciler/load/load.js';
import { repositoryPath } from '../../../reconciler/load/paths.js';
import { isOwnFile } from '../../../reconciler/load/plugin-files.js';
import { isAddress } from '../../../schemas/address.js';
import { sha256, short } from '../../../schemas/digest.js';
import type { Capability, Grant, Manifest } from '../../../schemas/documents.js';
import { type Problem, StationError } from '../../../schemas/errors.js';
import { type ServerListing, variablesIn } from '../../../schemas/server.js';
import { accessOf, grantDraft } from './access.js';
import { addRemote, remoteId } from './add-remote.js';
import {
  type Added,
  type AddOptions,
  environmentDrafts,
  grantedCommands,
  grantSummary,
  nextVersion,
  type Repo,
  requireOwnCommands,
} from './added.js';
import { type Draft, listingFacts, type ManifestFacts, newManifest, parseDraft, updatedManifest } from './drafts.js';
import { exposureNotes, httpAccessOf } from './http-access.js';
import { inspect, type Inspected, readLocal } from './inspect.js';
import { downloadUnpinned } from './remote.js';
import { keptServer, type PackedServer, packServer, type PreviousServer } from './servers/pack.js';
import { isPackage, parseSpec } from './servers/package-spec.js';
import { archivedPackage } from './servers/programs.js';
import { grantedSecrets } from './servers/secrets.js';
import { type TrialOptions, tryServer } from './servers/trial.js';
import { sourceDigest } from './source-digest.js';
import { requirePlainFolders, writeAll } from './write.js';

/** The id prefixes every tool name, so "mcp" and "server", which most packages have in theirs, are dropped. */
function shortName(name: string): string {
  const short = (part: string): string => part.replace(/^@|(?<=^|-)(mcp|server)(-|$)/g, '').replace(/-$/, '');
  return name.split('/').map(short).findLast(Boolean) ?? name;
}

/** `plugin:ID` names a server that the repo has, whose settings change while its bytes stay. */
const keptId = (path: string): string | undefined => /^plugin:(.+)$/.exec(path)?.[1];

function idOf(path: string): string {
  const name = isPackage(path) ? shortName(parseSpec(path).name) : parse(resolve(path)).name;
  return name.toLowerCase().replace(/[^a-z0-9_-]+/g, '-');
}

function isServer(path: string, options: AddOptions, before: Manifest | undefined): boolean {
  const folder = (): boolean => onDisk(() => statSync(path, { throwIfNoEntry: false }))?.isDirectory() ?? false;
  if (options.mcp || isPackage(path) || before?.runtime === 'mcp-stdio' || folder()) return true;
  const { command, env, args, secrets, hosts, headers } = options;
  if ((command ?? env ?? headers ?? args?.[0] ?? secrets?.[0] ?? hosts?.[0]) === undefined) return false;
  throw new StationError('usage', '--command, --env, --secret, --host, --header and arguments are for MCP servers', {
    hint: 'add --mcp',
  });
}

/** The registry and name of a package. Anything else has none. */
function originOf(spec: string | undefined): string {
  return spec && isPackage(spec) ? `${parseSpec(spec).registry}:${parseSpec(spec).name}` : '';
}

/** Grants are keyed by id, so a package with a similar name must not inherit one by accident. */
function requireSameOrigin(path: string, { id }: AddOptions, before: Manifest | undefined): void {
  const [old, fresh] = [originOf(before?.package), originOf(path)];
  if (!before || old === fresh || (fresh && id !== undefined)) return;
  throw new StationError('usage', `${before.id} already exists, and is not made from ${fresh || path}`, {
    hint: `give another --id; to replace it, ${fresh ? `give --id ${before.id}` : 'first remove `package` from its manifest'}`,
  });
}

async function previousServer(
  { tree, config }: Repo,
  path: string,
  before: Manifest | undefined,
): Promise<PreviousServer | undefined> {
  if (!before?.run) return undefined;
  // Errors are ignored, because adding again is how a lost or damaged archive is repaired.
  const held = await readArtifactFile(tree, before.artifact, () => config.locate(before))
    .then(({ bytes }) => archivedPackage(before, bytes))
    .catch(() => undefined);
  // For `pin` the manifest already names the new package, and only the archive shows the old one.
  const name = originOf(before.package) === originOf(path) ? held?.name : '';
  return { run: before.run, name, programs: held?.programs ?? new Map() };
}

function capabilitiesOf(
  { capability, args = [], env = {}, hosts = [] }: AddOptions,
  before: Manifest | undefined,
): Capability[] {
  const reads = variablesIn({ args, env }).folders.includes('workspace') ? ['workspace-read'] : [];
  // For a server the option names further capabilities, and for any other plugin all of them.
  const kept = capability === undefined || before?.runtime === 'mcp-stdio' ? (before?.capabilities ?? []) : [];
  const all = [...kept, ...(capability ?? []), ...reads, ...(hosts.length > 0 ? ['service-call'] : [])];
  // An unknown one is refused when the manifest is read.
  return [...new Set(all)].sort() as Capability[];
}

function fromRoot(dir: string, path: string): string {
  return onDisk(() => relative(realpathSync(dir), realpathSync(path))).replaceAll(sep, '/') || '.';
}

/** An artifact above the config root may be shared with another stage, so only the plugin's own is replaced. */
function ownsArtifact({ config }: Repo, { id, artifact }: Manifest): boolean {
  return artifact.startsWith('artifacts/') && isOwnFile(config, [id], artifact);
}

function artifactPath(repo: Repo, path: string, id: string, { runtime, extension }: Inspected, digest: string): string {
  const given = runtime === 'mcp-stdio' ? '' : fromRoot(repo.dir, path);
  if (given.startsWith('artifacts/')) return given;
  const before = repo.config.plugins.get(id);
  if (before?.runtime !== runtime || !ownsArtifact(repo, before)) return `artifacts/${id}${extension}`;
  // A file that is named for its digest, as by `promote`, never gets other bytes.
  return before.artifact.replace(before.sha256, digest).replace(short(before.sha256), short(digest));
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

/** What goes into the manifest of a server, and its archive. */
async function serverArtifact(
  id: string,
  { bytes, run }: PackedServer,
  capabilities: Capability[],
  grant: Grant,
  options: TrialOptions,
): Promise<Inspected & { listing: ServerListing; notes: string[] }> {
  const tried = await tryServer({ id, run, capabilities }, grant, bytes, options);
  return {
    bytes,
    runtime: 'mcp-stdio',
    extension: '.tar.gz',
    commands: listingFacts(id, tried.listing).commands,
    ...tried,
  };
}

/** Undefined if the path names no MCP server. */
async function serverOf(repo: Repo, path: string, id: string, given: AddOptions): Promise<PackedServer | undefined> {
  const { tree, config } = repo;
  const before = config.plugins.get(id);
  const options = { ...given, otherSecrets: [...(given.otherSecrets ?? []), ...grantedSecrets(config.grants.get(id))] };
  if (keptId(path) === undefined) {
    requireSameOrigin(path, options, before);
    const packs = isServer(path, options, before) && !isAddress(path);
    return packs ? packServer(path, options, await previousServer(repo, path, before)) : undefined;
  }
  if ((given.command ?? given.id) !== undefined)
    throw new StationError('usage', '--command and --id need the package or folder, and not plugin:ID');
  if (!before?.run)
    throw new StationError('usage', `the repo has no MCP server ${id}`, { hint: 'give its id, and --dir' });
  const { bytes } = await readArtifact({ tree, config, downloads }, before);
  // Its pins and commands are written anew, so they need not fit each other.
  return keptServer({ ...before, run: before.run }, bytes, options);
}

/** `pin` runs unattended, on pull requests, so it never writes a grant. */
export async function addTo(repo: Repo, path: string, options: AddOptions, by: 'add' | 'pin'): Promise<Added> {
  const { dir, tree, config } = repo;
  const remote = isAddress(path) ? await downloadUnpinned(tree, path) : undefined;
  const id =
    keptId(path) ?? options.id ?? idOf(remote ? new URL(remote.address).pathname.replace(/[:@][^/]*$/, '') : path);
  const before = config.plugins.get(id);
  if (before?.url !== undefined)
    throw new StationError('usage', `${id} already exists, and is a remote server`, {
      hint: 'give another --id; to replace it, first remove its manifest and grant',
    });
  const selected = environmentDrafts(repo, id, options);
  const capabilities = capabilitiesOf(options, before);
  const { grant, services } = (options.headers ? httpAccessOf : accessOf)(dir, config, id, capabilities, options);
  const packed = await serverOf(repo, path, id, options);
  const stored = remote?.address ?? (keptId(path) && before?.artifact);
  const server = packed && (await serverArtifact(id, packed, capabilities, grant, options));
  const artifact =
    server ??
    (await inspect(remote?.address.split('?')[0] ?? path, remote ? Buffer.from(remote.bytes) : readLocal(path)));
  const digest = sha256(artifact.bytes);
  const facts: ManifestFacts = {
    version: options.version ?? packed?.version ?? nextVersion(before, digest),
    ...(packed?.package && { package: packed.package }),
    runtime: artifact.runtime,
    artifact: stored ?? artifactPath(repo, path, id, artifact, digest),
    sha256: digest,
    commands: [...new Set(artifact.commands)].sort(),
    capabilities,
    source: await sourceOf(repo, options, before),
    ...(packed && { run: packed.run, ...server?.listing }),
  };
  const file = before ? config.locate(before).file : `plugins/${id}.yaml`;
  const text = before ? updatedManifest(dir, file, before, facts) : newManifest(id, facts);
  const plugin = parseDraft(text, id, { root: tree.root, file }, server?.listing);
  requireOwnCommands(config, plugin);
  if (!stored) await requirePlainFolders(tree, plugin.artifact);

  const { commands, notes: withheld } = grantedCommands(plugin, options);
  const granted = grantDraft(dir, config, grant, commands);
  const drafts: Draft[] = [
    { file, text, exists: before !== undefined },
    ...(by === 'add' ? [granted, ...services] : []),
    ...selected,
  ];
  const ownArtifact = {
    file: plugin.artifact,
    text: artifact.bytes,
    exists: before?.artifact === plugin.artifact && ownsArtifact(repo, before),
  };
  const written = writeAll(dir, stored ? drafts : [ownArtifact, ...drafts]);
  const created = by === 'add' && !granted.exists;
  const summary = grantSummary(config, granted.file, plugin, created || granted.exists ? grant : undefined, created);
  const notes = [
    ...(server?.notes ?? []),
    ...withheld,
    ...(by === 'add' ? exposureNotes(grant, options) : []),
    ...(by === 'add' && before?.package && before.package !== plugin.package
      ? [`This replaced ${before.package}. To change only a server's settings, add plugin:${id}.`]
      : []),
  ];
  return { plugin, written, packed: packed?.local_files ?? [], skipped: packed?.skipped ?? [], notes, grant: summary };
}

/** The problems if the config is invalid, since it is then unknown whether a plugin and its grant exist. */
export async function openRepo(dir: string): Promise<Repo | { problems: Problem[] }> {
  const tree = await directoryTree(dir);
  const { config, problems } = await new Loader().load(tree);
  return config ? { dir, tree, config } : { problems };
}

export async function add(path: string, options: AddOptions): Promise<Added | { problems: Problem[] }> {
  const repo = await openRepo(options.dir);
  if ('problems' in repo) return repo;
  const { mcp, id, oauth, scope, clientId, clientSecret } = options;
  const kept = repo.config.plugins.get(keptId(path) ?? '');
  if (kept?.url !== undefined) return addRemote(repo, kept.id, kept.url, options);
  if (/^https?:\/\//i.test(path) && (mcp || /\/(mcp|sse)\/?$/.test(path)))
    return addRemote(repo, id ?? remoteId(path), path, options);
  if ((oauth ?? scope ?? clientId ?? clientSecret) !== undefined)
    throw new StationError('usage', '--oauth, --scope, --client-id and --client-secret are for remote servers', {
      hint: 'give its address, and --mcp',
    });
  return addTo(repo, path, options, 'add');
}
