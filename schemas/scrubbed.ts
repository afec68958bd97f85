import { mapping } from './guards.js';
import type { Json } from './json.js';

/** Each key and value is scrubbed separately, so that the result is still valid JSON. */
export function scrubbed<Value extends Json>(value: Value, scrub: (text: string) => string): Value {
  if (Array.isArray(value)) return value.map((member) => scrubbed(member, scrub)) as Value;
  if (mapping(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [scrub(key), scrubbed(member, scrub)]),
    ) as Value;
  const clean = scrub(String(value));
  return clean === String(value) ? value : (clean as Value);
}
