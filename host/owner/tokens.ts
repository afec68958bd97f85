// A token lets one caller use the tools of one environment over HTTP. Only its digest is kept.
import { randomBytes } from 'node:crypto';
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { clip } from '../../schemas/text.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';

/** Where a connection's calls act: in the named allocation, or in a private one that starts as `workspace`, or empty. */
export interface Placement {
  allocation: string | null;
  workspace: string | null;
}

interface TokenRequest extends Placement {
  name: string;
  environment: string;
  /** Where the caller reaches the environment. */
  url: string;
  /** Without it, the token lasts until it is revoked. */
  expires?: string;
  by: string;
}

export type StoredToken = TokenRequest & { created: string; sha256: string };

export const TOKEN_PREFIX = 'station_';

export const isExpired = ({ expires }: Pick<StoredToken, 'expires'>): boolean =>
  expires !== undefined && !(Date.parse(expires) > Date.now());

export class Tokens {
  readonly #stored: Setting<StoredToken[]>;

  constructor(private readonly store: Store) {
    this.#stored = new Setting(store, 'mcp_tokens');
  }

  all(): StoredToken[] {
    return this.store.remembered('tokens', () => this.#stored.get() ?? []);
  }

  /** Compares digests, so timing reveals nothing about a secret. */
  find(secret: string): StoredToken | undefined {
    const digest = sha256(secret);
    return this.all().find((token) => token.sha256 === digest);
  }

  /** Returns the secret. It is not stored, so it cannot be shown again. */
  create(request: TokenRequest): string {
    const { name, environment } = request;
    if (!/^[a-z0-9][\w.-]{0,39}$/i.test(name)) {
      const hint = 'use up to 40 letters, digits and . _ -, starting with a letter or digit';
      throw new StationError('usage', `${clip(name, 200)} cannot name a token`, { hint });
    }
    // An expired token can be renewed, so that its holder keeps their sign-ins.
    const others = this.all().filter(
      (one) => !(one.name === name && one.environment === environment && isExpired(one)),
    );
    if (others.some((token) => token.name === name))
      throw new StationError('token_exists', `there is already a token named ${name}`);
    if (isExpired(request)) throw new StationError('usage', `${request.expires} is not in the future`);
    const secret = `${TOKEN_PREFIX}${randomBytes(32).toString('base64url')}`;
    this.#stored.set([...others, { ...request, created: new Date().toISOString(), sha256: sha256(secret) }]);
    return secret;
  }

  revoke(name: string): void {
    const all = this.all();
    const rest = all.filter((token) => token.name !== name);
    if (rest.length === all.length)
      throw new StationError('token_unknown', `there is no token named ${clip(name, 200)}`);
    this.#stored.set(rest);
  }
}
