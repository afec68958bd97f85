// Who sits at a browser. A session is a secret that the page keeps and sends in a header. It is no cookie, since a browser
// would send that to every other port of the same host. Sessions are in memory, so no backup holds one.
import { LRUCache } from 'lru-cache';
import type { IdentityProvider } from '../../../adapters/oauth/identity-provider.js';
import type { Flow } from '../../../adapters/oauth/provider.js';
import type { Ledger } from '../../../reconciler/ledger/ledger.js';
import { samePeople, type User } from '../../../schemas/callers.js';
import type { Identity } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { isSecure } from '../../../schemas/remote.js';
import { type Role, ROLES, rolesOf } from '../../../schemas/ui-access.js';
import { type Asker, callerOf } from '../../owner/context.js';
import { randomId } from '../sign-in/links.js';

interface Session {
  asker: Asker;
  /** Absent for whoever opened a link. */
  user?: User & { identity: Identity };
}

/** The person behind one request, with the roles that they have at this moment. */
export interface Visitor {
  session: string;
  asker: Asker;
  roles: readonly Role[];
}

export class Sessions {
  readonly #sessions = new LRUCache<string, Session>({ ttl: LIMITS.ui_session_ms, ttlAutopurge: true });
  readonly #links = new LRUCache<string, Asker>({ max: LIMITS.sign_in_steps, ttl: LIMITS.sign_in_ms });
  /** By a secret that only the browser which began the sign-in has. */
  readonly #signIns = new LRUCache<string, { flow: Flow; provider: IdentityProvider }>({
    max: LIMITS.sign_in_steps,
    ttl: LIMITS.sign_in_ms,
  });
  #provider: IdentityProvider | undefined;

  /** `url` is the page's address. */
  constructor(
    private readonly ledger: Ledger,
    private readonly url: string,
  ) {}

  /** The secret is in the fragment, which no proxy logs and no link preview sends. */
  link(asker: Asker): { url: string; expires_at: string } {
    this.#requireSecure();
    const secret = randomId();
    this.#links.set(secret, asker);
    return { url: `${this.url}#/link/${secret}`, expires_at: new Date(Date.now() + LIMITS.sign_in_ms).toISOString() };
  }

  openLink(secret: string): string {
    const asker = this.#links.get(secret);
    if (!asker)
      throw new StationError('session_missing', 'this link has been used, or has expired', {
        hint: 'get a new one with `station ui`',
      });
    this.#links.delete(secret);
    return this.#begin({ asker });
  }

  get hasProvider(): boolean {
    return Boolean(this.ledger.uiAccess.get());
  }

  async beginSignIn(): Promise<{ url: string; secret: string }> {
    this.#requireSecure();
    const identity = this.ledger.uiAccess.get()?.identity;
    if (!identity)
      throw new StationError('sign_in_failed', 'this station has no identity provider', {
        hint: 'get a link with `station ui`',
      });
    const { IdentityProvider } = await import('../../../adapters/oauth/identity-provider.js');
    if (!this.#provider || !same(this.#provider.identity, identity)) this.#provider = new IdentityProvider(identity);
    const [provider, secret] = [this.#provider, randomId()];
    const flow = await provider.beginSignIn(this.url, { groups: true });
    this.#signIns.set(secret, { flow, provider });
    return { url: flow.url, secret };
  }

  /** `answer` is the query with which the browser came back. */
  async finishSignIn(secret: string, answer: string): Promise<string> {
    const begun = this.#signIns.get(secret);
    if (!begun)
      throw new StationError('sign_in_failed', 'this sign-in took too long, or was begun in another browser', {
        hint: `sign in again, starting at ${this.url}`,
      });
    this.#signIns.delete(secret);
    const user = await begun.provider.signedInUser(begun.flow, new URLSearchParams(answer));
    return this.#begin({
      asker: { via: 'user', name: user.name },
      user: { ...user, identity: begun.provider.identity },
    });
  }

  /** Whoever made a link could run every command in the home, so its session has every role. */
  visitor(authorization = ''): Visitor {
    const session = /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '';
    const { asker, user } = this.#sessions.get(session) ?? {};
    if (asker && !user) return { session, asker, roles: ROLES };
    const access = user && this.ledger.uiAccess.get();
    if (asker && access && samePeople(user.identity, access.identity))
      return { session, asker, roles: rolesOf(access, user) };
    this.end(session);
    throw new StationError('session_missing', 'this browser is not signed in, or its session has ended');
  }

  end(session: string): void {
    this.#sessions.delete(session);
  }

  #begin(session: Session): string {
    const own = [...this.#sessions].filter(([, other]) => callerOf(other) === callerOf(session));
    for (const [leastUsed] of own.slice(LIMITS.ui_sessions_each - 1)) this.end(leastUsed);
    const secret = randomId();
    this.#sessions.set(secret, session);
    return secret;
  }

  #requireSecure(): void {
    if (!isSecure(new URL(this.url)))
      throw new StationError('ui_unavailable', `a session at ${this.url} would cross the network unencrypted`, {
        hint: 'put TLS in front of the daemon and give `station serve` that --url, or listen on loopback',
      });
  }
}
