// OpenSSH's signature format (PROTOCOL.sshsig) for ed25519 keys, which is what `git verify-commit` checks.
import { createHash, sign, type KeyObject } from 'node:crypto';

export const MAGIC = Buffer.from('SSHSIG');
export const VERSION = 1;
const KEY_TYPE = 'ssh-ed25519';
export const NAMESPACE = 'git';
const HASH = 'sha512';

/** The public half of a key, as a line of `authorized_keys` or `allowed_signers` has it. */
export function publicKeyText(key: KeyObject): string {
  return `${KEY_TYPE} ${publicKeyBlob(key).toString('base64')}`;
}

/** The armoured signature, with no line break at its end. */
export function sshSignature(key: KeyObject, message: Buffer): string {
  const scope = strings(NAMESPACE, '', HASH);
  const signed = Buffer.concat([MAGIC, scope, strings(createHash(HASH).update(message).digest())]);
  const signature = strings(KEY_TYPE, sign(null, signed, key));
  const blob = Buffer.concat([MAGIC, uint32(VERSION), strings(publicKeyBlob(key)), scope, strings(signature)]);
  const lines = blob.toString('base64').match(/.{1,70}/g) ?? [];
  return ['-----BEGIN SSH SIGNATURE-----', ...lines, '-----END SSH SIGNATURE-----'].join('\n');
}

function publicKeyBlob(key: KeyObject): Buffer {
  const { crv, x } = key.export({ format: 'jwk' });
  if (crv !== 'Ed25519' || !x) throw new TypeError('a station key must be an ed25519 key');
  return strings(KEY_TYPE, Buffer.from(x, 'base64url'));
}

/** SSH's wire format puts the length of each string before it. */
export function strings(...values: (string | Buffer)[]): Buffer {
  return Buffer.concat(values.map((value) => Buffer.from(value)).flatMap((bytes) => [uint32(bytes.length), bytes]));
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
