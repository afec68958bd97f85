import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { StationError } from '../../schemas/errors.js';
import { orUndefined } from '../fallible.js';

export interface Remote {
  /** The result of `parseRemote`: an absolute path, or an HTTP(S) or ssh address. It is safe to show. */
  url: string;
  /** Called for each request, so that a rotated token needs no restart. */
  token(): Promise<string | undefined>;
  /** Files for ssh to use in place of its own defaults. */
  sshKey?: string;
  knownHosts?: string;
}

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;
/** Git reads `host:path` as ssh. One letter before the colon is a Windows drive. */
const SCP_FORM = /^[^/\\]{2,}:/;

function invalid(message: string): never {
  throw new StationError('remote_invalid', message);
}

export function isSsh(address: string): boolean {
  const scheme = SCHEME.exec(address)?.[1];
  return scheme === undefined ? SCP_FORM.test(address) : scheme.toLowerCase() === 'ssh';
}

/** Normalizes an address. Errors never quote the address, since any part of it may be a secret. */
export function parseRemote(address: string): string {
  const text = address.trim();
  if (text === '') invalid('the address is empty');
  if (isSsh(text)) {
    parseSshAddress(text);
    return text;
  }
  const scheme = SCHEME.exec(text)?.[1]?.toLowerCase();
  if (scheme === undefined) return resolve(text);
  if (!['file', 'http', 'https'].includes(scheme)) invalid(`${scheme} addresses are not supported`);

  if (!URL.canParse(text)) invalid(`the address is not a valid ${scheme} URL`);
  const url = new URL(text);
  if (url.username || url.password) {
    throw new StationError('remote_has_credentials', 'the address holds a user name or a token');
  }
  if (url.search || url.hash) invalid('the address of a repo has no ? or # part');
  if (scheme !== 'file') return `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
  const path = orUndefined(() => fileURLToPath(url));
  return resolve(path ?? invalid('a file address must name a path on this machine, as in file:///srv/config'));
}

// ssh may put user and host into a ProxyCommand, so they may not start with a dash or hold shell characters.
const LOGIN = String.raw`(?<user>\w[\w.+-]*@)?(?:(?<name>\w[\w.-]*)|\[(?<ipv6>[\da-f:.]+)\])`;
const URL_PARTS = new RegExp(String.raw`^ssh://${LOGIN}(?::(?<port>\d{1,5}))?(?<path>/.+)$`, 'i');
/** An @ before the first slash would make it `user:password@host`. */
const SCP_PARTS = new RegExp(String.raw`^${LOGIN}:(?!//|:|[^/]*@)(?<path>.+)$`, 'i');

/** Parses `ssh://user@host:port/path` or `user@host:path`. Errors never quote the address. */
export function parseSshAddress(address: string): { destination: string; port?: string; path: string } {
  if (/^ssh:\/\/[^/]*:[^/]*@/i.test(address)) {
    throw new StationError('remote_has_credentials', 'the address holds a password', {
      hint: 'leave it out, and give a key by --ssh-key',
    });
  }
  const url = URL_PARTS.exec(address);
  const { user = '', name, ipv6, port, path: written = '' } = (url ?? SCP_PARTS.exec(address))?.groups ?? {};
  const decoded =
    url && (orUndefined(() => decodeURIComponent(written)) ?? invalid('the address has a % that starts no escape'));
  // As in git, /~ starts a path in a home folder.
  const path = decoded?.replace(/^\/~/, '~') ?? written;
  if (!/^(?!-)\P{Cc}+$/u.test(path))
    invalid('the address is not of the form user@host:path or ssh://user@host:port/path');
  return { destination: `${user}${name ?? ipv6}`, port, path };
}
