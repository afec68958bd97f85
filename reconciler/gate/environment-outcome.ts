// What the gate's word on a proposal means for each environment in it.
import { hashOf } from '../../schemas/digest.js';
import { nextAfter, type Problem } from '../../schemas/errors.js';
import type { Station } from '../../station/station.js';
import { bareDecision, type Decision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { subjectOf, type EnvironmentChange } from '../plan/environments.js';

export function environmentDecision(
  ledger: Ledger,
  change: EnvironmentChange,
  what: Pick<Decision, 'outcome' | 'commit'>,
  action: Decision['action'] = 'update',
): Decision {
  const plugin = subjectOf(change.id);
  const decision = bareDecision({ plugin, action, ...what }, undefined);
  return {
    ...decision,
    plan: { ...decision.plan, commits: ledger.history.unapplied(plugin).map(({ commit }) => commit) },
    environment: change,
  };
}

export function refuseEnvironment(ledger: Ledger, change: EnvironmentChange, commit: string, problem: Problem): void {
  const state = nextAfter(problem) === 'wait' ? 'waiting' : 'rejected';
  const key = hashOf([change.after, problem.code, state === 'waiting' ? null : problem.message]);
  ledger.holdUp(
    { key, state, problem, checks: [] },
    { ...environmentDecision(ledger, change, { outcome: state, commit }), problem },
  );
}

/** Runs in the transaction of the switch. */
export function switchEnvironment(
  { environments }: Station,
  ledger: Ledger,
  change: EnvironmentChange,
  commit: string,
  proposal_hash: string,
): void {
  environments.set(change.id, change.after);
  ledger.log.add({ ...environmentDecision(ledger, change, { outcome: 'applied', commit }), proposal_hash });
  ledger.history.applied(subjectOf(change.id));
  ledger.holdups.clear(subjectOf(change.id));
}
