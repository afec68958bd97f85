// Reading an artifact from git and committing it costs more than verifying a small one. So those of neighbours in a plan share both.
import { isAddress } from '../../schemas/address.js';
import type { Manifest } from '../../schemas/documents.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Receipt } from '../../schemas/verifier.js';
import type { Station } from '../../station/station.js';
import { readArtifact } from '../load/artifact.js';
import { isCandidate } from '../plan/changes.js';
import type { Batch } from '../plan/plan.js';
import type { Tree } from '../ports.js';
import type { Head } from './context.js';

export type StoredArtifact = Pick<Receipt, 'blob' | 'size'>;

/** Stores the artifact of a manifest, and those of its neighbours. Gives undefined for one that must be stored alone, as a large or faulty one. */
export type StoreSmallArtifact = (manifest: Manifest) => Promise<StoredArtifact | undefined>;

/** Nothing depends on these bytes before a switch, whose sync covers them. */
export function storeUnsynced({ store, artifacts }: Station, files: { bytes: Uint8Array }[]): void {
  store.unsyncedTransaction(() => files.forEach(({ bytes }) => artifacts.put(bytes)));
}

async function storeAll(station: Station, head: Head, manifests: Manifest[]): Promise<Map<Manifest, StoredArtifact>> {
  const tree: Tree = { ...head.tree, read: async (entry) => head.tree.readHeld?.(entry, LIMITS.document_bytes) };
  const read = await Promise.allSettled(
    manifests.map(async (manifest) => ({ manifest, ...(await readArtifact({ ...head, tree }, manifest)) })),
  );
  const files = read.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  storeUnsynced(station, files);
  return new Map(files.map(({ manifest, blob, bytes }) => [manifest, { blob, size: bytes.length }]));
}

export function smallArtifacts(station: Station, head: Head, batches: Batch[]): StoreSmallArtifact {
  const manifests = (head.tree.readHeld ? batches : [])
    .flatMap(({ changes }) => changes.filter(isCandidate))
    .filter(({ manifest, grant, approved_in }) => grant && !approved_in && !isAddress(manifest.artifact))
    .map(({ manifest }) => manifest);
  const places = new Map(manifests.map((manifest, index) => [manifest, index]));
  const groups = new Map<number, Promise<Map<Manifest, StoredArtifact>>>();
  return async (manifest) => {
    const place = places.get(manifest);
    // A group holds up the thread for several milliseconds, which live calls would notice.
    if (place === undefined || station.invoker.isBusy) return undefined;
    const start = place - (place % LIMITS.git_read_batch);
    const group = groups.get(start) ?? storeAll(station, head, manifests.slice(start, start + LIMITS.git_read_batch));
    groups.set(start, group);
    return (await group).get(manifest);
  };
}
