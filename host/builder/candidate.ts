// The candidate is the plugin in the builder's allocation: a checkout of one commit, plus the builder's edits.
import { downloads } from '../../adapters/artifacts/downloads.js';
import type { Changes } from '../../adapters/git/draft.js';
import type { GitSource } from '../../adapters/git/source.js';
import type { Head } from '../../reconciler/gate/context.js';
import { readArtifact, readArtifactFile } from '../../reconciler/load/artifact.js';
import type { Config, GrantsRead } from '../../reconciler/load/config.js';
import { Loader } from '../../reconciler/load/load.js';
import { isUsualPath } from '../../reconciler/load/plugin-files.js';
import { readSource } from '../../reconciler/load/source.js';
import type { Tree } from '../../reconciler/ports.js';
import type { Grant, Manifest } from '../../schemas/documents.js';
import { type Problem, StationError } from '../../schemas/errors.js';
import { type Json, same } from '../../schemas/json.js';
import { DisposableStation } from '../../station/disposable.js';
import type { Ports } from '../../station/ports/ports.js';
import { newManifest } from '../repo/authoring/drafts.js';
import type { BuilderFiles } from './files.js';
import { denied, type Scope } from './scope.js';

/** Each file here names the commit that one plugin was checked out from. */
export const BASES = '.builder/';

export interface PluginEdit {
  source: GitSource;
  /** The last trusted, valid commit of the config branch. */
  head: string;
  /** Always from `head`, so that checking out an older commit cannot restore a removed toolchain. */
  services: Config['services'];
  builderFiles: BuilderFiles;
  scope: Scope;
}

export interface BuilderCandidate {
  before: Head;
  after: Head;
  changes: Changes;
  manifest: Manifest;
  grants: GrantsRead;
}

async function ownFiles(tree: Tree, scope: Scope): Promise<Map<string, Uint8Array>> {
  const { plugin, manifest, file } = scope;
  const artifacts = manifest ? [manifest.artifact] : (await tree.list('artifacts')).map(({ path }) => path);
  const files = new Map<string, Uint8Array>();
  for (const path of [file, ...artifacts])
    if (scope.owns(path) && (await tree.entry(path)))
      files.set(path, (await readArtifactFile(tree, path, () => ({ file }))).bytes);
  const source = manifest ? manifest.source?.path : `sources/${plugin}`;
  const folder = source && (await readSource(tree, source));
  if (folder) for (const { path, bytes } of folder.files) files.set(`${folder.path}/${path}`, bytes);
  return new Map([...files].filter(([path]) => scope.owns(path)));
}

/** A manifest for a new plugin to start from. `builder.build` writes its version and digest. */
function firstManifest(id: string): Buffer {
  const pin = { runtime: 'javascript', artifact: `artifacts/${id}.js`, sha256: 'f'.repeat(64) } as const;
  return Buffer.from(newManifest(id, { version: '0.0.0', ...pin, commands: [`${id}.run`], capabilities: [] }));
}

export async function checkout(edit: PluginEdit): Promise<{ commit: string; files: string[] }> {
  const { source, head, builderFiles, scope } = edit;
  const files = await ownFiles(source.tree(head), scope);
  if (!files.has(scope.file)) files.set(scope.file, firstManifest(scope.plugin));
  const stale = [...builderFiles.files.keys()].filter((path) => scope.owns(path) && !files.has(path));
  await builderFiles.write(new Map([...files, [BASES + scope.plugin, Buffer.from(head)]]), stale);
  return { commit: head, files: [...files.keys()].sort() };
}

/** The invalid manifests of `tolerated` plugins are left out, as a station leaves them out. */
export async function loadValid(
  loader: Loader,
  tree: Tree,
  tolerated = (_plugin: string): boolean => true,
): Promise<{ config: Config; grants: GrantsRead }> {
  const { applicable: config, problems, grants } = await loader.load(tree);
  if (config && [...config.invalid.keys()].every(tolerated)) return { config, grants };
  const lines = problems.map(({ file, line = 1, message }) => `${file}:${line}: ${message}`);
  throw new StationError('request_invalid', lines.join('; '), { hint: 'correct the file, and try again' });
}

function requireSamePaths({ plugin, manifest: before }: Scope, manifest: Manifest): void {
  const pathsOf = ({ artifact, source }: Manifest): unknown[] => [
    artifact,
    source?.path ?? null,
    source?.toolchain ?? null,
  ];
  if (before && !same(pathsOf(manifest), pathsOf(before)))
    throw denied(
      `artifact, source.path and source.toolchain of ${plugin} are an operator's to change`,
      'put them back',
    );
  const { artifact, source = { path: `sources/${plugin}` } } = manifest;
  if (!before && !(isUsualPath(plugin, artifact) && source.path === `sources/${plugin}` && !('toolchain' in source)))
    throw denied(
      `a new plugin has its artifact at artifacts/${plugin}.*, any source in sources/${plugin}, and no toolchain`,
      'correct the manifest',
    );
}

/** A plugin that has no grant yet is tried with what it requests, which is harmless in a disposable station. */
export function provisionalGrant(config: Config, { id, capabilities }: Manifest): Grant {
  const blank = { disabled: false, limits: {}, services: [], intercepts: false, secrets: {} };
  return config.grants.get(id) ?? { kind: 'Grant', api_version: 1, plugin: id, capabilities, ...blank };
}

/** The changes are relative to the commit that was checked out, so a merge keeps what others have committed since. */
export async function candidateOf(edit: PluginEdit): Promise<BuilderCandidate> {
  const { source, head, services, builderFiles, scope } = edit;
  const id = scope.plugin;
  const baseFile = builderFiles.files.get(BASES + id);
  const base = baseFile && (await source.find(Buffer.from(baseFile).toString(), head));
  if (!base) throw new StationError('request_invalid', `${id} is not checked out`, { hint: 'call builder.checkout' });

  const tree = source.tree(base.oid);
  const original = await ownFiles(tree, scope);
  const changes: Changes = new Map();
  for (const path of original.keys()) if (!builderFiles.files.has(path)) changes.set(path, null);
  for (const [path, bytes] of builderFiles.files) {
    const old = original.get(path);
    if (scope.owns(path) && (!old || Buffer.compare(old, bytes) !== 0)) changes.set(path, bytes);
  }

  const [loader, changed] = [new Loader(), await source.overlay(base.oid, changes)];
  const before = await loadValid(loader, tree);
  const wasInvalid = (plugin: string): boolean => before.config.invalid.has(plugin);
  const { config, grants } = await loadValid(loader, changed, (plugin) => plugin !== id && wasInvalid(plugin));
  const manifest = config.plugins.get(id);
  const others = ({ plugins }: Config): Manifest[] => [...plugins.values()].filter((other) => other.id !== id);
  if (!manifest || !same(others(before.config), others(config)))
    throw denied(`${scope.file} may change only the manifest of ${id}`, 'leave the other documents as they were');
  requireSamePaths(scope, manifest);
  const withProvisional = new Map(config.grants).set(id, provisionalGrant(config, manifest));
  const candidateConfig = { ...config, services, invalid: new Map(), grants: withProvisional };
  return {
    before: { commit: base.oid, tree, config: { ...before.config, services }, downloads },
    after: { commit: 'candidate', tree: changed, config: candidateConfig, downloads },
    changes,
    manifest,
    grants,
  };
}

/** The artifact's bytes, if the pins match the files. */
export async function requireBuilt({ after, manifest }: BuilderCandidate): Promise<Uint8Array> {
  const unbuilt = new StationError('digest_mismatch', `${manifest.id} has changed since it was built`, {
    hint: 'call builder.build',
  });
  const { source } = manifest;
  if (source && (await readSource(after.tree, source.path))?.sha256 !== source.sha256) throw unbuilt;
  const { bytes } = await readArtifact(after, manifest).catch((error: unknown) => {
    throw error instanceof StationError && error.problem.code === 'digest_mismatch' ? unbuilt : error;
  });
  return bytes;
}

/** One call to the candidate, in a disposable station that has no real services. */
export async function probe(
  ports: Ports,
  candidate: BuilderCandidate,
  grant: Grant,
  call: { command: string; input: Json; signal: AbortSignal },
): Promise<{ output: unknown; error: Problem | null }> {
  const { manifest } = candidate;
  const bytes = await requireBuilt(candidate);
  const station = new DisposableStation(ports);
  try {
    station.artifacts.put(bytes);
    station.serve(manifest, grant, await station.admit(manifest, grant, call.signal));
    const { output, error } = await station.probe(station.servingFor(call.command), { ...call, caller: 'probe' });
    return { output, error };
  } finally {
    station.store.close();
  }
}
