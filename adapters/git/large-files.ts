// The files that the mirror's filter has left out. Each is fetched by its id when it is first read, into a repository of its
// own, so that no fetch of a newer commit waits for it.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '../../schemas/limits.js';
import { Turns } from '../../schemas/semaphore.js';
import { orUndefined } from '../fallible.js';
import type { CatFileAnswer } from './cat-file.js';
import type { GitConnection } from './connection.js';
import { oidOf } from './objects.js';
import { inCache, Repository } from './repository.js';

/** What a pack may add to a file's size: its headers and index, and the worst case of deflate. */
const packedSize = (bytes: number): number => bytes * 1.01 + 4096;

const WATCH_MS = 50;

export class LargeFiles {
  readonly #turns = new Turns();
  #fetches = 0;

  constructor(
    private readonly connection: GitConnection,
    private readonly folder: string,
  ) {}

  read(oid: string, maxBytes: number): Promise<CatFileAnswer> {
    return this.#turns.run(oid, async () => {
      const [kept, refused] = [join(this.folder, oid), join(this.folder, `${oid}.over-${maxBytes}`)];
      if (statSync(refused, { throwIfNoEntry: false })) return 'too_large';
      const bytes = orUndefined(() => readFileSync(kept));
      if (bytes && oidOf({ type: 'blob', bytes }) === oid) return bytes.length > maxBytes ? 'too_large' : bytes;

      if (this.#fetches === 0) this.#makeRoom();
      this.#fetches++;
      const answer = await this.#fetch(oid, maxBytes).finally(() => this.#fetches--);
      if (answer === 'too_large') inCache(() => writeFileSync(refused, ''));
      else if (typeof answer !== 'string') inCache(() => writeFileSync(kept, answer));
      return answer;
    });
  }

  /** The download is stopped as soon as it is larger than a file of `maxBytes` could be. */
  async #fetch(oid: string, maxBytes: number): Promise<CatFileAnswer> {
    const scratch = new Repository(join(this.folder, `${oid}.git`));
    const tooLarge = new AbortController();
    const outer = this.connection.remote.signal;
    const watch = setInterval(() => {
      if (Math.max(...scratch.packFiles().values()) > packedSize(maxBytes)) tooLarge.abort();
    }, WATCH_MS);
    try {
      await scratch.clear();
      const signal = outer ? AbortSignal.any([outer, tooLarge.signal]) : tooLarge.signal;
      await this.connection.fetch(scratch, oid, { filter: 'blob:none', signal });
      return await scratch.read('blob', oid, maxBytes);
    } catch (error) {
      if (tooLarge.signal.aborted) return 'too_large';
      throw error;
    } finally {
      clearInterval(watch);
      await scratch.remove();
    }
  }

  /** Keeps the newest files. The station's database holds the artifacts that it runs, so these only save a download. */
  #makeRoom(): void {
    inCache(() => {
      mkdirSync(this.folder, { recursive: true });
      const entries = readdirSync(this.folder).map((name) => join(this.folder, name));
      const newest = entries
        .map((path) => ({ path, stats: statSync(path) }))
        .sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs);
      let total = 0;
      for (const { path, stats } of newest)
        if (stats.isDirectory() || (stats.size > 0 && (total += stats.size) > LIMITS.git_spare_bytes))
          rmSync(path, { recursive: true, force: true });
    });
  }
}
