// K11. The credentials that callers and operators have given for MCP servers. Each is found only under what it was given for:
// the plugin, its package or address, and for OAuth the issuer, client and scopes. So no change in git can send one elsewhere.
import { type Holder, LOCAL, SHARED } from '../../schemas/callers.js';
import { hashOf } from '../../schemas/digest.js';
import type { Grant, OAuthSettings } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { callerSecrets } from '../../schemas/remote.js';
import { Turns } from '../../schemas/semaphore.js';
import type { CredentialPorts, OAuthTokens, Secret, StoredCredential } from '../ports/credentials.js';
import type { Ports } from '../ports/ports.js';
import type { Registry, Serving } from '../registry/registry.js';
import { secretsOf } from './server-start.js';

/** A generation, and the grant that it runs under. */
export type CredentialUse = Pick<Serving, 'manifest' | 'generation' | 'grant'>;

/** What can be told of a credential without giving it away. */
export interface Login extends Pick<StoredCredential, 'plugin' | 'name' | 'updated_at'> {
  caller: string;
  /** False if the plugin, its address, its grant or the identity provider has changed so that nothing asks for it. */
  in_use: boolean;
}

/** The name under which OAuth tokens are kept. No secret can have it. */
const OAUTH = 'OAuth tokens';

export const accountOf = ({ account }: OAuthSettings, holder: Holder): Holder =>
  account === 'shared' ? SHARED : holder;

export function signInRequired(plugin: string, { caller }: Holder, why: string): StationError {
  const command = `station login ${plugin}${caller === LOCAL.caller || caller === SHARED.caller ? '' : ` --caller ${caller}`}`;
  const who = caller === SHARED.caller ? 'an operator must run' : 'run';
  const hint = caller.startsWith('user:')
    ? 'open the link that the client was given'
    : `${who} \`${command}\` on the station`;
  return new StationError('sign_in_required', `${plugin} needs a sign-in: ${why}`, { hint });
}

export class Credentials {
  /** A refresh token may work only once, so two calls must not both use it. */
  readonly #refreshes = new Turns();

  constructor(
    private readonly registry: Registry,
    private readonly ports: Pick<Ports, 'credentials' | 'readSecret'>,
    /** The realms of the users that can call now. */
    private readonly realms: () => string[],
  ) {}

  get #kept(): CredentialPorts {
    if (this.ports.credentials) return this.ports.credentials;
    throw new StationError('service_unavailable', 'no credentials are kept here');
  }

  #id({ manifest, generation, grant }: CredentialUse, holder: Holder, name: string): string {
    const { issuer, client_id, scopes } = (name === OAUTH && grant.remote?.oauth) || {};
    const lineage = this.registry.lineage(manifest, generation);
    return hashOf([manifest.id, lineage, holder, name, { issuer, client_id, scopes }]);
  }

  #save(use: CredentialUse, holder: Holder, name: string, value: Pick<StoredCredential, 'secret' | 'tokens'>): void {
    const credential = { plugin: use.manifest.id, holder, name, updated_at: new Date().toISOString(), ...value };
    this.#kept.files.set(this.#id(use, holder, name), credential);
  }

  /** Without a holder, a secret that each caller gives is a placeholder. */
  async secrets(use: CredentialUse, sources: Grant['secrets'], holder?: Holder): Promise<Record<string, Secret>> {
    const secrets = await secretsOf(sources, this.ports.readSecret, use.manifest.run);
    if (!holder) return secrets;
    for (const name of callerSecrets({ secrets: sources })) {
      const value = this.#kept.files.get(this.#id(use, holder, name))?.secret;
      if (value === undefined) throw signInRequired(use.manifest.id, holder, `${holder.caller} has not given ${name}`);
      secrets[name] = this.#kept.secretOf(value);
    }
    return secrets;
  }

  /** It saves all of the grant's per-caller secrets, or none. */
  saveSecrets(use: CredentialUse, holder: Holder, values: Map<string, string>): void {
    const given = callerSecrets(use.grant).map((name) => [name, values.get(name)?.trim() ?? ''] as const);
    const [invalid] =
      given.find(([, value]) => !/^[ -~]+$/.test(value) || value.length > LIMITS.service_secret_chars) ?? [];
    if (invalid !== undefined)
      throw new StationError(
        'sign_in_failed',
        `${invalid} must be one line of at most ${LIMITS.service_secret_chars} ASCII characters`,
      );
    for (const [name, secret] of given) this.#save(use, holder, name, { secret });
  }

  saveTokens(use: CredentialUse, account: Holder, tokens: OAuthTokens): void {
    this.#save(use, account, OAUTH, { tokens });
  }

  /** Refreshes the token if it is about to expire, or is the one that the server has `refused`. */
  accessToken(use: CredentialUse, account: Holder, refused?: string): Promise<Secret> {
    const { files, refresh, secretOf } = this.#kept;
    const { manifest, grant } = use;
    const id = this.#id(use, account, OAUTH);
    return this.#refreshes.run(id, async () => {
      const tokens = files.get(id)?.tokens;
      const who = account === SHARED ? 'the shared account' : account.caller;
      if (!tokens || !grant.remote?.oauth) throw signInRequired(manifest.id, account, `${who} has not signed in`);
      const margin = tokens.refresh_token === undefined ? 0 : LIMITS.oauth_refresh_ms;
      const isFresh = Date.now() + margin < (tokens.expires_at ?? Infinity);
      if (isFresh && tokens.access_token !== refused) return secretOf(tokens.access_token);
      const renewed = await refresh(grant.remote.url, grant.remote.oauth, tokens);
      // A sign-out or a new sign-in that came meanwhile stands.
      if (files.get(id)?.tokens === tokens) {
        if (renewed) this.saveTokens(use, account, renewed);
        else files.remove(id);
      }
      const now = files.get(id)?.tokens;
      if (!now) throw signInRequired(manifest.id, account, `the sign-in of ${who} has ended`);
      return secretOf(now.access_token);
    });
  }

  #all(): { id: string; holder: Holder; login: Login }[] {
    const realms = ['', ...this.realms()];
    return [...this.#kept.files.all()].map(([id, { plugin, holder, name, updated_at }]) => {
      const use = this.registry.serving(plugin);
      const oauth = use?.grant.remote?.oauth;
      const asked =
        name === OAUTH
          ? oauth && (oauth.account === 'shared') === (holder.caller === SHARED.caller)
          : use?.grant.secrets[name]?.per_caller;
      const in_use = Boolean(use && asked && realms.includes(holder.realm) && this.#id(use, holder, name) === id);
      return { id, holder, login: { plugin, caller: holder.caller, name, updated_at, in_use } };
    });
  }

  /** For taking them out of what is about to leave the station. */
  everySecret(): Secret[] {
    const { files, secretOf } = this.#kept;
    return [...files.all().values()].flatMap(({ secret, tokens }) =>
      [secret, tokens?.access_token, tokens?.refresh_token].flatMap((value) => (value ? secretOf(value) : [])),
    );
  }

  list(): Login[] {
    const key = ({ plugin, caller, name }: Login): string => `${plugin} ${caller} ${name}`;
    return this.#all()
      .map(({ login }) => login)
      .sort((a, b) => (key(a) < key(b) ? -1 : 1));
  }

  /** One that nothing asks for is kept for a while, since a revert may ask for it again. Gives how many are due to go. */
  collect(now: string, cutoff: string, dryRun: boolean): number {
    const { files } = this.#kept;
    let due = 0;
    for (const { id, login } of this.#all()) {
      const stored = files.get(id);
      const unused_since = login.in_use ? undefined : (stored?.unused_since ?? now);
      const isDue = unused_since !== undefined && unused_since <= cutoff;
      if (isDue) due++;
      if (dryRun || !stored) continue;
      if (isDue) files.remove(id);
      else if (unused_since !== stored.unused_since) files.set(id, { ...stored, unused_since });
    }
    return due;
  }

  matching(matches: (login: Login, holder: Holder) => boolean): Login[] {
    return this.#all().flatMap(({ login, holder }) => (matches(login, holder) ? login : []));
  }

  /** Gives those that it removed. */
  forget(matches: (login: Login, holder: Holder) => boolean): Login[] {
    const found = this.#all().filter(({ login, holder }) => matches(login, holder));
    for (const { id } of found) this.#kept.files.remove(id);
    return found.map(({ login }) => login);
  }
}
