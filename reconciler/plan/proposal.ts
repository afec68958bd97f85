import { hashOf } from '../../schemas/digest.js';
import type { Grant } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import { benches, type Candidate, keepsGeneration, type Removal } from './changes.js';
import type { EnvironmentChange } from './environments.js';
import type { Subject } from './subject.js';

/** A candidate whose documents are in order and whose bytes the station has found. */
export interface Entrant extends Candidate {
  grant: Grant;
  receipt: Receipt;
}

/** A frozen, hashed set of changes that lands whole or not at all. */
export interface Proposal {
  hash: string;
  entrants: Entrant[];
  removals: Removal[];
  environments: EnvironmentChange[];
}

/** What stands against a proposal, by the subject that it stands against. The gate opens only if there is nothing. */
export type Objections = Map<Subject, Problem>;

type Content = Omit<Proposal, 'hash'>;

/** R7. It covers documents, digests, judges and the before snapshot, and is computed afresh from all of them. */
export function proposalHash({ entrants, removals, environments }: Content): string {
  const covered = entrants.map(({ receipt, ...entrant }) => ({
    ...entrant,
    sha256: receipt.sha256,
    source: receipt.source,
  }));
  return hashOf({ entrants: covered, removals, environments });
}

/**
 * R9. What a verdict rests on. Unlike the proposal hash it leaves out the station's own numbering, so that
 * a rejection still stands when the same documents come back to the same state.
 */
export function inputsHash({ entrants, removals }: Content): string {
  const inputs = entrants.map((entrant) => {
    const { manifest, grant, before, receipt, judges } = entrant;
    return [
      manifest,
      grant,
      benches(entrant).map(({ hash }) => hash),
      receipt.source,
      before?.manifest ?? null,
      before?.grant ?? null,
      judges.toolchain ?? null,
    ];
  });
  return hashOf([inputs, removals.map(({ plugin }) => plugin)]);
}

export function installsCold(entrant: Entrant): boolean {
  return entrant.judges.contract.install_strategy === 'cold-replace' && !keepsGeneration(entrant);
}

export function freeze(content: Content): Proposal {
  return { hash: proposalHash(content), ...content };
}
