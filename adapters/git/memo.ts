import { LIMITS } from '../../schemas/limits.js';

export type Memo<Value> = (key: string, compute: () => Promise<Value>) => Promise<Value>;

/**
 * Remembers results that can never change, and drops the least recently used once they weigh too much together.
 * Callers who ask at the same time share one computation. A failure is not remembered.
 */
export function memo<Value>(entriesIn: (value: Value) => number): Memo<Value> {
  const kept = new Map<string, { value: Value; weight: number }>();
  const running = new Map<string, Promise<Value>>();
  let total = 0;

  function keep(key: string, value: Value): Value {
    const weight = 1 + entriesIn(value);
    for (const [oldest, entry] of kept) {
      if (total + weight <= LIMITS.git_cache_entries) break;
      kept.delete(oldest);
      total -= entry.weight;
    }
    kept.set(key, { value, weight });
    total += weight;
    return value;
  }

  return async (key, compute) => {
    const hit = kept.get(key);
    if (hit) {
      kept.delete(key);
      kept.set(key, hit);
      return hit.value;
    }
    const result =
      running.get(key) ??
      compute()
        .then((value) => keep(key, value))
        .finally(() => running.delete(key));
    running.set(key, result);
    return result;
  };
}
