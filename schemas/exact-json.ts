// JSON whose numbers stay exact. JavaScript would round 9007199254740993, so between reading and writing such a number is a
// *marked* string. The mark is half a surrogate pair, which no valid text starts with. Libraries pass it on like any string.
import type { Json } from './json.js';

const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const QUOTE_OR_NUMBER = new RegExp(`"|${NUMBER}`, 'g');
const MARKED = new RegExp(`^\ud800#(${NUMBER})$`);
/** A key cannot be a number, and an escaped quote starts no string. */
const MARKED_IN_TEXT = new RegExp(String.raw`(?<!\\)"\\ud800#(${NUMBER})"(?!:)`, 'g');
/** A number with fewer digits, and a smaller exponent, is always exact. */
const MAY_ROUND = /[\d.]{16}|\d[eE][+-]?\d{3}/;

const significantDigits = (number: string): string => number.replace(/[eE].*|\D/g, '').replace(/^0+|(?<!0)0+$/g, '');

function isExact(number: string): boolean {
  const back = String(Number(number));
  return (
    back === number ||
    (/[.eE]/.test(number) && !back.endsWith('Infinity') && significantDigits(back) === significantDigits(number))
  );
}

/** Where the string that starts at `start` ends. A pattern for that would overflow the stack on a long one. */
function afterString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** The JSON text, with each number that JavaScript would round marked. */
export function markNumbers(text: string): string {
  if (!MAY_ROUND.test(text)) return text;
  const tokens = new RegExp(QUOTE_OR_NUMBER);
  let [marked, copied] = ['', 0];
  for (let found; (found = tokens.exec(text));) {
    const [token] = found;
    if (token === '"') tokens.lastIndex = afterString(text, found.index);
    else if (!isExact(token)) {
      marked += `${text.slice(copied, found.index)}"\\ud800#${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return marked + text.slice(copied);
}

/** The reverse of `markNumbers`, for text that `JSON.stringify` wrote. */
export const unmarkNumbers = (text: string): string => text.replace(MARKED_IN_TEXT, '$1');

export function parseExact(text: string): Json {
  // The text is parsed as it is first, because marking could make text that is not JSON valid.
  const value = JSON.parse(text) as Json;
  const marked = markNumbers(text);
  return marked === text ? value : (JSON.parse(marked) as Json);
}

export const stringifyExact = (value: unknown, indent?: number): string =>
  unmarkNumbers(JSON.stringify(value, null, indent));

/** A copy in which each BigInt is marked. */
export function markBigInts(value: unknown): Json {
  return JSON.parse(
    JSON.stringify(value, (_key, one: unknown) => (typeof one === 'bigint' ? `\ud800#${one}` : one)),
  ) as Json;
}

/** A copy for JavaScript code, in which a whole number past 2^53 is a BigInt, and any other marked number is rounded. */
export function withBigInts<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), (_key, one: unknown) => {
    // JavaScript writes some such numbers back as they were read, so they have no mark.
    const isPast = typeof one === 'number' && Math.abs(one) > Number.MAX_SAFE_INTEGER;
    const number = isPast ? String(one) : typeof one === 'string' ? MARKED.exec(one)?.[1] : undefined;
    if (number === undefined) return one;
    return /[.eE]/.test(number) ? Number(number) : BigInt(number);
  }) as Value;
}
