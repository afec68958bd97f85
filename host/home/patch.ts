import { isUtf8 } from 'node:buffer';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { LIMITS } from '../../schemas/limits.js';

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

/** A unified diff, or null for a binary file. A side that is null has no file. */
export function patchOf(path: string, old: Buffer | null, now: Buffer | null): string | null {
  if ([old, now].some((bytes) => bytes && (bytes.includes(0) || !isUtf8(bytes)))) return null;
  const [from, to] = [old ? `a/${path}` : '/dev/null', now ? `b/${path}` : '/dev/null'];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: LIMITS.diff_edits };
  const [oldText, newText] = [old?.toString() ?? '', now?.toString() ?? ''];
  // A name can hold a line break, which would otherwise start a line of the diff.
  const header = (name: string): string => (/\p{Cc}/u.test(name) ? JSON.stringify(name) : name);
  return (
    createTwoFilesPatch(from, to, oldText, newText, undefined, undefined, options) ??
    `--- ${header(from)}\n+++ ${header(to)}\n${rewrite(oldText, newText)}`
  );
}
