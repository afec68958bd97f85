// What the gate's word on a proposal means for each plugin in it.
import { hashOf } from '../../schemas/digest.js';
import { nextAfter, problem, type Code, type Problem } from '../../schemas/errors.js';
import type { Serving } from '../../station/registry/registry.js';
import type { Decision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { benches, isCandidate, keepsGeneration, type Change, type Removal } from '../plan/changes.js';
import { subjectOf } from '../plan/environments.js';
import type { Batch } from '../plan/plan.js';
import { refuseEnvironment } from './environment-outcome.js';
import { approvalKey } from '../plan/judges.js';
import { installsCold, type Entrant, type Proposal } from '../plan/proposal.js';
import { failingChecks, type Report } from '../verify/report.js';
import { byPlugin, gravest, type Objections } from './decide.js';
import type { Head } from './intake.js';

export interface Refusal {
  /** Null if it was refused before it was judged. */
  proposal_hash: string | null;
  objections: Objections;
  reports: Report[];
}

const AGAINST_WHAT_SERVES: readonly Code[] = [
  'verifier_rejected',
  'self_judged',
  'target_kind_unlisted',
  'contract_unsupported',
  'no_verifier_applies',
  'grant_too_narrow',
];

/** R11. A plugin that serves but would not be admitted today is degraded. */
function stateOf(change: Change, found: Problem): 'waiting' | 'degraded' | 'rejected' {
  if (nextAfter(found) === 'wait') return 'waiting';
  if (change.action === 'recheck') return 'degraded';
  const serves = isCandidate(change) && keepsGeneration(change) && !change.before?.grant.disabled;
  const onlyWidens =
    serves && found.code !== 'grant_too_narrow' && change.before?.grant.contract === change.grant?.contract;
  return serves && !onlyWidens && AGAINST_WHAT_SERVES.includes(found.code) ? 'degraded' : 'rejected';
}

function planOf(
  ledger: Ledger,
  head: Head,
  change: Change,
): Pick<Decision, 'plugin' | 'action' | 'commit' | 'plan' | 'before'> {
  const { plugin, action, before } = change;
  const commits = ledger.history.unapplied(plugin).map(({ commit }) => commit);
  const wanted = isCandidate(change) ? change : undefined;
  const judges = (wanted ? benches(wanted) : []).map(({ hash, contract: { id, version } }) => ({
    hash,
    contract: { id, version },
  }));
  return {
    plugin,
    action,
    commit: head.commit,
    plan: { commits, manifest: wanted?.manifest ?? null, grant: wanted?.grant ?? null, judges },
    before,
  };
}

/** What is said of a plugin against which nothing stands but its company. */
function heldBack(objections: Objections): Problem {
  const worst = gravest([...objections.values()]);
  const [culprit] = [...objections].find(([, found]) => found === worst) ?? [];
  return worst && nextAfter(worst) === 'no'
    ? problem('proposal_refused', `it lands only together with ${culprit}, which was refused`)
    : problem('proposal_waiting', `it lands only together with ${culprit}, which is waiting`);
}

/** Writes nothing if the ledger already says the same, so a refusal that stands is reported once (R12). */
export function recordRefusal(
  ledger: Ledger,
  head: Head,
  { changes, environments }: Batch,
  { proposal_hash, objections, reports }: Refusal,
): void {
  const grouped = byPlugin(reports);
  const company = heldBack(objections);
  for (const change of environments)
    refuseEnvironment(ledger, change, head.commit, objections.get(subjectOf(change.id)) ?? company);
  // The rollback was reported when it happened.
  const undone = [...objections.values()].some(({ code }) => code === 'health_failed');
  for (const change of changes) {
    const cause = objections.get(change.plugin) ?? company;
    const found = isCandidate(change) && !cause.file ? { ...cause, ...head.config.locate(change.manifest) } : cause;
    const own = grouped.get(change.plugin) ?? [];
    const checks = own.flatMap(({ verifier, checks }) =>
      failingChecks(checks).map((check) => ({ verifier: verifier.id, ...check })),
    );
    const state = stateOf(change, found);
    // The words of an outage may differ from try to try without anything having changed.
    const wanted = isCandidate(change) ? approvalKey(change.manifest, change.grant, change.judges) : null;
    const news = [wanted, state === 'waiting' ? found.code : [found, own.map(({ run_ref }) => run_ref)]];
    const key = hashOf(undone ? ['undone', proposal_hash] : news);
    const decision = {
      ...planOf(ledger, head, change),
      proposal_hash,
      reports: own,
      receipt: null,
      after: change.before,
    };
    ledger.holdUp({ key, state, problem: found, checks }, { ...decision, outcome: state, problem: found });
  }
}

/** A verification that was stopped is no verdict, but it is on the record. */
export function recordCancel(ledger: Ledger, head: Head, changes: Change[], reason: Problem): void {
  for (const change of changes) {
    const nothing = { proposal_hash: null, reports: [], receipt: null, after: change.before };
    ledger.log.add({ ...planOf(ledger, head, change), ...nothing, outcome: 'cancelled', problem: reason });
  }
}

/** A rollback gets no probation: failing it would bring back what the operator has just reverted. */
function probationEnd(change: Entrant | Removal): number | null {
  if (!isCandidate(change) || change.action === 'rollback' || keepsGeneration(change) || !change.manifest.health)
    return null;
  return Date.now() + change.manifest.health.probation_ms;
}

function recordProbation(ledger: Ledger, { hash, entrants, removals, environments }: Proposal): void {
  const changes = [...entrants, ...removals];
  const watched = changes.some((change) => probationEnd(change) !== null);
  for (const change of changes) {
    const { plugin, before } = change;
    const commits = ledger.history.unapplied(plugin).map(({ commit }) => commit);
    const cold = isCandidate(change) && installsCold(change);
    if (watched)
      ledger.probations.begin({
        plugin,
        proposal_hash: hash,
        commits,
        before,
        cold,
        environments,
        ends_at: probationEnd(change),
      });
    else if (!isCandidate(change) || !keepsGeneration(change)) ledger.probations.end(plugin);
  }
}

/** Runs in the transaction of the switch. */
export function recordLanding(
  ledger: Ledger,
  head: Head,
  proposal: Proposal,
  reports: Map<string, Report[]>,
  servingNow: (plugin: string) => Serving | undefined,
): void {
  recordProbation(ledger, proposal);
  for (const change of [...proposal.entrants, ...proposal.removals]) {
    const { plugin, action } = change;
    const own = reports.get(plugin) ?? [];
    const planned = planOf(ledger, head, change);
    const unasked = (action === 'rollback' || action === 'remove') && planned.plan.commits.length === 0;
    ledger.log.add({
      ...planned,
      outcome: 'applied',
      proposal_hash: proposal.hash,
      reports: own,
      receipt: change.action === 'remove' ? null : change.receipt,
      after: servingNow(plugin) ?? null,
      problem: null,
      drift: unasked ? 'the database differed from git' : undefined,
    });
    if (change.action !== 'remove' && !change.approved_in) ledger.verdicts.approve(change, proposal.hash, own);
    ledger.history.applied(plugin);
    ledger.holdups.clear(plugin);
  }
}
