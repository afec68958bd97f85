// Writes an allocation's changes into a directory. Each file must match its state before or after the change, so
// nobody's work is overwritten and an interrupted apply can be repeated.
import type { Stats } from 'node:fs';
import { chmod, mkdir, open, readdir, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sha256, short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import { bytesOf, inStationHome, isExecutable, isGitName, type Paths, statOf } from './places.js';

interface FileState {
  sha256: string;
  size: number;
  executable: boolean;
}

export interface FileChange {
  path: string;
  before: FileState | null;
  after: FileState | null;
}

type Status = 'done' | 'pending' | { obstacle: string };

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
  if (await matches(file, stats, after)) return 'done';
  if (await matches(file, stats, before)) return 'pending';
  return { obstacle: before ? 'has changed there' : 'exists there, and the allocation never saw it' };
}

/** Removes a tree of empty folders, and fails if it holds a file. */
async function removeFolders(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await removeFolders(join(folder, entry.name));
  await rmdir(folder);
}

async function put(file: string, bytes: Uint8Array, executable: boolean): Promise<void> {
  const stats = await statOf(file);
  if (stats?.isDirectory()) await removeFolders(file);
  await mkdir(dirname(file), { recursive: true });
  // The temporary name is fixed, so a second apply cleans up what a crash left.
  const temporary = join(dirname(file), `.station-${short(sha256(file))}.tmp`);
  const old = stats?.isFile() ? stats : undefined;
  try {
    await rm(temporary, { force: true });
    await writeFile(temporary, bytes, { flag: 'wx', flush: true, mode: old ? 0o600 : executable ? 0o777 : 0o666 });
    if (old) {
      // A file keeps its permissions. If it becomes executable, everyone who may read it may execute it.
      const changed = (old.mode & 0o666) | (executable ? (old.mode & 0o444) >> 2 : 0);
      await chmod(temporary, isExecutable(old) === executable ? old.mode & 0o777 : changed);
    }
    await rename(temporary, file);
  } finally {
    await rm(temporary, { force: true });
  }
}

export async function applyChanges(
  paths: Paths,
  changes: FileChange[],
  read: (path: string) => Uint8Array,
): Promise<void> {
  const removals = changes.filter(({ after }) => !after);
  const writes = changes.filter(({ after }) => after);
  const removed = new Set(removals.map(({ path }) => path));
  const needed = new Set(writes.flatMap(({ path }) => foldersAbove(path)));
  const obstacles: string[] = [];
  for (const change of changes) {
    const found = await statusOf(paths, change, removed, needed);
    if (typeof found === 'object') obstacles.push(`${change.path} ${found.obstacle}`);
  }
  if (obstacles.length > 0) {
    const message = `nothing in ${paths.root} was changed, because of ${count(obstacles.length, 'file')}: ${obstacles.join('; ')}`;
    throw new StationError('apply_refused', clip(message, LIMITS.error_chars));
  }

  // Removals go first, since a file may take the place of a folder, or the other way round.
  const folders = new Set<string>();
  for (const change of [...removals, ...writes]) {
    const { path, after } = change;
    const found = await statusOf(paths, change, removed, needed);
    if (typeof found === 'object')
      throw new StationError('apply_refused', `stopped part of the way, because ${path} ${found.obstacle}`);
    const file = join(paths.root, path);
    if (found === 'pending') await (after ? put(file, read(path), after.executable) : rm(file));
    for (let folder = file; folder !== paths.root;) folders.add((folder = dirname(folder)));
  }
  // The allocation is about to forget these changes, so they must outlast a power cut.
  for (const folder of folders) await syncFolder(folder);
}

export async function syncFolder(folder: string): Promise<void> {
  if (!(await statOf(folder))?.isDirectory()) return;
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}
