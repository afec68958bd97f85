import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../../schemas/limits.js';
import type { Ask } from '../../owner/operations/operations.js';

/**
 * Calls `changed` whenever the tools differ, until `signal` aborts; it resolves once it knows them as they are now.
 * It asks rather than subscribes, so that no cause of a change is missed, and a new owner needs no introduction.
 */
export async function watchTools(
  ask: Ask,
  environment: string,
  signal: AbortSignal,
  changed: () => void,
): Promise<void> {
  // E5. A refresh that fails is no change.
  const read = (): Promise<string | undefined> =>
    ask('tools_digest', { environment }, { signal }).catch(() => undefined);
  let known = await read();
  const follow = async (): Promise<void> => {
    while (await sleep(LIMITS.mcp_refresh_ms, true, { signal }).catch(() => false)) {
      const now = (await read()) ?? known;
      if (now !== known) changed();
      known = now;
    }
  };
  void follow();
}
