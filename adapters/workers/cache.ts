import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../schemas/limits.js';

/** An LRU cache of loaded artifacts. Set each entry with its artifact's size. */
export function artifactCache<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache({ max: LIMITS.loaded_artifacts, maxSize: LIMITS.loaded_artifact_bytes });
}
