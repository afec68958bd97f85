import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { StationError } from '../../schemas/errors.js';
import { parseSshAddress } from './ssh-address.js';

export interface Remote {
  /** As `parseRemote` gives it: an absolute path, or an HTTP(S) or ssh address. It is safe to show. */
  url: string;
  /** Asked at each request, so that a rotated token needs no restart. */
  token(): Promise<string | undefined>;
  /** Files for ssh to use in place of its own defaults. */
  sshKey?: string;
  knownHosts?: string;
}

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;
/** Git reads `host:path` as ssh. One letter before the colon is a Windows drive. */
const SCP_FORM = /^[^/\\]{2,}:/;

export function isSsh(address: string): boolean {
  const scheme = SCHEME.exec(address)?.[1];
  return scheme === undefined ? SCP_FORM.test(address) : scheme.toLowerCase() === 'ssh';
}

/** The one spelling of an address. No error repeats the address, since any part of it may be a secret. */
export function parseRemote(address: string): string {
  const text = address.trim();
  if (text === '') throw new StationError('remote_invalid', 'the address is empty');
  if (isSsh(text)) {
    parseSshAddress(text);
    return text;
  }
  const scheme = SCHEME.exec(text)?.[1]?.toLowerCase();
  if (scheme === undefined) return resolve(text);
  if (scheme !== 'file' && scheme !== 'http' && scheme !== 'https') {
    throw new StationError('remote_invalid', `${scheme} addresses are not supported`);
  }

  if (!URL.canParse(text)) throw new StationError('remote_invalid', `the address is not a valid ${scheme} URL`);
  const url = new URL(text);
  if (url.username || url.password) {
    throw new StationError('remote_has_credentials', 'the address holds a user name or a token');
  }
  if (url.search || url.hash) throw new StationError('remote_invalid', 'the address of a repo has no ? or # part');
  return scheme === 'file' ? localPath(url) : `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
}

function localPath(url: URL): string {
  try {
    return resolve(fileURLToPath(url));
  } catch {
    throw new StationError(
      'remote_invalid',
      'a file address must name a path on this machine, as in file:///srv/config',
    );
  }
}
