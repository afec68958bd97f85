// What an environment's `workspace` key allows its tools.
import { HIDDEN_BY_DEFAULT, PROTECTED_BY_DEFAULT } from './default-patterns.js';
import type { Environment, WorkspaceSettings } from './documents.js';

/** Each inner list is read like one .gitignore. A path is hidden, or protected, if any list of that kind matches it. */
export interface PathLists {
  hide: string[][];
  protect: string[][];
}

/** Patterns that the station adds to the defaults, for files of its own that lie in a folder. */
export type MoreDefaults = Pick<WorkspaceSettings, 'hide' | 'protect'>;

const DEFAULTS = { hide: HIDDEN_BY_DEFAULT, protect: PROTECTED_BY_DEFAULT };

export const isException = (pattern: string): boolean => pattern.startsWith('!');

/** The environment's own settings, and those that narrowing has added. All of them hold. */
export function settingsOf({ workspace, narrower_workspaces = [] }: Environment): WorkspaceSettings[] {
  return [...(workspace ? [workspace] : []), ...narrower_workspaces];
}

export function isLive(environment: Environment): boolean {
  return environment.workspace !== undefined && settingsOf(environment).every(({ mode }) => mode === 'live');
}

/** An exception lifts a default only by name, so that a broad one such as `!*.json` uncovers no secret. */
export function liftsDefault(kind: keyof PathLists, exception: string): boolean {
  const name = exception.slice(1).replace(/\/$/, '').replace(/.*\//, '');
  return !/[*?[]/.test(name) || DEFAULTS[kind].includes(name);
}

export function listsOf(settings: WorkspaceSettings[], more?: MoreDefaults): PathLists {
  const ofKind = (kind: keyof PathLists): string[][] =>
    settings.flatMap(({ [kind]: own }) => {
      const lifts = own.filter((pattern) => isException(pattern) && liftsDefault(kind, pattern));
      return [[...DEFAULTS[kind], ...(more?.[kind] ?? []), ...lifts], own];
    });
  return { hide: ofKind('hide'), protect: ofKind('protect') };
}

/** Whether `list` is `other` with only patterns dropped and exceptions added, so that it matches no further path. */
function matchesNoMore(list: string[], other: string[]): boolean {
  let next = 0;
  for (const pattern of other) {
    const at = list.indexOf(pattern, next);
    if (at >= 0 && list.slice(next, at).every(isException)) next = at + 1;
    else if (isException(pattern)) return false;
  }
  return list.slice(next).every(isException);
}

/** Whether `lists` may hide or protect a path that `before` does not. It errs towards yes. */
export function isStricter(lists: PathLists, before: PathLists): boolean {
  return (['hide', 'protect'] as const).some((kind) =>
    lists[kind].some((list) => !before[kind].some((other) => matchesNoMore(list, other))),
  );
}
