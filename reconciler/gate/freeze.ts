// Turns planned changes into a frozen proposal: checks their documents, then finds and stores their bytes.
import { unlessAborted } from '../../schemas/abort.js';
import { isAddress } from '../../schemas/address.js';
import type { Manifest, Verifier } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Receipt } from '../../schemas/verifier.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import { addressProblem, type ArtifactFile, readArtifact } from '../load/artifact.js';
import { readSource } from '../load/source.js';
import { documentObjections } from '../plan/admission.js';
import { type Candidate, isCandidate } from '../plan/changes.js';
import { approvalKey, requiredVerifiers } from '../plan/judges.js';
import type { Batch } from '../plan/plan.js';
import { type PreparedChange, freeze, type Objections, type Proposal } from '../plan/proposal.js';
import { pluginSubject } from '../plan/subject.js';
import type { GateContext, Head, RunningRound } from './context.js';
import { type StoredArtifact, storeUnsynced } from './small-artifacts.js';

/** What was downloaded once is not downloaded again. A file is read each time, so that a stale pin is noticed. */
async function bytesOf(
  { station: { artifacts }, signal }: GateContext,
  head: Head,
  pinned: Manifest | Verifier,
): Promise<ArtifactFile> {
  const held = isAddress(pinned.artifact) && !addressProblem(head.config, pinned) && artifacts.isIntact(pinned.sha256);
  return held
    ? { bytes: artifacts.get(pinned.sha256).read(), blob: null }
    : unlessAborted(readArtifact(head, pinned), signal);
}

async function storeArtifact(gate: GateContext, head: Head, manifest: Manifest): Promise<StoredArtifact> {
  const { bytes, blob } = await bytesOf(gate, head, manifest);
  storeUnsynced(gate.station, [{ bytes }]);
  return { blob, size: bytes.length };
}

async function storeLargeVerifier(gate: GateContext, { tree }: Head, { artifact, sha256 }: Verifier): Promise<void> {
  for (const id of gate.ledger.verifierFiles.get()?.[sha256] ?? []) {
    const bytes = await unlessAborted(
      tree.read({ path: artifact, kind: 'file', id }, LIMITS.artifact_bytes),
      gate.signal,
    );
    if (bytes) gate.station.artifacts.put(bytes);
  }
}

/** Stores the bytes of the candidate and its verifiers. */
async function gather(
  gate: GateContext,
  { head, storeSmallArtifact }: RunningRound,
  { manifest, grant, judges, earlier }: Candidate,
): Promise<Receipt> {
  const { artifacts } = gate.station;
  // R10. Going back needs nothing but what the station already holds.
  const approval = gate.ledger.verdicts.approval(approvalKey(manifest, grant, judges));
  if (approval && artifacts.isIntact(manifest.sha256)) return approval.receipt;

  // Earlier verifiers that lay in the repository were stored when their commit was trusted, unless they were large.
  const lacking = (earlier ? requiredVerifiers(earlier.judges, manifest) : []).filter(
    ({ verifier }) => !artifacts.has(verifier.sha256),
  );
  for (const { verifier } of lacking) await storeLargeVerifier(gate, head, verifier);
  const toDownload = lacking.filter(({ verifier }) => isAddress(verifier.artifact));
  for (const { verifier } of [...requiredVerifiers(judges, manifest), ...toDownload]) {
    if (gate.storedVerifiers.has(verifier)) continue;
    artifacts.put((await bytesOf(gate, head, verifier)).bytes);
    gate.storedVerifiers.add(verifier);
  }
  const { blob, size } =
    (await unlessAborted(storeSmallArtifact(manifest), gate.signal)) ?? (await storeArtifact(gate, head, manifest));
  const source = manifest.source ? await readSource(head.tree, manifest.source.path) : null;
  const { artifact, sha256 } = manifest;
  return {
    commit: head.commit,
    artifact,
    blob,
    sha256,
    size,
    source: source && { path: source.path, sha256: source.sha256 },
    ...(source && { source_files: Object.fromEntries(source.files.map((file) => [file.path, file.sha256])) }),
  };
}

export async function freezeBatch(
  gate: GateContext,
  round: RunningRound,
  { changes, environments, invalid }: Batch,
): Promise<Proposal | Objections> {
  const objections = documentObjections(gate.station.registry, round.head.config, changes);
  for (const { plugin, problem } of invalid) objections.set(pluginSubject(plugin), problem);
  if (objections.size > 0) return objections;

  const preparedChanges: PreparedChange[] = [];
  for (const candidate of changes.filter(isCandidate)) {
    if (shouldYield()) await yieldToEventLoop();
    try {
      const { grant } = candidate;
      if (grant) preparedChanges.push({ ...candidate, grant, receipt: await gather(gate, round, candidate) });
    } catch (error) {
      if (!(error instanceof StationError) || gate.signal.aborted) throw error;
      objections.set(pluginSubject(candidate.plugin), error.problem);
    }
  }
  const removals = changes.filter((change) => change.action === 'remove');
  return objections.size > 0 ? objections : freeze({ preparedChanges, removals, environments });
}
