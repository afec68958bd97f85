import { unlessAborted } from '../../schemas/abort.js';
import { messageOf, problem, type Problem, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Home } from '../home/home.js';
import { type DoctorCheck, CHECKS } from './checks.js';

interface CheckResult {
  name: string;
  state: 'ok' | 'failed' | 'skipped';
  detail: string;
  problem: Problem | null;
}

async function attempt({ name, hint, run }: DoctorCheck, home: Home): Promise<CheckResult> {
  const late = new AbortController();
  const timer = setTimeout(
    () => late.abort(new StationError('check_unanswered', `the ${name} check got no answer`, { hint })),
    LIMITS.doctor_check_ms,
  );
  try {
    const detail = await unlessAborted(Promise.resolve(run(home)), late.signal);
    return { name, state: 'ok', detail, problem: null };
  } catch (error) {
    const found = error instanceof StationError ? error.problem : problem('check_failed', messageOf(error), { hint });
    return { name, state: 'failed', detail: found.message, problem: found };
  } finally {
    clearTimeout(timer);
  }
}

/** Runs every check whose `needs` has passed, so that one fault is reported only once. */
export async function examine(home: Home): Promise<CheckResult[]> {
  const findings: CheckResult[] = [];
  for (const check of CHECKS) {
    const unmet = findings.find(({ name, state }) => name === check.needs && state !== 'ok');
    if (unmet) findings.push({ name: check.name, state: 'skipped', detail: `needs ${unmet.name}`, problem: null });
    else findings.push(await attempt(check, home));
  }
  return findings;
}
