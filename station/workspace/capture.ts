// K5. What a process did to the paths that it touched in a copy, as changes to the allocation.
import { posix } from 'node:path';
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Folder } from '../ports/folders.js';
import { requireFileFits, requireRoom } from './bounds.js';
import { workspacePath } from './paths.js';
import { quoted } from './refusals.js';
import type { Version, Workspace } from './workspace.js';

export interface Capture {
  /** In the order in which they last changed. */
  written: Map<string, Version>;
  removed: string[];
  /** For each folder that has come, gone, or lost an entry: whether it is now an empty folder. */
  folders: Map<string, boolean>;
  /** The size of what was written, less what was only moved. */
  bytes: number;
}

type Permissions = Pick<Version, 'executable' | 'mode'>;

/**
 * Many tools replace a file without carrying its mode over. So a file keeps the mode that it had, or that it was moved here
 * with, and can only become executable. `found` is its mode on disk.
 */
function permissionsAfter(earlier: Permissions | null, found: number): Permissions {
  const { executable: was = false, mode } = earlier ?? { mode: found };
  const executable = was || (found & 0o100) !== 0;
  return {
    executable,
    mode: mode !== undefined && executable && !(mode & 0o100) ? mode | ((mode & 0o444) >> 2) : mode,
  };
}

function isEmptyFolder(folder: Folder, path: string): boolean {
  if (folder.entry(path)?.type !== 'folder') return false;
  const [first] = folder.below(path);
  return first === undefined;
}

/** A touched path, as the allocation has it and as the directory does. */
interface Touched {
  path: string;
  old: Version | null;
  now: { sha256: string; size: number; mode: number } | undefined;
  changed_at: number;
}

async function read(workspace: Workspace, folder: Folder, paths: Iterable<string>): Promise<Touched[]> {
  const touched: Touched[] = [];
  let [files, total] = [0, 0];
  for (const path of paths) {
    if (shouldYield()) await yieldToEventLoop();
    const [old, entry] = [workspace.version(workspacePath(path)), folder.entry(path)];
    if (!entry || entry.type === 'folder') {
      touched.push({ path, old, now: undefined, changed_at: 0 });
      continue;
    }
    const { type, links, size, mode, changed_at } = entry;
    if (type !== 'file' || links > 1)
      throw new StationError('path_invalid', `${quoted(path)} is a link or a special file`);
    requireFileFits(path, size);
    requireRoom('the directory', ++files, (total += size));
    touched.push({ path, old, now: { sha256: sha256(folder.bytes(path)), size, mode: mode & 0o777 }, changed_at });
  }
  return touched.sort((a, b) => a.changed_at - b.changed_at);
}

function writtenIn(touched: Touched[]): Pick<Capture, 'written' | 'bytes'> {
  const gone = touched.flatMap(({ old, now }) => (old && old.sha256 !== now?.sha256 ? old : []));
  const sources = groupBy(gone, (version) => version.sha256);
  const privateModes = new Set(gone.map(({ mode = 0o644 }) => mode).filter((mode) => !(mode & 0o077)));
  const written = new Map<string, Version>();
  let bytes = 0;
  for (const { path, old, now } of touched) {
    if (!now) continue;
    const source = old?.sha256 === now.sha256 ? old : sources.get(now.sha256)?.pop();
    if (!source) bytes += now.size;
    // A private file may have been both edited and moved here.
    const version = { ...now, ...permissionsAfter(source ?? (privateModes.has(now.mode) ? null : old), now.mode) };
    if (source !== old || old?.executable !== version.executable) written.set(path, version);
  }
  return { written, bytes };
}

/** `readable` says whether the directory began as a copy. If it began empty, a file that is not there was not removed. */
export async function capture(
  workspace: Workspace,
  folder: Folder,
  paths: Iterable<string>,
  { readable, maxBytes }: { readable: boolean; maxBytes: number },
): Promise<Capture> {
  const touched = await read(workspace, folder, paths);
  const { written, bytes } = writtenIn(touched);
  if (bytes > maxBytes) throw new StationError('budget_exhausted', `its changes are over ${maxBytes} bytes`);
  if (!readable) return { written, bytes, removed: [], folders: new Map() };
  const known = new Set(workspace.emptyFolders());
  const maybeFolders = new Set(touched.flatMap(({ path, now }) => [posix.dirname(path), ...(now ? [] : [path])]));
  const folders = [...maybeFolders]
    .filter((path) => path !== '.')
    .map((path) => [path, isEmptyFolder(folder, path)] as const);
  const removed = touched.filter(({ old, now }) => old && !now).map(({ path }) => path);
  return { written, bytes, removed, folders: new Map(folders.filter(([path, empty]) => empty !== known.has(path))) };
}

export function isEmpty({ written, removed, folders }: Capture): boolean {
  return written.size + removed.length + folders.size === 0;
}

/** Call it in a transaction, while the directory is as it was captured. Removals go first, since a folder may have become a file. */
export function applyCapture(workspace: Workspace, folder: Folder, { written, removed, folders }: Capture): void {
  for (const path of removed) workspace.remove(path);
  for (const [path, version] of written) workspace.write(path, folder.bytes(path), version);
  for (const [path, empty] of folders) workspace.setEmptyFolder(path, empty);
}
