// Anyone who can push may have written a status branch. These are the parts of its files that are relied on.
import { parseJson } from '../../../adapters/fallible.js';
import { isOid } from '../../../adapters/git/objects.js';
import {
  flag,
  type Guard,
  type Guarded,
  list,
  mapping,
  nullable,
  oneOf,
  optional,
  shape,
  text,
  whole,
} from '../../../schemas/guards.js';

const maybe = <Value>(guard: Guard<Value>): Guard<Value | null | undefined> => optional(nullable(guard));
const oid = (value: unknown): value is string => text(value) && isOid(value);
const time = (value: unknown): value is string => text(value) && Number.isFinite(Date.parse(value));
const root = (value: unknown): value is string => text(value) && !/^$|^\/|(^|\/)\.\.(\/|$)|\p{Cc}/u.test(value);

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
  format: oneOf(1),
  sequence: whole,
  reported_at: time,
  config_root: maybe(root),
  config_paths: maybe(list(root)),
  station: text,
  state: text,
  commit: maybe(oid),
  trusted_commit: maybe(oid),
  authority: text,
  suspended: maybe(mapping),
  problems: list(shape({ code: text, message: text })),
  plugins: list(isPlugin),
  environments: list(shape({ id: text, state: text })),
  report_hashes: mapping,
});

const isGrant = shape({
  capabilities: list(text),
  disabled: maybe(flag),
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
  receipt: maybe(shape({ commit: text })),
  after: maybe(
    shape({
      commit: text,
      generation: whole,
      policy_revision: whole,
      manifest: shape({
        sha256: text,
        version: maybe(text),
        runtime: maybe(text),
        artifact: maybe(text),
        package: maybe(text),
      }),
      grant: isGrant,
    }),
  ),
});

export const isReportFile = shape({ decisions: list(mapping) });

export type ReportedStatus = Guarded<typeof isStatus>;
export type ReportedPlugin = Guarded<typeof isPlugin>;
export type ReportedGrant = Guarded<typeof isGrant>;
export type ReportedDecision = Guarded<typeof isDecision>;

export function parseAs<Value>(guard: Guard<Value>, bytes: Buffer | undefined): Value | undefined {
  const value = parseJson(String(bytes));
  return guard(value) ? value : undefined;
}
