// What two runs of the predecessor did with one sample. Whatever differs between them varies by itself, and may differ in a candidate too.
import { foldersAbove } from '../../../schemas/folders.js';
import { groupBy } from '../../../schemas/group.js';
import { mapping } from '../../../schemas/guards.js';
import { type Json, same } from '../../../schemas/json.js';
import type { Fact } from './facts.js';

const keyOf = ({ kind, parts }: Fact): string => JSON.stringify([kind, parts]);
const formOf = ({ kind, parts }: Fact): string => `${kind} ${parts.length}`;

/** What two texts share at their start and their end, in whole words. */
function frameOf(one: string, other: string): { start: string; end: string } {
  const [words, others] = [one.split(/([^a-z\d])/i), other.split(/([^a-z\d])/i)];
  const shared = (a: string[], b: string[]): string[] =>
    a.slice(
      0,
      Math.max(
        0,
        a.findIndex((word, at) => word !== b[at]),
      ),
    );
  return {
    start: shared(words, others).join(''),
    end: shared(words.toReversed(), others.toReversed()).reverse().join(''),
  };
}

/** Whether `fact` differs from a pair of facts only where those differ from each other. */
function variesLike(fact: Fact, [one, other]: [Fact, Fact]): boolean {
  return fact.parts.every((part, at) => {
    const [first = '', second = ''] = [one.parts[at], other.parts[at]];
    if (first === second) return part === first;
    const { start, end } = frameOf(first, second);
    return part.startsWith(start) && part.endsWith(end);
  });
}

/** Whether `value` differs where the predecessor's two values agree. */
export function changes(value: Json | undefined, first: Json | undefined, second: Json | undefined): boolean {
  if (same(first, second)) return !same(value, first);
  const sides = [value, first, second].filter((side) => mapping(side) || Array.isArray(side));
  if (sides.length < 3) return false;
  const keys = new Set(sides.flatMap((side) => Object.keys(side)));
  return [...keys].some((key) => {
    const [own, one, other] = sides.map((side) =>
      Object.hasOwn(side, key) ? (Reflect.get(side, key) as Json) : undefined,
    );
    // A key that the predecessor has in one run only varies by itself, and so may the candidate's.
    return one !== undefined && other !== undefined && changes(own, one, other);
  });
}

export class Baseline {
  readonly #runs: [Map<string, Fact>, Map<string, Fact>];
  /** By form: the facts that only one run has, each with its counterpart in the other. */
  readonly #varying = new Map<string, [Fact, Fact][]>();

  /** A program may list each folder on the way to a path that it uses, as to find the path's exact spelling. */
  readonly #foldersOnTheWay: Set<string>;

  constructor(first: Fact[], second: Fact[]) {
    const paths = [...first, ...second].filter(({ kind }) => ['read', 'write', 'remove'].includes(kind));
    this.#foldersOnTheWay = new Set(paths.flatMap(({ name }) => ['.', ...foldersAbove(name)].map((one) => `${one}/`)));
    const byKey = (facts: Fact[]): Map<string, Fact> => new Map(facts.map((fact) => [keyOf(fact), fact]));
    const [one, other] = (this.#runs = [byKey(first), byKey(second)]);
    const only = (run: Map<string, Fact>, not: Map<string, Fact>): Map<string, Fact[]> =>
      groupBy(
        [...run.values()].filter((fact) => !not.has(keyOf(fact))),
        formOf,
      );
    const counterparts = only(other, one);
    for (const [form, facts] of only(one, other))
      this.#varying.set(
        form,
        facts.flatMap((fact, at): [Fact, Fact][] => {
          const counterpart = counterparts.get(form)?.[at];
          return counterpart ? [[fact, counterpart]] : [];
        }),
      );
  }

  #has(fact: Fact): boolean {
    return (
      this.#runs.some((run) => run.has(keyOf(fact))) ||
      (fact.kind === 'read' && this.#foldersOnTheWay.has(fact.name)) ||
      (this.#varying.get(formOf(fact)) ?? []).some((pair) => variesLike(fact, pair))
    );
  }

  /** Those of a candidate's facts that the predecessor lacks, less any that lie within another such. */
  newAmong(facts: Fact[]): Fact[] {
    const fresh = new Set(facts.filter((fact) => !this.#has(fact)));
    return [...fresh].filter(({ within }) => !within || !fresh.has(within));
  }

  /** The predecessor's value of a field or header that the candidate sends with another. */
  changedField(facts: Fact[]): { before: Fact; after: Fact } | undefined {
    for (const after of new Map(
      facts.filter(({ kind }) => kind === 'field' || kind === 'header').map((fact) => [keyOf(fact), fact]),
    ).values()) {
      const [before, again] = this.#runs.map((run) => run.get(keyOf(after)));
      if (before && again && changes(after.value, before.value, again.value)) return { before, after };
    }
    return undefined;
  }
}
