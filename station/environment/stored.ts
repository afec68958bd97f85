import type { Environment } from '../../schemas/documents.js';
import type { Store } from '../store/store.js';

/** Apart from the rest, so that reading the status loads no resolver. */
export function readEnvironments(store: Store): Map<string, Environment> {
  return new Map(
    store.parsed<Environment>('SELECT document FROM environments ORDER BY id').map((one) => [one.id, one]),
  );
}
