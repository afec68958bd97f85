// The errors by which a workspace's rules refuse a path.
import { StationError } from '../../schemas/errors.js';
import type { EntryType, PathRules } from '../../schemas/path-rules.js';
import { clip } from '../../schemas/text.js';

export const quoted = (path: string): string => JSON.stringify(clip(path, 200));

export const hidden = (path: string): StationError =>
  new StationError('path_hidden', `the environment hides ${quoted(path)}`);

export function requireVisible(rules: PathRules, path: string, type: EntryType): void {
  if (rules.hides(path, type)) throw hidden(path);
}

export function requireUnprotected(rules: PathRules, path: string, type: EntryType): void {
  requireVisible(rules, path, type);
  if (rules.protects(path, type)) throw new StationError('path_protected', `the environment protects ${quoted(path)}`);
}

/** A change in place would reach the file's other names too, which may be protected or lie outside the workspace. */
export function requireSingleName(path: string, links = 1): void {
  if (links > 1)
    throw new StationError(
      'path_protected',
      `${quoted(path)} has ${links} hard links, so it cannot be changed in place`,
      {
        hint: 'write a new file and move it over this one',
      },
    );
}
