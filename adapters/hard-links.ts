// A hard link gives a hidden file a second name, which no pattern knows. The only way to find it is to look at every hidden file.
import { type BigIntStats, lstatSync, readdirSync } from 'node:fs';
import { LIMITS } from '../schemas/limits.js';
import type { PathRules } from '../schemas/path-rules.js';
import { orUndefined } from './fallible.js';
import { identityOf } from './files.js';

/** Package managers and git fill these with hard links of their own. */
const NOT_SEARCHED = new Set(['node_modules', '.git']);

/** The kernel stamps files with a clock that lags by up to this much. */
const CLOCK_LAG_MS = 20;

/** Undefined if the folder is too large to search. */
function hiddenFiles(root: string, rules: PathRules): Set<string> | undefined {
  const [found, folders] = [new Set<string>(), ['']];
  let seen = 0;
  for (const folder of folders) {
    for (const entry of orUndefined(() => readdirSync(`${root}/${folder}`, { withFileTypes: true })) ?? []) {
      if (++seen > LIMITS.directory_entries) return undefined;
      const path = folder + entry.name;
      if (entry.isDirectory() && !NOT_SEARCHED.has(entry.name)) folders.push(`${path}/`);
      if (!entry.isFile() || !rules.hides(path, 'file')) continue;
      const stats = orUndefined(() => lstatSync(`${root}/${path}`, { bigint: true }));
      if (stats) found.add(identityOf(stats));
    }
  }
  return found;
}

/** A search is repeated no sooner than after this many times as long as it took. */
const REST_FACTOR = 20;

/**
 * Tells whether a file in `root` is also a hidden one. Gaining a name changes a file's ctime, which starts a new search.
 * Moving a folder above it to a hidden name does not, so a search also expires.
 */
export function hiddenNameFinder(root: string, rules: PathRules): (stats: BigIntStats) => boolean {
  let [searchedAt, expiresAt, hidden] = [-Infinity, 0, new Set<string>() as Set<string> | undefined];
  return (stats) => {
    if (!stats.isFile() || stats.nlink < 2n || rules.lists.hide.length === 0) return false;
    const [changedAt, start] = [Math.min(Number(stats.ctimeMs), Date.now()), performance.now()];
    if (changedAt >= searchedAt - CLOCK_LAG_MS || start > expiresAt) {
      [searchedAt, hidden] = [Date.now(), hiddenFiles(root, rules)];
      expiresAt = start + Math.max(LIMITS.live_links_ms, REST_FACTOR * (performance.now() - start));
    }
    return hidden?.has(identityOf(stats)) ?? true;
  };
}
