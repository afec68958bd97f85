import { setImmediate } from 'node:timers/promises';
import { LIMITS } from './limits.js';

let since = performance.now();

/** For long work on the owner's thread: `if (overdue()) await breathe()` lets live calls in. */
export function overdue(): boolean {
  return performance.now() - since > LIMITS.turn_ms;
}

export async function breathe(): Promise<void> {
  await setImmediate();
  since = performance.now();
}
