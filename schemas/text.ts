// Text from users and plugins stays text wherever it is shown.
import { stringifyExact } from './exact-json.js';

/** Control characters, and the invisible ones that reorder or hide what follows them. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function escaped(character: string): string {
  return character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');
}

/** One line that is safe in a terminal or a commit message. */
export function plain(text: string): string {
  return text.replaceAll('\n', '\\n').replace(UNPRINTABLE, escaped);
}

/** JSON that means the same as `stringifyExact` gives, and is safe in a terminal. */
export function plainJson(value: unknown, indent?: number): string {
  return stringifyExact(value, indent).replace(UNPRINTABLE, (found) => (found === '\n' ? found : escaped(found)));
}

/** A Markdown code span. Unlike escaped prose, it cannot become a link or a mention on any forge. */
export function codeSpan(text: string): string {
  const line = plain(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = '`'.repeat(longest + 1);
  return longest > 0 ? `${fence} ${line} ${fence}` : `${fence}${line || ' '}${fence}`;
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** One word of a POSIX shell's command line, whatever it holds. */
export function singleQuoted(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
