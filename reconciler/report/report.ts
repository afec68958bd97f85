// R12. Each change of outcome is exactly one status commit, and a pass that changes nothing makes none.
import { randomUUID } from 'node:crypto';
import { hashOf, sha256, short } from '../../schemas/digest.js';
import { nextAfter, placeText } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { bareDecision, type Decision, type PluginDecision, subjectOfDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { PassEvent } from '../ledger/log.js';
import { publishedName } from '../plan/subject.js';
import { failedChecksOf } from '../verify/report.js';
import { briefChecks } from './evidence.js';
import { reportPath } from './layout.js';
import { type Entries, filesOf, merged } from './outbox.js';
import { readme } from './readme.js';
import type { EnvironmentStatus, PluginStatus, Status } from './status.js';
import { summarizeAction, summarizeDecision } from './summary.js';

/**
 * An outage whose message differs on each try is still the same outage, so only its code is hashed. A commit that changes nothing
 * that the station reads counts as the last one that did.
 */
function outcomeHash({ problems, plugins, environments, ...rest }: Status, changed: string | undefined): string {
  const commits = changed && problems.length === 0 && { commit: changed, trusted_commit: changed };
  const codes = problems.map((found) => (nextAfter(found) === 'wait' ? found.code : found));
  // Sorting the keys of thousands of plugins is slow, and `pluginStatus` always gives those of a ready one in the same order.
  const ready = sha256(JSON.stringify(plugins.filter(({ state }) => state === 'ready')));
  const others = plugins.filter(({ state }) => state !== 'ready');
  const steady = (one: PluginStatus | EnvironmentStatus): object =>
    one.state === 'waiting' ? { ...one, reason: null, problem: one.problem?.code, checks: null } : one;
  const subjects = { ready, others: others.map(steady), environments: environments.map(steady) };
  return hashOf({ ...rest, ...commits, problems: codes, ...subjects });
}

/** Every line of the body starts with a dash, so no text in it can pass for a trailer. */
function message({ station, state }: Status, commit: string, lines: string[]): string {
  const [first] = lines;
  const headline =
    lines.length > 1 ? `${first} (and ${lines.length - 1} more)` : (first ?? 'no plugin or environment changed');
  const shown = lines.slice(0, LIMITS.readme_rows).map((line) => `- ${plain(clip(line, LIMITS.error_chars))}`);
  const body = lines.length > shown.length ? [...shown, `- and ${lines.length - shown.length} more`] : shown;
  const subject = clip(plain(`${station} ${state} at ${short(commit)}: ${headline}`), 120);
  return [subject, ...(body.length > 0 ? [body.join('\n')] : []), `Config-Commit: ${commit}`].join('\n\n');
}

function byReportFile(decisions: Decision[]): Entries['decisions'] {
  // The branch's format gives every decision the keys of a plugin's.
  const published = decisions.map((decision): PluginDecision => {
    const blank = bareDecision({ ...decision, plugin: publishedName(subjectOfDecision(decision)) }, undefined);
    return { ...blank, ...decision, plan: { ...blank.plan, ...decision.plan } };
  });
  return groupBy(published, ({ plugin }) => reportPath(plugin));
}

function failedChecksIn(decisions: Decision[]): PassEvent['failed_checks'] {
  const refused = decisions.flatMap((decision) => {
    const checks = 'reports' in decision && decision.problem ? failedChecksOf(decision.reports) : [];
    return checks.length > 0 ? [[publishedName(subjectOfDecision(decision)), briefChecks(checks)] as const] : [];
  });
  return refused.length > 0 ? Object.fromEntries(refused.slice(0, LIMITS.ui_rows)) : undefined;
}

/**
 * Queues a status commit if anything has changed, and gives its event. Call it in a transaction. Reports are numbered
 * so that an audit can see a branch that was wound back, since a station signs on top of whatever tip it finds.
 */
export function queueStatus(ledger: Ledger, status: Status, root: string): PassEvent | undefined {
  const last = ledger.lastQueued();
  const unreported = ledger.log.unreported();
  const configChange = ledger.configChange.get();
  const outcome = outcomeHash(status, configChange?.commit);
  const commit = status.commit ?? status.trusted_commit ?? ledger.vouched.get();
  if (!commit || (unreported.length === 0 && outcome === last.outcome)) return undefined;

  const decisions = unreported.filter((entry) => 'outcome' in entry);
  const levers = unreported.filter((entry) => 'lever' in entry);
  const changes = decisions.map((decision) => ({
    plugin: publishedName(subjectOfDecision(decision)),
    outcome: decision.outcome,
    summary: summarizeDecision(decision),
  }));
  const problems = status.problems.map((found) => [placeText(found), found.message].filter(Boolean).join(': '));
  const lines = [...problems, ...changes.map(({ summary }) => summary), ...levers.map(summarizeAction)];
  const event: PassEvent = {
    kind: 'reconcile',
    commit: status.commit,
    state: status.state,
    problems: status.problems,
    changes: [
      ...changes,
      ...levers
        .filter(({ lever }) => lever === 'repair')
        .map((one) => ({ plugin: one.target ?? '', outcome: 'applied' as const, summary: summarizeAction(one) })),
    ],
  };
  const at = new Date().toISOString();
  const replaced = ledger.log.takeOverflow(LIMITS.status_batch);
  if (replaced) lines.push('this also stands for earlier reports that could not be pushed');
  const sequence = last.sequence + (replaced ? 0 : 1);
  // A change of health rests on no evidence, so it does not take the place of the report that let the plugin in.
  const entries = { decisions: byReportFile(decisions.filter(({ action }) => action !== 'probe')), levers };
  const header = { format: 1, sequence, reported_at: at, config_root: root, config_paths: configChange?.paths };
  const files = {
    'README.md': readme(status),
    ...filesOf({ ...header, ...status }, replaced ? merged(replaced, entries) : entries),
  };
  ledger.log.queue(
    { at, ...event, failed_checks: failedChecksIn(decisions) },
    { id: randomUUID(), time: at, message: message(status, commit, lines), files },
  );
  ledger.reported.set(`${outcome} ${sequence}`);
  return event;
}
