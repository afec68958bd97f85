import { sha256, short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import type { Artifact } from '../ports/runtime.js';
import type { Store } from './store.js';

/** Exact bytes, by their digest. */
export class Artifacts {
  /** An artifact that this store lacks is read from `fallback`, to which nothing is written. */
  constructor(
    private readonly store: Store,
    private readonly fallback?: Artifacts,
  ) {}

  has(digest: string): boolean {
    return this.store.row('SELECT 1 FROM artifacts WHERE sha256 = ?', digest) !== undefined;
  }

  isIntact(digest: string): boolean {
    return this.#sound(digest) !== undefined;
  }

  #sound(digest: string): Uint8Array | undefined {
    const [bytes] = this.store.values<Uint8Array>('SELECT bytes FROM artifacts WHERE sha256 = ?', digest);
    return bytes && sha256(bytes) === digest ? bytes : undefined;
  }

  put(bytes: Uint8Array): void {
    const sql =
      'INSERT INTO artifacts VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = excluded.bytes WHERE bytes != excluded.bytes';
    this.store.run(sql, sha256(bytes), bytes);
  }

  get(digest: string): Artifact {
    return {
      sha256: digest,
      read: () => {
        const bytes = this.#sound(digest);
        if (bytes) return bytes;
        if (this.fallback) return this.fallback.get(digest).read();
        throw new StationError('artifact_damaged', `the station does not hold the bytes of ${short(digest)}`);
      },
    };
  }
}
