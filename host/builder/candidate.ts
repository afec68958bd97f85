// A plugin as the builder's allocation has it: checked out from one commit, and read back as changes to that commit.
import { downloads } from '../../adapters/artifacts/downloads.js';
import type { Head } from '../../reconciler/gate/context.js';
import { readArtifact, readArtifactFile } from '../../reconciler/load/artifact.js';
import type { Config, GrantsRead } from '../../reconciler/load/config.js';
import { Loader } from '../../reconciler/load/load.js';
import { readSource } from '../../reconciler/load/source.js';
import type { Source, Tree } from '../../reconciler/ports.js';
import type { Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import type { Desk } from './desk.js';
import { type Changes, overlay } from './overlay.js';
import { denied, type Scope } from './scope.js';

/** Each file here names the commit that one plugin was checked out from. */
export const BASES = '.builder/';

export interface Work {
  source: Source;
  /** The last trusted, valid commit of the config branch. */
  head: string;
  /** As they are at `head`, so that no older commit can bring a toolchain back. */
  services: Config['services'];
  desk: Desk;
  scope: Scope;
}

export interface Candidate {
  before: Head;
  after: Head;
  changes: Changes;
  manifest: Manifest;
  grants: GrantsRead;
}

async function ownFiles(tree: Tree, scope: Scope): Promise<Map<string, Uint8Array>> {
  const { manifest, file } = scope;
  const files = new Map<string, Uint8Array>();
  for (const path of [file, manifest.artifact].filter((one) => scope.owns(one)))
    files.set(path, (await readArtifactFile(tree, path, () => ({ file }))).bytes);
  const folder = manifest.source && (await readSource(tree, manifest.source.path));
  if (folder) for (const { path, bytes } of folder.files) files.set(`${folder.path}/${path}`, bytes);
  return new Map([...files].filter(([path]) => scope.owns(path)));
}

export async function checkout({ source, head, desk, scope }: Work): Promise<{ commit: string; files: string[] }> {
  const files = await ownFiles(source.tree(head), scope);
  const stale = [...desk.files.keys()].filter((path) => scope.owns(path) && !files.has(path));
  await desk.write(new Map([...files, [BASES + scope.manifest.id, Buffer.from(head)]]), stale);
  return { commit: head, files: [...files.keys()].sort() };
}

export async function loadValid(loader: Loader, tree: Tree): Promise<{ config: Config; grants: GrantsRead }> {
  const { config, problems, grants } = await loader.load(tree);
  if (config) return { config, grants };
  const told = problems.map(({ file, line = 1, message }) => `${file}:${line}: ${message}`);
  throw new StationError('request_invalid', told.join('; '), { hint: 'correct the file, and try again' });
}

function places({ artifact, source }: Manifest): unknown[] {
  return [artifact, source?.path ?? null, source?.toolchain ?? null];
}

/** It builds on the commit that was checked out, so that a merge keeps what others have committed since. */
export async function candidateOf({ source, head, services, desk, scope }: Work): Promise<Candidate> {
  const { id } = scope.manifest;
  const noted = desk.files.get(BASES + id);
  const base = noted && (await source.find(Buffer.from(noted).toString(), head));
  if (!base) throw new StationError('request_invalid', `${id} is not checked out`, { hint: 'call builder.checkout' });

  const tree = source.tree(base.oid);
  const original = await ownFiles(tree, scope);
  const changes: Changes = new Map([...original.keys()].filter((path) => !desk.files.has(path)).map((p) => [p, null]));
  for (const [path, bytes] of desk.files) {
    const old = original.get(path);
    if (scope.owns(path) && (!old || Buffer.compare(old, bytes) !== 0)) changes.set(path, bytes);
  }

  const [loader, changed] = [new Loader(), overlay(tree, changes)];
  const before = await loadValid(loader, tree);
  const { config, grants } = await loadValid(loader, changed);
  const manifest = config.plugins.get(id);
  const others = ({ plugins }: Config): Manifest[] => [...plugins.values()].filter((other) => other.id !== id);
  if (!manifest || !same(others(before.config), others(config)))
    throw denied(`${scope.file} may change only the manifest of ${id}`, 'leave the other documents as they were');
  if (!same(places(manifest), places(scope.manifest)))
    throw denied(`artifact, source.path and source.toolchain of ${id} are an operator's to change`, 'put them back');
  return {
    before: { commit: base.oid, tree, config: { ...before.config, services }, downloads },
    after: { commit: 'candidate', tree: changed, config: { ...config, services }, downloads },
    changes,
    manifest,
    grants,
  };
}

/** The artifact's bytes, if the pins match the files. */
export async function requireBuilt({ after, manifest }: Candidate): Promise<Uint8Array> {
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
