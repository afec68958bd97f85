// Reads a directory into an allocation. This runs in the home's owner, so the directory's path must be absolute.
import { folderAt } from '../../../adapters/directories/folder.js';
import { onSite } from '../../../adapters/directories/places.js';
import { scan, type Skipped } from '../../../adapters/directories/scan.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../../schemas/yield.js';
import type { FileContent } from '../../../station/ports/folders.js';
import type { DirectoryFiles } from '../../../station/workspace/allocations.js';
import { requireRoom } from '../../../station/workspace/bounds.js';
import { pathFault } from '../../../station/workspace/paths.js';
import type { Home } from '../../home/home.js';

export type { Skipped };

/** Hands the directory's files to `store`, and gives those that it left out. */
export function importDirectory(
  home: Home,
  { from, isHidden }: { from: string; isHidden: (path: string, links: number) => boolean },
  signal: AbortSignal,
  store: (files: DirectoryFiles) => Promise<unknown>,
): Promise<Skipped[]> {
  const stopIfCancelled = (): void => {
    if (signal.aborted) throw new StationError('cancelled', `cancelled before ${from} was copied`);
  };
  return onSite(from, home.directory, async (site) => {
    const taken: Omit<FileContent, 'bytes'>[] = [];
    const skipped: Skipped[] = [];
    let size = 0;
    for await (const found of scan(site, pathFault)) {
      stopIfCancelled();
      if ('reason' in found) skipped.push(found);
      else if (found.size > LIMITS.file_bytes)
        skipped.push({ path: found.path, reason: `is larger than ${LIMITS.file_bytes} bytes` });
      else requireRoom(`an allocation of ${from}`, taken.push(found), (size += found.size));
    }

    async function* files(): AsyncGenerator<FileContent> {
      const folder = folderAt(site.root);
      for (const file of taken) {
        if (shouldYield()) await yieldToEventLoop();
        stopIfCancelled();
        const { path } = file;
        const entry = folder.entry(path);
        if (entry?.type !== 'file') skipped.push({ path, reason: 'went while it was being copied' });
        else if (isHidden(path, entry.links))
          skipped.push({ path, reason: 'is hidden in that folder, or is another name of a hidden file' });
        else yield { ...file, bytes: folder.bytes(path) };
      }
    }
    await store({ directory: site.root, files: files() });
    return skipped;
  });
}
