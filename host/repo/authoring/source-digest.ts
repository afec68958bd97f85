import type { Config } from '../../../reconciler/load/config.js';
import { readSource } from '../../../reconciler/load/source.js';
import type { Tree } from '../../../reconciler/ports.js';
import { short } from '../../../schemas/digest.js';
import type { Manifest } from '../../../schemas/documents.js';
import { type Problem, problem, problemOf, StationError } from '../../../schemas/errors.js';

/** The digest of a source folder that must be there. */
export async function sourceDigest(tree: Tree, path: string): Promise<string> {
  const source = await readSource(tree, path);
  if (!source) throw new StationError('source_missing', `there are no source files in ${path}`);
  return source.sha256;
}

/** Why the source folder is not what the manifest pins, if it is not. */
export async function sourceProblem(tree: Tree, config: Config, manifest: Manifest): Promise<Problem | undefined> {
  const { id, source } = manifest;
  if (!source) return undefined;
  try {
    const actual = await sourceDigest(tree, source.path);
    if (actual === source.sha256) return undefined;
    const message = `${source.path} has the digest ${short(actual)}, but ${id} pins ${short(source.sha256)}`;
    const hint = 'if the artifact is built from these files, run `station pin` and commit';
    return problem('digest_mismatch', message, { ...config.locate(manifest, 'source', 'sha256'), hint });
  } catch (error) {
    return { ...problemOf(error), ...config.locate(manifest, 'source', 'path') };
  }
}
