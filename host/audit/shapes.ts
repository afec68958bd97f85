// Anyone who can push may have written a status branch. These are the parts of its files that are relied on.
import { isOid } from '../../adapters/git/objects.js';
import { ERRORS, type Code } from '../../schemas/errors.js';

type Guard<Value> = (value: unknown) => value is Value;
type Guarded<G> = G extends Guard<infer Value> ? Value : never;

const text = (value: unknown): value is string => typeof value === 'string';
const whole = (value: unknown): value is number => Number.isSafeInteger(value);
const oid = (value: unknown): value is string => text(value) && isOid(value);
const time = (value: unknown): value is string => text(value) && Number.isFinite(Date.parse(value));
const root = (value: unknown): value is string => text(value) && !/^$|^\/|(^|\/)\.\.(\/|$)|\p{Cc}/u.test(value);
const mapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const isCode = (code: string): code is Code => Object.hasOwn(ERRORS, code);

function maybe<Value>(guard: Guard<Value>): Guard<Value | null | undefined> {
  return (value): value is Value | null | undefined => value === null || value === undefined || guard(value);
}

function list<Value>(guard: Guard<Value>): Guard<Value[]> {
  return (value): value is Value[] => Array.isArray(value) && value.every(guard);
}

function shape<Fields extends Record<string, Guard<unknown>>>(
  fields: Fields,
): Guard<{ [Key in keyof Fields]: Guarded<Fields[Key]> }> {
  const guards = Object.entries(fields);
  return (value): value is { [Key in keyof Fields]: Guarded<Fields[Key]> } =>
    mapping(value) && guards.every(([key, guard]) => guard(value[key]));
}

const isPlugin = shape({
  id: text,
  state: text,
  version: maybe(text),
  sha256: maybe(text),
  generation: maybe(whole),
  policy_revision: maybe(whole),
  commit: maybe(oid),
  granted: list(text),
  commands: list(text),
  reason: maybe(text),
});

export const isStatus = shape({
  format: (value): value is 1 => value === 1,
  sequence: whole,
  reported_at: time,
  config_root: maybe(root),
  station: text,
  state: text,
  commit: maybe(oid),
  authority: text,
  suspended: maybe(mapping),
  problems: list(shape({ code: text, message: text })),
  plugins: list(isPlugin),
  report_hashes: mapping,
});

const isGrant = shape({
  capabilities: list(text),
  commands: maybe(list(text)),
  service_documents: maybe(list(shape({ id: text }))),
});

const isReport = shape({
  verifier: shape({ id: text, version: text, sha256: text }),
  verdict: text,
  proposal_hash: text,
  observed_at: time,
  checks: list(shape({ id: text, verdict: text })),
});

export const isDecision = shape({
  at: time,
  plugin: text,
  action: text,
  outcome: text,
  commit: oid,
  reports: list(isReport),
  after: maybe(shape({ generation: whole, policy_revision: whole, manifest: shape({ sha256: text }), grant: isGrant })),
});

export const isReportFile = shape({ decisions: list(mapping) });

export type ToldStatus = Guarded<typeof isStatus>;
export type ToldPlugin = Guarded<typeof isPlugin>;
export type ToldGrant = Pick<Guarded<typeof isGrant>, 'capabilities'> & Partial<Guarded<typeof isGrant>>;
export type ToldDecision = Guarded<typeof isDecision>;

export function parseAs<Value>(guard: Guard<Value>, bytes: Buffer | undefined): Value | undefined {
  try {
    const value: unknown = JSON.parse(String(bytes));
    return guard(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
