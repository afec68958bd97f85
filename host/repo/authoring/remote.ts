import { downloads } from '../../../adapters/artifacts/downloads.js';
import { parseFile, readText } from '../../../reconciler/load/file.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isCovered, normalAddress } from '../../../schemas/address.js';
import { StationError } from '../../../schemas/errors.js';

/** Only station.yaml is read, since the manifest that needs the bytes may not load until it is pinned. */
async function sourcesOf(tree: Tree): Promise<string[]> {
  const entry = await tree.entry('station.yaml');
  const text = entry && (await readText(tree, entry));
  if (typeof text !== 'string') return [];
  const { documents } = parseFile(text, 'Station', { root: tree.root, file: 'station.yaml' });
  return documents.flatMap(({ document }) => (document.kind === 'Station' ? document.artifact_sources : []));
}

/** Downloads without a digest. It obeys `artifact_sources` as a station does, so CI can pin untrusted pull requests. */
export async function downloadUnpinned(tree: Tree, given: string): Promise<{ address: string; bytes: Uint8Array }> {
  const address = normalAddress(given);
  const sources = await sourcesOf(tree);
  if (!isCovered(address, sources))
    throw new StationError('artifact_source_denied', `${address} is not under artifact_sources`);
  return { address, bytes: await downloads.fetch(address, sources, undefined) };
}
