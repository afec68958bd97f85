// The permissions and owners that `apply` gives. A copy knows no owner and no folder's mode, so they come from the directory.
import type { Stats } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { foldersAbove } from '../../schemas/folders.js';
import { groupBy } from '../../schemas/group.js';
import type { FileChange, FileState } from './file-change.js';
import { statOf } from './places.js';

export type Access = Pick<Stats, 'mode' | 'uid' | 'gid'>;

const modeOf = ({ mode, executable }: FileState): number => mode ?? (executable ? 0o755 : 0o644);

/** A file keeps its permissions, apart from what the change does to them. If it becomes executable, all who may read it may run it. */
export function modeAfter({ mode }: Stats, before: FileState, after: FileState): number {
  const [lost, gained] = [modeOf(before) & ~modeOf(after), modeOf(after) & ~modeOf(before)];
  return (mode & 0o777 & ~lost) | (gained & 0o700) | (gained & ((mode & 0o444) >> 2));
}

export function accessAfter(stats: Stats, before: FileState, after: FileState): Access {
  return { mode: modeAfter(stats, before, after), uid: stats.uid, gid: stats.gid };
}

/**
 * By its new path: the access of each file that was moved, and for each folder above it, that of the folder in whose place it
 * stands. A new file counts as moved if a removed one had its contents.
 */
export async function accessOfMoved(root: string, changes: FileChange[]): Promise<Map<string, Access>> {
  const removals = groupBy(
    changes.flatMap(({ path, before, after }) => (before && !after ? { path, before } : [])),
    ({ before }) => before.sha256,
  );
  const found = new Map<string, Access>();
  for (const { path, before, after } of changes) {
    if (before || !after) continue;
    const source = removals.get(after.sha256)?.shift();
    const stats = source && (await statOf(join(root, source.path)));
    if (!source || !stats) continue;
    found.set(path, accessAfter(stats, source.before, after));
    const from = foldersAbove(source.path).reverse();
    for (const [depth, folder] of foldersAbove(path).reverse().entries()) {
      const old = from[depth] !== undefined && !found.has(folder) && (await statOf(join(root, from[depth])));
      if (old) found.set(folder, old);
    }
  }
  return found;
}

/** Only root can give a file away, and only a member can give it to a group. */
export async function giveAccess(handle: FileHandle, { mode, uid = -1, gid = -1 }: Partial<Access>): Promise<void> {
  await handle.chown(-1, gid).catch(() => {});
  await handle.chown(uid, -1).catch(() => {});
  if (mode !== undefined) await handle.chmod(mode);
}
