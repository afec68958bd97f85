// What an MCP server answered to one request, and the station's notes on it.
import type { Problem } from './errors.js';
import { mapping } from './guards.js';
import type { Json } from './json.js';

/** A failure keeps the server's whole answer as its output: a tool result with `isError`, or `{ error }` for a JSON-RPC error. */
export interface ServerAnswer {
  output: Record<string, Json> | null;
  error: Problem | null;
}

export function textOf(result: Record<string, Json> | null): string {
  const parts = Array.isArray(result?.['content']) ? result['content'] : [];
  return parts.flatMap((part) => (mapping(part) && typeof part['text'] === 'string' ? part['text'] : [])).join('\n');
}

/** What the server says of its failure, if it failed. Many report one as an ordinary result that starts by saying so. */
export function failureText({ output, error }: ServerAnswer): string | undefined {
  const start = textOf(output).slice(0, 200);
  return error?.message ?? (/(error|\bfail(ed|ure)|\bunable to|\bcould not)\b/i.test(start) ? start : undefined);
}

/** Adds the station's explanation of a failure, both to its error and to the text that a client shows. */
export function withNote({ output, error }: ServerAnswer, note: string, hint = error?.hint): ServerAnswer {
  const content = output?.['content'];
  const added = { type: 'text', text: `Note from Stationmaster: ${note}` };
  return {
    output: Array.isArray(content) ? { ...output, content: [...content, added] } : output,
    error: error && { ...error, message: `${error.message} (${note})`, hint: hint ?? error.hint },
  };
}

export const DENIAL = /\b(?:EACCES|EROFS|PermissionError|[Pp]ermission denied)\b.{0,80}\//;
export const DENIAL_ADVICE =
  'a server may write only to its HOME, ${state} and, with workspace-write, ${workspace}, and may read little else: grant it workspace-write, or point it elsewhere with an argument or --env';

/** For a failure that names a path which the sandbox denied. */
export const adviceOnDenial = (failure: string): string | undefined =>
  DENIAL.test(failure) ? DENIAL_ADVICE : undefined;
