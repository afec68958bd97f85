// A disposable copy of one remote branch. Nothing in it is trusted: each object is hashed as it is read, and if any is
// damaged the branch is downloaded again.
import fs from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { short } from '../../schemas/digest.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import { orUndefined } from '../fallible.js';
import type { GitConnection } from './connection.js';
import { encodePack, isOid, oidOf, type GitObject, type ObjectType } from './objects.js';
import { Packs } from './packs.js';

/** isomorphic-git writes refs before their pack. This ref is written after it, so it marks a finished fetch. */
const COMPLETE = 'refs/complete';
const PACKS = 'objects/pack';

export class Mirror {
  /** isomorphic-git's cache of packs and objects. It never evicts, so it is replaced to free memory. */
  private cache: object = {};
  private packs: Packs | undefined;
  private repairs = 0;
  private repair: Promise<unknown> = Promise.resolve();
  private readonly writing = new Mutex();

  /** With a `depth`, it downloads only that many of the newest commits. */
  constructor(
    private readonly connection: GitConnection,
    private readonly branch: string,
    private readonly gitdir: string,
    private readonly depth?: number,
  ) {}

  /** Fetches from the remote and returns the tip, or undefined if the branch does not exist. */
  async sync(): Promise<string | undefined> {
    const tip = (await this.connection.branches(this.branch)).get(this.branch);
    if (!tip) return undefined;
    return this.write(async () => {
      const [local, packs] = await Promise.all([this.localTip(), this.packSizes()]);
      if (packs.reduce((sum, size) => sum + size, 0) > LIMITS.git_cache_bytes) this.forget();
      // Each fetch adds a pack and there is no gc, so too many packs cause a new clone. It is shallow, because full
      // history costs more each time; a read that needs older commits fetches them.
      if (local && packs.length > LIMITS.git_packs) return this.clone(this.depth ?? LIMITS.git_recent_commits);
      if (local === tip) return tip;
      if (!local || this.depth) return this.clone(this.depth);
      return this.download().catch((error: unknown) => {
        if (error instanceof StationError) throw error;
        return this.clone(undefined);
      });
    });
  }

  /** Clones again with the newest `depth` commits, and returns the tip. */
  deepen(depth: number): Promise<string> {
    return this.write(() => this.clone(depth));
  }

  /** Adds the objects that were just pushed, so that they need not be downloaded. */
  extend(tip: string, objects: GitObject[]): Promise<void> {
    return this.write(async () => {
      const { indexPack } = await import('isomorphic-git');
      const filepath = `${PACKS}/pack-${tip}.pack`;
      await mkdir(join(this.gitdir, PACKS), { recursive: true });
      await writeFile(join(this.gitdir, filepath), encodePack(objects));
      await indexPack({ fs, dir: this.gitdir, gitdir: this.gitdir, filepath });
      this.packs = undefined;
      await this.markComplete(tip);
    });
  }

  /** Returns the object's bytes, checked against its id. */
  async read(type: ObjectType, oid: string): Promise<Buffer> {
    const repairs = this.repairs;
    if (!this.writing.idle) await this.writing.run(() => {});
    const bytes = this.readIntact(type, oid);
    if (bytes) return bytes;

    // Reads that meet the same damage share one repair.
    if (repairs === this.repairs) {
      this.repairs++;
      this.repair = this.write(() => this.clone(this.depth));
    }
    await this.repair;
    const repaired = this.readIntact(type, oid);
    if (repaired) return repaired;
    throw new StationError('commit_missing', `the branch ${this.branch} does not hold the ${type} ${short(oid)}`);
  }

  private readIntact(type: ObjectType, oid: string): Buffer | undefined {
    const bytes = orUndefined(() => {
      if (!this.packs || this.packs.cachedBytes > LIMITS.git_cache_bytes)
        this.packs = new Packs(join(this.gitdir, PACKS));
      return this.packs.read(oid);
    });
    return bytes && oidOf({ type, bytes }) === oid ? bytes : undefined;
  }

  private write<Result>(change: () => Promise<Result>): Promise<Result> {
    return this.writing.run(change).catch((error: unknown) => {
      if (!(error instanceof Error && 'syscall' in error)) return this.connection.rethrow(error);
      throw new StationError('mirror_unusable', `cannot write the git mirror: ${messageOf(error)}`);
    });
  }

  private async clone(depth: number | undefined): Promise<string> {
    await rm(this.gitdir, { recursive: true, force: true });
    await mkdir(this.gitdir, { recursive: true });
    this.forget();
    return this.download(depth);
  }

  private async download(depth?: number): Promise<string> {
    const { gitdir, cache } = this;
    const tip = await this.connection.download(this.branch, COMPLETE, { gitdir, cache, depth });
    this.packs = undefined;
    if (!this.readIntact('commit', tip)) throw new Error(`the commit ${short(tip)} did not arrive`);
    await this.markComplete(tip);
    return tip;
  }

  private async markComplete(tip: string): Promise<void> {
    await mkdir(join(this.gitdir, 'refs'), { recursive: true });
    await writeFile(join(this.gitdir, COMPLETE), tip);
  }

  private async localTip(): Promise<string | undefined> {
    const text = await readFile(join(this.gitdir, COMPLETE), 'latin1').catch(() => '');
    return isOid(text) ? text : undefined;
  }

  private async packSizes(): Promise<number[]> {
    const folder = join(this.gitdir, PACKS);
    const names = await readdir(folder).catch(() => []);
    const packs = names.filter((name) => name.endsWith('.pack'));
    return Promise.all(packs.map(async (name) => (await stat(join(folder, name))).size));
  }

  private forget(): void {
    this.cache = {};
    this.packs = undefined;
  }
}
