// Writes an allocation's changes into a directory. Each file must match its state before or after the change, or merge
// with it, so nobody's work is overwritten and an interrupted apply can be repeated.
import { constants, type Stats } from 'node:fs';
import { mkdir, open, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sha256, short } from '../../schemas/digest.js';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import type { FileChange, FileState } from './file-change.js';
import { newestTime } from './file-times.js';
import { type Access, accessAfter, accessOfMoved, giveAccess, modeAfter } from './kept-access.js';
import { merge } from './merge.js';
import { bytesOf, inStationHome, isExecutable, isGitName, type Paths, statOf } from './places.js';

/** What an allocation holds, and held when it was made. */
export interface Contents {
  /** All of its changes, of which some may be left for later. */
  changes: FileChange[];
  /** It ranks the paths by their last write. */
  order: Map<string, number>;
  before(path: string): Uint8Array;
  after(path: string): Uint8Array;
}

/** `edited` means that both sides have changed the file. */
type Status = 'done' | 'pending' | 'edited' | { obstacle: string };

async function matches(file: string, stats: Stats | undefined, state: FileState | null): Promise<boolean> {
  if (!stats || !state) return !stats && !state;
  if (!stats.isFile() || stats.size !== state.size || isExecutable(stats) !== state.executable) return false;
  return sha256(await bytesOf(file)) === state.sha256;
}

/** Whether `folder` will hold only empty folders once the `removed` files are gone. */
async function becomesEmpty(root: string, folder: string, removed: Set<string>): Promise<boolean> {
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    if (!(entry.isDirectory() ? await becomesEmpty(root, path, removed) : removed.has(path))) return false;
  }
  return true;
}

/** `removed` holds every file that the changes remove, and `needed` every folder that their new files need. */
async function statusOf(paths: Paths, change: FileChange, removed: Set<string>, needed: Set<string>): Promise<Status> {
  const { path, before, after } = change;
  const file = join(paths.root, path);
  if (path.split('/').some(isGitName)) return { obstacle: 'is in .git' };
  if (inStationHome(paths, file)) return { obstacle: "is in the station's home" };
  for (const folder of foldersAbove(path)) {
    const stats = await statOf(join(paths.root, folder));
    if (stats?.isSymbolicLink()) return { obstacle: `is under the symbolic link ${folder}` };
    if (after && stats && !stats.isDirectory() && !removed.has(folder))
      return { obstacle: `needs ${folder} to be a folder` };
  }

  const stats = await statOf(file);
  if (stats?.isDirectory()) {
    if (!after && needed.has(path)) return 'done';
    return !before && (await becomesEmpty(paths.root, path, removed)) ? 'pending' : { obstacle: 'is a folder there' };
  }
  if (await matches(file, stats, after))
    return stats && before && after && modeAfter(stats, before, after) !== (stats.mode & 0o777) ? 'pending' : 'done';
  if (await matches(file, stats, before)) return 'pending';
  if (before && after && stats?.isFile() && stats.size <= LIMITS.file_bytes) return 'edited';
  return { obstacle: before ? 'has changed there' : 'exists there, and the allocation never saw it' };
}

/** Removes a tree of empty folders, and fails if it holds a file. */
async function removeFolders(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await removeFolders(join(folder, entry.name));
  await rmdir(folder);
}

/** The name is fixed, so that a second attempt cleans up what a crash left. */
export const temporaryFor = (file: string): string => join(dirname(file), `.station-${short(sha256(file))}.tmp`);

/** A file that was moved out of a private folder must not become readable through a new one. */
async function makeFoldersAbove(root: string, path: string, moved: Map<string, Access>): Promise<void> {
  for (const folder of foldersAbove(path)) {
    const [full, access] = [join(root, folder), moved.get(folder)];
    const isNew = (await mkdir(full, { recursive: true })) !== undefined;
    if (!isNew || !access) continue;
    const handle = await open(full, constants.O_DIRECTORY | constants.O_NOFOLLOW);
    await giveAccess(handle, access).finally(() => handle.close());
  }
}

async function put(
  root: string,
  { path, before, after }: FileChange & { after: FileState },
  bytes: Uint8Array,
  moved: Map<string, Access>,
): Promise<void> {
  await makeFoldersAbove(root, path, moved);
  const file = join(root, path);
  const stats = await statOf(file);
  if (stats?.isDirectory()) await removeFolders(file);
  const temporary = temporaryFor(file);
  const access =
    stats?.isFile() && before ? accessAfter(stats, before, after) : (moved.get(path) ?? { mode: after.mode });
  await rm(temporary, { force: true });
  const handle = await open(temporary, 'wx', access.mode === undefined ? (after.executable ? 0o777 : 0o666) : 0o600);
  try {
    await handle.writeFile(bytes);
    await handle.utimes(new Date(), newestTime());
    await giveAccess(handle, access);
    await handle.sync();
    await rename(temporary, file);
  } finally {
    await handle.close();
    await rm(temporary, { force: true });
  }
}

/** As git does, this removes the folders that removing a file has left empty. */
async function prune(root: string, path: string, kept: Set<string>): Promise<void> {
  for (const folder of foldersAbove(path).reverse())
    if (!kept.has(folder)) await rmdir(join(root, folder)).catch(() => {});
}

/** A folder that cannot be made safely is left out, since it holds nothing. */
async function makeFolder(paths: Paths, path: string): Promise<void> {
  if (path.split('/').some(isGitName) || inStationHome(paths, join(paths.root, path))) return;
  for (const folder of [...foldersAbove(path), path])
    if ((await statOf(join(paths.root, folder)))?.isDirectory() === false) return;
  await mkdir(join(paths.root, path), { recursive: true });
}

/** Gives the contents of each file that was merged. `folders` are the empty ones to make. `onStart` is called before the first change. */
export async function applyChanges(
  paths: Paths,
  { changes, folders }: { changes: FileChange[]; folders: string[] },
  contents: Contents,
  onStart: () => void,
): Promise<Map<string, Uint8Array>> {
  const removals = changes.filter(({ after }) => !after);
  const writes = changes.filter(({ after }) => after);
  const removed = new Set(removals.map(({ path }) => path));
  const needed = new Set(writes.flatMap(({ path }) => foldersAbove(path)));
  const obstacles: string[] = [];
  const merges = new Map<string, { theirs: Buffer; bytes: Uint8Array }>();
  for (const change of changes) {
    const { path } = change;
    const found = await statusOf(paths, change, removed, needed);
    if (typeof found === 'object') obstacles.push(`${path} ${found.obstacle}`);
    if (found !== 'edited') continue;
    const theirs = await bytesOf(join(paths.root, path));
    const bytes = await merge(contents.before(path), contents.after(path), theirs);
    if (bytes) merges.set(path, { theirs, bytes });
    else obstacles.push(`${path} has edits there that conflict with the allocation's`);
  }
  if (obstacles.length > 0) {
    const message = `nothing in ${paths.root} was changed, because of ${count(obstacles.length, 'file')}: ${obstacles.join('; ')}`;
    throw new StationError('apply_refused', clip(message, LIMITS.error_chars));
  }

  const moved = await accessOfMoved(paths.root, contents.changes);
  onStart();
  // `make` must find a build's output newer than its source, unless that was changed later, as a merged file is.
  const rank = (path: string): number => (merges.has(path) ? Number.MAX_SAFE_INTEGER : (contents.order.get(path) ?? 0));
  // Removals go first, since a file may take the place of a folder, or the other way round.
  for (const change of [...removals, ...writes.toSorted((a, b) => rank(a.path) - rank(b.path))]) {
    const { path, after } = change;
    const [file, merged] = [join(paths.root, path), merges.get(path)];
    let found = await statusOf(paths, change, removed, needed);
    if (found === 'edited' && !merged?.theirs.equals(await bytesOf(file)))
      found = { obstacle: 'has just changed there' };
    if (typeof found === 'object')
      throw new StationError('apply_refused', `stopped part of the way, because ${path} ${found.obstacle}`);
    if (found === 'done') continue;
    const applied = after
      ? put(paths.root, { ...change, after }, merged?.bytes ?? contents.after(path), moved)
      : rm(file);
    await applied.catch((error: unknown) => {
      if (problemOf(error).code !== 'storage_failed') throw error;
      throw new StationError('apply_refused', `stopped part of the way, at ${file}: ${messageOf(error)}`, {
        hint: 'free some space there, and apply again',
      });
    });
  }
  const kept = new Set(folders.flatMap((folder) => [...foldersAbove(folder), folder]));
  for (const path of removed) await prune(paths.root, path, kept);
  for (const folder of folders) await makeFolder(paths, folder);
  // The allocation is about to forget these changes, so they must outlast a power cut.
  for (const folder of new Set(['', ...changes.flatMap(({ path }) => foldersAbove(path))]))
    await syncFolder(join(paths.root, folder));
  return new Map([...merges].map(([path, { bytes }]) => [path, bytes]));
}

export async function syncFolder(folder: string): Promise<void> {
  if (!(await statOf(folder))?.isDirectory()) return;
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}
