// R7. The gate fails closed. This is its whole decision, as a function of data. No flag skips it.
import { short } from '../../schemas/digest.js';
import type { Environment } from '../../schemas/documents.js';
import { nextAfter, problem, type Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { clip } from '../../schemas/text.js';
import { label } from '../../station/registry/admission.js';
import type { Serving } from '../../station/registry/registry.js';
import { judgesProblem } from '../plan/admission.js';
import { type Judges, type RequiredVerifier, requiredVerifiers } from '../plan/judges.js';
import { type PreparedChange, type Objections, type Proposal, proposalHash } from '../plan/proposal.js';
import { environmentSubject, pluginSubject } from '../plan/subject.js';
import { byPlugin, failingChecks, overallVerdict, type Report } from '../verify/report.js';

/** A refusal is more severe than a reason to wait. */
export function mostSevere(problems: (Problem | undefined)[]): Problem | undefined {
  return problems.find((found) => found && nextAfter(found) === 'no') ?? problems.find(Boolean);
}

function verdictProblem(report: Report, prepared: PreparedChange): Problem | undefined {
  const verdict = overallVerdict(report);
  if (verdict === 'passed') return undefined;
  const failing = failingChecks(report.checks);
  const [verifier, subject] = [report.verifier.id, label(prepared.manifest)];
  if (verdict === 'rejected') {
    const ids = failing.filter((check) => check.verdict === 'rejected').map(({ id }) => id);
    return problem('verifier_rejected', `${verifier} rejected ${subject}: ${clip(ids.join(', '), 300)}`);
  }
  const unfinished = failing.map((check) => `${check.id} is ${check.verdict}`).join(', ');
  const cause = report.error?.message ?? (clip(unfinished, 300) || 'it reported no required check');
  return problem('verifier_failed', `${verifier} gave no verdict on ${subject}: ${cause}`);
}

function reportProblem(
  { verifier: { id, version, sha256 } }: RequiredVerifier,
  reports: Report[],
  hash: string,
  prepared: PreparedChange,
): Problem | undefined {
  const [report, ...more] = reports.filter(({ verifier }) => verifier.id === id);
  if (!report || more.length > 0)
    return problem('report_mismatch', `${id} must have exactly one report on ${prepared.plugin}`);
  if (!same(report.verifier, { id, version, sha256 }))
    return problem('report_mismatch', `the report of ${id} is not from its pinned version and digest`);
  if (report.proposal_hash !== hash) return problem('report_mismatch', `the report of ${id} is about another proposal`);
  return verdictProblem(report, prepared);
}

function judgeSetProblem(
  prepared: PreparedChange,
  judges: Judges,
  reports: Report[],
  hash: string,
): Problem | undefined {
  const own = reports.filter((report) => report.judges === judges.hash);
  return (
    judgesProblem(prepared.manifest, judges) ??
    mostSevere(
      requiredVerifiers(judges, prepared.manifest).map((required) => reportProblem(required, own, hash, prepared)),
    )
  );
}

/** R6. No commit judges itself. */
function earlierProblem(prepared: PreparedChange, reports: Report[], hash: string): Problem | undefined {
  if (!prepared.earlier) return undefined;
  const found = judgeSetProblem(prepared, prepared.earlier.judges, reports, hash);
  if (!found) return undefined;
  const commit = short(prepared.earlier.commit);
  const message =
    `commit ${commit} changed both the bytes of ${prepared.plugin} and its judges, so it also faces the judges before it, and ${found.message}. ` +
    `Revert it, then make two commits: first the judges, then the plugin`;
  if (nextAfter(found) === 'wait') return { ...found, message };
  return problem('self_judged', message);
}

export function decide(
  proposal: Proposal,
  reports: Report[],
  servingNow: (plugin: string) => Serving | undefined,
  environmentNow: (id: string) => Environment | undefined,
): Objections {
  const objections: Objections = new Map();
  const object = (plugin: string, found: Problem | undefined): void => {
    if (found && !objections.has(pluginSubject(plugin))) objections.set(pluginSubject(plugin), found);
  };

  const intact = proposalHash(proposal) === proposal.hash;
  for (const { plugin, before } of [...proposal.preparedChanges, ...proposal.removals]) {
    if (!intact)
      object(plugin, problem('proposal_changed', `proposal ${short(proposal.hash)} changed after it was frozen`));
    if (!same(servingNow(plugin) ?? null, before))
      object(plugin, problem('snapshot_changed', `${plugin} changed while its proposal was verified`));
  }

  for (const { id, before } of proposal.environments) {
    const moved = problem('snapshot_changed', `the environment ${id} changed while its proposal was verified`);
    if (!same(environmentNow(id) ?? null, before)) objections.set(environmentSubject(id), moved);
  }
  const grouped = byPlugin(reports);
  for (const prepared of proposal.preparedChanges) {
    const own = grouped.get(prepared.plugin) ?? [];
    // What has passed before brings the reports of that proposal (R10).
    const hash = prepared.approved_in ?? proposal.hash;
    object(
      prepared.plugin,
      mostSevere([judgeSetProblem(prepared, prepared.judges, own, hash), earlierProblem(prepared, own, hash)]),
    );
  }
  // Nothing may be an error or a rejection, not even in a report that nobody asked for.
  for (const report of reports.filter((one) => overallVerdict(one) !== 'passed')) {
    object(report.plugin, problem('report_mismatch', `${report.verifier.id} was not required, and did not pass`));
  }
  return objections;
}
