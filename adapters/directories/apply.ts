// Writes changes into a directory. Each file must be as the change found it, or already as it leaves it,
// so nobody's work is overwritten and an apply that was cut short can be repeated.
import type { Stats } from 'node:fs';
import { chmod, mkdir, open, readdir, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sha256, short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import { bytesOf, inStationHome, isExecutable, isGitName, statOf, type Site } from './places.js';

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

type Standing = 'done' | 'due' | { obstacle: string };

/** Outermost first. */
function foldersAbove(path: string): string[] {
  const parts = path.split('/');
  return parts.slice(1).map((_part, index) => parts.slice(0, index + 1).join('/'));
}

async function matches(file: string, stats: Stats | undefined, state: FileState | null): Promise<boolean> {
  if (!stats || !state) return !stats && !state;
  if (!stats.isFile() || stats.size !== state.size || isExecutable(stats) !== state.executable) return false;
  return sha256(await bytesOf(file)) === state.sha256;
}

/** Whether removing those paths leaves nothing but folders in this one. */
async function empties(root: string, folder: string, removed: Set<string>): Promise<boolean> {
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    if (!(entry.isDirectory() ? await empties(root, path, removed) : removed.has(path))) return false;
  }
  return true;
}

/** `removed` holds every file that the changes remove, and `needed` every folder that their new files need. */
async function standing(site: Site, change: FileChange, removed: Set<string>, needed: Set<string>): Promise<Standing> {
  const { path, before, after } = change;
  const file = join(site.root, path);
  if (path.split('/').some(isGitName)) return { obstacle: 'is in .git' };
  if (inStationHome(site, file)) return { obstacle: "is in the station's home" };
  for (const folder of foldersAbove(path)) {
    const stats = await statOf(join(site.root, folder));
    if (stats?.isSymbolicLink()) return { obstacle: `lies behind the link ${folder}` };
    if (after && stats && !stats.isDirectory() && !removed.has(folder))
      return { obstacle: `needs ${folder} to be a folder` };
  }

  const stats = await statOf(file);
  if (stats?.isDirectory()) {
    if (!after && needed.has(path)) return 'done';
    return !before && (await empties(site.root, path, removed)) ? 'due' : { obstacle: 'is a folder there' };
  }
  if (await matches(file, stats, after)) return 'done';
  if (await matches(file, stats, before)) return 'due';
  return { obstacle: before ? 'has changed there' : 'exists there, and the allocation never saw it' };
}

/** Fails if it meets anything but folders. */
async function removeFolders(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await removeFolders(join(folder, entry.name));
  await rmdir(folder);
}

async function put(file: string, bytes: Uint8Array, executable: boolean): Promise<void> {
  const stats = await statOf(file);
  if (stats?.isDirectory()) await removeFolders(file);
  await mkdir(dirname(file), { recursive: true });
  // The name is the same each time, so a repeat clears up after a crash.
  const draft = join(dirname(file), `.station-${short(sha256(file))}.tmp`);
  const old = stats?.isFile() ? stats : undefined;
  try {
    await rm(draft, { force: true });
    await writeFile(draft, bytes, { flag: 'wx', flush: true, mode: old ? 0o600 : executable ? 0o777 : 0o666 });
    if (old) await chmod(draft, modeAfter(old, executable));
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

/** A file keeps its permissions. One that becomes executable is so for whoever may read it. */
function modeAfter(old: Stats, executable: boolean): number {
  if (isExecutable(old) === executable) return old.mode & 0o777;
  return (old.mode & 0o666) | (executable ? (old.mode & 0o444) >> 2 : 0);
}

export async function applyChanges(
  site: Site,
  changes: FileChange[],
  read: (path: string) => Uint8Array,
): Promise<void> {
  const removals = changes.filter(({ after }) => !after);
  const writes = changes.filter(({ after }) => after);
  const removed = new Set(removals.map(({ path }) => path));
  const needed = new Set(writes.flatMap(({ path }) => foldersAbove(path)));
  const obstacles: string[] = [];
  for (const change of changes) {
    const found = await standing(site, change, removed, needed);
    if (typeof found === 'object') obstacles.push(`${change.path} ${found.obstacle}`);
  }
  if (obstacles.length > 0) {
    const message = `nothing in ${site.root} was changed, because of ${count(obstacles.length, 'file')}: ${obstacles.join('; ')}`;
    throw new StationError('apply_refused', clip(message, LIMITS.error_chars));
  }

  // Removals go first, since a file may take the place of a folder, or the other way round.
  const folders = new Set<string>();
  for (const change of [...removals, ...writes]) {
    const { path, after } = change;
    const found = await standing(site, change, removed, needed);
    if (typeof found === 'object')
      throw new StationError('apply_refused', `stopped part of the way, because ${path} ${found.obstacle}`);
    const file = join(site.root, path);
    if (found === 'due') await (after ? put(file, read(path), after.executable) : rm(file));
    for (let folder = file; folder !== site.root;) folders.add((folder = dirname(folder)));
  }
  // The allocation is about to forget these changes, so they must outlast a power cut.
  for (const folder of folders) await syncFolder(folder);
}

export async function syncFolder(folder: string): Promise<void> {
  if (!(await statOf(folder))?.isDirectory()) return;
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}
