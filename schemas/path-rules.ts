// Decides whether a path in a workspace is hidden or protected. Paths are relative to the workspace.
import ignore, { type Ignore } from 'ignore';
import { foldersAbove } from './folders.js';
import { same } from './json.js';
import { LIMITS } from './limits.js';
import type { PathLists } from './workspace-policy.js';

export type EntryType = 'file' | 'folder' | 'link';

/** Case is ignored, as a file system may ignore it. */
const matcherOf = (list: string[]): Ignore =>
  ignore({ ignorecase: true, allowRelativePaths: true }).add(list.map((pattern) => pattern.normalize()));

/** A name that stands for any entry of a folder. */
const ANY_ENTRY = '\u0001';

/** For `a/b/c`, patterns for an entry of `a` and one of `a/b`. A leading `**` is left out, since it matches a link's target too. */
function foldersNamedIn(pattern: string): string[] {
  if (pattern.startsWith('!')) return [];
  return foldersAbove(pattern.replace(/^\/|\/$/g, '')).flatMap((folder) =>
    folder === '**' ? [] : `/${folder}/${ANY_ENTRY}`,
  );
}

class Matchers {
  #matchers: Ignore[] = [];
  #tests = 0;

  constructor(private readonly lists: string[][]) {}

  /** The pattern that matches the path, if one does. */
  match(path: string, type: EntryType): string | undefined {
    if (path === '' || this.lists.length === 0) return undefined;
    // The library remembers every path that it has tested.
    if (this.#tests++ % LIMITS.remembered_paths === 0) this.#matchers = this.lists.map(matcherOf);
    // The library's `**` does not match a line break.
    const name = path.normalize().replace(/[\n\r\u2028\u2029]/g, '?');
    const names = { file: [name], folder: [`${name}/`], link: [name, `${name}/`] }[type];
    for (const matcher of this.#matchers) {
      const matched = names.find((one) => matcher.ignores(one));
      if (matched !== undefined) return matcher.test(matched).rule?.pattern ?? name;
    }
    return undefined;
  }
}

export class PathRules {
  readonly #hidden: Matchers;
  readonly #protected: Matchers;
  readonly #folders: Matchers;

  constructor(readonly lists: PathLists) {
    this.#hidden = new Matchers(lists.hide);
    this.#protected = new Matchers(lists.protect);
    const folders = [...lists.hide, ...lists.protect].flat().flatMap(foldersNamedIn);
    this.#folders = new Matchers(folders.length > 0 ? [folders] : []);
  }

  equals(other: PathRules): boolean {
    return this === other || same(this.lists, other.lists);
  }

  hides(path: string, type: EntryType): boolean {
    return this.hidingPattern(path, type) !== undefined;
  }

  /** Whether the path may not be made, changed, moved or removed. A hidden one is protected too. */
  protects(path: string, type: EntryType): boolean {
    return this.hides(path, type) || this.protectingPattern(path, type) !== undefined;
  }

  hidingPattern(path: string, type: EntryType): string | undefined {
    return this.#hidden.match(path, type);
  }

  protectingPattern(path: string, type: EntryType): string | undefined {
    // A link in place of the folder `a` would give another file the name `a/b`.
    const asFolder = type === 'link' ? this.#folders.match(`${path}/${ANY_ENTRY}`, 'file') : undefined;
    return this.#protected.match(path, type) ?? asFolder?.replace(ANY_ENTRY, '…');
  }
}

export const NO_RULES = new PathRules({ hide: [], protect: [] });
