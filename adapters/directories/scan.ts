// Lists the files to import from a directory into an allocation. It reads no contents, so it fails fast.
import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import { entering, inherited, isIgnored, type IgnoreRules } from './ignores.js';
import { inStationHome, isExecutable, isGitName, type Paths } from './places.js';

export type ScannedFile = { path: string; size: number; executable: boolean; mode: number } | Skipped;

export interface Skipped {
  path: string;
  reason: string;
}

/** `whySkip` returns the reason to skip a path, if there is one. */
export async function* scan(
  paths: Paths,
  whySkip: (path: string, isFolder: boolean) => string | undefined,
): AsyncGenerator<ScannedFile> {
  let seen = 0;

  async function* walk(prefix: string, outer: IgnoreRules): AsyncGenerator<ScannedFile> {
    const folder = join(paths.root, prefix);
    const rules = await entering(outer, folder);
    const entries = await readdir(folder, { withFileTypes: true });
    if ((seen += entries.length) > LIMITS.directory_entries)
      throw new StationError('allocation_too_large', `${paths.root} has more than ${LIMITS.directory_entries} entries`);

    for (const entry of entries) {
      const [path, whole] = [prefix + entry.name, join(folder, entry.name)];
      if (isGitName(entry.name) || isIgnored(rules, whole, entry.isDirectory())) continue;
      const reason = inStationHome(paths, whole) ? "is the station's home" : whySkip(path, entry.isDirectory());
      if (shouldYield()) await yieldToEventLoop();
      const stats = reason ? undefined : lstatSync(whole, { throwIfNoEntry: false });
      if (reason) yield { path, reason };
      else if (!stats) yield { path, reason: 'is gone, or has a name that is not UTF-8' };
      else if (stats.isDirectory()) yield* walk(`${path}/`, rules);
      else if (stats.isFile())
        yield { path, size: stats.size, executable: isExecutable(stats), mode: stats.mode & 0o777 };
      else yield { path, reason: stats.isSymbolicLink() ? 'is a link' : 'is a special file' };
    }
  }

  yield* walk('', (await inherited(paths.root)) ?? []);
}
