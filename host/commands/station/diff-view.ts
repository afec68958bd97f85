// Shows changes to files: a table of paths, then their diffs with control characters escaped.
import { copyRemark, liveRows } from '../../home/diff-remarks.js';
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

export function copyDiffLines(changes: FileDiff[], emptyFolders: string[]): string[] {
  const rows = [
    ...changes.map((one) => ['', one.change, one.path, copyRemark(one)]),
    ...emptyFolders.map((path) => ['', 'empty', `${path}/`]),
  ];
  return [...table(rows), ...patchLines(changes)];
}

export function liveDiffLines(changes: LiveDiff[]): string[] {
  const rows = liveRows(changes).map(({ change, path, remark }) => ['', change, path, remark]);
  return [...shortened(table(rows)), ...shortened(patchLines(changes), PATCH_LINES_SHOWN)];
}
