// What verifying and applying a proposal have in common.
import { nextAfter, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Semaphore } from '../../schemas/semaphore.js';
import { label } from '../../station/registry/admission.js';
import type { Refusal } from '../ledger/verdicts.js';
import { inputsHash, type Objections, type PreparedChange, type Proposal } from '../plan/proposal.js';
import { pluginSubject } from '../plan/subject.js';
import type { Report } from '../verify/report.js';
import type { GateContext } from './context.js';

/** Runs `step` on every change, a few at a time, so that one refusal names all that is wrong. */
export async function forEachChange<Result>(
  preparedChanges: PreparedChange[],
  signal: AbortSignal,
  step: (prepared: PreparedChange) => Promise<Result>,
): Promise<{ results: Map<PreparedChange, Result>; objections: Objections }> {
  const slots = new Semaphore(LIMITS.proposals_at_once);
  const start = (prepared: PreparedChange): Promise<Result> =>
    signal.aborted ? Promise.reject(signal.reason) : step(prepared);
  const outcomes = await Promise.allSettled(preparedChanges.map((prepared) => slots.run(() => start(prepared))));
  signal.throwIfAborted();

  const results = new Map<PreparedChange, Result>();
  const objections: Objections = new Map();
  for (const [index, prepared] of preparedChanges.entries()) {
    const outcome = outcomes[index];
    if (outcome?.status === 'fulfilled') results.set(prepared, outcome.value);
    else if (!(outcome?.reason instanceof StationError)) throw outcome?.reason;
    else
      objections.set(pluginSubject(prepared.plugin), {
        ...outcome.reason.problem,
        message: `${label(prepared.manifest)}: ${outcome.reason.message}`,
      });
  }
  return { results, objections };
}

/** A refusal for what documents, files or other plugins get wrong. `unresolved` are the objections of the dry run. */
export function unjudged(objections: Objections, unresolved: Objections = new Map()): Refusal {
  const conflict =
    [...objections.values()].some(({ code }) => code === 'command_taken' || code === 'requirement_unmet') ||
    // Whether an environment resolves depends on other plugins. An outage does not.
    [...unresolved.values()].some((found) => nextAfter(found) !== 'wait');
  return { objections, reports: [], proposal_hash: null, conflict };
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
