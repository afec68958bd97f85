// K6. Builds the header that carries a service's secret, and a scrubber that removes the secret from responses.
import { unescape } from 'node:querystring';
import { LRUCache } from 'lru-cache';
import type { HttpService, SecretSource } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Secret } from '../../station/ports/credentials.js';
import { isLoopback } from '../../schemas/hosts.js';
import { proxyFor } from '../network.js';
import { readSecret } from '../secret.js';

export interface Credential {
  headers: Record<string, string>;
  /** Without its prefix. Empty if there is none. */
  secret: string;
  scrub: (text: string) => string;
}

/** A pattern for `text`, with any of its punctuation escaped as in a URL, JSON or HTML, once or twice. */
function spellings(text: string): string {
  return text.replace(/[^a-z\d]/gi, (character) => {
    const code = character.charCodeAt(0);
    const hex = code.toString(16).padStart(2, '0');
    const forms = [
      `%(?:25)?${hex}`,
      `\\\\{1,2}(?:u00|x)${hex}`,
      `&(?:#0{0,4}${code}|#x0{0,4}${hex}|[a-z]{2,6});`,
      `\\\\{0,3}\\x${hex}`,
      ...(character === ' ' ? ['\\+'] : []),
    ];
    return `(?:${forms.join('|')})`;
  });
}

/** Base64 varies with the secret's offset in a longer text. These are the parts that depend only on the secret. */
function base64Forms(bytes: Buffer): string[] {
  return (['base64', 'base64url'] as const).flatMap((alphabet) => [
    bytes.toString(alphabet),
    ...[0, 1, 2].map((offset) =>
      Buffer.concat([Buffer.alloc(offset), bytes])
        .toString(alphabet)
        .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
    ),
  ]);
}

function scrubberOf(secret: string): (text: string) => string {
  const bytes = Buffer.from(secret, 'latin1');
  const hex = bytes.toString('hex');
  const forms = new Set([secret, ...base64Forms(bytes), hex].filter(Boolean));
  const patterns = [...forms].map((form) => new RegExp(spellings(form), 'gi'));
  const whollyEscaped = [
    ...['%', '\\u00'].flatMap((mark) => [hex, hex.toUpperCase()].map((digits) => digits.replace(/../g, `${mark}$&`))),
    [...bytes].map((byte) => `&#${byte};`).join(''),
    // UTF-16, of either byte order.
    secret.split('').join('\0'),
  ];
  return (text) =>
    [...patterns, ...whollyEscaped].reduce<string>((rest, form) => rest.replaceAll(form, '[secret]'), text);
}

function scrubberOfAll(secrets: string[]): (text: string) => string {
  const scrubbers = secrets.map(scrubberOf);
  return (text) => scrubbers.reduce((rest, scrub) => scrub(rest), text);
}

/** The password of an address such as postgres://app:PASSWORD@db. One that is a plain word would be found in every other text. */
function passwordsIn(secret: string): string[] {
  const password = URL.parse(secret)?.password ?? '';
  if (password.length >= LIMITS.service_password_chars && !/^[a-z]+$/.test(password)) return [unescape(password)];
  return password ? [`:${password}@`] : [];
}

/** A server may echo Basic credentials decoded, so the password and the user (often a key) are secrets too. */
function secretsIn(secret: string, prefix: string): string[] {
  if (!/^basic $/i.test(prefix)) return [secret, ...passwordsIn(secret)];
  const [user = '', ...rest] = Buffer.from(secret, 'base64').toString('latin1').split(':');
  const password = rest.join(':');
  return [secret, ...[user, password].filter((part) => part.length >= LIMITS.service_password_chars)];
}

async function readChecked(from: SecretSource, prefix: string): Promise<string> {
  const secret = await readSecret(from);
  if (!/^[ -~]+$/.test(prefix + secret) || secret.length > LIMITS.service_secret_chars) {
    const where = from.file ?? from.env;
    const message = `the secret in ${where} is not one line of at most ${LIMITS.service_secret_chars} ASCII characters`;
    throw new StationError('secret_invalid', message);
  }
  return secret;
}

/** `prefix` is what goes before the secret in a header, and is part of the value. */
export async function secretOf(from: SecretSource, prefix = ''): Promise<Secret> {
  const secret = await readChecked(from, prefix);
  return { value: prefix + secret, scrub: scrubberOfAll(secretsIn(secret, prefix)) };
}

/** Compiling the patterns of a long token takes longer than a call does. */
const serverSecrets = new LRUCache<string, Secret>({
  max: LIMITS.identity_cache_entries,
  ttl: LIMITS.resident_idle_ms,
  ttlAutopurge: true,
  memoMethod(value) {
    if (value.length >= LIMITS.distinct_secret_chars) return { value, scrub: scrubberOfAll(secretsIn(value, '')) };
    const word = new RegExp(`(?<![\\w+/])${spellings(value)}(?![\\w+/])`, 'g');
    return { value, scrub: (text) => text.replace(word, '[secret]') };
  },
});

/** A server's results are files and images, which must not be damaged. So a short secret is replaced only where it is a whole word. */
export const asServerSecret = (value: string): Secret => serverSecrets.memo(value);

export async function serverSecretOf(from: SecretSource): Promise<Secret> {
  return asServerSecret(await readChecked(from, ''));
}

/** A proxy may answer a plain HTTP request itself, with an error page that quotes the request's headers. */
function proxyLoginScrubber(url: URL): Credential['scrub'] {
  const proxy = url.protocol === 'http:' ? proxyFor(url) : undefined;
  if (!proxy?.username && !proxy?.password) return (text) => text;
  const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString('latin1');
  return scrubberOfAll([login, ...passwordsIn(proxy.href)]);
}

export async function credentialOf(service: Pick<HttpService, 'origin' | 'credential'>): Promise<Credential> {
  const { origin, credential } = service;
  const url = new URL(origin);
  if (!credential) return { headers: {}, secret: '', scrub: proxyLoginScrubber(url) };
  if (url.protocol === 'http:' && !isLoopback(url))
    throw new StationError('credential_exposed', `the credential would travel to ${origin} unencrypted`);
  const name = credential.header.toLowerCase();
  const prefix = credential.prefix ?? (name === 'authorization' ? 'Bearer ' : '');
  const { value, scrub } = await secretOf(credential.from, prefix);
  return { headers: { [name]: value }, secret: value.slice(prefix.length), scrub };
}
