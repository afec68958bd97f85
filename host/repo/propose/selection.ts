// Which of a work tree's changes belong to one plugin's proposal.
import { downloads } from '../../../adapters/artifacts/downloads.js';
import { readArtifact } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import { Loader } from '../../../reconciler/load/load.js';
import { pins } from '../../../reconciler/load/plugin-files.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import type { Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { sourceDigest } from '../authoring/source-digest.js';

interface Selected {
  files: Map<string, Uint8Array | null>;
  left_out: string[];
}

/** The paths that hold grants, judges and other operator-owned config. */
const AUTHORITY = /^(station\.yaml$|(grants|contracts|verifiers|regressions|environments|services)\/)/i;

async function checkPins(tree: Tree, config: Config, manifest: Manifest): Promise<void> {
  const { id, artifact, source } = manifest;
  if (!isAddress(artifact)) await readArtifact({ tree, config, downloads }, manifest);
  if (source && (await sourceDigest(tree, source.path)) !== source.sha256)
    throw new StationError('digest_mismatch', `${source.path} is not what ${id} pins`, {
      ...config.locate(manifest, 'source', 'sha256'),
      hint: 'if the artifact is built from these files, run `station pin`',
    });
}

function holds(config: Config | undefined, plugin: string, path: string): boolean {
  const manifest = config?.plugins.get(plugin);
  return manifest !== undefined && (path === config?.locate(manifest).file || pins(manifest, path));
}

async function contentOf(tree: Tree, path: string): Promise<Uint8Array | null> {
  const entry = await tree.entry(path);
  if (!entry) return null;
  const bytes = entry.kind === 'file' && (await tree.read(entry, Math.max(LIMITS.artifact_bytes, LIMITS.source_bytes)));
  if (bytes) return bytes;
  throw new StationError('proposal_path_refused', `${path} is no plain file, or is too large`);
}

/** `changed` holds every path, from the config root, that differs between the two trees. */
export async function select(plugin: string, base: Tree, work: Tree, changed: string[]): Promise<Selected> {
  const [before, after] = [await new Loader().load(base), await new Loader().load(work)];
  const [fault] = after.problems;
  if (fault) throw new StationError(fault.code, fault.message, fault);
  const manifest = after.config?.plugins.get(plugin);
  if (!after.config || !manifest)
    throw new StationError('usage', `this work tree has no plugin ${plugin}`, { hint: 'give the id in its manifest' });
  await checkPins(work, after.config, manifest);

  const configs = [before.config, after.config];
  const judges = configs.flatMap((config) => [...(config?.verifiers.values() ?? [])].map(({ artifact }) => artifact));
  const selected: Selected = { files: new Map(), left_out: [] };
  for (const path of changed) {
    if (!configs.some((config) => holds(config, plugin, path))) {
      selected.left_out.push(path);
      continue;
    }
    if (AUTHORITY.test(path) || judges.includes(path))
      throw new StationError(
        'proposal_path_refused',
        `${path} belongs to ${plugin}, but is also a grant, a judge or other operator-owned config`,
      );
    const [old, current] = [before, after].map((loaded) =>
      loaded.documentsIn(path).filter((document) => document.kind !== 'Plugin' || document.id !== plugin),
    );
    if (!same(old, current))
      throw new StationError('proposal_path_refused', `${path} also changes a plugin other than ${plugin}`);
    selected.files.set(path, await contentOf(work, path));
  }
  return selected;
}
