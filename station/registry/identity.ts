// The identity provider whose users this station admits.
import type { Identity } from '../../schemas/documents.js';
import type { Store } from '../store/store.js';

/** All environments have that of station.yaml, unless a change to one is still to land. */
export function anyIdentity(store: Store): Identity | undefined {
  const sql = `SELECT document -> 'identity' AS identity FROM environments WHERE identity IS NOT NULL ORDER BY id LIMIT 1`;
  return store.remembered('identity', () => store.parsed<Identity>(sql)[0]);
}
