import { LIMITS } from '../../dist/schemas/limits.js';
import { atEnd } from './story.js';

/** Changes some of this process's fixed bounds until the test ends. */
export function withLimits(t, limits) {
  const before = { ...LIMITS };
  Object.assign(LIMITS, limits);
  atEnd(t, () => Object.assign(LIMITS, before));
}
