// Starts a server that is being added or pinned as admission will (K1), to learn what to pin.
import { sha256 } from '../../../../schemas/digest.js';
import type { Grant, Manifest, ServerRun } from '../../../../schemas/documents.js';
import { problemOf, StationError } from '../../../../schemas/errors.js';
import { type ServerListing, ungrantedSecret } from '../../../../schemas/server.js';
import { ServerNetwork } from '../../../../station/invoke/server-network.js';
import { differencesText, listingDifferences } from '../../../../station/invoke/server-pins.js';
import { listServer } from '../../../../station/invoke/describe-server.js';
import { withPorts } from '../../../ports.js';

export interface TrialOptions {
  /** Whether the server gets the hosts of its grant. */
  network: boolean;
  /** Takes the whole log of a server that failed. */
  onLog?: (text: string) => void;
}

type Draft = Pick<Manifest, 'id' | 'capabilities'> & { run: ServerRun };

function manifestOf(draft: Draft, digest: string): Manifest & { run: ServerRun } & ServerListing {
  const unpinned = { commands: [], tools: [], server: { features: [] } };
  const rest = { version: '0', artifact: draft.id, sha256: digest, target_kind: 'tool', requires: [], claims: [] };
  return { kind: 'Plugin', api_version: 1, runtime: 'mcp-stdio', ...rest, ...draft, ...unpinned };
}

/** It is started twice, since a list that differs from start to start could never land. `notes` tell what it could not reach. */
export async function tryServer(
  draft: Draft,
  grant: Grant,
  bytes: Uint8Array,
  { network: online, onLog }: TrialOptions,
): Promise<{ listing: ServerListing; notes: string[] }> {
  const ungranted = ungrantedSecret(draft.run, grant);
  if (ungranted)
    throw new StationError('usage', `the server uses \${secret:${ungranted}}, which its grant does not give`, {
      hint: `add --secret ${ungranted}`,
    });
  const artifact = { sha256: sha256(bytes), read: () => bytes };
  const keepLog = (text: string): string | undefined => {
    onLog?.(text);
    return onLog ? undefined : '--verbose shows its whole log';
  };
  const network = new ServerNetwork();
  const trial = {
    manifest: manifestOf(draft, artifact.sha256),
    grant,
    artifact,
    keepLog,
    network,
    signal: new AbortController().signal,
  };
  const offline = (): boolean => network.failedWith('service_unavailable');
  const ask = 'give --network to let it reach the hosts of its grant';

  const listing = await withPorts(async (ports) => {
    const list = (): Promise<ServerListing> => listServer(online ? ports : { ...ports, services: {} }, trial, () => {});
    const first = await list();
    const differences = listingDifferences(await list(), first);
    if (differences.length === 0) return first;
    throw new StationError('listing_unstable', `at its second start, ${differencesText(differences)}`);
  }).catch((error: unknown) => {
    throw offline() ? StationError.from({ ...problemOf(error), hint: ask }) : error;
  });
  const why = network.explanation();
  return {
    listing,
    notes: why
      ? [`While ${draft.id} started, ${why.message}${offline() ? `; if its list depends on that, ${ask}` : ''}.`]
      : [],
  };
}
