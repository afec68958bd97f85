import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Ask, ResultOf } from '../../owner/operations/operations.js';

export type ListName = keyof ResultOf<'list_digests'>;

export const listChanged = (list: ListName): { method: string } => ({ method: `notifications/${list}/list_changed` });

/**
 * Calls `changed` whenever one of the environment's lists changes, until `signal` aborts. Resolves once it has read the first.
 * Each request waits in the owner until something changes, so an idle client costs nothing, and outlasts the owner.
 */
export async function watchLists(
  ask: Ask,
  environment: string,
  signal: AbortSignal,
  changed: (list: ListName) => void,
): Promise<void> {
  const read = (known?: JsonObject): Promise<ResultOf<'list_digests'> | undefined> =>
    ask('list_digests', { environment, known }, { signal }).catch(() => undefined);
  let known = await read();
  const follow = async (): Promise<void> => {
    while (await sleep(LIMITS.mcp_refresh_ms, true, { signal }).catch(() => false)) {
      const now = (await read(known ?? {})) ?? known;
      for (const list of Object.keys(now ?? {}) as ListName[]) if (now?.[list] !== known?.[list]) changed(list);
      known = now;
    }
  };
  void follow();
}
