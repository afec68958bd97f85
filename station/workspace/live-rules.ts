// What is hidden and protected in a caller's folder: the environment's lists, and whatever of the station's own lies there.
import { posix } from 'node:path';
import type { WorkspaceSettings } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { pathBelow } from '../../schemas/folders.js';
import { PathRules } from '../../schemas/path-rules.js';
import { listsOf, type PathLists } from '../../schemas/workspace-policy.js';
import type { LiveFolder, LiveFolders } from '../ports.js';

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

/** The tools work at real paths, so people write those too. */
function fullPaths(folder: LiveFolder, lists: string[][]): string[] {
  return lists
    .flat()
    .flatMap((pattern) => (pathBelow(folder.path, pattern) ? `/${pathBelow(folder.path, pattern)}` : []));
}

/** The patterns are for what lies in a folder, so they would leave the files of one such as .ssh open. */
function requireOrdinaryName({ path }: LiveFolder, settings: WorkspaceSettings[]): void {
  const name = posix.basename(path);
  const lifted = (list: string[]): string[] => list.filter((pattern) => pattern === `!${name}`);
  const defaults = listsOf(
    settings.map(({ mode, hide, protect }) => ({ mode, hide: lifted(hide), protect: lifted(protect) })),
  );
  if (new PathRules(defaults).protects(name, 'folder'))
    throw new StationError('directory_unusable', `cannot use ${path}: a folder of that name is hidden or protected`, {
      hint: `work in the folder above it, or add "!${name}" to the environment's workspace.hide and workspace.protect`,
    });
}

export function liveLists(
  folders: LiveFolders,
  folder: LiveFolder,
  settings: WorkspaceSettings[],
  secretFiles: string[],
): PathLists {
  if (posix.basename(folder.path).startsWith('.')) requireOrdinaryName(folder, settings);
  const trusted = folders.trusted();
  const around = trusted.some((path) => pathBelow(path, folder.path) !== undefined) ? [patternFor('')] : [];
  const { hide, protect } = listsOf(settings, {
    hide: patternsInside(folder, secretFiles),
    protect: [...around, ...patternsInside(folder, trusted), ...folder.gitPaths().map(patternFor)],
  });
  const rules = new PathRules({ hide, protect });
  const isProtected = (name: string): boolean => rules.protects(name, 'file') || rules.protects(name, 'folder');
  // No environment can lift the home, which holds the station's key and all that it trusts.
  const home = patternsInside(folder, [folders.home]);
  return {
    hide: [
      ...hide,
      [...home, ...fullPaths(folder, hide), ...linkTargets(folder, hide, (name) => rules.hides(name, 'link'))],
    ],
    protect: [...protect, [...fullPaths(folder, protect), ...linkTargets(folder, protect, isProtected)]],
  };
}
