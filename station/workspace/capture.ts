// K5. What a process did to the paths that it touched in a copy, as changes to the allocation.
import { posix } from 'node:path';
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Folder } from '../ports.js';
import { requireFileFits, requireRoom } from './bounds.js';
import { workspacePath } from './paths.js';
import { quoted } from './refusals.js';
import type { Version, Workspace } from './workspace.js';

export interface Capture {
  written: Map<string, Version>;
  removed: string[];
  /** For each folder that has come, gone, or lost an entry: whether it is now an empty folder. */
  folders: Map<string, boolean>;
  /** The size of what was written, less what was only moved. */
  bytes: number;
}

/** Many tools replace a file without carrying its mode over. So a file keeps its mode, unless it has become executable or private. */
function permissionsAfter(old: Version | null, found: number): Pick<Version, 'executable' | 'mode'> {
  const executable = (old?.executable ?? false) || (found & 0o100) !== 0;
  const kept = old && found & 0o077 ? old.mode : found;
  const becomesExecutable = kept !== undefined && executable && !(kept & 0o100);
  return { executable, mode: becomesExecutable ? kept | ((kept & 0o444) >> 2) : kept };
}

function isEmptyFolder(folder: Folder, path: string): boolean {
  if (folder.entry(path)?.type !== 'folder') return false;
  const [first] = folder.below(path);
  return first === undefined;
}

/** Adds each path's present state to `found`, and counts by digest the files that were removed or replaced. */
async function compare(
  workspace: Workspace,
  folder: Folder,
  paths: Iterable<string>,
  found: Capture,
): Promise<Map<string, number>> {
  const gone = new Map<string, number>();
  let size = 0;
  for (const path of paths) {
    if (shouldYield()) await yieldToEventLoop();
    const [old, entry] = [workspace.version(workspacePath(path)), folder.entry(path)];
    if (old) gone.set(old.sha256, (gone.get(old.sha256) ?? 0) + 1);
    found.folders.set(posix.dirname(path), false);
    if (!entry || entry.type === 'folder') {
      if (old) found.removed.push(path);
      found.folders.set(path, false);
      continue;
    }
    if (entry.type !== 'file' || entry.links > 1)
      throw new StationError('path_invalid', `${quoted(path)} is a link or a special file`);
    requireFileFits(path, entry.size);
    requireRoom('the directory', found.written.size, (size += entry.size));
    const now = { sha256: sha256(folder.bytes(path)), size: entry.size, ...permissionsAfter(old, entry.mode & 0o777) };
    if (old?.sha256 !== now.sha256 || old.executable !== now.executable || old.mode !== now.mode)
      found.written.set(path, now);
  }
  return gone;
}

/** `readable` says whether the directory began as a copy. If it began empty, a file that is not there was not removed. */
export async function capture(
  workspace: Workspace,
  folder: Folder,
  paths: Iterable<string>,
  { readable, maxBytes }: { readable: boolean; maxBytes: number },
): Promise<Capture> {
  const found: Capture = { written: new Map(), removed: [], folders: new Map(), bytes: 0 };
  const gone = await compare(workspace, folder, paths, found);
  for (const { sha256: digest, size } of found.written.values()) {
    const moved = gone.get(digest) ?? 0;
    if (moved > 0) gone.set(digest, moved - 1);
    else found.bytes += size;
  }
  if (found.bytes > maxBytes) throw new StationError('budget_exhausted', `its changes are over ${maxBytes} bytes`);
  if (!readable) return { ...found, removed: [], folders: new Map() };
  const known = new Set(workspace.emptyFolders());
  const folders = [...found.folders.keys()]
    .filter((path) => path !== '.')
    .map((path) => [path, isEmptyFolder(folder, path)] as const);
  return { ...found, folders: new Map(folders.filter(([path, empty]) => empty !== known.has(path))) };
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
