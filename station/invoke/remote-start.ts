// What the documents say of how a session with a remote server starts. Calls, admission, checks and `station add` share it.
import { unlessAborted, outlasts } from '../../schemas/abort.js';
import type { Holder } from '../../schemas/callers.js';
import type { Manifest, RemoteAccess } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { HEADER_SECRET, secretsIn } from '../../schemas/remote.js';
import type { ServerListing } from '../../schemas/server.js';
import type { Secret } from '../ports/credentials.js';
import type { Remotes, RemoteStart } from '../ports/mcp.js';
import { accountOf, type Credentials, type CredentialUse } from './credentials.js';
import { clientFeaturesOf, scrubberOf } from './server-start.js';

/** A header is left out if `secrets` lacks one that it holds. Only the grant says where a session goes. */
export function remoteStart(
  manifest: Pick<Manifest, 'runtime' | 'capabilities' | 'server' | 'transport'>,
  { url, headers }: RemoteAccess,
  secrets: Record<string, Secret>,
): RemoteStart {
  const filled = Object.entries(headers)
    .filter(([, text]) => secretsIn(text).every((name) => Object.hasOwn(secrets, name)))
    .map(
      ([header, text]) =>
        [header, text.replace(HEADER_SECRET, (_, name: string) => secrets[name]?.value ?? '')] as const,
    );
  return {
    url,
    transport: manifest.transport ?? 'streamable-http',
    headers: Object.fromEntries(filled),
    scrub: scrubberOf(secrets),
    features: clientFeaturesOf(manifest),
  };
}

/** A start with all the credentials of `holder`. It throws `sign_in_required` if one is missing. */
export async function signedInStart(
  credentials: Credentials,
  use: CredentialUse,
  remote: RemoteAccess,
  holder: Holder,
): Promise<RemoteStart> {
  const start = remoteStart(use.manifest, remote, await credentials.secrets(use, use.grant.secrets, holder));
  const { oauth } = remote;
  if (!oauth) return start;
  const token: RemoteStart['token'] = (refused) => credentials.accessToken(use, accountOf(oauth, holder), refused);
  await token();
  return { ...start, token };
}

/** Lists in a session of its own. A server that is slow is in an outage, since nobody can tell that from one that is down. */
export async function listRemote(
  remotes: Remotes,
  start: RemoteStart,
  timeout_ms: number,
  signal: AbortSignal,
): Promise<ServerListing> {
  const client = await remotes.connect(start);
  try {
    const listing = unlessAborted(client.listing(), signal);
    if (!(await outlasts(listing, timeout_ms))) return await listing;
    throw new StationError('server_unreachable', `${start.url} did not list its tools within ${timeout_ms} ms`);
  } finally {
    await client.end();
  }
}
