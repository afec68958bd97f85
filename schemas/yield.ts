import { setImmediate } from 'node:timers/promises';
import { LIMITS } from './limits.js';

let since = performance.now();

/** For long work on the owner's thread: `if (shouldYield()) await yieldToEventLoop()` lets live calls run meanwhile. */
export function shouldYield(): boolean {
  return performance.now() - since > LIMITS.yield_after_ms;
}

export async function yieldToEventLoop(): Promise<void> {
  await setImmediate();
  since = performance.now();
}
