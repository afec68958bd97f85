// Shows changes to files: a table of paths, then their diffs with control characters escaped.
import { count } from '../../../schemas/text.js';
import type { FileDiff } from '../../home/allocations.js';
import type { LiveDiff } from '../../home/live-diff.js';
import { paint, plainWithTabs, shortened, table } from '../output.js';

const PATCH_LINES_SHOWN = 5000;

function patchLine(line: string): string {
  const safe = plainWithTabs(line);
  if (line.startsWith('@')) return paint('cyan', safe);
  if (line.startsWith('+')) return paint('green', safe);
  return line.startsWith('-') ? paint('red', safe) : safe;
}

function patchLines(changes: { patch: string | null }[]): string[] {
  return changes.flatMap(({ patch }) => (patch ? ['', ...patch.slice(0, -1).split('\n').map(patchLine)] : []));
}

const joined = (remarks: (string | false | null | undefined)[]): string => remarks.filter(Boolean).join('; ');

const sizes = (before: number | undefined, after: number | undefined): string =>
  `${before ?? 0} to ${count(after ?? 0, 'byte')}`;

const modes = (before: number | undefined, after: number | undefined): string | false =>
  before !== undefined &&
  after !== undefined &&
  before !== after &&
  `mode ${before.toString(8)} to ${after.toString(8)}`;

function remarkOnCopy({ before, after, patch }: FileDiff): string {
  const executable =
    after &&
    after.executable !== (before?.executable ?? false) &&
    (after.executable ? 'executable' : 'no longer executable');
  return joined([
    patch === null && `binary, ${sizes(before?.size, after?.size)}`,
    executable || modes(before?.mode, after?.mode),
  ]);
}

export function copyDiffLines(changes: FileDiff[], emptyFolders: string[]): string[] {
  const rows = [
    ...changes.map((one) => ['', one.change, one.path, remarkOnCopy(one)]),
    ...emptyFolders.map((path) => ['', 'empty', `${path}/`]),
  ];
  return [...table(rows), ...patchLines(changes)];
}

function liveRow({ path, change, before, after, patch, moved_from }: LiveDiff): string[] {
  if (after === 'unknown') return ['', 'changed', path, 'what the call left is not known'];
  const { type } = after ?? before ?? {};
  if (moved_from !== undefined) return ['', 'moved', path, `from ${moved_from}`];
  const unshown = patch === null && type === 'file' && before?.sha256 !== after?.sha256;
  const remarks = [type === 'link' && 'a link', unshown && `binary or large, ${sizes(before?.size, after?.size)}`];
  const retyped = before && after && before.type !== after.type;
  return [
    '',
    change,
    type === 'folder' ? `${path}/` : path,
    joined([...remarks, retyped ? `was a ${before.type}` : modes(before?.mode, after?.mode)]),
  ];
}

export function liveDiffLines(changes: LiveDiff[]): string[] {
  const sources = new Set(changes.map(({ moved_from }) => moved_from));
  return [
    ...shortened(table(changes.filter(({ path }) => !sources.has(path)).map(liveRow))),
    ...shortened(patchLines(changes), PATCH_LINES_SHOWN),
  ];
}
