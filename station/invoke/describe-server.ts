// K1, for an MCP server: what it lists when it has its granted hosts, but no files, state or real secret.
import { outlasts, unlessAborted } from '../../schemas/abort.js';
import type { Grant } from '../../schemas/documents.js';
import { type Problem, problemOf, StationError } from '../../schemas/errors.js';
import { limitsFor } from '../../schemas/limits.js';
import type { ServerListing } from '../../schemas/server.js';
import { authorityOf } from './authority.js';
import { Broker } from './broker.js';
import { NO_JOURNAL } from './effects.js';
import { type LogKeeper, withLogKept } from './server-logs.js';
import type { ServerNetwork } from './server-network.js';
import {
  clientFeaturesOf,
  credentialPlaceholders,
  placeholderSecret,
  scrubberOf,
  secretsOf,
  type ServerManifest,
  withPlaceholders,
} from './server-start.js';
import type { Ports } from '../ports/ports.js';
import type { Artifact } from '../ports/runtime.js';

export interface ServerTrial {
  manifest: ServerManifest;
  grant: Grant;
  artifact: Artifact;
  signal: AbortSignal;
  keepLog: LogKeeper;
  /** Afterwards it tells what the server tried to reach. */
  network: ServerNetwork;
  /** How much longer to wait once the server has found no network here. A database driver may retry for ever. */
  offline_wait_ms?: number;
}

/** `check` may throw at the listing. A failure is an outage if a granted host could not be reached (R9). */
export async function listServer(
  { servers, directories, services }: Pick<Ports, 'servers' | 'directories' | 'services'>,
  { manifest, grant, artifact, signal, keepLog, network, offline_wait_ms }: ServerTrial,
  check: (listing: ServerListing) => void,
): Promise<ServerListing> {
  const { run } = manifest;
  const limits = limitsFor('mcp-stdio', grant.limits);
  const authority = authorityOf(manifest, grant, () => grant, services);
  const broker = new Broker(authority, limits, null, NO_JOURNAL);
  const placeholders = credentialPlaceholders(grant, run);
  const secrets = withPlaceholders(await secretsOf(grant.secrets, placeholderSecret, run), placeholders);
  const scrub = scrubberOf(secrets);
  const [path, state] = [await directories.create([]), await directories.create([])];
  let log = '';
  const offline = new AbortController();
  const onFailure = (failure: Problem): void => {
    if (failure.code === 'service_unavailable' && offline_wait_ms !== undefined)
      setTimeout(() => offline.abort(StationError.from(failure)), offline_wait_ms).unref();
  };

  async function list(): Promise<ServerListing> {
    const places = {
      workspace: { path, writable: false },
      state: { path: state, writable: true },
      ...network.forProcess(services),
    };
    const features = clientFeaturesOf(manifest);
    const server = await servers.start({ artifact, run, secrets, scrub, limits, features, ...places });
    try {
      const listing = unlessAborted(server.listing(), AbortSignal.any([signal, broker.signal, offline.signal]));
      if (!(await outlasts(listing, limits.timeout_ms))) return await listing;
      throw new StationError('timed_out', `the server did not list its tools within ${limits.timeout_ms} ms`, {
        hint: 'check that its arguments make it speak MCP on standard input and output, or raise timeout_ms in its grant',
      });
    } finally {
      await server.end();
      log = server.log();
    }
  }

  try {
    const listing = await network.during(
      { authority, broker, scrub, onFailure, placeholders, withoutCredentials: true },
      list,
    );
    check(listing);
    return listing;
  } catch (error) {
    const explained = withLogKept(network.explained(error), log, keepLog);
    if (signal.aborted || !network.failedWith('service_unreachable')) throw explained;
    throw StationError.from({ ...problemOf(explained), code: 'service_unreachable' });
  } finally {
    await Promise.all([directories.remove(path), directories.remove(state)]);
  }
}
