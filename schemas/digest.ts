import { hash } from 'node:crypto';
import { canonical } from './json.js';

export function sha256(data: Uint8Array | string): string {
  return hash('sha256', data);
}

/** The digest of a value's meaning: key order does not count. */
export function hashOf(value: unknown): string {
  return sha256(canonical(value));
}

/** A digest or commit id, cut to the length that people read. */
export function short(hex: string): string {
  return hex.slice(0, 12);
}
