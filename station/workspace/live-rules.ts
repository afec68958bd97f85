// What is hidden and protected in one live folder: the environment's lists, and whatever of the station's own lies there.
import type { WorkspaceSettings } from '../../schemas/documents.js';
import { pathBelow } from '../../schemas/folders.js';
import { PathRules } from '../../schemas/path-rules.js';
import { listsOf, type PathLists } from '../../schemas/workspace-policy.js';
import type { LiveFolder, LiveFolders } from '../ports.js';

/** The pattern that matches this path alone. */
const patternFor = (path: string): string =>
  path === '' ? '/*' : `/${path.replace(/[\\*?[\]]| $/g, '\\$&').replace(/[\n\r\u2028\u2029]/g, '?')}`;

/** The paths that patterns without wildcards name, from the top of the folder. */
function namedPaths(lists: string[][]): string[] {
  const paths = lists.flat().map((pattern) => pattern.replace(/^\*\*\/|^\/|\/$/g, ''));
  return [...new Set(paths.filter((path) => !/[!*?[\\]/.test(path)))];
}

/** Where one of these names is a link, the file that it leads to needs the same rule under its own name. */
function linkTargets(folder: LiveFolder, names: string[], applies: (name: string) => boolean): string[][] {
  const targets = names.flatMap((name) => {
    const target = folder.resolve(name);
    return target && target !== name && applies(name) ? patternFor(target) : [];
  });
  return targets.length > 0 ? [targets] : [];
}

export function liveLists(
  folders: LiveFolders,
  folder: LiveFolder,
  settings: WorkspaceSettings[],
  secretFiles: string[],
): PathLists {
  const inside = (paths: string[]): string[] =>
    [...new Set(paths.flatMap((path) => [pathBelow(folder.path, path) ?? [], folder.resolve(path) ?? []].flat()))].map(
      patternFor,
    );
  const trusted = folders.trusted();
  const around = trusted.some((path) => pathBelow(path, folder.path) !== undefined) ? [patternFor('')] : [];
  const hooks = folder.hooks();
  const own = listsOf(settings, {
    hide: inside(secretFiles),
    protect: [...around, ...inside(trusted), ...hooks.map(patternFor)],
  });
  // No environment can lift this one, since the home holds the station's key and all that it trusts.
  const lists = { ...own, hide: [inside([folders.home]), ...own.hide] };
  const rules = new PathRules(lists);
  return {
    hide: [...lists.hide, ...linkTargets(folder, namedPaths(lists.hide), (name) => rules.hides(name, 'link'))],
    protect: [
      ...lists.protect,
      ...linkTargets(
        folder,
        namedPaths(lists.protect),
        (name) => rules.protects(name, 'file') || rules.protects(name, 'folder'),
      ),
    ],
  };
}
