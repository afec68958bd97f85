// What the adapters' HTTP clients share, and which proxy the station's environment names for an address.
import { BlockList, isIP } from 'node:net';
import { messageOf, StationError } from '../schemas/errors.js';
import { isLoopback, portOf } from '../schemas/hosts.js';
import { orUndefined } from './fallible.js';

export const REDIRECTS = [301, 302, 303, 307, 308];

const UNKNOWN_AUTHORITY = /^(UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|(DEPTH_ZERO_)?SELF_SIGNED)_/;

export function connectionFailure(error: unknown): string {
  // When a host name has several addresses, Node wraps their errors in one that has no message.
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const isUntrusted = first instanceof Error && 'code' in first && UNKNOWN_AUTHORITY.test(String(first.code));
  return `${messageOf(first)}${isUntrusted ? ' (to trust a private authority, set NODE_EXTRA_CA_CERTS)' : ''}`;
}

const variable = (name: string): string => (process.env[name] || process.env[name.toLowerCase()] || '').trim();

/** `range` is an address, or a network such as 10.0.0.0/8. A malformed one holds nothing. */
function inRange(range: string, address: string): boolean {
  const familyOf = (one: string): 'ipv4' | 'ipv6' => (isIP(one) === 4 ? 'ipv4' : 'ipv6');
  const [network = '', bits] = range.split('/');
  const list = new BlockList();
  orUndefined(() => list.addSubnet(network, Number(bits || (isIP(network) === 4 ? 32 : 128)), familyOf(network)));
  return list.check(address, familyOf(address));
}

/** Whether one entry of NO_PROXY covers `url`. The rules are Go's. */
function exempts(entry: string, url: URL): boolean {
  const [, listed = entry, port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== portOf(url)) return false;
  if (listed === '*') return true;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  if (isIP(host)) return inRange(listed, host);
  return /^\*?\./.test(listed) ? host.endsWith(listed.replace('*', '')) : `.${host}`.endsWith(`.${listed}`);
}

/** The proxy through which to reach `url`, if there is one. It may hold a password, so no message may quote it whole. */
export function proxyFor(url: URL): URL | undefined {
  const name = url.protocol === 'http:' ? 'HTTP_PROXY' : 'HTTPS_PROXY';
  const given = variable(name);
  if (!given || !/^https?:$/.test(url.protocol) || isLoopback(url)) return undefined;
  const entries =
    variable('NO_PROXY')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (entries.some((entry) => exempts(entry, url))) return undefined;
  const proxy = URL.parse(given.includes('://') ? given : `http://${given}`);
  // An unescaped `/`, `?` or `#` in a password would make its start read as the host and port, which messages name.
  if (proxy && /^https?:$/.test(proxy.protocol) && proxy.pathname + proxy.search + proxy.hash === '/') return proxy;
  throw new StationError('proxy_invalid', `${name} is not the http:// or https:// address of a proxy`);
}

export interface FetchOptions {
  method?: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** `fetch`, through the proxy if there is one. It follows no redirect, since the next address may need another proxy. */
export async function fetchOnce(url: URL, options: FetchOptions): Promise<Response> {
  const proxy = proxyFor(url);
  const init = { ...options, redirect: 'manual' } as const;
  if (!proxy) return fetch(url, init);
  const { fetchThrough } = await import('./http-proxy.js');
  return fetchThrough(proxy, url, init);
}
