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

type Removal = { path: string; before: FileState };

/**
 * Gives the removed file that a new one was: of those with its contents, one whose path ends most like its own. An empty file must have
 * kept its name.
 */
function sourcesIn(changes: FileChange[]): (path: string, state: FileState) => Removal | undefined {
  const keysOf = (path: string, { sha256, size }: FileState): string[] => {
    const endings = path.split('/').map((_, at, names) => names.slice(at).join('/'));
    return [...endings, ...(size > 0 ? [''] : [])].map((ending) => `${sha256} ${ending}`);
  };
  const keyed = changes.flatMap(({ path, before, after }) =>
    before && !after ? keysOf(path, before).map((key) => ({ key, path, before })) : [],
  );
  const byKey = groupBy(keyed, ({ key }) => key);
  return (path, state) => {
    const sources =
      keysOf(path, state)
        .map((key) => byKey.get(key))
        .find(Boolean) ?? [];
    // Equal files take turns, and a file may have been copied too.
    return sources.length > 1 ? sources.shift() : sources[0];
  };
}

const isClosed = ({ mode }: Access): boolean => (mode & 0o005) !== 0o005;

/**
 * By its new path: the access of each file that was moved unchanged, and of each folder that takes the place of one that was closed to
 * others. `changes` are all of the allocation's, also those that are not applied now.
 */
export async function accessOfMoved(root: string, changes: FileChange[]): Promise<Map<string, Access>> {
  const sourceOf = sourcesIn(changes);
  // A path that is not applied now may lie where nothing can be read.
  const statAt = (path: string): Promise<Stats | undefined> => statOf(join(root, path)).catch(() => undefined);
  const found = new Map<string, Access>();
  for (const { path, before, after } of changes) {
    const source = !before && after && sourceOf(path, after);
    if (!source) continue;
    const stats = await statAt(source.path);
    if (stats?.isFile()) found.set(path, accessAfter(stats, source.before, after));
    const from = foldersAbove(source.path).reverse();
    for (const [depth, folder] of foldersAbove(path).reverse().slice(0, from.length).entries()) {
      const old = await statAt(from[depth] ?? '');
      const isStrictest = old && (old.mode & 0o077) < ((found.get(folder)?.mode ?? 0o077) & 0o077);
      if (old?.isDirectory() && isClosed(old) && isStrictest)
        found.set(folder, { mode: (old.mode & 0o7777) | 0o700, uid: old.uid, gid: old.gid });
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
