// R9. A plugin reports a host that is down in its own words, so the call's effects must show that it was an outage.
import { nextAfter, problem, type Problem } from '../../schemas/errors.js';
import type { EffectRecord } from './effects.js';

/** Whether the call was ended from outside, which says nothing about the plugin. */
export const wasStopped = ({ code }: Problem): boolean => code === 'cancelled' || code === 'plugin_revoked';

/** `error`, as an outage if one may be its cause. That holds for an exhausted budget too, since a plugin may retry. */
export function blamingOutage(error: Problem, effects: EffectRecord[]): Problem {
  const failed = effects.find(({ outcome }) => outcome === 'service_unreachable');
  if (!failed || nextAfter(error) === 'wait' || wasStopped(error)) return error;
  return problem('service_unreachable', `${failed.target} got no answer, and the call failed: ${error.message}`, {
    hint: 'check that the host is up; if the plugin does not need it, remove it from the grant',
  });
}
