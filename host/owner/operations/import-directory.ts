import { join } from 'node:path';
import { bytesOf, onSite } from '../../../adapters/directories/places.js';
import { scan, type Skipped } from '../../../adapters/directories/scan.js';
import { StationError } from '../../../schemas/errors.js';
import type { FileContent } from '../../../station/ports.js';
import type { Allocation, Allocations } from '../../../station/workspace/allocations.js';
import { requireFileFits, requireRoom } from '../../../station/workspace/bounds.js';
import { pathFault } from '../../../station/workspace/paths.js';
import type { Home } from '../../home/home.js';

export type Created = Allocation & { skipped: Skipped[] };

/** Runs in the home's owner, so `from` must be an absolute path. */
export async function createFromDirectory(
  allocations: Allocations,
  home: Home,
  { name, from }: { name: string; from: string },
  signal: AbortSignal,
): Promise<Created> {
  const stopIfCancelled = (): void => {
    if (signal.aborted) throw new StationError('cancelled', `cancelled before ${name} was created`);
  };
  allocations.requireFreeName(name);
  return onSite(from, home.directory, async (site) => {
    const taken: Omit<FileContent, 'bytes'>[] = [];
    const skipped: Skipped[] = [];
    let size = 0;
    for await (const found of scan(site, pathFault)) {
      stopIfCancelled();
      if ('reason' in found) skipped.push(found);
      else {
        requireFileFits(found.path, found.size);
        requireRoom(`an allocation of ${from}`, taken.push(found), (size += found.size));
      }
    }

    async function* files(): AsyncGenerator<FileContent> {
      for (const file of taken) {
        stopIfCancelled();
        yield { ...file, bytes: await bytesOf(join(site.root, file.path)) };
      }
    }
    return { ...(await allocations.create(name, { directory: site.root, files: files() })), skipped };
  });
}
