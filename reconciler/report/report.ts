// R12. Each change of outcome is exactly one status commit, and a pass that changes nothing makes none.
import { randomUUID } from 'node:crypto';
import { hashOf, sha256, short } from '../../schemas/digest.js';
import { nextAfter, placeText, problem, problemOf } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count, plain } from '../../schemas/text.js';
import { bareDecision, type Decision, type PluginDecision, subjectOfDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { PassEvent } from '../ledger/log.js';
import { publishedName } from '../plan/subject.js';
import type { StatusBranch } from '../ports.js';
import { reportPath } from './layout.js';
import { readme } from './readme.js';
import type { Status } from './status.js';
import { summarizeAction, summarizeDecision } from './summary.js';

function json(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** An outage whose message differs on each try is still the same outage, so only its code is hashed. */
function outcomeHash({ problems, ...rest }: Status): string {
  return hashOf({ ...rest, problems: problems.map((found) => (nextAfter(found) === 'wait' ? found.code : found)) });
}

/** Every line of the body starts with a dash, so no text in it can pass for a trailer. */
function message({ station, state }: Status, commit: string, lines: string[]): string {
  const [first] = lines;
  const headline = lines.length > 1 ? `${first} (and ${lines.length - 1} more)` : (first ?? 'nothing to change');
  const shown = lines.slice(0, LIMITS.readme_rows).map((line) => `- ${plain(clip(line, LIMITS.error_chars))}`);
  const body = lines.length > shown.length ? [...shown, `- and ${lines.length - shown.length} more`] : shown;
  const subject = clip(plain(`${station} ${state} at ${short(commit)}: ${headline}`), 120);
  return [subject, ...(body.length > 0 ? [body.join('\n')] : []), `Config-Commit: ${commit}`].join('\n\n');
}

function reportFiles(decisions: Decision[]): Record<string, string> {
  // The branch's format gives every decision the keys of a plugin's.
  const published = decisions.map((decision): PluginDecision => {
    const blank = bareDecision({ ...decision, plugin: publishedName(subjectOfDecision(decision)) }, undefined);
    return { ...blank, ...decision, plan: { ...blank.plan, ...decision.plan } };
  });
  const files = groupBy(published, ({ plugin }) => reportPath(plugin));
  return Object.fromEntries([...files].map(([path, own]) => [path, json({ decisions: own })]));
}

/**
 * Queues a status commit if anything has changed, and gives its event. Call it in a transaction. Reports are numbered
 * so that an audit can see a branch that was wound back, since a station signs on top of whatever tip it finds.
 */
export function queueStatus(ledger: Ledger, status: Status, root: string): PassEvent | undefined {
  const [lastOutcome, number = '0'] = ledger.reported.get()?.split(' ') ?? [];
  const unreported = ledger.log.unreported();
  const outcome = outcomeHash(status);
  const commit = status.commit ?? status.trusted_commit ?? ledger.vouched.get();
  if (!commit || (unreported.length === 0 && outcome === lastOutcome)) return undefined;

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
    changes,
  };
  const at = new Date().toISOString();
  const sequence = Number(number) + 1;
  const reports = reportFiles(decisions);
  const report_hashes = Object.fromEntries(Object.entries(reports).map(([path, text]) => [path, sha256(text)]));
  const files = {
    'README.md': readme(status),
    'status.json': json({ format: 1, sequence, reported_at: at, config_root: root, ...status, levers, report_hashes }),
    ...reports,
  };
  ledger.log.queue({ at, ...event }, { id: randomUUID(), time: at, message: message(status, commit, lines), files });
  ledger.reported.set(`${outcome} ${sequence}`);
  return event;
}

/** Pushes what is queued, oldest first. A failure leaves it queued and blocks nothing. */
export async function sendStatus(ledger: Ledger, branch: StatusBranch): Promise<void> {
  try {
    for (let batch; (batch = ledger.log.unsent(LIMITS.status_batch)).length > 0;) {
      await branch.append(batch, ledger.adopted.get());
      ledger.adopted.clear();
      ledger.log.sent(batch.length);
    }
    ledger.pushProblem.clear();
  } catch (error) {
    const cause = problemOf(error);
    const message = `${count(ledger.log.unsentCount(), 'status commit')} could not be pushed: ${clip(cause.message, 300)}`;
    ledger.pushProblem.set(problem(cause.code === 'name_taken' ? cause.code : 'status_unsent', message));
  }
}
