import type { Environment } from '../../schemas/documents.js';
import type { Store } from '../store/store.js';

/** This has its own file, so that reading the status does not load the resolver. */
export function readEnvironments(store: Store): Map<string, Environment> {
  return store.map('SELECT json_array(id, json(document)) FROM environments ORDER BY id');
}
