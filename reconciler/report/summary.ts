// One line for each thing that happened, for logs and commit messages.
import { callerNames, filterCallers } from '../../schemas/callers.js';
import { short } from '../../schemas/digest.js';
import type { Environment } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { clip } from '../../schemas/text.js';
import { isLive } from '../../schemas/workspace-policy.js';
import { label } from '../../station/registry/admission.js';
import {
  attributed,
  type Decision,
  type EnvironmentDecision,
  type OperatorAction,
  type PluginDecision,
  subjectOfDecision,
} from '../ledger/decision.js';
import { lostAuthority } from '../narrow/fields.js';
import { differences } from '../plan/difference.js';
import { subjectText } from '../plan/subject.js';

export function summarizeDecision(decision: Decision): string {
  const { outcome, problem, drift } = decision;
  const name = subjectText(subjectOfDecision(decision));
  if (drift !== undefined) return `drift in ${name} was repaired: ${drift}`;
  const restored = decision.action === 'undo' && 'after' in decision && decision.after?.manifest.version;
  if (problem && outcome !== 'cancelled')
    return `${name} ${outcome === 'rejected' ? 'rejected' : `is ${outcome}`}: ${problem.message}${restored ? `; ${restored} serves again` : ''}`;
  return 'environment' in decision ? `${name} ${environmentOutcome(decision)}` : pluginOutcome(decision);
}

/** The users and groups that `one` names, and `other` does not. */
function callersOnlyIn(one: Environment | null, other: Environment | null): string[] {
  return callerNames(
    one?.callers && filterCallers(one.callers, (kind, name) => !other?.callers?.[kind].includes(name)),
  );
}

function callerLoss(before: Environment | null, after: Environment): string[] {
  const lost = callersOnlyIn(before, after);
  return [
    ...(before?.identity && !after.identity ? [`no longer admits users of ${before.identity.issuer}`] : []),
    ...(lost.length > 0 ? [`no longer admits ${clip(lost.join(' or '), 500)}`] : []),
    ...(before?.calls_per_minute === after.calls_per_minute
      ? []
      : [`allows each caller ${after.calls_per_minute} calls a minute`]),
  ];
}

function environmentLoss(before: Environment | null, after: Environment): string {
  const toolsOf = (one: Environment | null): unknown => [one?.withdrawn ?? null, one?.only ?? null, one?.tools ?? null];
  const files =
    before && isLive(before) && !isLive(after) ? 'no longer works in live folders' : 'hides or protects more files';
  return [
    ...callerLoss(before, after),
    ...(same(toolsOf(before), toolsOf(after)) ? [] : ['offers fewer tools']),
    ...(same(before?.only_models, after.only_models) ? [] : ['lets runs ask fewer models']),
    ...(same(before?.narrower_workspaces, after.narrower_workspaces) ? [] : [files]),
  ].join(', and ');
}

function environmentOutcome({ action, outcome, environment: { before, after } }: EnvironmentDecision): string {
  if (outcome === 'withdrawn') return after ? 'is ready again' : 'is no longer asked for';
  if (!after) return 'was removed';
  if (action === 'narrow') return environmentLoss(before, after);
  if (action === 'undo')
    return 'offers no tools, since after a health rollback it would not resolve, or not with the same tool gates';
  const gained = callersOnlyIn(after, before);
  const news = [
    ...(same(after.plugins, before?.plugins) ? [] : [`now selects ${after.plugins.join(', ') || 'nothing'}`]),
    ...(gained.length > 0 ? [`now admits ${clip(gained.join(' and '), 500)}`] : []),
  ];
  const selection = news.join(', and ') || 'has new settings';
  return isLive(after) && !(before && isLive(before))
    ? `${selection}, and its tools now work in live folders`
    : selection;
}

function pluginOutcome({ plugin, action, outcome, plan, before, after, problem }: PluginDecision): string {
  if (outcome === 'cancelled')
    return `verification of ${plan.manifest ? label(plan.manifest) : plugin} was cancelled: ${problem?.message}`;
  if (action === 'probe') return `${plugin} passes its health probe again`;
  if (outcome === 'withdrawn')
    return after
      ? `${plugin} is ready again at ${after.manifest.version}`
      : `the refused change to ${plugin} is no longer asked for`;
  if (!after) return `${plugin} removed`;
  const now = `${after.manifest.version} (generation ${after.generation})`;
  if (!before) return `${plugin} ${action === 'rollback' ? 'restored at' : 'published at'} ${now}`;
  const revision = `(policy revision ${after.policy_revision})`;
  if (action === 'narrow')
    return `${plugin} may no longer ${lostAuthority(before.grant, after.grant).join(', or ')} ${revision}`;
  if (action === 'recheck') return `${plugin} ${now} verified again and passed`;
  if (before.generation === after.generation) return `${plugin} has a new grant ${revision}`;
  if (before.manifest.version !== after.manifest.version)
    return `${plugin} ${action === 'rollback' ? 'rolled back' : 'updated'} from ${before.manifest.version} to ${now}`;
  const fields = differences({}, before.manifest, after.manifest).map(({ field }) => field);
  return `${plugin} ${now}: its manifest changed (${fields.join(', ')})`;
}

export const RESTORED = 'restored the station from a backup';

export function summarizeAction({ lever, target, by, why }: OperatorAction): string {
  if (lever === 'repair') return `the branch ${target} had been deleted: ${why}`;
  if (lever === 'backup_restore') return attributed({ by, why }, RESTORED);
  if (lever === 'token_create' || lever === 'token_revoke')
    return attributed({ by, why }, `${lever === 'token_create' ? 'made' : 'revoked'} the token ${target}`);
  const subject = target === null ? '' : ` ${lever === 'accept' ? short(target) : target}`;
  return attributed({ by, why }, `ran ${lever.replace('_', ' ')}${subject}`);
}
