// A disposable copy of one remote branch. Nothing in it is trusted: each object is hashed as it is read,
// and the answer to any damage is to download the branch again.
import fs from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { short } from '../../schemas/digest.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import { orUndefined } from '../fallible.js';
import type { GitConnection } from './connection.js';
import { encodePack, parseFolder, isOid, oidOf, type Folder, type GitObject, type ObjectType } from './objects.js';
import { Packs } from './packs.js';

/** isomorphic-git writes its refs before their pack. This one is written after, so it never names half a fetch. */
const COMPLETE = 'refs/complete';
const PACKS = 'objects/pack';

export class Mirror {
  /** isomorphic-git's store of packs and inflated objects. It never drops any, so it is replaced whole. */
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

  /** Catches up with the remote, and gives the tip; undefined if the branch is not there. */
  async sync(): Promise<string | undefined> {
    const tip = (await this.connection.branches(this.branch)).get(this.branch);
    if (!tip) return undefined;
    return this.write(async () => {
      const [held, packs] = await Promise.all([this.heldTip(), this.packSizes()]);
      if (packs.reduce((sum, size) => sum + size, 0) > LIMITS.git_cache_bytes) this.forget();
      // Each fetch adds a pack and there is no gc, so a crowded mirror starts over, from the newest commits alone:
      // all of history costs more each time, and a read that needs it brings it back.
      if (held && packs.length > LIMITS.git_packs) return this.clone(this.depth ?? LIMITS.git_recent_commits);
      if (held === tip) return tip;
      if (!held || this.depth) return this.clone(this.depth);
      return this.download().catch((error: unknown) => {
        if (error instanceof StationError) throw error;
        return this.clone(undefined);
      });
    });
  }

  /** Starts over with this many of the newest commits, and gives the tip. */
  deepen(depth: number): Promise<string> {
    return this.write(() => this.clone(depth));
  }

  /** Takes in what was just pushed, to save downloading it. */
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

  /** The object's exact bytes. */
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

  async folder(oid: string): Promise<Folder> {
    return parseFolder(oid, await this.read('tree', oid));
  }

  private readIntact(type: ObjectType, oid: string): Buffer | undefined {
    const bytes = orUndefined(() => {
      if (!this.packs || this.packs.weight > LIMITS.git_cache_bytes) this.packs = new Packs(join(this.gitdir, PACKS));
      return this.packs.read(oid);
    });
    return bytes && oidOf({ type, bytes }) === oid ? bytes : undefined;
  }

  /** Changes to the mirror take turns. */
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
    const tip = await this.connection.download(this.branch, COMPLETE, {
      gitdir: this.gitdir,
      cache: this.cache,
      depth,
    });
    this.packs = undefined;
    if (!this.readIntact('commit', tip)) throw new Error(`the commit ${short(tip)} did not arrive`);
    await this.markComplete(tip);
    return tip;
  }

  private async markComplete(tip: string): Promise<void> {
    await mkdir(join(this.gitdir, 'refs'), { recursive: true });
    await writeFile(join(this.gitdir, COMPLETE), tip);
  }

  private async heldTip(): Promise<string | undefined> {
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
