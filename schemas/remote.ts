// What the documents of a remote MCP server mean: its address, what stands in for its bytes, and how its access narrows.
import type { Grant, Manifest, OAuthSettings, RemoteAccess } from './documents.js';
import { StationError } from './errors.js';
import { isLoopback } from './hosts.js';
import { canonical } from './json.js';

export type RemoteManifest = Manifest & { url: string };

export const isRemote = (manifest: Manifest): manifest is RemoteManifest => manifest.runtime === 'mcp-http';

export const isSecure = (url: URL): boolean =>
  url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url));

/** An address to which a credential may be sent. No error repeats it, since it may hold a password. */
export function secureAddress(given: string): URL {
  const url = URL.parse(given);
  if (!url || !isSecure(url))
    throw new StationError('value_invalid', 'the address must start with https://, or with http:// on loopback', {
      hint: 'write the whole address, with its scheme',
    });
  if (url.username || url.password || url.href.includes('#'))
    throw new StationError('value_invalid', 'the address must hold no user, password or #', {
      hint: 'give a credential as a secret in a header',
    });
  return url;
}

/** A remote server has no bytes, so its address and its words are stored and hashed in their place. */
export function pinnedBytes({ url, transport, tools, server }: Partial<Manifest>): Buffer {
  return Buffer.from(canonical({ url, transport, tools, server }));
}

export const HEADER_SECRET = /\$\{secret:([A-Za-z_]\w*)\}/g;

export const secretsIn = (header: string): string[] => [...header.matchAll(HEADER_SECRET)].map(([, name = '']) => name);

export function callerSecrets({ secrets }: Pick<Grant, 'secrets'>): string[] {
  return Object.keys(secrets).filter((name) => secrets[name]?.per_caller);
}

export function hasCallerCredentials(grant: Grant): boolean {
  return callerSecrets(grant).length > 0 || grant.remote?.oauth?.account === 'per-caller';
}

/** Where the station may send anything on behalf of a sign-in. */
export function oauthOrigins(url: string, { issuer, origins }: OAuthSettings): string[] {
  return [url, issuer, ...origins].map((address) => new URL(address).origin);
}

function narrowOAuth(current: OAuthSettings, written: OAuthSettings[]): OAuthSettings | undefined {
  const kept = written.filter(
    ({ issuer, account, scopes }) =>
      issuer === current.issuer && account === current.account && current.scopes.every((one) => scopes.includes(one)),
  );
  const origins = current.origins.filter((origin) => kept.some((one) => one.origins.includes(origin)));
  return kept.length > 0 ? { ...current, origins } : undefined;
}

/** R4. A header without a secret stays, since it may be what makes the server read-only. */
export function narrowRemote(current: Grant['remote'], given: Grant['remote'][]): Grant['remote'] {
  const written = given.filter((one): one is RemoteAccess => one !== undefined && one.url === current?.url);
  if (!current || written.length === 0) return undefined;
  const headers = Object.entries(current.headers).filter(
    ([name, value]) => secretsIn(value).length === 0 || written.some((one) => Object.hasOwn(one.headers, name)),
  );
  const settings = written.flatMap((one) => one.oauth ?? []);
  return {
    ...current,
    headers: Object.fromEntries(headers),
    oauth: current.oauth && narrowOAuth(current.oauth, settings),
  };
}
