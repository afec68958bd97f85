// Lists the files to import from a directory into an allocation. It reads no contents, so it fails fast.
import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import { entering, inherited, isIgnored, type IgnoreRules } from './ignores.js';
import { inStationHome, isExecutable, isGitName, type Paths } from './places.js';

export type ScannedFile = { path: string; size: number; executable: boolean; mode: number } | Skipped;

export interface Skipped {
  path: string;
  reason: string;
}

/** The rules that hold above `top`. Undefined if it is ignored itself: whoever names such a folder wants all that is in it. */
async function rulesAbove(root: string, top: string): Promise<IgnoreRules | undefined> {
  let rules = (await inherited(root)) ?? [];
  for (const folder of foldersAbove(top)) {
    rules = await entering(rules, dirname(join(root, folder)));
    if (isIgnored(rules, join(root, folder), true)) return undefined;
  }
  return rules;
}

/** `whySkip` returns the reason to skip a path, if there is one. `top` is a folder to start in, with a slash at its end. */
export async function* scan(
  paths: Paths,
  whySkip: (path: string, isFolder: boolean) => string | undefined,
  top = '',
): AsyncGenerator<ScannedFile> {
  let seen = 0;

  async function* walk(prefix: string, outer: IgnoreRules | undefined): AsyncGenerator<ScannedFile> {
    const folder = join(paths.root, prefix);
    const rules = outer && (await entering(outer, folder));
    const entries = await readdir(folder, { withFileTypes: true });
    if ((seen += entries.length) > LIMITS.directory_entries)
      throw new StationError('allocation_too_large', `${paths.root} has more than ${LIMITS.directory_entries} entries`);

    for (const entry of entries) {
      const [path, whole] = [prefix + entry.name, join(folder, entry.name)];
      if (isGitName(entry.name) || (rules && isIgnored(rules, whole, entry.isDirectory()))) continue;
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

  yield* walk(top, await rulesAbove(paths.root, top));
}
