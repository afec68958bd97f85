// Where an artifact is, if it is not in the repository.
import { StationError } from './errors.js';

export function isAddress(artifact: string): boolean {
  return /^[a-z][a-z0-9+.-]+:\/\//i.test(artifact);
}

/** The one spelling of an address. No error repeats it, since it may hold a password. */
export function normalAddress(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url?.host || (url.protocol !== 'https:' && url.protocol !== 'oci:')) {
    throw new StationError('path_outside', 'the address of an artifact starts with https:// or oci://');
  }
  // Servers disagree on whether an encoded slash parts a path, so it could lead out of a source.
  if (url.username || url.password || /%2f|%5c|\\|\.\.;/i.test(url.pathname)) {
    throw new StationError('value_invalid', 'the address of an artifact holds no password, and no encoded slash');
  }
  return `${url.protocol}//${url.host.toLowerCase()}${url.pathname}${url.search}`;
}

/** Both arguments are normalised. A source covers whole parts of a path, so /tools does not cover /tools-evil. */
export function isCovered(address: string, sources: string[]): boolean {
  const boundary = address.startsWith('oci:') ? /^($|[/:@])/ : /^($|[/?])/;
  return sources.some((source) => {
    const wholeHost = !source.slice('https://'.length).includes('/');
    const rest = address.startsWith(source) ? address.slice(source.length) : undefined;
    return rest !== undefined && (source.endsWith('/') || (wholeHost ? rest.startsWith('/') : boundary.test(rest)));
  });
}
