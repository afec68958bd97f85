// R12. Status commits wait in the ledger until they are pushed, and their number is bounded.
import { sha256 } from '../../schemas/digest.js';
import { problem, problemOf } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import { type OperatorAction, type PluginDecision, tookEffect } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { NO_REPORT, type StatusBranch, type StatusCommit } from '../ports.js';

/** What one status commit reports besides the status: each report file's decisions, and the operators' actions. */
export interface Entries {
  decisions: Map<string, PluginDecision[]>;
  levers: OperatorAction[];
}

const STATUS = 'status.json';

function json(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

export function filesOf(status: object, { decisions, levers }: Entries): Record<string, string> {
  const reports = [...decisions].map(([path, own]) => [path, json({ decisions: own })] as const);
  const report_hashes = Object.fromEntries(reports.map(([path, text]) => [path, sha256(text)]));
  return { [STATUS]: json({ ...status, levers, report_hashes }), ...Object.fromEntries(reports) };
}

/** A remote server can cause any number of decisions by failing, and those must not push out the record of what has served. */
function newestOf(decisions: PluginDecision[]): PluginDecision[] {
  const kinds = groupBy(decisions, (decision) => String(tookEffect(decision)));
  const kept = new Set([...kinds.values()].flatMap((kind) => kind.slice(-LIMITS.merged_decisions)));
  return decisions.filter((decision) => kept.has(decision));
}

/** The entries of an unsent commit followed by `later` ones. Only the newest are kept, so that the result stays small. */
export function merged({ files }: StatusCommit, later: Entries): Entries {
  const { levers, report_hashes } = JSON.parse(files[STATUS] ?? '') as {
    levers: OperatorAction[];
    report_hashes: object;
  };
  const decisions = new Map(later.decisions);
  for (const path of Object.keys(report_hashes)) {
    const earlier = (JSON.parse(files[path] ?? '') as { decisions: PluginDecision[] }).decisions;
    decisions.set(path, [...newestOf(earlier), ...(decisions.get(path) ?? [])]);
  }
  return { decisions, levers: [...levers.slice(-LIMITS.merged_actions), ...later.levers] };
}

/** For a repo that has no report yet. The next pass makes one, even if its outcome is the same. */
export function startAnew(ledger: Ledger): void {
  ledger.delivered.set(NO_REPORT);
  ledger.reported.set(`moved ${ledger.lastQueued().sequence}`);
}

/** For a copy of a home that takes the name over: its unsent reports are numbered from 1, as those of a new station are. */
export function renumberUnsent(ledger: Ledger): void {
  let sequence = 0;
  ledger.log.rewriteUnsent((commit) => {
    const status = { ...(JSON.parse(commit.files[STATUS] ?? '') as object), sequence: ++sequence };
    return { ...commit, files: { ...commit.files, [STATUS]: json(status) } };
  });
  ledger.reported.set(`renumbered ${sequence}`);
}

/** Pushes what is queued, oldest first. A failure leaves it queued and blocks nothing. Gives whether the branch had been deleted. */
export async function sendStatus(ledger: Ledger, branch: StatusBranch, station: string): Promise<boolean> {
  let wasDeleted = false;
  const onDeleted = (putBack: boolean): void => {
    const outcome = putBack ? 'it was put back from the mirror' : 'it starts anew, since the mirror no longer holds it';
    ledger.log.add({ lever: 'repair', target: `status/${station}`, by: station, why: outcome });
    wasDeleted = true;
    if (!putBack) ledger.delivered.set(NO_REPORT);
  };
  try {
    let batch = ledger.log.unsent(LIMITS.status_batch);
    do {
      await branch.append(batch, ledger.delivery(), onDeleted);
      ledger.markSent(batch);
    } while ((batch = ledger.log.unsent(LIMITS.status_batch)).length > 0);
    ledger.pushProblem.clear();
  } catch (error) {
    const [cause, unsent] = [problemOf(error), ledger.log.unsentCount()];
    // With nothing to push, an outage only kept the branch from being looked for. The next pass looks again.
    if (unsent === 0 && cause.code !== 'push_refused') return false;
    const message = `${unsent > 0 ? `${count(unsent, 'status commit')} could not be pushed: ` : ''}${clip(cause.message, 300)}`;
    ledger.pushProblem.set(problem(cause.code === 'name_taken' ? cause.code : 'status_unsent', message));
  }
  return wasDeleted;
}
