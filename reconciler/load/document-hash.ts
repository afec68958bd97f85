import { hashOf } from '../../schemas/digest.js';

const hashes = new WeakMap<object, string>();

/** Loaded documents never change, and one commit shares most of them with the next, so each is hashed once. */
export function documentHash(document: object | null | undefined): string {
  if (!document) return '';
  let hash = hashes.get(document);
  if (!hash) hashes.set(document, (hash = hashOf(document)));
  return hash;
}

/** For a document that an earlier process has hashed. */
export function restoreHash(document: object, hash: string): void {
  hashes.set(document, hash);
}
