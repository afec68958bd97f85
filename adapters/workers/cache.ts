import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../schemas/limits.js';

/** What is kept of artifacts between calls, each entry with its artifact's size. The least recently used go first. */
export function artifactCache<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache({ max: LIMITS.loaded_artifacts, maxSize: LIMITS.loaded_artifact_bytes });
}
