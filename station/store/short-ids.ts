// People name a call or a run by the start of its id.
import { StationError } from '../../schemas/errors.js';
import type { Store } from './store.js';

const SHORT_ID_CHARS = 8;

export const isShortFor = (given: string, id: string): boolean =>
  given.length >= SHORT_ID_CHARS && id.startsWith(given);

type Identified = 'invocation' | 'run';

/** The one invocation or run, among the given `kinds`, whose id starts with `given`. */
export function byShortId(
  store: Store,
  given: string,
  ...kinds: [Identified, ...Identified[]]
): { kind: Identified; id: string } {
  const startingWith = (kind: Identified): string[] =>
    store.values(`SELECT id FROM ${kind}s WHERE id BETWEEN ? AND ? || 'g' LIMIT 2`, given, given);
  const code = `${kinds[0]}_unknown` as const;
  if (given.length < SHORT_ID_CHARS)
    throw new StationError(code, `${given} is too short for an id: give at least ${SHORT_ID_CHARS} characters`);
  const [found, other] = kinds.flatMap((kind) => startingWith(kind).map((id) => ({ kind, id })));
  if (found && !other) return found;
  throw new StationError(
    code,
    found ? `several ids start with ${given}` : `there is no ${kinds.join(' or ')} ${given}`,
  );
}
