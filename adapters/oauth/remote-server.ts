// Signing in to a remote MCP server, as MCP's authorization has it. The server says where to, and the grant must allow that.
import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  OAuthError,
  type OAuthTokens as TokenResponse,
  refreshAuthorization,
} from '@modelcontextprotocol/client';
import type { OAuthSettings } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { isSecure, oauthOrigins } from '../../schemas/remote.js';
import type { OAuthTokens } from '../../station/ports/credentials.js';
import { addressRefused, type Fetch, guardedFetch } from '../guarded-fetch.js';
import {
  beginFlow,
  finishFlow,
  type Flow,
  oauthFailure,
  oauthFetch,
  presentedClient,
  readMetadata,
} from './provider.js';

/** What a server says of how to sign in to it. */
interface ProtectedResource {
  resource: string;
  issuers: string[];
  scopes: string[];
}

const ENDED_FOR_GOOD: string[] = ['invalid_grant', 'invalid_client', 'unauthorized_client'];

const sameIssuer = (one: string, other: string): boolean => one.replace(/\/$/, '') === other.replace(/\/$/, '');

const allowedBy =
  (url: string, settings: OAuthSettings) =>
  (address: URL): boolean =>
    oauthOrigins(url, settings).includes(address.origin);

async function challengeOf(
  url: string,
  allows: (url: URL) => boolean,
): Promise<{ resourceMetadataUrl?: URL; scope?: string }> {
  const response = await guardedFetch(allows)(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }),
    signal: AbortSignal.timeout(LIMITS.oauth_request_ms),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

/** A server without metadata of its own is its own authorization server, as in protocol 2025-03-26. */
async function describeResource(url: string, allows: (url: URL) => boolean): Promise<ProtectedResource> {
  const { resourceMetadataUrl, scope } = await challengeOf(url, allows);
  const found = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, oauthFetch(allows)).catch(
    (error: unknown) => (error instanceof StationError ? Promise.reject(error) : undefined),
  );
  const { resource = url, authorization_servers: issuers = [], scopes_supported = [] } = found ?? {};
  // Otherwise the server could be handed a token that is meant for another.
  if (!URL.canParse(resource) || !checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw addressRefused('the server asks for a token for another address than its own, at', resource);
  return {
    resource,
    issuers: issuers.length > 0 ? issuers : [new URL(url).origin],
    scopes: scope?.split(' ').filter(Boolean) ?? scopes_supported,
  };
}

/** It throws unless each endpoint is allowed. */
function endpointOrigins(metadata: AuthorizationServerMetadata, allows: (url: URL) => boolean): string[] {
  const { authorization_endpoint, token_endpoint, registration_endpoint } = metadata;
  return [authorization_endpoint, token_endpoint, registration_endpoint ?? token_endpoint].map((address) => {
    const url = URL.parse(address);
    if (url && isSecure(url) && allows(url)) return url.origin;
    throw addressRefused(
      `${metadata.issuer} has an endpoint at`,
      address,
      'if that is meant, add it to remote.oauth.origins in the grant',
    );
  });
}

/** For a new grant: the settings that the server asks for, within what `allows` does. */
export async function discoverSettings(
  url: string,
  allows: (url: URL) => boolean,
): Promise<Pick<OAuthSettings, 'issuer' | 'scopes' | 'origins'>> {
  const {
    issuers: [named = ''],
    scopes,
  } = await describeResource(url, allows);
  const address = URL.parse(named);
  if (!address || !isSecure(address) || !allows(address))
    throw addressRefused(
      'the server names an issuer at',
      named,
      'if that is meant, write remote.oauth in its grant by hand',
    );
  const metadata = await readMetadata(named, oauthFetch(allows));
  const known = [new URL(url).origin, address.origin];
  const origins = [...new Set(endpointOrigins(metadata, allows))].filter((origin) => !known.includes(origin));
  return { issuer: metadata.issuer, scopes: [...new Set(scopes)].sort(), origins: origins.sort() };
}

export async function beginSignIn(url: string, settings: OAuthSettings, redirect_uri: string): Promise<Flow> {
  const allows = allowedBy(url, settings);
  const { resource, issuers } = await describeResource(url, allows);
  if (!issuers.some((issuer) => sameIssuer(issuer, settings.issuer)))
    throw addressRefused(
      `the server no longer names the issuer ${settings.issuer}, but one at`,
      issuers[0] ?? '',
      'if that is meant, change remote.oauth.issuer in the grant',
    );
  const metadata = await readMetadata(settings.issuer, oauthFetch(allows));
  endpointOrigins(metadata, allows);
  // An OpenID provider gives a refresh token only for this scope.
  const offline =
    metadata.scopes_supported?.includes('offline_access') && settings.scopes.length > 0 ? ['offline_access'] : [];
  const scopes = [...new Set([...settings.scopes, ...offline])];
  return beginFlow(metadata, settings, { redirect_uri, scopes, resource }, oauthFetch(allows));
}

function tokensIn({
  access_token,
  refresh_token,
  expires_in,
}: TokenResponse): Pick<OAuthTokens, 'access_token' | 'refresh_token' | 'expires_at'> {
  if (!/^[!-~]+$/.test(access_token) || access_token.length > LIMITS.service_secret_chars)
    throw new StationError('sign_in_failed', 'the access token cannot be sent in a header');
  return { access_token, refresh_token, expires_at: expires_in ? Date.now() + expires_in * 1000 : undefined };
}

export async function finishSignIn(
  url: string,
  settings: OAuthSettings,
  flow: Flow,
  answer: URLSearchParams,
): Promise<OAuthTokens> {
  const response = await finishFlow(flow, settings, answer, oauthFetch(allowedBy(url, settings)));
  const { resource = url, client, metadata } = flow;
  return {
    ...tokensIn(response),
    resource,
    client,
    token_endpoint: metadata.token_endpoint,
    auth_methods: metadata.token_endpoint_auth_methods_supported,
  };
}

/** No caller can cancel it, since the new refresh token would be lost. */
export async function refresh(
  url: string,
  settings: OAuthSettings,
  tokens: OAuthTokens,
): Promise<OAuthTokens | undefined> {
  const { refresh_token: refreshToken, resource, token_endpoint, auth_methods } = tokens;
  if (refreshToken === undefined) return undefined;
  const { issuer } = settings;
  const metadata = {
    issuer,
    token_endpoint,
    token_endpoint_auth_methods_supported: auth_methods,
  } as AuthorizationServerMetadata;
  const clientInformation = await presentedClient(tokens.client, settings, metadata);
  const fetchFn: Fetch = oauthFetch(allowedBy(url, settings));
  try {
    return {
      ...tokens,
      ...tokensIn(await refreshAuthorization(issuer, { metadata, clientInformation, refreshToken, resource, fetchFn })),
    };
  } catch (error) {
    // A wrong client secret is the operator's to mend, and must not sign everybody out.
    const ended = settings.client_secret ? ENDED_FOR_GOOD.slice(0, 1) : ENDED_FOR_GOOD;
    if (error instanceof OAuthError && ended.includes(error.code)) return undefined;
    throw oauthFailure(issuer, 'the refresh of a token', error);
  }
}
