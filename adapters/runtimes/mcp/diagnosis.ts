// Finds the cause of a server's failure in what it printed, and advice that fits it.
import { stripVTControlCharacters } from 'node:util';
import { DENIAL, DENIAL_ADVICE } from '../../../schemas/server-answer.js';
import { clip } from '../../../schemas/text.js';

const CAUSE_CHARS = 500;

/** The first of these that any line matches picks the line. */
const CAUSES = [
  /^(?:[\w.]*(?:Error|Exception)\b(?: \[\w+\])?:|panic:|FATAL ERROR:|fatal error:)/,
  /\b(?:error|fatal|required|missing|must|not set|please|invalid|cannot|usage)\b/i,
];

/** A frame of a stack trace, or what Node and Python print around one. */
const TRACE = /^(?:at |File "|Traceback |Node\.js v|[\^~{}[\]|+-]+$|throw |raise |\(node:\d+\)|\(Use `node)/;

export function causeIn(log: string): string {
  const lines = stripVTControlCharacters(log)
    .split('\n')
    .map((line) => line.replace(/^[\s|]+/, '').trim())
    .filter((line) => line && !TRACE.test(line));
  // Python prints the cause last. Elsewhere what follows it is mostly a text on usage.
  const ordered = log.includes('Traceback (most recent call last)') ? lines.toReversed() : lines;
  const found = CAUSES.map((pattern) => ordered.find((line) => pattern.test(line))).find(Boolean);
  return clip(found ?? lines.at(-1) ?? '', CAUSE_CHARS);
}

const ADVICE: [RegExp, string][] = [
  [
    /browserType\.launch|launchPersistentContext|playwright install|(?:launch|find|install|start)\w* (?:the |a |google )?(?:browser|chrom|firefox)|(?:browser|chrom\w+|firefox)\b.{0,80}(?:not (?:installed|found)|executable)/i,
    'a browser cannot run inside the sandbox, so a server that starts one is not supported: run it outside the station',
  ],
];

const ADVICE_AT_EXIT: [RegExp, string][] = [
  ...ADVICE,
  [DENIAL, DENIAL_ADVICE],
  [/out of memory|MemoryError|Cannot allocate|allocation failed/i, 'raise memory_mib under `limits` in its grant'],
  [
    /^SIG(?:SEGV|ABRT|TRAP|BUS)$/,
    'if the same command works outside the station, it may need more memory: raise memory_mib under `limits` in its grant',
  ],
  [
    /Cannot find (?:module|package)|ModuleNotFoundError|bindings file/,
    'its archive lacks a file, as it does if the package needs an install script: install it into a folder yourself, and add that folder',
  ],
  [
    /SyntaxError|ERR_UNKNOWN_BUILTIN_MODULE|requires? (?:Node|Python)|Node(?:\.js)? (?:v|version )?\d+.{0,20}(?:required|or (?:later|higher|newer))/i,
    'it may need a newer Node or Python than the station has',
  ],
  [
    /token|(api.?|\b|_)key|secret|password|credential|\bauth/i,
    'give it its key with `station add --secret NAME`. It is first started with a placeholder, whose form --placeholder sets',
  ],
  [
    /environment variable|\b[A-Z]+(?:_[A-Z]+)+\b.{0,40}(?:required|must|not set|missing)/,
    'give it the variable with `station add --env NAME=VALUE`, or --secret NAME',
  ],
  [/usage|argument|option|provide/i, 'give it its arguments after -- in `station add`'],
];

const adviceIn = (table: [RegExp, string][], text: string): string | undefined =>
  table.find(([pattern]) => pattern.test(text))?.[1];

/** For a call that failed in a server that lives on. */
export const adviceOnFailure = (text: string): string | undefined => adviceIn(ADVICE, text);

export const adviceOnExit = (cause: string): string =>
  adviceIn(ADVICE_AT_EXIT, cause) ?? 'check that the same command works outside the station';
