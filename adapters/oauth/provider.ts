// What the station does as the client of an authorization server: the authorization code flow with PKCE, and refreshing.
// No message quotes what such a server says, beyond an error's code, since that could hold a token.
import {
  type AuthorizationServerMetadata,
  discoverAuthorizationServerMetadata,
  exchangeAuthorization,
  IssuerMismatchError,
  OAuthError,
  type OAuthTokens as TokenResponse,
  registerClient,
  RegistrationRejectedError,
  selectClientAuthMethod,
  startAuthorization,
  validateAuthorizationResponseIssuer,
} from '@modelcontextprotocol/client';
import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { OAuthSettings } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { isLoopback } from '../../schemas/hosts.js';
import { LIMITS } from '../../schemas/limits.js';
import type { OAuthClient } from '../../station/ports/credentials.js';
import { type Fetch, guardedFetch, unreachable } from '../guarded-fetch.js';
import { readSecret } from '../secret.js';
import { readAtMost } from '../streams.js';

export type ClientSettings = Pick<OAuthSettings, 'client_id' | 'client_secret'>;

/** A sign-in that waits for its browser to come back. It is plain data, and secret. */
export interface Flow {
  /** Where to send the browser. */
  url: string;
  state: string;
  verifier: string;
  redirect_uri: string;
  resource?: string;
  metadata: AuthorizationServerMetadata;
  client: OAuthClient;
}

/** For small answers, each within its own time. */
export function oauthFetch(allows: (url: URL) => boolean): Fetch {
  const send = guardedFetch(allows);
  return async (address, init) => {
    const url = new URL(address);
    const response = await send(url, { ...init, signal: AbortSignal.timeout(LIMITS.oauth_request_ms) });
    const tooLarge = unreachable(url, `answered with over ${LIMITS.oauth_answer_bytes} bytes`);
    const body = await readAtMost(response.body, LIMITS.oauth_answer_bytes, tooLarge).catch((error: unknown) => {
      throw error === tooLarge ? error : unreachable(url, 'hung up before it had answered');
    });
    if (response.status === 429) throw unreachable(url, 'answered with HTTP 429, too many requests');
    return new Response(body.toString() || null, response);
  };
}

const codeText = (code: string): string => (/^[a-z_]{1,40}$/.test(code) ? code : 'an error');

const CLIENT_HINT = 'an operator must check client_id, and that client_secret names the secret that the issuer has now';

/** `step` is what was asked of the issuer. */
export function oauthFailure(issuer: string, step: string, error: unknown): StationError {
  if (error instanceof StationError) return error;
  if (error instanceof IssuerMismatchError)
    return new StationError('sign_in_failed', `${issuer} names another issuer in ${step}`, {
      hint: 'write the issuer exactly as its metadata does, with or without a final /',
    });
  if (error instanceof OAuthError && !['server_error', 'temporarily_unavailable'].includes(error.code))
    return new StationError('sign_in_failed', `${issuer} refused ${step} with ${codeText(error.code)}`, {
      hint: error.code === 'invalid_client' ? CLIENT_HINT : undefined,
    });
  return unreachable(new URL(issuer), `gave no usable answer to ${step}`);
}

export async function readMetadata(issuer: string, fetchFn: Fetch): Promise<AuthorizationServerMetadata> {
  const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn }).catch((error: unknown) => {
    throw oauthFailure(issuer, 'the request for its metadata', error);
  });
  if (metadata) return metadata;
  throw unreachable(new URL(issuer), 'publishes no OAuth or OpenID Connect metadata');
}

/** Registering for each sign-in would fill the provider with clients. A provider may drop one, so none is reused for long. */
const registered = new LRUCache<string, OAuthClient>({ max: LIMITS.identity_cache_entries, ttl: LIMITS.sign_in_ms });

async function register(
  metadata: AuthorizationServerMetadata,
  redirect_uri: string,
  scope: string | undefined,
  fetchFn: Fetch,
): Promise<OAuthClient> {
  const {
    issuer,
    registration_endpoint,
    grant_types_supported,
    token_endpoint_auth_methods_supported: methods,
  } = metadata;
  const key = JSON.stringify([issuer, redirect_uri, scope]);
  const known = registered.get(key);
  if (known) return known;
  const refusal = (why: string): StationError =>
    new StationError('sign_in_failed', `${issuer} ${why}`, {
      hint: `register a client there with the redirect address ${redirect_uri}, and name it as client_id (--client-id)`,
    });
  if (!registration_endpoint) throw refusal('does not let a client register itself');
  const clientMetadata = {
    client_name: 'Stationmaster',
    application_type: isLoopback(new URL(redirect_uri)) ? 'native' : 'web',
    redirect_uris: [redirect_uri],
    response_types: ['code'],
    grant_types: [
      'authorization_code',
      ...(grant_types_supported?.includes('refresh_token') === false ? [] : ['refresh_token']),
    ],
    token_endpoint_auth_method: ['none', 'client_secret_basic', 'client_secret_post'].find((one) =>
      methods?.includes(one),
    ),
  };
  const { client_id, client_secret, token_endpoint_auth_method } = await registerClient(issuer, {
    metadata,
    clientMetadata,
    scope,
    fetchFn,
  }).catch((error: unknown) => {
    throw error instanceof RegistrationRejectedError && error.status < 500
      ? refusal(`refused to register the station as a client, with HTTP ${error.status}`)
      : oauthFailure(issuer, 'the registration of a client', error);
  });
  const client = { client_id, client_secret, token_endpoint_auth_method };
  registered.set(key, client);
  return client;
}

/**
 * The client as a token request presents it. RFC 6749 has both parts of a Basic header form-encoded, which the SDK leaves out.
 * Some issuers do not decode them, so only what a decoding one would misread is encoded.
 */
export async function presentedClient(
  known: OAuthClient,
  { client_secret }: ClientSettings,
  { token_endpoint_auth_methods_supported: methods = [] }: AuthorizationServerMetadata,
): Promise<OAuthClient> {
  const client = client_secret ? { ...known, client_secret: await readSecret(client_secret) } : known;
  if (selectClientAuthMethod(client, methods) !== 'client_secret_basic') return client;
  return {
    ...client,
    client_id: client.client_id.replace(/[%+:]/g, encodeURIComponent),
    client_secret: client.client_secret?.replace(/[%+]/g, encodeURIComponent),
  };
}

export async function beginFlow(
  metadata: AuthorizationServerMetadata,
  { client_id }: ClientSettings,
  { redirect_uri, scopes, resource }: Pick<Flow, 'redirect_uri' | 'resource'> & { scopes: string[] },
  fetchFn: Fetch,
): Promise<Flow> {
  const scope = scopes.join(' ') || undefined;
  const client = client_id === undefined ? await register(metadata, redirect_uri, scope, fetchFn) : { client_id };
  const state = randomBytes(32).toString('base64url');
  const asked = { metadata, clientInformation: client, redirectUrl: redirect_uri, scope, state, resource };
  const { authorizationUrl, codeVerifier } = await startAuthorization(metadata.issuer, asked).catch(() => {
    throw new StationError('sign_in_failed', `${metadata.issuer} does not offer the authorization code flow with PKCE`);
  });
  return { url: authorizationUrl.href, state, verifier: codeVerifier, redirect_uri, resource, metadata, client };
}

/** `answer` is the query with which the browser came back. */
export async function finishFlow(
  flow: Flow,
  settings: ClientSettings,
  answer: URLSearchParams,
  fetchFn: Fetch,
): Promise<TokenResponse> {
  const { metadata, redirect_uri: redirectUri, verifier: codeVerifier, resource } = flow;
  const { issuer } = metadata;
  const [authorizationCode, iss] = [answer.get('code'), answer.get('iss') ?? undefined];
  if (answer.get('state') !== flow.state)
    throw new StationError('sign_in_failed', 'this answer belongs to another sign-in');
  try {
    validateAuthorizationResponseIssuer({ iss, expectedIssuer: issuer, issParameterSupported: false });
    if (!authorizationCode)
      throw new StationError(
        'sign_in_failed',
        `${issuer} ended the sign-in with ${codeText(answer.get('error') ?? '')}`,
      );
    const clientInformation = await presentedClient(flow.client, settings, metadata);
    return await exchangeAuthorization(issuer, {
      metadata,
      clientInformation,
      authorizationCode,
      iss,
      codeVerifier,
      redirectUri,
      resource,
      fetchFn,
    });
  } catch (error) {
    throw oauthFailure(issuer, 'the sign-in', error);
  }
}
