// Type guards for plain data from outside that has no JSON Schema: requests to the owner, and status branches.
import type { Json, JsonObject } from './json.js';

export type Guard<Value> = (value: unknown) => value is Value;
export type Guarded<G> = G extends Guard<infer Value> ? Value : never;
export type Fields = Record<string, Guard<unknown>>;

type OptionalKeys<F extends Fields> = { [Key in keyof F]: undefined extends Guarded<F[Key]> ? Key : never }[keyof F];
export type Shape<F extends Fields> = { [Key in Exclude<keyof F, OptionalKeys<F>>]: Guarded<F[Key]> } & {
  [Key in OptionalKeys<F>]?: Guarded<F[Key]>;
};

export const text = (value: unknown): value is string => typeof value === 'string';
export const flag = (value: unknown): value is boolean => typeof value === 'boolean';
export const whole = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
export const json = (value: unknown): value is Json => value !== undefined;
export const mapping = (value: unknown): value is Record<string, Json> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The value if it is a mapping, and otherwise an empty one. */
export const membersOf = (value: unknown): JsonObject => (mapping(value) ? value : {});

export function oneOf<const Value>(...choices: Value[]): Guard<Value> {
  return (value): value is Value => choices.includes(value as Value);
}

export function optional<Value>(guard: Guard<Value>): Guard<Value | undefined> {
  return (value): value is Value | undefined => value === undefined || guard(value);
}

export function nullable<Value>(guard: Guard<Value>): Guard<Value | null> {
  return (value): value is Value | null => value === null || guard(value);
}

export function list<Value>(guard: Guard<Value>): Guard<Value[]> {
  return (value): value is Value[] => Array.isArray(value) && value.every(guard);
}

/** Only those members of `given` that `fields` names. It throws the error that `invalid` makes if one fails its guard. */
export function readFields(fields: Fields, given: unknown, invalid: (why: string) => Error): object {
  const members = Object.entries(fields).map(([key, guard]) => {
    const value = membersOf(given)[key];
    if (!guard(value)) throw invalid(`has no valid ${key}`);
    return [key, value] as const;
  });
  return Object.fromEntries(members);
}

export function shape<F extends Fields>(fields: F): Guard<Shape<F>> {
  const guards = Object.entries(fields);
  return (value): value is Shape<F> => mapping(value) && guards.every(([key, guard]) => guard(value[key]));
}
