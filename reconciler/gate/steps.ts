// What verifying and applying a proposal have in common.
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Semaphore } from '../../schemas/semaphore.js';
import { label } from '../../station/registry/admission.js';
import type { Refusal } from '../ledger/verdicts.js';
import { type Entrant, inputsHash, type Objections, type Proposal } from '../plan/proposal.js';
import { pluginSubject } from '../plan/subject.js';
import type { Report } from '../verify/report.js';
import type { GateContext } from './context.js';

/** Runs `step` on every entrant, a few at a time, so that one refusal names all that is wrong. */
export async function forEachEntrant<Result>(
  entrants: Entrant[],
  signal: AbortSignal,
  step: (entrant: Entrant) => Promise<Result>,
): Promise<{ results: Map<Entrant, Result>; objections: Objections }> {
  const slots = new Semaphore(LIMITS.proposals_at_once);
  const start = (entrant: Entrant): Promise<Result> => (signal.aborted ? Promise.reject(signal.reason) : step(entrant));
  const outcomes = await Promise.allSettled(entrants.map((entrant) => slots.run(() => start(entrant))));
  signal.throwIfAborted();

  const results = new Map<Entrant, Result>();
  const objections: Objections = new Map();
  for (const [index, entrant] of entrants.entries()) {
    const outcome = outcomes[index];
    if (outcome?.status === 'fulfilled') results.set(entrant, outcome.value);
    else if (!(outcome?.reason instanceof StationError)) throw outcome?.reason;
    else
      objections.set(pluginSubject(entrant.plugin), {
        ...outcome.reason.problem,
        message: `${label(entrant.manifest)}: ${outcome.reason.message}`,
      });
  }
  return { results, objections };
}

/** A refusal for what documents, files or other plugins get wrong. */
export function unjudged(objections: Objections): Refusal {
  return { objections, reports: [], proposal_hash: null };
}

/** A refusal that the ledger keeps as a verdict (R9). */
export function judged(
  { station, ledger, signal }: GateContext,
  proposal: Proposal,
  reports: Report[],
  objections: Objections,
): Refusal {
  const refusal = { objections, reports, proposal_hash: proposal.hash };
  // Work that was stopped has judged nothing.
  signal.throwIfAborted();
  station.store.transaction(() => ledger.verdicts.reject(inputsHash(proposal), proposal, refusal));
  return refusal;
}
