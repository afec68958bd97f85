// Checks OpenSSH signatures: PROTOCOL.sshsig, and PROTOCOL.u2f for keys on a security token.
import { createHash, createPublicKey, verify, type JsonWebKey, type KeyObject } from 'node:crypto';
import { LIMITS } from '../../schemas/limits.js';
import type { Signed } from './signature.js';
import { MAGIC, NAMESPACE, strings, VERSION } from './ssh-signature.js';

const ARMOUR = /^-----BEGIN SSH SIGNATURE-----\n([A-Za-z0-9+/=\n]+)-----END SSH SIGNATURE-----\n$/;

const NISTP256 = { crv: 'P-256', hash: 'sha256', size: 32 };
const CURVES = new Map([
  ['ecdsa-sha2-nistp256', NISTP256],
  ['sk-ecdsa-sha2-nistp256@openssh.com', NISTP256],
  ['ecdsa-sha2-nistp384', { crv: 'P-384', hash: 'sha384', size: 48 }],
  ['ecdsa-sha2-nistp521', { crv: 'P-521', hash: 'sha512', size: 66 }],
]);
const ED25519 = ['ssh-ed25519', 'sk-ssh-ed25519@openssh.com'];
const RSA_HASHES = new Map([
  ['rsa-sha2-256', 'sha256'],
  ['rsa-sha2-512', 'sha512'],
]);

interface PublicKey {
  type: string;
  key: KeyObject;
  /** The FIDO application id of a key on a security token. Other keys have none. */
  application: Buffer | undefined;
}

/** Reads SSH's wire format, and throws if bytes are missing or left over. */
class Reader {
  constructor(private rest: Buffer) {}

  bytes(count: number): Buffer {
    if (count > this.rest.length) throw new RangeError('cut short');
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  string(): Buffer {
    return this.bytes(this.bytes(4).readUInt32BE());
  }

  /** An unsigned number, padded to `size` bytes. */
  integer(size: number): Buffer {
    const digits = this.string();
    const bare = digits[0] === 0 ? digits.subarray(1) : digits;
    return Buffer.concat([Buffer.alloc(size - bare.length), bare]);
  }

  end(): void {
    if (this.rest.length > 0) throw new RangeError('bytes left over');
  }
}

const digest = (hash: string, bytes: Buffer): Buffer => createHash(hash).update(bytes).digest();

function jwkOf(type: string, fields: Reader): JsonWebKey {
  const next = (): string => fields.string().toString('base64url');
  if (type === 'ssh-rsa') return { kty: 'RSA', e: next(), n: next() };
  const curve = CURVES.get(type);
  if (!curve) return { kty: 'OKP', crv: 'Ed25519', x: next() };
  fields.string();
  const point = fields.string();
  const [x, y] = [point.subarray(1, 1 + curve.size), point.subarray(1 + curve.size)];
  return { kty: 'EC', crv: curve.crv, x: x.toString('base64url'), y: y.toString('base64url') };
}

function splitKeyLine(line: string): { type: string; blob: Buffer } {
  const [type = '', base64 = ''] = line.trim().split(/\s+/);
  return { type, blob: Buffer.from(base64, 'base64') };
}

/** The key, or what is wrong with it. */
export function readSshKey(line: string): PublicKey | string {
  const { type, blob } = splitKeyLine(line);
  if (type !== 'ssh-rsa' && !CURVES.has(type) && !ED25519.includes(type)) return 'is not an ed25519, ECDSA or RSA key';
  try {
    const fields = new Reader(blob);
    if (fields.string().toString() !== type) return `is not of the type ${type} that it names`;
    const key = createPublicKey({ format: 'jwk', key: jwkOf(type, fields) });
    const application = type.startsWith('sk-') ? fields.string() : undefined;
    fields.end();
    const bits = key.asymmetricKeyDetails?.modulusLength;
    if (bits !== undefined && (bits < LIMITS.rsa_min_bits || bits > LIMITS.rsa_max_bits)) {
      return `has ${bits} bits, and RSA needs ${LIMITS.rsa_min_bits} to ${LIMITS.rsa_max_bits}`;
    }
    return { type, key, application };
  } catch {
    return 'is cut short or damaged';
  }
}

function matches({ type, key, application }: PublicKey, signature: Reader, message: Buffer): boolean {
  const algorithm = signature.string().toString();
  const value = signature.string();
  // A token signs its flags and its counter too.
  const signed = application
    ? Buffer.concat([digest('sha256', application), signature.bytes(5), digest('sha256', message)])
    : message;
  signature.end();

  if (type === 'ssh-rsa') return RSA_HASHES.has(algorithm) && verify(RSA_HASHES.get(algorithm), signed, key, value);
  if (algorithm !== type) return false;
  const curve = CURVES.get(type);
  if (!curve) return verify(null, signed, key, value);
  const numbers = new Reader(value);
  const pair = Buffer.concat([numbers.integer(curve.size), numbers.integer(curve.size)]);
  numbers.end();
  return verify(curve.hash, signed, { key, dsaEncoding: 'ieee-p1363' }, pair);
}

/** Throws if the signature is malformed. */
export function checkSsh(armour: string, payload: Buffer, keys: string[]): Signed {
  const fields = new Reader(Buffer.from(ARMOUR.exec(armour)?.[1] ?? '', 'base64'));
  if (!fields.bytes(MAGIC.length).equals(MAGIC) || fields.bytes(4).readUInt32BE() !== VERSION) {
    return { reason: 'has an SSH signature of an unknown version' };
  }
  const signer = fields.string();
  const namespace = fields.string().toString();
  const reserved = fields.string();
  const hash = fields.string().toString();
  const signature = new Reader(fields.string());
  fields.end();
  if (namespace !== NAMESPACE) return { reason: 'has a signature that was not made for git' };
  if (hash !== 'sha256' && hash !== 'sha512') return { reason: 'has a signature that does not use SHA-2' };

  const name = `the key SHA256:${digest('sha256', signer).toString('base64').replace('=', '')}`;
  const line = keys.find((key) => splitKeyLine(key).blob.equals(signer));
  if (line === undefined) return { reason: `is signed by ${name}, which is not among the signers` };
  const key = readSshKey(line);
  if (typeof key === 'string') return { reason: `is signed by ${name}, which ${key}` };
  const message = Buffer.concat([MAGIC, strings(NAMESPACE, reserved, hash, digest(hash, payload))]);
  return matches(key, signature, message) ? { key: line } : { reason: 'does not match its signature' };
}
