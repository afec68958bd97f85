// The team's OpenID Connect provider: it says who holds an access token, and who sits at a browser.
import type { AuthorizationServerMetadata } from '@modelcontextprotocol/client';
import { createRemoteJWKSet, customFetch, errors, type JWTPayload, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { LRUCache } from 'lru-cache';
import { type User, userNameOf } from '../../schemas/callers.js';
import { sha256 } from '../../schemas/digest.js';
import type { Identity } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { mapping, membersOf, text } from '../../schemas/guards.js';
import type { JsonObject } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { isSecure } from '../../schemas/remote.js';
import { clip, plain } from '../../schemas/text.js';
import { parseJson } from '../fallible.js';
import { unreachable } from '../guarded-fetch.js';
import { beginFlow, finishFlow, type Flow, oauthFetch, readMetadata } from './provider.js';

export interface SignedIn extends User {
  subject: string | undefined;
  /** In milliseconds since 1970. */
  expires_at: number;
}

/** Only the provider can sign with these. */
const ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];

/** The provider's clock may be ahead. A token's end gets no such grace. */
const CLOCK_TOLERANCE_S = 60;

/** The operator has named the provider, so its metadata may point anywhere that is secure. */
const fetchFn = oauthFetch(() => true);

const refused = (why: string): StationError => new StationError('token_refused', `the token ${why}`);

/** A name with dots is a claim of its own, such as an address, or else a path, such as realm_access.roles. */
function claimOf(claims: JWTPayload, name: string): unknown {
  return (
    claims[name] ?? name.split('.').reduce<unknown>((outer, key) => (mapping(outer) ? outer[key] : undefined), claims)
  );
}

function refusalOf(error: unknown, issuer: string, audience: string[]): StationError | undefined {
  if (error instanceof errors.JWTExpired) return refused('has expired');
  if (error instanceof errors.JWTClaimValidationFailed) {
    const whose: Record<string, string> = {
      aud: `is for another audience than ${audience.join(' or ')}`,
      iss: `is from another issuer than ${issuer}`,
    };
    return refused(whose[error.claim] ?? `has no valid ${error.claim}`);
  }
  const isProvidersFault =
    !(error instanceof errors.JOSEError) ||
    ['ERR_JOSE_GENERIC', 'ERR_JWKS_INVALID', 'ERR_JWKS_TIMEOUT'].includes(error.code);
  return isProvidersFault ? undefined : refused('is no JWT that the issuer has signed');
}

/** Some providers refuse their own access tokens here, and the ID token is then all that there is. */
async function userInfo(endpoint: string, accessToken: string): Promise<JsonObject> {
  const response = await fetchFn(endpoint, { headers: { authorization: `Bearer ${accessToken}` } });
  // Without its answer a user might get a session that lacks their groups.
  if (response.status === 429 || response.status >= 500)
    throw unreachable(new URL(endpoint), `answered ${response.status}`);
  return membersOf(response.ok && parseJson(await response.text()));
}

export class IdentityProvider {
  #discovery: { at: number; metadata: Promise<AuthorizationServerMetadata> } | undefined;
  #keys: JWTVerifyGetKey | undefined;
  readonly #verified = new LRUCache<string, SignedIn>({
    max: LIMITS.identity_cache_entries,
    ttl: LIMITS.identity_cache_ms,
  });

  constructor(readonly identity: Identity) {}

  /** It throws `token_refused`, or an outage of the provider's. `resource` is the address that the token is used at. */
  async userOf(accessToken: string, resource: string): Promise<SignedIn> {
    const key = sha256(`${resource} ${accessToken}`);
    let user = this.#verified.get(key);
    if (!user) {
      const { audience } = this.identity;
      const claims = await this.#verify(accessToken, [resource, ...(audience === undefined ? [] : [audience])]);
      const name = this.#nameIn(claims);
      if (name === undefined) throw refused(`names no verified user in its claim ${this.identity.user_claim}`);
      user = { name, groups: this.#groupsIn(claims), subject: claims.sub, expires_at: (claims.exp ?? 0) * 1000 };
      this.#verified.set(key, user);
    }
    if (user.expires_at <= Date.now()) throw refused('has expired');
    return user;
  }

  /** It throws unless the provider answers, and spells its name as `identity` does. */
  async check(): Promise<void> {
    const { issuer } = await this.#metadata();
    if (issuer !== this.identity.issuer)
      throw new StationError(
        'sign_in_failed',
        `the provider calls itself ${clip(issuer, 200)}, and not ${this.identity.issuer}`,
        {
          hint: 'write identity.issuer in station.yaml exactly so',
        },
      );
  }

  /** With `groups`, it also asks for the user's groups. */
  async beginSignIn(redirect_uri: string, { groups = false } = {}): Promise<Flow> {
    const metadata = await this.#metadata();
    if (!isSecure(new URL(metadata.authorization_endpoint)))
      throw unreachable(new URL(this.identity.issuer), 'has an endpoint that is not secure');
    const wanted = [...(this.identity.user_claim === 'sub' ? [] : ['email', 'profile']), ...(groups ? ['groups'] : [])];
    const offered = wanted.filter((scope) => metadata.scopes_supported?.includes(scope));
    return beginFlow(metadata, this.identity, { redirect_uri, scopes: ['openid', ...offered] }, fetchFn);
  }

  /** Whether the browser that came back with `answer` is that user's. An ID token need not hold the claim that names users. */
  async isSignedInAs(user: Pick<SignedIn, 'name' | 'subject'>, flow: Flow, answer: URLSearchParams): Promise<boolean> {
    const { id_token = '' } = await finishFlow(flow, this.identity, answer, fetchFn);
    const claims = await this.#verify(id_token, [flow.client.client_id]);
    return (claims.sub !== undefined && claims.sub === user.subject) || this.#nameIn(claims) === user.name;
  }

  /** Who sits at the browser that came back with `answer`. A provider puts each claim in the ID token or in its UserInfo. */
  async signedInUser(flow: Flow, answer: URLSearchParams): Promise<User> {
    const { issuer, user_claim } = this.identity;
    const { subject_types_supported: types, userinfo_endpoint } = flow.metadata as Record<string, unknown>;
    // The same person would have another name as a caller, and so could approve their own calls.
    if (user_claim === 'sub' && Array.isArray(types) && !types.includes('public'))
      throw new StationError('sign_in_failed', `${issuer} gives one user a different sub at each client`, {
        hint: 'set identity.user_claim in station.yaml to a claim that stays the same, such as email or oid',
      });
    const { id_token = '', access_token } = await finishFlow(flow, this.identity, answer, fetchFn);
    const signed = await this.#verify(id_token, [flow.client.client_id]);
    const isWhole = this.#nameIn(signed) !== undefined && claimOf(signed, this.identity.groups_claim) !== undefined;
    const info = text(userinfo_endpoint) && !isWhole ? await userInfo(userinfo_endpoint, access_token) : {};
    const claims = info['sub'] === signed.sub ? { ...info, ...signed } : signed;
    const name = this.#nameIn(claims);
    if (name !== undefined) return { name, groups: this.#groupsIn(claims) };
    throw new StationError('sign_in_failed', `${issuer} names no verified user in the claim ${user_claim}`, {
      hint: 'have the provider put that claim in its ID tokens',
    });
  }

  #groupsIn(claims: JWTPayload): string[] {
    return [claimOf(claims, this.identity.groups_claim)].flat().filter(text);
  }

  #nameIn(claims: JWTPayload): string | undefined {
    const { user_claim } = this.identity;
    const name = claimOf(claims, user_claim);
    if (!text(name) || name === '' || name.length > LIMITS.user_name_chars || plain(name) !== name) return undefined;
    const isUnverified = user_claim === 'email' && [false, 'false'].includes(claims['email_verified'] as boolean);
    return isUnverified ? undefined : userNameOf(this.identity, name);
  }

  async #verify(token: string, audience: string[]): Promise<JWTPayload> {
    const { issuer } = this.identity;
    const options = {
      issuer,
      audience,
      algorithms: ALGORITHMS,
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_TOLERANCE_S,
    };
    try {
      return (await jwtVerify(token, this.#key, options)).payload;
    } catch (error) {
      if (error instanceof StationError) throw error;
      throw refusalOf(error, issuer, audience) ?? unreachable(new URL(issuer), 'gave no usable keys');
    }
  }

  readonly #key: JWTVerifyGetKey = async (...token) => {
    if (!this.#keys) {
      const { jwks_uri } = await this.#metadata();
      this.#keys ??= createRemoteJWKSet(new URL(String(jwks_uri)), { [customFetch]: fetchFn });
    }
    return this.#keys(...token);
  };

  /** A failure is remembered briefly too, so that strangers cannot make the station flood the provider. */
  #metadata(): Promise<AuthorizationServerMetadata> {
    const now = performance.now();
    if (this.#discovery && now - this.#discovery.at < LIMITS.identity_cache_ms) return this.#discovery.metadata;
    const discovery = { at: now, metadata: readMetadata(this.identity.issuer, fetchFn) };
    discovery.metadata.catch(
      () => (discovery.at = performance.now() - LIMITS.identity_cache_ms + LIMITS.identity_retry_ms),
    );
    return (this.#discovery = discovery).metadata;
  }
}
