// Secrets, and the credentials that callers have given.
import type { Holder } from '../../schemas/callers.js';
import type { OAuthSettings } from '../../schemas/documents.js';

export interface Secret {
  value: string;
  scrub: (text: string) => string;
}

export interface OAuthClient {
  client_id: string;
  /** Only that of a client which the station registered itself. Any other is read from where the grant says. */
  client_secret?: string;
  token_endpoint_auth_method?: string;
}

/** One sign-in, with all that its refresh needs. */
export interface OAuthTokens {
  access_token: string;
  refresh_token?: string;
  /** In milliseconds since 1970. */
  expires_at?: number;
  resource: string;
  client: OAuthClient;
  token_endpoint: string;
  auth_methods?: string[];
}

/** It has either `secret` or `tokens`. */
export interface StoredCredential {
  plugin: string;
  holder: Holder;
  name: string;
  updated_at: string;
  /** When a collection first found that nothing asks for it. */
  unused_since?: string;
  secret?: string;
  tokens?: OAuthTokens;
}

export interface CredentialPorts {
  /** By id. They lie outside the database, so that no backup or log of it holds one. */
  files: {
    all(): ReadonlyMap<string, StoredCredential>;
    get(id: string): StoredCredential | undefined;
    set(id: string, credential: StoredCredential): void;
    remove(id: string): void;
  };
  secretOf: (value: string) => Secret;
  /** Gives undefined if the sign-in is over for good, and throws at an outage. */
  refresh: (url: string, settings: OAuthSettings, tokens: OAuthTokens) => Promise<OAuthTokens | undefined>;
}
