// Records the outcome of a proposal in the ledger, for each plugin and environment in it.
import { steadyNow } from '../../schemas/clock.js';
import { hashOf } from '../../schemas/digest.js';
import { type Code, nextAfter, problem, type Problem } from '../../schemas/errors.js';
import type { Registry } from '../../station/registry/registry.js';
import {
  bareDecision,
  type Decision,
  type EnvironmentDecision,
  environmentDecision,
  type PluginDecision,
} from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Refusal } from '../ledger/verdicts.js';
import type { Config } from '../load/config.js';
import { buildersPlugins } from '../load/invalid-manifests.js';
import { type Change, type EnvironmentChange, isCandidate, judgeSets, keepsGeneration } from '../plan/changes.js';
import { approvalKey } from '../plan/judges.js';
import { type Batch, subjectsOf } from '../plan/plan.js';
import { installsCold, type Objections, type PreparedChange, type Proposal } from '../plan/proposal.js';
import { environmentSubject, pluginSubject, subjectText } from '../plan/subject.js';
import { byPlugin, failedChecksOf, type Report } from '../verify/report.js';
import type { GateDeps, Head } from './context.js';
import { mostSevere } from './decide.js';

const AGAINST_WHAT_SERVES: readonly Code[] = [
  'verifier_rejected',
  'self_judged',
  'target_kind_unlisted',
  'contract_unsupported',
  'no_verifier_applies',
  'grant_too_narrow',
];

/** R11. A plugin that serves but would not be admitted today is degraded. */
export function stateAfterRefusal(
  { station, services }: Config,
  change: Change,
  found: Problem,
): 'waiting' | 'degraded' | 'rejected' {
  // A builder cannot write a grant, so its new plugin has done nothing wrong by lacking one.
  if (found.code === 'grant_missing' && !change.before && buildersPlugins(station, services).has(change.plugin))
    return 'waiting';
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
): Pick<PluginDecision, 'plugin' | 'action' | 'commit' | 'plan' | 'before'> {
  const { plugin, action, before } = change;
  const commits = ledger.history.unappliedCommits(pluginSubject(plugin));
  const wanted = isCandidate(change) ? change : undefined;
  const judges = (wanted ? judgeSets(wanted) : []).map(({ hash, contract: { id, version } }) => ({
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

/** The problem of a subject that passed, when another in its proposal was refused. */
function heldBack(objections: Objections): Problem {
  const worst = mostSevere([...objections.values()]);
  const [culprit] = [...objections].filter(([, found]) => found === worst).map(([subject]) => subjectText(subject));
  return worst && nextAfter(worst) === 'no'
    ? problem('proposal_refused', `it lands only together with ${culprit}, which was refused`)
    : problem('proposal_waiting', `it lands only together with ${culprit}, which is waiting`);
}

function decisionOn(
  ledger: Ledger,
  { commit }: Head,
  change: EnvironmentChange,
  outcome: Decision['outcome'],
): EnvironmentDecision {
  return environmentDecision(
    change,
    { action: 'update', outcome, commit },
    ledger.history.unappliedCommits(environmentSubject(change.id)),
  );
}

/** Writes nothing if the ledger already says the same, so a refusal that stands is reported once (R12). */
export function recordRefusal(
  { station, ledger }: GateDeps,
  head: Head,
  { changes, environments, invalid }: Batch,
  { proposal_hash, objections, reports }: Refusal,
): void {
  const grouped = byPlugin(reports);
  const heldBackProblem = heldBack(objections);
  for (const change of environments) {
    const found = objections.get(environmentSubject(change.id)) ?? heldBackProblem;
    const state = nextAfter(found) === 'wait' ? 'waiting' : 'rejected';
    const key = hashOf([change.after, found.code, state === 'waiting' ? null : found.message]);
    ledger.setCondition(
      { key, state, problem: found, checks: [] },
      { ...decisionOn(ledger, head, change, state), problem: found },
    );
  }
  for (const { plugin, problem: found } of invalid) {
    const what = { plugin, action: 'update', outcome: 'rejected', commit: head.commit } as const;
    const decision = bareDecision(what, station.registry.serving(plugin));
    ledger.setCondition(
      { key: hashOf(found), state: 'rejected', problem: found, checks: [] },
      { ...decision, problem: found },
    );
  }
  // A health rollback was already reported when it happened.
  const undone = [...objections.values()].some(({ code }) => code === 'health_failed');
  for (const change of changes) {
    const cause = objections.get(pluginSubject(change.plugin)) ?? heldBackProblem;
    const found = isCandidate(change) && !cause.file ? { ...cause, ...head.config.locate(change.manifest) } : cause;
    const own = grouped.get(change.plugin) ?? [];
    const checks = failedChecksOf(own);
    const state = stateAfterRefusal(head.config, change, found);
    // An outage's message may differ from one try to the next, so only its code counts.
    const wanted = isCandidate(change) ? approvalKey(change.manifest, change.grant, change.judges) : null;
    const facts = [wanted, state === 'waiting' ? found.code : [found, own.map(({ run_ref }) => run_ref)]];
    const key = hashOf(undone ? ['undone', proposal_hash] : facts);
    const decision = {
      ...planOf(ledger, head, change),
      proposal_hash,
      reports: own,
      receipt: null,
      after: change.before,
    };
    ledger.setCondition({ key, state, problem: found, checks }, { ...decision, outcome: state, problem: found });
  }
}

/** Records that a verification was stopped. That is no verdict. */
export function recordCancel(ledger: Ledger, head: Head, changes: Change[], reason: Problem): void {
  for (const change of changes) {
    const nothing = { proposal_hash: null, reports: [], receipt: null, after: change.before };
    ledger.log.add({ ...planOf(ledger, head, change), ...nothing, outcome: 'cancelled', problem: reason });
  }
}

/**
 * The changes that go on probation. Failing one undoes the whole proposal, so a rollback gets none, which would bring back what was just
 * reverted. Nor does any change of a proposal that replaces revoked bytes, which would run again after the restore.
 */
export function onProbation(registry: Registry, { preparedChanges, removals }: Proposal): PreparedChange[] {
  const probed = preparedChanges.filter(
    (change) => change.manifest.health !== undefined && change.action !== 'rollback' && !keepsGeneration(change),
  );
  const replacesRevoked = ({ before }: Change): boolean =>
    before !== null && registry.isRevokedArtifact(before.manifest);
  return probed.length > 0 && [...preparedChanges, ...removals].some(replacesRevoked) ? [] : probed;
}

function recordProbation(registry: Registry, ledger: Ledger, proposal: Proposal): void {
  const { hash, preparedChanges, removals, environments } = proposal;
  const probed = new Set(onProbation(registry, proposal));
  for (const change of [...preparedChanges, ...removals]) {
    const { plugin, before } = change;
    const prepared = isCandidate(change) ? change : undefined;
    const health = prepared && probed.has(prepared) ? prepared.manifest.health : undefined;
    if (change.action !== 'recheck') ledger.probations.forgetGrantChanges(plugin);
    if (probed.size > 0)
      ledger.probations.begin({
        plugin,
        proposal_hash: hash,
        commits: ledger.history.unappliedCommits(pluginSubject(plugin)),
        before,
        generation: registry.serving(plugin)?.generation ?? null,
        cold: prepared !== undefined && installsCold(prepared),
        environments,
        ends_at: health ? steadyNow() + health.probation_ms : null,
      });
    else if (!prepared || !keepsGeneration(prepared)) ledger.probations.endForPlugin(plugin);
  }
}

/** Runs in the transaction of the switch. */
export function recordLanding(
  registry: Registry,
  ledger: Ledger,
  head: Head,
  proposal: Proposal,
  reports: Report[],
): void {
  recordProbation(registry, ledger, proposal);
  const grouped = byPlugin(reports);
  const changes = [...proposal.preparedChanges, ...proposal.removals];
  for (const change of changes) {
    const { plugin } = change;
    const own = grouped.get(plugin) ?? [];
    const planned = planOf(ledger, head, change);
    const unasked = (change.action === 'remove' || change.approved_in) && planned.plan.commits.length === 0;
    ledger.log.add({
      ...planned,
      outcome: 'applied',
      proposal_hash: proposal.hash,
      reports: own,
      receipt: change.action === 'remove' ? null : change.receipt,
      after: registry.serving(plugin) ?? null,
      problem: null,
      drift: unasked ? 'the database differed from git' : undefined,
    });
    if (change.action !== 'remove' && !change.approved_in) ledger.verdicts.approve(change, proposal.hash, own);
  }
  for (const change of proposal.environments)
    ledger.log.add({ ...decisionOn(ledger, head, change, 'applied'), proposal_hash: proposal.hash });
  for (const subject of subjectsOf({ changes, environments: proposal.environments, invalid: [] })) {
    ledger.history.applied(subject);
    ledger.conditions.clear(subject);
  }
}
