// What must be said of a changed file beside its diff, since the diff does not show it.
import { count } from '../../schemas/text.js';
import type { FileDifference } from '../../station/workspace/workspace.js';
import type { LiveDiff } from './live-diff.js';

/** One changed path, as people read it. */
export interface DiffRow {
  change: string;
  path: string;
  remark: string;
  patch: string | null;
}

const joined = (remarks: (string | false | null | undefined)[]): string => remarks.filter(Boolean).join('; ');

const sizes = (before: number | undefined, after: number | undefined): string =>
  `${before ?? 0} to ${count(after ?? 0, 'byte')}`;

const modes = (before: number | undefined, after: number | undefined): string | false =>
  before !== undefined &&
  after !== undefined &&
  before !== after &&
  `mode ${before.toString(8)} to ${after.toString(8)}`;

export function copyRemark({ before, after, patch }: FileDifference & Pick<DiffRow, 'patch'>): string {
  const executable =
    after &&
    after.executable !== (before?.executable ?? false) &&
    (after.executable ? 'executable' : 'no longer executable');
  return joined([
    patch === null && `binary, ${sizes(before?.size, after?.size)}`,
    executable || modes(before?.mode, after?.mode),
  ]);
}

function liveRemark({ before, after, patch, moved_from }: LiveDiff): string {
  if (after === 'unknown') return 'what the call left is not known';
  if (moved_from !== undefined) return `from ${moved_from}`;
  const { type } = after ?? before ?? {};
  const unshown = patch === null && type === 'file' && before?.sha256 !== after?.sha256;
  const retyped = before && after && before.type !== after.type;
  return joined([
    type === 'link' && 'a link',
    unshown && `binary or large, ${sizes(before?.size, after?.size)}`,
    retyped ? `was a ${before.type}` : modes(before?.mode, after?.mode),
  ]);
}

/** As people read the changes: a moved file is one row. */
export function liveRows(changes: LiveDiff[]): DiffRow[] {
  const sources = new Set(changes.map(({ moved_from }) => moved_from));
  return changes
    .filter(({ path }) => !sources.has(path))
    .map((diff) => {
      const { path, change, before, after, patch, moved_from } = diff;
      const isFolder = after !== 'unknown' && (after ?? before)?.type === 'folder';
      const word = after === 'unknown' ? 'changed' : moved_from === undefined ? change : 'moved';
      return { change: word, path: isFolder ? `${path}/` : path, remark: liveRemark(diff), patch };
    });
}
