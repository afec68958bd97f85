// Writes the files of one change to a config repo.
import { lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import { irregular } from '../../../reconciler/load/paths.js';
import type { Tree } from '../../../reconciler/ports.js';
import { StationError } from '../../../schemas/errors.js';
import { foldersAbove } from '../../../schemas/folders.js';

/** Only a file that is known to exist may be replaced. */
type Written = { file: string; text: string | Uint8Array; exists: boolean };

/** Writes the files that differ, after checking all of them, and gives their paths. */
export function writeAll(dir: string, files: Written[]): string[] {
  return onDisk(() => {
    const changed = files.filter(({ file, text, exists }) => {
      const stats = lstatSync(join(dir, file), { throwIfNoEntry: false });
      if (stats?.isFile() && readFileSync(join(dir, file)).equals(Buffer.from(text))) return false;
      if (!stats || (stats.isFile() && exists)) return true;
      throw new StationError('file_exists', `${file} already exists, and is not this plugin's own file`);
    });
    for (const { file } of changed) mkdirSync(dirname(join(dir, file)), { recursive: true });
    for (const { file, text } of changed) writeFileSync(join(dir, file), text);
    return changed.map(({ file }) => file);
  });
}

export async function requirePlainFolders(tree: Tree, path: string): Promise<void> {
  for (const folder of foldersAbove(path)) {
    const entry = await tree.entry(folder);
    if (entry && entry.kind !== 'folder') throw new StationError('not_regular', irregular(entry, 'folder'));
  }
}
