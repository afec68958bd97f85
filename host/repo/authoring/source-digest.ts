import { readSource } from '../../../reconciler/load/source.js';
import type { Tree } from '../../../reconciler/ports.js';
import { StationError } from '../../../schemas/errors.js';

/** The digest of a source folder that must be there. */
export async function sourceDigest(tree: Tree, path: string): Promise<string> {
  const source = await readSource(tree, path);
  if (!source) throw new StationError('source_missing', `there are no source files in ${path}`);
  return source.sha256;
}
