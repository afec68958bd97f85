import { hashOf } from '../../schemas/digest.js';
import type { Grant } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import { type Candidate, type EnvironmentChange, judgeSets, keepsGeneration, type Removal } from './changes.js';
import type { Subject } from './subject.js';

/** A candidate whose documents are in order and whose bytes the station has found. */
export interface PreparedChange extends Candidate {
  grant: Grant;
  receipt: Receipt;
}

/** A frozen, hashed set of changes that lands whole or not at all. */
export interface Proposal {
  hash: string;
  preparedChanges: PreparedChange[];
  removals: Removal[];
  environments: EnvironmentChange[];
}

/** What stands against a proposal, by the subject that it stands against. The gate opens only if there is nothing. */
export type Objections = Map<Subject, Problem>;

type Content = Omit<Proposal, 'hash'>;

/** R7. It covers documents, digests, judges and the before snapshot, and is computed afresh from all of them. */
export function proposalHash({ preparedChanges, removals, environments }: Content): string {
  const covered = preparedChanges.map(({ receipt, ...prepared }) => ({
    ...prepared,
    sha256: receipt.sha256,
    source: receipt.source,
  }));
  return hashOf({ preparedChanges: covered, removals, environments });
}

/**
 * R9. What a verdict rests on. Unlike the proposal hash it leaves out the station's own numbering, so that
 * a rejection still stands when the same documents come back to the same state.
 */
export function inputsHash({ preparedChanges, removals }: Content): string {
  const inputs = preparedChanges.map((prepared) => {
    const { manifest, grant, before, receipt, judges } = prepared;
    return [
      manifest,
      grant,
      judgeSets(prepared).map(({ hash }) => hash),
      receipt.source,
      before?.manifest ?? null,
      before?.grant ?? null,
      judges.toolchain ?? null,
    ];
  });
  return hashOf([inputs, removals.map(({ plugin }) => plugin)]);
}

export function installsCold(prepared: PreparedChange): boolean {
  return prepared.judges.contract.install_strategy === 'cold-replace' && !keepsGeneration(prepared);
}

export function freeze(content: Content): Proposal {
  return { hash: proposalHash(content), ...content };
}
