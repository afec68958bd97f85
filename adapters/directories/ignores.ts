// Git's ignore rules, without git. The library matches one file of patterns; this stacks them as git does.
import { dirname, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { bytesOf, statOf } from './places.js';

/** The rules of the innermost folder come first. */
export type IgnoreRules = { folder: string; patterns: Ignore }[];

const matcher = (): Ignore => ignore({ ignorecase: false, allowRelativePaths: true });
const below = (folder: string, path: string): string => relative(folder, path).replaceAll(sep, '/');

async function rulesIn(folder: string, file: string): Promise<IgnoreRules> {
  const path = join(folder, file);
  const stats = await statOf(path);
  if (!stats?.isFile()) return [];
  if (stats.size > LIMITS.document_bytes)
    throw new StationError('file_too_large', `${path} has more than ${LIMITS.document_bytes} bytes`);
  return [{ folder, patterns: matcher().add(new TextDecoder().decode(await bytesOf(path))) }];
}

export function isIgnored(rules: IgnoreRules, path: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of rules) {
    const { ignored, unignored } = patterns.test(below(folder, path) + (isFolder ? '/' : ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules inside `path`. An outer rule that ignores `path` itself does not apply to the files in it. */
export async function entering(outer: IgnoreRules, path: string): Promise<IgnoreRules> {
  const amended = outer.map(({ folder, patterns }) => {
    const name = `${below(folder, path)}/`;
    if (!patterns.ignores(name)) return { folder, patterns };
    const exception = `!/${name.replaceAll(/[\\*?[\]]/g, '\\$&')}`;
    return { folder, patterns: matcher().add(patterns).add(exception) };
  });
  return [...(await rulesIn(path, '.gitignore')), ...amended];
}

/** The rules that `folder` inherits from the repository around it; undefined if it is in no repository. */
export async function inherited(folder: string): Promise<IgnoreRules | undefined> {
  if (await statOf(join(folder, '.git'))) return rulesIn(folder, '.git/info/exclude');
  const parent = dirname(folder);
  const outer = parent === folder ? undefined : await inherited(parent);
  return outer && entering(outer, parent);
}
