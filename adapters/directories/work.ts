// The directories that the station makes for sandboxed processes.
import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmdirSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { Directories, FileContent } from '../../station/ports/folders.js';
import { orUndefined } from '../fallible.js';
import { newestTime } from './file-times.js';
import { folderAt, namesIn } from './folder.js';

/** Synchronous calls are far faster for small files. They yield to the event loop after this many entries. */
const BATCH = 64;

function refuse(path: string, what: string): never {
  throw new StationError('path_invalid', `${JSON.stringify(clip(path, 200))} ${what}`);
}

async function* read(directory: string): AsyncIterable<FileContent> {
  const folders = [''];
  let [entries, size] = [0, 0];
  for (const folder of folders) {
    for (const name of namesIn(join(directory, folder))) {
      const path = folder ? `${folder}/${name}` : name;
      // The limit is doubled because folders count too, and there may be as many folders as files.
      if (++entries > 2 * LIMITS.allocation_files)
        refuse(folder || '.', 'takes the directory over the limit on files and folders');
      if (entries % BATCH === 0) await yieldToEventLoop();
      if (path.length > LIMITS.path_bytes || path.split('/').length > LIMITS.nesting_depth)
        refuse(path, 'is nested too deeply');
      const full = join(directory, path);
      const stats = lstatSync(full, { throwIfNoEntry: false }) ?? refuse(path, 'has a name that is not UTF-8');
      if (!stats.isDirectory() && !(stats.isFile() && stats.nlink === 1)) refuse(path, 'is a link or a special file');
      // The process may have removed even the owner's permissions from what it created.
      const needed = stats.isDirectory() ? 0o700 : 0o400;
      if ((stats.mode & needed) !== needed) chmodSync(full, stats.mode | needed);
      if (stats.isDirectory()) folders.push(path);
      else if (stats.size > LIMITS.file_bytes) refuse(path, `is larger than ${LIMITS.file_bytes} bytes`);
      else if ((size += stats.size) > LIMITS.allocation_bytes)
        refuse(path, `takes the directory over ${LIMITS.allocation_bytes} bytes`);
      else yield { path, bytes: readFileSync(full) };
    }
  }
}

/** Each folder is moved to the top before it is emptied, so no path is ever long, however deep the nesting. */
async function clear(directory: string): Promise<void> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const folders = [directory];
  let entries = 0;
  for (const folder of folders) {
    for (const name of readdirSync(folder, 'buffer')) {
      if (++entries % BATCH === 0) await yieldToEventLoop();
      const path = Buffer.concat([Buffer.from(`${folder}/`), name]);
      if (lstatSync(path).isDirectory()) {
        const moved = join(directory, randomUUID());
        chmodSync(path, 0o700);
        renameSync(path, moved);
        folders.push(moved);
      } else unlinkSync(path);
    }
    if (folder !== directory) rmdirSync(folder);
  }
}

async function remove(directory: string): Promise<void> {
  if (!existsSync(directory)) return;
  await clear(directory);
  rmdirSync(directory);
}

/** Removes an entry, and the parent folders that this leaves empty. */
function prune(directory: string, path: string, removeEntry: (path: string) => void): void {
  removeEntry(join(directory, path));
  for (let folder = dirname(path); folder !== '.'; folder = dirname(folder)) {
    const [other] = namesIn(join(directory, folder));
    if (other !== undefined) return;
    rmdirSync(join(directory, folder));
  }
}

/** This cannot follow a symlink, because no process can make one here. */
async function update(
  directory: string,
  written: Iterable<FileContent>,
  removed: string[],
  folders = { made: [] as string[], removed: [] as string[] },
): Promise<void> {
  let done = 0;
  // Such a folder may have gained a file since.
  for (const folder of folders.removed) orUndefined(() => prune(directory, folder, rmdirSync));
  for (const path of removed) {
    if (++done % BATCH === 0) await yieldToEventLoop();
    prune(directory, path, unlinkSync);
  }
  for (const { path, bytes, executable, mode, is_newest } of written) {
    if (++done % BATCH === 0) await yieldToEventLoop();
    const full = join(directory, path);
    mkdirSync(dirname(full), { recursive: true });
    // An empty folder that a process made may be in the way of a file.
    const old = lstatSync(full, { throwIfNoEntry: false });
    if (old?.isDirectory()) await remove(full);
    else if (old) unlinkSync(full);
    writeFileSync(full, bytes, { flag: 'wx', mode: executable ? 0o755 : 0o644 });
    if (mode !== undefined) chmodSync(full, mode | 0o400);
    if (is_newest) utimesSync(full, new Date(), newestTime());
  }
  // A file that has come since may be in the way of a folder.
  for (const folder of folders.made) orUndefined(() => mkdirSync(join(directory, folder), { recursive: true }));
}

export function workDirectories(given: string): Directories {
  let real: string | undefined;
  const root = (): string =>
    (real ??= (mkdirSync(given, { recursive: true, mode: 0o700 }), realpathSync.native(given)));
  return {
    async create(files) {
      const directory = join(root(), randomUUID());
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      await update(directory, files, []).catch(async (error: unknown) => {
        await remove(directory);
        throw error;
      });
      return directory;
    },
    named: (name) => folderAt(join(root(), name)),
    read,
    clear,
    update,
    remove,
    list: () => (existsSync(given) ? readdirSync(root()).map((name) => join(root(), name)) : []),
    bootId: () => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim(),
  };
}
