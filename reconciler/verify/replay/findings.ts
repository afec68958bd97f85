// Turns the outcomes of a replay into findings, which stay on the station, and into the little that a verifier may learn of them.
import { short } from '../../../schemas/digest.js';
import { stringifyExact } from '../../../schemas/exact-json.js';
import { groupBy } from '../../../schemas/group.js';
import { allowedByPatterns } from '../../../schemas/http-paths.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import type { EffectKind, ReplayDifference } from '../../../schemas/verifier.js';
import type { PreparedChange } from '../../plan/proposal.js';
import type { Fact } from './facts.js';
import { publicNames } from './names.js';
import type { Outcome } from './outcome.js';

/** One difference as `station log` shows it, by the first call in which it came up. */
export interface ReplayFinding {
  invocation: string;
  command: string;
  kind: EffectKind | 'changed';
  name: string;
  request: string | null;
  before: string | null;
  value: string | null;
  calls: number;
  /** The line that accepts it, if it needs one. */
  accept: string | null;
  accepted: boolean;
}

/** The order in which a reviewer should hear of them. */
const KINDS: EffectKind[] = [
  'field',
  'address',
  'host',
  'request',
  'header',
  'state',
  'write',
  'remove',
  'read',
  'refused',
  'fails',
];
const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];

const shown = (value: Json | undefined): string | null =>
  value === undefined ? null : clip(stringifyExact(value), LIMITS.error_chars);

/** A request's path may hold an id, so the pattern that allows it, or else its Service, can stand for it. */
function placesOf({ grant }: PreparedChange, { request }: Fact): string[] {
  if (!request) return [];
  const { service, path } = request;
  const patterns = grant.service_documents?.find(({ id }) => id === service)?.http?.paths ?? [];
  return path === undefined
    ? [service]
    : [path, ...patterns.filter((pattern) => pattern !== '/**' && allowedByPatterns([pattern])(path)), service];
}

export interface Judged {
  published: ReplayDifference;
  finding: ReplayFinding;
}

/** `accept` are the lines of the plugin's suite. Differences that one line accepts count as one. */
export async function differencesOf(
  prepared: PreparedChange,
  artifact: Uint8Array,
  outcomes: Outcome[],
  accept: string[],
): Promise<Judged[]> {
  const { manifest, grant } = prepared;
  const found = outcomes
    .flatMap(({ call, differences }) => differences.map((fact) => ({ call, fact, places: placesOf(prepared, fact) })))
    .sort((a, b) => KINDS.indexOf(a.fact.kind) - KINDS.indexOf(b.fact.kind));
  const wanted = [...new Set(found.flatMap(({ fact, places }) => [fact.name, ...places]))].slice(
    0,
    LIMITS.replay_findings,
  );
  const names = await publicNames(wanted, [manifest, grant], artifact, manifest.runtime === 'mcp-stdio');

  const described = found.map(({ call, fact, places }) => {
    const { kind, request } = fact;
    const method = METHODS.find((one) => one === request?.method) ?? null;
    const place = places.find((one) => names.has(one)) ?? null;
    const name = kind === 'request' ? place : names.has(fact.name) ? fact.name : null;
    const line = [short(manifest.sha256), call.command, kind, kind === 'request' && method, name]
      .filter(Boolean)
      .join(' ');
    return {
      call,
      fact,
      published: { kind, command: call.command, name, method, place: kind === 'request' ? null : place, line },
    };
  });
  return [...groupBy(described, ({ published }) => published.line)].flatMap(([line, alike]) => {
    const calls = new Set(alike.map(({ call }) => call)).size;
    // One line may stand for several names that cannot be published, and whoever accepts it should see each.
    const examples = [...groupBy(alike, ({ fact }) => fact.name).values()]
      .slice(0, LIMITS.replay_examples)
      .flatMap((group) => group.slice(0, 1));
    return examples.map(({ call: { invocation, command }, fact: { kind, name, request, value }, published }) => ({
      published: { ...published, calls },
      finding: {
        invocation,
        command,
        kind,
        name: clip(name, LIMITS.path_bytes),
        request: request ? clip(Object.values(request).join(' '), LIMITS.path_bytes) : null,
        before: null,
        value: shown(value),
        calls,
        accept: line,
        accepted: accept.includes(line),
      },
    }));
  });
}

export function changesOf(outcomes: Outcome[]): ReplayFinding[] {
  const changed = outcomes.flatMap(({ call, changed: change, differences }) =>
    change && differences.length === 0 ? { call, ...change } : [],
  );
  return [...groupBy(changed, ({ call, name }) => `${call.command} ${name}`).values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ call: { invocation, command }, name, before, after }) => ({
      invocation,
      command,
      kind: 'changed',
      name: clip(name, LIMITS.path_bytes),
      request: null,
      before: shown(before),
      value: shown(after),
      calls: alike.length,
      accept: null,
      accepted: false,
    })),
  );
}
