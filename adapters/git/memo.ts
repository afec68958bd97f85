import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../schemas/limits.js';

type Memo<Value> = (key: string, compute: () => Promise<Value>) => Promise<Value>;

/**
 * An LRU cache for results that never change, limited by the total number of entries in its values. Concurrent callers
 * share one computation. A failure is not cached.
 */
export function memo<Value>(entriesIn: (value: Value) => number): Memo<Value> {
  const cache = new LRUCache<string, { value: Value }, () => Promise<Value>>({
    maxSize: LIMITS.git_cache_entries,
    sizeCalculation: ({ value }) => Math.min(1 + entriesIn(value), LIMITS.git_cache_entries),
    // A computation whose entry is dropped meanwhile must still answer its callers.
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: compute }) => ({ value: await compute() }),
  });
  return async (key, compute) => (cache.get(key) ?? (await cache.forceFetch(key, { context: compute }))).value;
}
