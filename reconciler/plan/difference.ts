// How two documents differ, in a reviewer's terms. A table of rules gives the wording, and a field without a rule still
// shows.
import { mapping } from '../../schemas/guards.js';
import { canonical, same } from '../../schemas/json.js';

const OPPOSITES = {
  gains: 'loses',
  loses: 'gains',
  weaker: 'stronger',
  stronger: 'weaker',
  changes: 'changes',
} as const;

export type Impact = keyof typeof OPPOSITES;

export interface Difference {
  effect: Impact;
  /** Its path in the document. */
  field: string;
  text: string;
  before: unknown;
  after: unknown;
}

export interface Rule {
  noun: string;
  /** What it means when a list gets an item, a number rises, a flag is set or a value appears. */
  more: Impact;
  /** What it means when one value takes another's place. Default: `changes`. */
  replaced?: Impact;
  /** The key that tells the items of a list apart. */
  by?: string;
  show?(item: never): string;
  /** Gives a predicate: does any entry of `list` give all that an item does? An item that the other side covers is neither gained nor lost. */
  coveredBy?(list: never[]): (item: never) => boolean;
}

/** By dotted path. `limits.*` stands for each key of `limits`, and `cases.input` for that key of each item. */
export type Rules = Record<string, Rule>;

export function shown(value: unknown): string {
  if (value === undefined) return 'none';
  // The text "none" is quoted, or it would read as no value.
  return typeof value === 'string' && value !== 'none' && /^[\w./:*@+-]+$/.test(value) ? value : canonical(value);
}

function ofItems(rules: Rules, field: string, rule: Rule, before: unknown[], after: unknown[]): Difference[] {
  const keyed = (items: unknown[]): Map<string, unknown> =>
    new Map(items.map((item) => [canonical(rule.by && mapping(item) ? item[rule.by] : item), item]));
  const [old, fresh] = [keyed(before), keyed(after)];
  const [wasCovered, isCovered] = [before, after].map((list) => rule.coveredBy?.(list as never[]));
  return [...new Set([...fresh.keys(), ...old.keys()])].flatMap((key) => {
    const [was, now] = [old.get(key), fresh.get(key)];
    const item = now ?? was;
    const name = rule.show?.(item as never) ?? shown(rule.by && mapping(item) ? item[rule.by] : item);
    const text = `${rule.noun} ${name}`;
    if (was !== undefined && now !== undefined)
      return ofKeys(rules, field, was, now).map((found) => ({ ...found, text: `${text}: ${found.text}` }));
    const sides = { before: was ?? null, after: now ?? null };
    if ((now === undefined ? isCovered : wasCovered)?.(item as never))
      return [
        {
          effect: 'changes',
          field,
          text: `${text}, ${now === undefined ? 'dropped, but' : 'added'} within a wider one`,
          ...sides,
        },
      ];
    const effect = now === undefined ? OPPOSITES[rule.more] : rule.more;
    const verb = effect === 'gains' || effect === 'loses' ? '' : now === undefined ? 'drops ' : 'adds ';
    return [{ effect, field, text: verb + text, ...sides }];
  });
}

function ofKeys(rules: Rules, parent: string, before: unknown, after: unknown): Difference[] {
  const [old, fresh] = [before, after].map((side) => new Map(mapping(side) ? Object.entries(side) : []));
  return [...new Set([...(fresh?.keys() ?? []), ...(old?.keys() ?? [])])]
    .sort()
    .flatMap((key) => ofField(rules, parent, key, old?.get(key), fresh?.get(key)));
}

function ofField(rules: Rules, parent: string, key: string, before: unknown, after: unknown): Difference[] {
  if (before === after || (before !== undefined && after !== undefined && same(before, after))) return [];
  const field = parent ? `${parent}.${shown(key)}` : key;
  const exact = Object.hasOwn(rules, field) ? rules[field] : undefined;
  const rule = exact ?? rules[`${parent}.*`];
  const one = (effect: Impact, text: string): Difference[] => [
    { effect, field, text, before: before ?? null, after: after ?? null },
  ];
  const values = `${shown(before)} → ${shown(after)}`;
  if (!rule) {
    const nested = [before, after].every((side) => side === undefined || mapping(side));
    const inner = nested ? ofKeys(rules, field, before, after) : [];
    if (inner.length > 0) return inner;
    return one('changes', `${field}: ${values}`);
  }

  const [was, now] = [before ?? [], after ?? []];
  if (Array.isArray(was) && Array.isArray(now)) return ofItems(rules, field, rule, was, now);
  const rising = (more: boolean): Impact => (more ? rule.more : OPPOSITES[rule.more]);
  if (typeof (after ?? before) === 'boolean') return !before === !after ? [] : one(rising(after === true), rule.noun);
  const text = `${exact ? rule.noun : `${rule.noun} ${shown(key)}`}: ${values}`;
  if (typeof before === 'number' && typeof after === 'number') return one(rising(after > before), text);
  return one(
    before === undefined || after === undefined ? rising(before === undefined) : (rule.replaced ?? 'changes'),
    text,
  );
}

export function differences(rules: Rules, before: object | undefined, after: object | undefined): Difference[] {
  const content = (side: object | undefined): object => ({ ...side, kind: undefined, api_version: undefined });
  return ofKeys(rules, '', content(before), content(after));
}
