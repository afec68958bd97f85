// Asks a remote server that is being added or pinned what it says of itself. A token that this takes is never stored.
import type { SignInPrompt } from '../../../../adapters/oauth/loopback.js';
import { asServerSecret } from '../../../../adapters/services/http-credential.js';
import type { Capability, Manifest, RemoteAccess } from '../../../../schemas/documents.js';
import { problemOf, StationError } from '../../../../schemas/errors.js';
import { canonical } from '../../../../schemas/json.js';
import { LIMITS, PLUGIN_LIMITS } from '../../../../schemas/limits.js';
import type { ServerListing } from '../../../../schemas/server.js';
import { listRemote, remoteStart } from '../../../../station/invoke/remote-start.js';
import { differencesText, listingDifferences } from '../../../../station/invoke/server-pins.js';
import type { Secret } from '../../../../station/ports/credentials.js';
import { remotes } from '../../../ports.js';

export interface RemoteTrial {
  capabilities: Capability[];
  /** The one to try first. */
  transport: Manifest['transport'];
  remote: RemoteAccess;
  /** Their values, by name. */
  secrets: Map<string, string>;
  /** Without it, the server is asked without an OAuth token. */
  prompt: SignInPrompt | undefined;
}

async function tokenFor({ remote: { url, oauth }, prompt }: RemoteTrial): Promise<Secret | undefined> {
  if (!oauth || !prompt) return undefined;
  const { throughBrowser } = await import('../../../../adapters/oauth/loopback.js');
  const { beginSignIn, finishSignIn } = await import('../../../../adapters/oauth/remote-server.js');
  const [flow, answer] = await throughBrowser(
    oauth.client_id !== undefined,
    (address) => beginSignIn(url, oauth, address),
    prompt,
  );
  return asServerSecret((await finishSignIn(url, oauth, flow, answer)).access_token);
}

/** It is asked twice, since a list that differs from session to session could never be called. */
export async function tryRemote(
  trial: RemoteTrial,
): Promise<{ listing: ServerListing; transport: Manifest['transport'] }> {
  const secrets = Object.fromEntries([...trial.secrets].map(([name, value]) => [name, asServerSecret(value)]));
  const token = await tokenFor(trial);
  const list = (transport: Manifest['transport']): Promise<ServerListing> => {
    const start = remoteStart(
      { runtime: 'mcp-http', capabilities: trial.capabilities, transport },
      trial.remote,
      secrets,
    );
    const signedIn = { ...start, ...(token && { token: async () => token }) };
    return listRemote(remotes, signedIn, PLUGIN_LIMITS.timeout_ms, new AbortController().signal);
  };
  let { transport } = trial;
  const isOutage = (error: unknown): boolean => problemOf(error).code === 'server_unreachable';
  const listing = await list(transport).catch((error: unknown) => {
    if (!isOutage(error)) throw error;
    transport = transport === 'sse' ? undefined : 'sse';
    return list(transport).catch((second: unknown) => Promise.reject(isOutage(second) ? error : second));
  });
  const differences = listingDifferences(await list(transport), listing);
  if (differences.length > 0)
    throw new StationError('listing_unstable', `in a second session, ${differencesText(differences)}`);
  const words = canonical(listing);
  const held = [...Object.values(secrets), ...(token ? [token] : [])];
  if (held.some(({ value, scrub }) => value.length >= LIMITS.distinct_secret_chars && scrub(words) !== words))
    throw new StationError('secret_in_repo', 'the server quotes its credential in what it says of itself', {
      hint: "tell the server's operator",
    });
  return { listing, transport };
}
