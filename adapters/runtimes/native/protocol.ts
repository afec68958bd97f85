// What a native process prints while it is invoked: any number of calls, then its output or its error.
import { StationError } from '../../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../../schemas/exact-json.js';
import { nestsDeeper } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import { orUndefined } from '../../fallible.js';
import { linesOf } from '../../streams.js';

/** How much of a crashed process's standard error goes in the message. */
export const STDERR_CHARS = 500;

export const oneLine = (text: string): string => text.replaceAll(/\s*\n\s*/g, ' | ');

/** `request` and `output` are JSON text. */
type ProcessMessage = { service: string; request: string } | { output: string } | { error: string };

function invalid(line: string, what: string): StationError {
  const hint =
    'print only {"call": …}, {"output": …} or {"error": "…"}, each on one line; anything else goes to standard error';
  return new StationError('output_invalid', `the process printed a line that ${what}: ${clip(line, 200)}`, { hint });
}

export function parseMessage(line: string): ProcessMessage {
  const value = orUndefined(() => parseExact(line));
  if (value === undefined) throw invalid(line, 'is not JSON');
  if (nestsDeeper(value, LIMITS.nesting_depth + 2)) throw invalid(line, 'nests too deeply');
  // Checked first, because Object.entries of a long string or array would make millions of entries.
  if (!line.startsWith('{')) throw invalid(line, 'is no call, output or error');
  const [[key, member] = [], other] = Object.entries(value as Record<string, unknown>);
  const { service, request = null } = Object(member) as Record<string, unknown>;
  if (!other && key === 'output') return { output: stringifyExact(member) };
  if (!other && key === 'error' && typeof member === 'string') return { error: clip(member, LIMITS.error_chars) };
  if (!other && key === 'call' && typeof service === 'string') return { service, request: stringifyExact(request) };
  throw invalid(line, 'is no call, output or error');
}

/** The non-blank lines of a stream. Throws at the first line that is over the output limit. */
export function outputLines(stream: AsyncIterable<Buffer>): AsyncIterable<string> {
  const most = LIMITS.output_bytes;
  return linesOf(stream, most, () => {
    throw new StationError('output_too_large', `the process printed a line of more than ${most} bytes`);
  });
}
