import { outlasts } from '../../schemas/abort.js';
import { messageOf, problem, type Problem, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Home } from '../home/home.js';
import { CHECKS, type DoctorCheck } from './checks.js';

interface CheckResult {
  name: string;
  state: 'ok' | 'failed' | 'skipped';
  detail: string;
  problem: Problem | null;
}

async function attempt({ name, hint, run }: DoctorCheck, home: Home): Promise<CheckResult> {
  try {
    const detail = Promise.resolve(run(home));
    if (await outlasts(detail, LIMITS.doctor_check_ms))
      throw new StationError('check_unanswered', `the ${name} check got no answer`, { hint });
    return { name, state: 'ok', detail: await detail, problem: null };
  } catch (error) {
    const found = error instanceof StationError ? error.problem : problem('check_failed', messageOf(error), { hint });
    return { name, state: 'failed', detail: found.message, problem: found };
  }
}

/** Runs every check whose `needs` have passed, so that one fault is reported only once. */
export async function examine(home: Home): Promise<CheckResult[]> {
  const findings: CheckResult[] = [];
  for (const check of CHECKS) {
    const unmet = findings.find(({ name, state }) => check.needs?.includes(name) && state !== 'ok');
    if (unmet) findings.push({ name: check.name, state: 'skipped', detail: `needs ${unmet.name}`, problem: null });
    else findings.push(await attempt(check, home));
  }
  return findings;
}
