// Reads a folder without following any link in it.
import { isUtf8 } from 'node:buffer';
import {
  constants,
  lstatSync,
  opendirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Folder, FolderEntry } from '../../station/ports/folders.js';
import { withFile } from '../files.js';

/** Names are read one at a time, since a folder may hold more than a limit allows. */
export function* namesIn(folder: string): Iterable<string> {
  const listing = opendirSync(folder, { encoding: 'latin1' });
  try {
    for (let entry; (entry = listing.readSync());) {
      const name = Buffer.from(entry.name, 'latin1');
      if (!isUtf8(name)) throw new Error(`${JSON.stringify(name.toString())} has a name that is not UTF-8`);
      yield name.toString();
    }
  } finally {
    listing.closeSync();
  }
}

function entryOf(stats: Stats): FolderEntry {
  const type = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : 'special';
  return { type, mode: stats.mode & 0o7777, size: stats.size, links: stats.nlink, changed_at: stats.ctimeMs };
}

function entryAt(path: string): FolderEntry | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats && realpathSync.native(dirname(path)) === dirname(path) ? entryOf(stats) : undefined;
  } catch (error) {
    if (['ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** `root` is a real path. */
export function folderAt(root: string): Folder {
  return {
    path: root,
    entry: (path) => entryAt(join(root, path)),
    bytes(path) {
      const file = join(root, path);
      if (lstatSync(file).isSymbolicLink()) return readlinkSync(file, 'buffer');
      // A link or a FIFO may have taken the file's place since.
      return withFile(file, constants.O_NOFOLLOW | constants.O_NONBLOCK, (opened) => readFileSync(opened));
    },
    names: (path) => readdirSync(join(root, path)),
    *below(top) {
      const folders = [top];
      for (const folder of folders)
        for (const name of namesIn(join(root, folder))) {
          const path = folder ? `${folder}/${name}` : name;
          const entry = entryOf(lstatSync(join(root, path)));
          yield [path, entry];
          if (entry.type === 'folder') folders.push(path);
        }
    },
  };
}
