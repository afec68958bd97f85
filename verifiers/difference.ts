// Compares JSON values, and shows a difference at a size that people can read.
import type { Json } from '../schemas/json.js';
import { excerpt } from './checks.js';

const SHOWN_CHARS = 600;
const LEAD_CHARS = 100;
/** Evidence sits inside a report, whose own nesting is limited. */
const SHOWN_DEPTH = 16;

export type Difference = { expected: Json; actual: Json };

/** Undefined if the values are equal, whatever the order of their keys. */
export function difference(expected: Json, actual: Json): Difference | undefined {
  const left = canonical(expected);
  const right = canonical(actual);
  if (left === right) return undefined;
  if (Math.max(left.length, right.length) <= SHOWN_CHARS && !deeperThan([expected, actual], SHOWN_DEPTH)) {
    return { expected, actual };
  }
  const bothText = typeof expected === 'string' && typeof actual === 'string';
  return bothText ? aroundFirstChange(expected, actual) : aroundFirstChange(left, right);
}

/** Long values often share a prefix, so the excerpts start just before the first difference. */
function aroundFirstChange(left: string, right: string): Difference {
  let same = 0;
  while (same < left.length && left[same] === right[same]) same++;
  const start = Math.max(0, same - LEAD_CHARS);
  return { expected: excerpt(left, start, SHOWN_CHARS), actual: excerpt(right, start, SHOWN_CHARS) };
}

function canonical(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`);
  return `{${members.sort().join(',')}}`;
}

function deeperThan(value: Json, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((member) => deeperThan(member, depth - 1));
}
