// A file that holds room on the home's disk, so that taking authority away and collecting garbage work when the disk is full.
import { randomBytes } from 'node:crypto';
import { appendFileSync, statSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { orUndefined } from '../../adapters/fallible.js';
import { freeBytes } from '../../adapters/files.js';
import { problemOf } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';

const [FIRST_STEP_BYTES, CHUNK_BYTES] = [2 ** 18, 2 ** 20];

/** How much of the reserve each kind of work may use, so that the more urgent kinds always find some. */
export const SHARES = { own_collection: 1 / 2, allocation: 1 / 2, commit: 3 / 4, gc: 7 / 8, action: 1 };

export class Reserve {
  #spenders = 0;

  constructor(private readonly file: string) {}

  /** Whether some of the disk's free room is the reserve's. */
  get isSpending(): boolean {
    return this.#spenders > 0;
  }

  /** Makes the file whole, unless that would take most of what is free. */
  keep(): void {
    const missing = this.#missing();
    if (missing > 0 && this.#spenders === 0 && freeBytes(dirname(this.file)) >= 2 * missing) this.#fill();
  }

  /**
   * If `work` fails for lack of room, it is done again with more and more of the reserve's, and what it leaves goes back. Whatever
   * is filling the disk may take the room that is given up, so that is as little as will do. `share` is the most that may go.
   */
  async spendOn<Result>(work: () => Promise<Result>, share = SHARES.action): Promise<Result> {
    let tries = 0;
    try {
      for (; ; tries++) {
        try {
          return await work();
        } catch (error) {
          this.#release(error, tries, share);
        }
      }
    } finally {
      if (tries > 0) this.#takeBack();
    }
  }

  spendOnSync<Result>(work: () => Result): Result {
    let tries = 0;
    try {
      for (; ; tries++) {
        try {
          return work();
        } catch (error) {
          this.#release(error, tries, SHARES.action);
        }
      }
    } finally {
      if (tries > 0) this.#takeBack();
    }
  }

  /** It throws `error` again, unless giving up room may help. */
  #release(error: unknown, tries: number, share: number): void {
    const [size, least] = [LIMITS.reserve_bytes - this.#missing(), LIMITS.reserve_bytes * (1 - share)];
    if (problemOf(error).code !== 'storage_failed' || size <= least) throw error;
    truncateSync(this.file, Math.max(size - FIRST_STEP_BYTES * 4 ** tries, least));
    if (tries === 0) this.#spenders++;
  }

  #takeBack(): void {
    if (--this.#spenders === 0) this.#fill();
  }

  #missing(): number {
    return LIMITS.reserve_bytes - (orUndefined(() => statSync(this.file).size) ?? 0);
  }

  /** It stops where the disk is full. The bytes are random, since a file system may compress zeros to nothing. */
  #fill(): void {
    const chunk = randomBytes(CHUNK_BYTES);
    orUndefined(() => {
      for (let left; (left = this.#missing()) > 0;) appendFileSync(this.file, chunk.subarray(0, left), { mode: 0o600 });
    });
  }
}
