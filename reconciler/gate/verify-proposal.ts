// The first half of a proposal's way through the gate. It changes nothing that serves.
import type { Description } from '../../schemas/documents.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Refusal } from '../ledger/verdicts.js';
import { judgesProblem } from '../plan/admission.js';
import { judgeSets } from '../plan/changes.js';
import { approvalKey, requiredVerifiers } from '../plan/judges.js';
import type { Batch } from '../plan/plan.js';
import { type PreparedChange, inputsHash, type Proposal } from '../plan/proposal.js';
import type { Tree } from '../ports.js';
import type { Report } from '../verify/report.js';
import { verify } from '../verify/verify.js';
import type { GateContext } from './context.js';
import { dryRun } from './dry-run.js';
import { freezeBatch } from './freeze.js';
import { pauses } from './pause.js';
import { forEachChange, judged, unjudged } from './steps.js';

/** A proposal that has been admitted and verified, with whatever its verifiers said. */
export interface Verified {
  proposal: Proposal;
  descriptions: Map<PreparedChange, Description>;
  reports: Report[];
}

/** While live calls are coming in, quick steps take turns, which leaves the calls a processor. A slow step gives up its turn. */
function inTurn<Result>({ station, stepTurns, signal }: GateContext, step: () => Promise<Result>): Promise<Result> {
  if (!station.invoker.isBusy) return step();
  return stepTurns.run((leave) => {
    const timer = setTimeout(leave, LIMITS.step_turn_ms);
    return step().finally(() => clearTimeout(timer));
  }, signal);
}

async function reportsOn(
  gate: GateContext,
  tree: Tree,
  prepared: PreparedChange,
  proposal_hash: string,
): Promise<Report[]> {
  const { plugin, manifest, grant } = prepared;
  if (prepared.approved_in)
    return gate.ledger.verdicts.approval(approvalKey(manifest, grant, prepared.judges))?.reports ?? [];
  const reports: Report[] = [];
  for (const judges of judgeSets(prepared).filter((one) => !judgesProblem(manifest, one))) {
    for (const required of requiredVerifiers(judges, manifest)) {
      const { id } = required.verifier;
      const run = (): Promise<Report> => {
        gate.emit({ type: 'verifying', plugin, version: manifest.version, verifier: id });
        return verify({ ...gate, tree }, { proposal_hash, prepared, judges, ...required }, gate.signal);
      };
      reports.push(await gate.verifierSlots(id).run(run, gate.signal));
    }
  }
  return reports;
}

/** Freezes the batch, admits its plugins (K1), resolves its environments, and runs its verifiers (K7). */
export async function verifyProposal(gate: GateContext, batch: Batch): Promise<Verified | Refusal> {
  const { station, ledger, signal } = gate;
  const round = await gate.currentRound();
  const { head } = round;
  const proposal = await freezeBatch(gate, round, batch);
  if (proposal instanceof Map) return unjudged(proposal);
  // R9. A verdict is final, an outage is not.
  const standing = ledger.verdicts.rejection(inputsHash(proposal)) ?? ledger.verdicts.healthRejection(proposal);
  if (standing) return standing;
  const paused = pauses(proposal, head.config, station.registry, ledger);
  if (paused.size > 0) return unjudged(paused);

  const admitted = await forEachChange(proposal.preparedChanges, signal, ({ manifest, grant }) =>
    inTurn(gate, () => station.admit(manifest, grant, signal)),
  );
  if (admitted.objections.size > 0) return judged(gate, proposal, [], admitted.objections);
  const broken = await dryRun(station, head.config, proposal, admitted.results);
  if (broken.size > 0) return unjudged(broken, broken);
  const reports = await forEachChange(proposal.preparedChanges, signal, (prepared) =>
    inTurn(gate, () => reportsOn(gate, head.tree, prepared, proposal.hash)),
  );
  if (reports.objections.size > 0) return unjudged(reports.objections);
  return { proposal, descriptions: admitted.results, reports: [...reports.results.values()].flat() };
}
