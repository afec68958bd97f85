import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../../schemas/limits.js';
import type { Ask, ResultOf } from '../../owner/operations/operations.js';

export type ListName = keyof ResultOf<'list_digests'>;

export const listChanged = (list: ListName): { method: string } => ({ method: `notifications/${list}/list_changed` });

/**
 * Calls `changed` whenever one of the environment's lists changes, until `signal` aborts. Resolves once it has read the first.
 * It polls rather than subscribes, so it misses no kind of change, and keeps working when the home's owner changes.
 */
export async function watchLists(
  ask: Ask,
  environment: string,
  signal: AbortSignal,
  changed: (list: ListName) => void,
): Promise<void> {
  // E5. A refresh that fails is no change.
  const read = (): Promise<ResultOf<'list_digests'> | undefined> =>
    ask('list_digests', { environment }, { signal }).catch(() => undefined);
  let known = await read();
  const follow = async (): Promise<void> => {
    while (await sleep(LIMITS.mcp_refresh_ms, true, { signal }).catch(() => false)) {
      const now = (await read()) ?? known;
      for (const list of Object.keys(now ?? {}) as ListName[]) if (now?.[list] !== known?.[list]) changed(list);
      known = now;
    }
  };
  void follow();
}
