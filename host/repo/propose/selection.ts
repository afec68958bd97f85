// Which of a work tree's changes belong to one plugin's proposal.
import { downloads } from '../../../adapters/artifacts/downloads.js';
import { readArtifact } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import { OPERATOR_FOLDERS } from '../../../reconciler/load/kinds.js';
import { Loader } from '../../../reconciler/load/load.js';
import { pins } from '../../../reconciler/load/plugin-files.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { sourceProblem } from '../authoring/source-digest.js';

interface Selected {
  files: Map<string, Uint8Array | null>;
  left_out: string[];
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
  if (!isAddress(manifest.artifact)) await readArtifact({ tree: work, config: after.config, downloads }, manifest);
  const stale = await sourceProblem(work, after.config, manifest);
  if (stale) throw StationError.from(stale);

  const configs = [before.config, after.config];
  const judges = configs.flatMap((config) => [...(config?.verifiers.values() ?? [])].map(({ artifact }) => artifact));
  const selected: Selected = { files: new Map(), left_out: [] };
  for (const path of changed) {
    if (!configs.some((config) => holds(config, plugin, path))) {
      selected.left_out.push(path);
      continue;
    }
    if (['station.yaml', ...OPERATOR_FOLDERS].includes(path.toLowerCase().split('/')[0] ?? '') || judges.includes(path))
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
