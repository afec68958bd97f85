// What is hidden and protected in a caller's folder: the environment's lists, and whatever of the station's own lies there.
import { posix } from 'node:path';
import type { WorkspaceSettings } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove, pathBelow } from '../../schemas/folders.js';
import { PathRules } from '../../schemas/path-rules.js';
import { isException, listsOf, type PathLists } from '../../schemas/workspace-policy.js';
import type { LiveFolder, LiveFolders } from '../ports/folders.js';

/** The pattern that matches this path alone. */
function patternFor(path: string): string {
  return path === '' ? '/*' : `/${path.replace(/[\\*?[\]]| $/g, '\\$&').replace(/[\n\r\u2028\u2029]/g, '?')}`;
}

/** Patterns for those of these absolute paths that lie in the folder, by their own name or through links. */
function patternsInside(folder: LiveFolder, paths: string[]): string[] {
  const inside = paths.flatMap((path) => [pathBelow(folder.path, path) ?? [], folder.resolve(path) ?? []].flat());
  return [...new Set(inside)].map(patternFor);
}

/** Where a pattern without wildcards names a link, the file that it leads to needs the same rule under its own name. */
function linkTargets(folder: LiveFolder, lists: string[][], applies: (name: string) => boolean): string[] {
  const names = new Set(lists.flat().map((pattern) => pattern.replace(/^\*\*\/|^\/|\/$/g, '')));
  return [...names].flatMap((name) => {
    const target = /[!*?[\\]/.test(name) ? undefined : folder.resolve(name);
    return target && target !== name && applies(name) ? patternFor(target) : [];
  });
}

/**
 * Adds, after each pattern that spells out the folder's own path or name, one that starts from the folder. The tools work at
 * real paths, so people write those too. An exception needs the whole path, since the name may mean a subfolder.
 */
function fromFolder({ path }: LiveFolder, patterns: string[]): string[] {
  return patterns.flatMap((pattern) => {
    const sign = isException(pattern) ? '!' : '';
    const starts = sign ? [path] : [path, `**/${posix.basename(path)}`];
    const rests = starts.flatMap((start) => pathBelow(start, pattern.slice(sign.length)) || []);
    return [pattern, ...rests.map((rest) => `${sign}/${rest}`)];
  });
}

/**
 * The patterns are for what lies in a folder, so they would leave the files of one such as .ssh open. A folder below a
 * protected one can be used, since agents keep worktrees there.
 */
function requireOrdinaryPlace({ path }: LiveFolder, settings: WorkspaceSettings[]): void {
  const places = [...foldersAbove(path.slice(1)), path.slice(1)];
  const exceptions = new Set(places.map((place) => `!${posix.basename(place)}`));
  const lifted = (list: string[]): string[] => list.filter((pattern) => exceptions.has(pattern));
  const defaults = new PathRules(
    listsOf(settings.map(({ mode, hide, protect }) => ({ mode, hide: lifted(hide), protect: lifted(protect) }))),
  );
  const own = posix.basename(path);
  const hidden = places.find((place) => defaults.hides(place, 'folder'));
  if (hidden === undefined && !(own.startsWith('.') && defaults.protects(own, 'folder'))) return;
  const name = posix.basename(hidden ?? own);
  throw new StationError('directory_unusable', `cannot use ${path}: a folder named ${name} is hidden or protected`, {
    hint: `work in the folder above that, or add "!${name}" to the environment's workspace.hide and workspace.protect`,
  });
}

export function liveLists(
  folders: LiveFolders,
  folder: LiveFolder,
  settings: WorkspaceSettings[],
  secretFiles: string[],
): PathLists {
  // Only the defaults for names with a leading dot say what a folder is for.
  if (folder.path.includes('/.')) requireOrdinaryPlace(folder, settings);
  const trusted = folders.trusted();
  const around = trusted.some((path) => pathBelow(path, folder.path) !== undefined) ? [patternFor('')] : [];
  const lists = listsOf(settings, {
    hide: patternsInside(folder, secretFiles),
    protect: [...around, ...patternsInside(folder, trusted), ...folder.gitPaths().map(patternFor)],
  });
  const hide = lists.hide.map((list) => fromFolder(folder, list));
  const protect = lists.protect.map((list) => fromFolder(folder, list));
  const rules = new PathRules({ hide, protect });
  const isProtected = (name: string): boolean => rules.protects(name, 'file') || rules.protects(name, 'folder');
  // No environment can lift the home, which holds the station's key and all that it trusts.
  const home = patternsInside(folder, [folders.home]);
  return {
    hide: [...hide, [...home, ...linkTargets(folder, hide, (name) => rules.hides(name, 'link'))]],
    protect: [...protect, linkTargets(folder, protect, isProtected)],
  };
}
