// R9. A plugin reports a host that is down in its own words, so the call's effects must show that it was an outage.
import { type Code, problem, type Problem } from '../../schemas/errors.js';
import type { EffectRecord } from './effects.js';

/** The ways in which a plugin that meets an outage fails. One that retries may spend a budget. */
const SYMPTOMS: Code[] = ['plugin_error', 'plugin_trapped', 'timed_out', 'budget_exhausted', 'fuel_exhausted'];

/** `error`, as an outage if one may be its cause. */
export function blamingOutage(error: Problem, effects: EffectRecord[]): Problem {
  const failed = effects.find(({ outcome }) => outcome === 'service_unreachable');
  if (!failed || !SYMPTOMS.includes(error.code)) return error;
  return problem('service_unreachable', `${failed.target} got no answer, and the call failed: ${error.message}`, {
    hint: 'check that the host is up; if the plugin does not need it, remove it from the grant',
  });
}
