// Lists and diffs allocations. This bypasses the home's owner, so a large diff delays no call.
import { isUtf8 } from 'node:buffer';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { LIMITS } from '../../schemas/limits.js';
import { Allocations, type Allocation } from '../../station/workspace/allocations.js';
import type { FileDifference } from '../../station/workspace/workspace.js';
import { readHome, type Home } from './home.js';

export interface FileDiff extends FileDifference {
  change: 'added' | 'modified' | 'removed';
  /** A unified diff; null for a binary file. */
  patch: string | null;
}

export function listAllocations(home: Home): (Allocation & { changes: number })[] {
  return readHome(home, (store) => {
    const allocations = new Allocations(store);
    return allocations.list().map((one) => ({ ...one, changes: allocations.open(one.name).changes().length }));
  });
}

function patchOf({ path, before, after }: FileDifference, old: Buffer, now: Buffer): string | null {
  if ([old, now].some((bytes) => bytes.includes(0) || !isUtf8(bytes))) return null;
  const [from, to] = [before ? `a/${path}` : '/dev/null', after ? `b/${path}` : '/dev/null'];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: LIMITS.diff_edits };
  const [oldText, newText] = [old.toString(), now.toString()];
  return (
    createTwoFilesPatch(from, to, oldText, newText, undefined, undefined, options) ??
    `--- ${from}\n+++ ${to}\n${rewrite(oldText, newText)}`
  );
}

/** One hunk that replaces every line, for when the shortest diff would take too long to find. */
function rewrite(old: string, now: string): string {
  const side = (sign: string, text: string): { range: string; body: string } => {
    const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
    const body = lines.map((line) => sign + (line.endsWith('\n') ? line : `${line}\n\\ No newline at end of file\n`));
    return { range: `${sign}${Math.min(1, lines.length)},${lines.length}`, body: body.join('') };
  };
  const [removed, added] = [side('-', old), side('+', now)];
  return `@@ ${removed.range} ${added.range} @@\n${removed.body}${added.body}`;
}

export function diffAllocation(home: Home, name: string): FileDiff[] {
  return readHome(home, (store) => {
    const workspace = new Allocations(store).open(name);
    return workspace.changes().map((change) => {
      const { path, before, after } = change;
      const old = before ? workspace.original().read(path) : Buffer.alloc(0);
      const now = after ? workspace.read(path) : Buffer.alloc(0);
      const kind = before && after ? 'modified' : after ? 'added' : 'removed';
      return { ...change, change: kind, patch: patchOf(change, old, now) };
    });
  });
}
