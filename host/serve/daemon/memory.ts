// A pass among thousands of plugins leaves hundreds of MiB of garbage, which V8 would keep for most of a minute.
import { Session } from 'node:inspector/promises';
import { LIMITS } from '../../../schemas/limits.js';
import type { Owner } from '../../owner/owner.js';

/** Returns that memory to the system once passes have paused. A collection holds calls up, so it waits until there is much to gain. */
export function releaseMemoryAfterPasses({ events, passes }: Owner): void {
  let after_last = process.memoryUsage.rss();
  async function release(): Promise<void> {
    if (passes.running || process.memoryUsage.rss() - after_last < LIMITS.garbage_bytes) return;
    // Node has no other call for a collection that also shrinks the heap. A session within the process opens no port.
    const session = new Session();
    session.connect();
    await session.post('HeapProfiler.collectGarbage').finally(() => session.disconnect());
    after_last = process.memoryUsage.rss();
  }
  const timer = setTimeout(
    () => void release().catch((error: unknown) => events.emit('fault', error)),
    LIMITS.upkeep_ms,
  ).unref();
  events.on('pass', () => timer.refresh());
}
