import { LIMITS } from '../../schemas/limits.js';

/** What is kept of artifacts between calls. The least recently used go first; the newest always stays. */
export class ArtifactCache<Value> {
  readonly #entries = new Map<string, { value: Value; bytes: number }>();
  #bytes = 0;

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry.value;
  }

  set(key: string, value: Value, bytes: number): void {
    this.delete(key);
    this.#bytes += bytes;
    for (const oldest of this.#entries.keys()) {
      if (this.#bytes <= LIMITS.loaded_artifact_bytes && this.#entries.size < LIMITS.loaded_artifacts) break;
      this.delete(oldest);
    }
    this.#entries.set(key, { value, bytes });
  }

  delete(key: string): void {
    this.#bytes -= this.#entries.get(key)?.bytes ?? 0;
    this.#entries.delete(key);
  }
}
