// Who a request to /mcp/ENVIRONMENT is from: the holder of one of the station's tokens, or a user of the identity provider.
import type { IdentityProvider, SignedIn } from '../../../adapters/oauth/identity-provider.js';
import { admits, holderOf, keepsUsers } from '../../../schemas/callers.js';
import { hashOf } from '../../../schemas/digest.js';
import type { Identity } from '../../../schemas/documents.js';
import { problemOf } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { anyIdentity } from '../../../station/registry/identity.js';
import type { Asker } from '../../owner/context.js';
import type { Owner } from '../../owner/owner.js';
import { isExpired, type Placement, type StoredToken, TOKEN_PREFIX } from '../../owner/tokens.js';
import { METADATA_PATH, type RouteAnswer } from '../http.js';

/** One caller, in one environment. */
export interface Admitted extends Placement {
  /** The same for all requests of that caller there. It also names the caller's private allocations. */
  key: string;
  asker: Asker;
  environment: string;
  /** Where the caller was told to reach the station. */
  url: string;
  user?: SignedIn & { identity: Identity };
  /** When a token of the station's ends, in milliseconds since 1970. */
  expires_at?: number;
  /** Whether the same credential would still be admitted, as far as the station decides that. */
  isAllowed(): boolean;
}

export class Admission {
  #provider: IdentityProvider | undefined;

  /** `url` is where callers reach the daemon. */
  constructor(
    private readonly owner: Owner,
    private readonly url: string,
  ) {}

  async providerOf(identity: Identity): Promise<IdentityProvider> {
    const { IdentityProvider } = await import('../../../adapters/oauth/identity-provider.js');
    if (!this.#provider || !same(this.#provider.identity, identity)) this.#provider = new IdentityProvider(identity);
    return this.#provider;
  }

  /** RFC 9728. It is the same for any name, so that nobody learns which environments there are. */
  metadata(environment: string): RouteAnswer {
    const identity = this.#identityFor(environment);
    if (!identity)
      return { status: 404, body: 'no environment has landed with an identity provider: see `station status`' };
    const metadata = {
      resource: `${this.url}/mcp/${environment}`,
      authorization_servers: [identity.issuer],
      bearer_methods_supported: ['header'],
      ...(identity.scopes.length > 0 && { scopes_supported: identity.scopes }),
    };
    return { status: 200, body: JSON.stringify(metadata), headers: { 'content-type': 'application/json' } };
  }

  async admit(environment: string, authorization = ''): Promise<Admitted | RouteAnswer> {
    const secret = /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '';
    const token = this.owner.tokens.find(secret);
    const identity = this.#identityFor(environment);
    if (token?.environment === environment)
      return isExpired(token)
        ? this.#challenge(environment, `the token expired at ${token.expires}`)
        : this.#tokenHolder(token);
    if (identity && secret && !secret.startsWith(TOKEN_PREFIX)) return this.#user(environment, identity, secret);
    const needs = identity ? 'a sign-in, or a token' : 'a token';
    return this.#challenge(environment, `this needs ${needs} for the environment: station mcp-token create`);
  }

  #identityFor(id: string): Identity | undefined {
    const { environments, store } = this.owner.station;
    return environments.get(id)?.identity ?? anyIdentity(store);
  }

  #challenge(environment: string, body: string): RouteAnswer {
    const identity = this.#identityFor(environment);
    const scope = identity?.scopes.length ? `, scope="${identity.scopes.join(' ')}"` : '';
    const where = identity ? ` resource_metadata="${this.url}${METADATA_PATH}/mcp/${environment}"${scope}` : '';
    return { status: 401, body, headers: { 'www-authenticate': `Bearer${where}` } };
  }

  #tokenHolder(token: StoredToken): Admitted {
    const { name, environment, allocation, workspace, url, created, expires, sha256 } = token;
    return {
      key: `${name}-${hashOf(created).slice(0, 8)}`,
      asker: { via: 'token', name },
      environment,
      allocation,
      workspace,
      url: url.replace(/\/mcp\/[^/]*$/, ''),
      expires_at: expires === undefined ? undefined : Date.parse(expires),
      isAllowed: () => !isExpired(token) && this.owner.tokens.all().some((one) => one.sha256 === sha256),
    };
  }

  async #user(environment: string, identity: Identity, accessToken: string): Promise<Admitted | RouteAnswer> {
    let user: SignedIn;
    try {
      user = await (await this.providerOf(identity)).userOf(accessToken, `${this.url}/mcp/${environment}`);
    } catch (error) {
      const { code, message } = problemOf(error);
      if (code === 'token_refused') return this.#challenge(environment, message);
      if (code === 'internal') throw error;
      return { status: 503, body: `the token cannot be checked: ${message}`, headers: { 'retry-after': '5' } };
    }
    const isAllowed = (): boolean => {
      const now = this.owner.station.environments.get(environment);
      return now !== undefined && keepsUsers(identity, now.identity) && admits(now, user);
    };
    if (!isAllowed())
      return { status: 403, body: `neither ${user.name} nor a group of theirs is among the callers of ${environment}` };
    return {
      key: `user-${hashOf([environment, holderOf(`user:${user.name}`, identity)]).slice(0, 24)}`,
      asker: { via: 'user', name: user.name },
      environment,
      allocation: null,
      workspace: null,
      url: this.url,
      user: { ...user, identity },
      isAllowed,
    };
  }
}
