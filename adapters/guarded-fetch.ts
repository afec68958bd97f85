// The `fetch` that the MCP and OAuth libraries are given. Whatever a server points them to, it reaches only what is allowed.
import { StationError } from '../schemas/errors.js';
import { isSecure } from '../schemas/remote.js';
import { clip } from '../schemas/text.js';
import { connectionFailure, fetchOnce, REDIRECTS } from './network.js';

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** Only the origin is named, since the rest of an address may hold a credential. */
export function addressRefused(how: string, address: string | URL, hint?: string): StationError {
  const { protocol = '', host = 'an invalid address' } = URL.parse(String(address)) ?? {};
  const origin = clip(`${protocol && `${protocol}//`}${host}`, 200);
  return new StationError('address_refused', `${how} ${origin}, which is not allowed`, { hint });
}

export function unreachable(url: URL, why: string): StationError {
  return new StationError('server_unreachable', `${url.origin} ${why}`);
}

/** It hands a redirect within the origin to the library, which follows it, and refuses any other. */
export function guardedFetch(allows: (url: URL) => boolean): Fetch {
  return async (address, { method, headers, body, signal } = {}) => {
    const url = new URL(address);
    if (!isSecure(url) || !allows(url)) throw addressRefused('the server points to', url);
    const response = await fetchOnce(url, {
      method,
      headers: Object.fromEntries(new Headers(headers)),
      body: typeof body === 'string' || body instanceof URLSearchParams ? String(body) : undefined,
      signal: signal ?? new AbortController().signal,
    }).catch((error: unknown) => {
      if (error instanceof StationError) throw error;
      throw unreachable(url, `gave no answer: ${connectionFailure((error instanceof Error && error.cause) || error)}`);
    });
    const location = REDIRECTS.includes(response.status) && response.headers.get('location');
    if (!location || URL.parse(location, url.href)?.origin === url.origin) return response;
    await response.body?.cancel();
    throw addressRefused(`${url.origin} redirects to`, URL.parse(location, url.href) ?? '');
  };
}
