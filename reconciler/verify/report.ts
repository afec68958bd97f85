import type { Check } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import type { Comparison } from '../../schemas/verifier.js';

/** One verifier's report on one plugin of one proposal. The verifier gives the checks, and the station fills in the rest. */
export interface Report {
  plugin: string;
  /** The hash of the set of judges that required the verifier. */
  judges: string;
  verifier: { id: string; version: string; sha256: string };
  proposal_hash: string;
  verdict: 'passed' | 'rejected' | 'error';
  checks: Check[];
  /** Set if the verifier crashed, ran out of a limit or returned junk. */
  error: Problem | null;
  /** Set if the verifier had samples replayed. */
  replayed?: Comparison['counts'];
  run_ref: string;
  observed_at: string;
}

/** The checks that keep a report from passing. An optional check may reject, but like any other it must finish. */
export function failingChecks(checks: Check[]): Check[] {
  return checks.filter(({ required, verdict }) => verdict !== 'passed' && (required || verdict !== 'rejected'));
}

export function overallVerdict({ checks, error }: Pick<Report, 'checks' | 'error'>): Report['verdict'] {
  if (error) return 'error';
  const failing = failingChecks(checks);
  if (failing.some(({ verdict }) => verdict === 'rejected')) return 'rejected';
  return failing.length === 0 && checks.some(({ required }) => required) ? 'passed' : 'error';
}

export type FailedCheck = Check & { verifier: string };

/** `pick` says which of a report's checks count as failed. */
export function failedChecksOf(reports: Report[], pick = failingChecks): FailedCheck[] {
  return reports.flatMap(({ verifier, checks }) => pick(checks).map((check) => ({ verifier: verifier.id, ...check })));
}

export function byPlugin(reports: Report[]): Map<string, Report[]> {
  return groupBy(reports, ({ plugin }) => plugin);
}
