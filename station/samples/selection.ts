// Which calls of a plugin are kept as samples: few enough to replay, and as varied as its callers make them.
import { hashOf } from '../../schemas/digest.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';

/** What tells one sample from another. */
export interface SampleTraits {
  command: string;
  /** Digests of the input's form, and of the whole input. */
  shape: string;
  input_hash: string;
}

export interface KeptSample extends SampleTraits {
  invocation: string;
  failed: number;
  size: number;
  taken_at: string;
}

/** The keys and types of a value. A flag or a short word counts by its value, since it often chooses what a tool does. */
function formOf(value: Json | undefined, depth: number): Json {
  if (typeof value === 'string') return /^[a-z_]{0,12}$/i.test(value) && depth < 2 ? value : 'some text';
  if (typeof value !== 'object' || value === null) return typeof value === 'boolean' ? value : typeof value;
  if (depth > 2) return 'nested';
  if (Array.isArray(value)) return value.slice(0, 2).map((item) => formOf(item, depth + 1));
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, formOf(member, depth + 1)]));
}

export const shapeOf = (input: Json): string => hashOf(formOf(input, 0));

/** `kept` are the samples of the call's command, newest first. Once there are enough of its kind, a call is taken only now and then. */
export function isWanted({ shape, input_hash }: SampleTraits, kept: KeptSample[]): boolean {
  const alike = kept.filter((one) => one.shape === shape);
  const repeats = alike.filter((one) => one.input_hash === input_hash);
  const isShort = alike.length < LIMITS.samples_of_shape && repeats.length < LIMITS.samples_of_input;
  if (isShort && kept.length < LIMITS.samples_of_command) return true;
  const gap_ms = alike.length === 0 ? LIMITS.sample_new_shape_ms : LIMITS.sample_refresh_ms;
  return Math.abs(Date.now() - Date.parse((alike[0] ?? kept[0])?.taken_at ?? '')) >= gap_ms;
}

/** The first of each group, then the second of each, and so on, up to `most` of any one. */
export function inTurns<Item>(items: Item[], groupOf: (item: Item) => string, most = Infinity): Item[] {
  const counts = new Map<string, number>();
  const placed = items.map((item) => {
    const place = counts.get(groupOf(item)) ?? 0;
    counts.set(groupOf(item), place + 1);
    return { item, place };
  });
  return placed
    .filter(({ place }) => place < most)
    .sort((a, b) => a.place - b.place)
    .map(({ item }) => item);
}

/** Those of a plugin's samples that go. They are given newest first. The commonest kinds lose their oldest. */
export function surplus(samples: KeptSample[]): KeptSample[] {
  const kindOf = ({ command, failed, shape }: KeptSample): string => `${command} ${failed} ${shape}`;
  const distinct = new Set(inTurns(samples, (one) => kindOf(one) + one.input_hash, LIMITS.samples_of_input));
  const varied = inTurns(
    samples.filter((one) => distinct.has(one)),
    kindOf,
    LIMITS.samples_of_shape,
  );
  let bytes = 0;
  const kept = inTurns(varied, ({ command }) => command, LIMITS.samples_of_command)
    .slice(0, LIMITS.samples_of_plugin)
    .filter(({ size }) => (bytes += size) <= LIMITS.samples_bytes);
  return samples.filter((one) => !kept.includes(one));
}
