// A bare repository in the station's cache. Nothing in it is trusted: each object is hashed as it is read.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { constants, deflateSync } from 'node:zlib';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import { orUndefined } from '../fallible.js';
import { CatFile, type CatFileAnswer } from './cat-file.js';
import { type GitObject, headerOf, isOid, type ObjectType, oidOf } from './objects.js';
import { GitFailure, type GitOptions, runGit, startGit } from './program.js';

function unwritable(error: unknown): StationError {
  const isFull = problemOf(error).code === 'storage_failed';
  return new StationError(
    isFull ? 'storage_failed' : 'mirror_unusable',
    `cannot write the git mirror: ${messageOf(error)}`,
  );
}

export function inCache<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw unwritable(error);
  }
}

export class Repository {
  readonly packFolder: string;
  readonly #objects = new CatFile((args) => startGit(args, { gitdir: this.gitdir }));

  constructor(readonly gitdir: string) {
    this.packFolder = join(gitdir, 'objects', 'pack');
  }

  /** Makes it exist and be empty. It has no config file and no hooks, which `git init` would take from the machine. */
  async clear(): Promise<void> {
    await this.remove();
    inCache(() => {
      for (const folder of [this.packFolder, join(this.gitdir, 'refs')]) mkdirSync(folder, { recursive: true });
      writeFileSync(join(this.gitdir, 'HEAD'), 'ref: refs/heads/unused\n');
    });
  }

  async remove(): Promise<void> {
    await this.closeReader();
    inCache(() => rmSync(this.gitdir, { recursive: true, force: true }));
  }

  /** `fill` works on a new repository, which takes this one's place only if `fill` succeeds. */
  async replace(fill: (fresh: Repository) => Promise<void>): Promise<void> {
    const fresh = new Repository(`${this.gitdir}.new`);
    try {
      await fresh.clear();
      await fill(fresh);
      await this.closeReader();
      inCache(() => {
        rmSync(this.gitdir, { recursive: true, force: true });
        renameSync(fresh.gitdir, this.gitdir);
      });
    } finally {
      await fresh.remove();
    }
  }

  closeReader(): Promise<void> {
    return this.#objects.close();
  }

  /** An object whose bytes do not match its id has `failed`. */
  async read(type: ObjectType, oid: string, maxBytes: number): Promise<CatFileAnswer> {
    const bytes = await this.#objects.read(oid, maxBytes);
    return typeof bytes === 'string' || oidOf({ type, bytes }) === oid ? bytes : 'failed';
  }

  async write(objects: GitObject[]): Promise<void> {
    const blobs = objects.filter(({ type }) => type === 'blob');
    const isMany = blobs.length >= LIMITS.git_packed_from;
    const loose = objects.filter(({ type }) => !isMany || type !== 'blob');
    const writes = [...(isMany ? [this.#writePacked(blobs)] : []), this.#writeLoose(loose)];
    // After a failure the caller may replace the repository, so both must have ended by then.
    await Promise.allSettled(writes);
    await Promise.all(writes);
  }

  async #writePacked(blobs: GitObject[]): Promise<void> {
    const commands = blobs.flatMap(({ bytes }) => [Buffer.from(`blob\ndata ${bytes.length}\n`), bytes]);
    await this.git(['fast-import', '--quiet'], { input: Buffer.concat(commands) });
  }

  async #writeLoose(objects: GitObject[]): Promise<void> {
    for (const object of objects) {
      if (shouldYield()) await yieldToEventLoop();
      const oid = oidOf(object);
      this.#put(
        join('objects', oid.slice(0, 2), oid.slice(2)),
        deflateSync(Buffer.concat([headerOf(object), object.bytes]), { level: constants.Z_BEST_SPEED }),
      );
    }
  }

  ref(name: string): string | undefined {
    const oid = orUndefined(() => readFileSync(join(this.gitdir, name), 'latin1').trim()) ?? '';
    return isOid(oid) ? oid : undefined;
  }

  setRef(name: string, oid: string): void {
    this.#put(name, `${oid}\n`);
  }

  /** The size of each file in the folder of packs, those that are still arriving among them. */
  packFiles(): Map<string, number> {
    const paths = (orUndefined(() => readdirSync(this.packFolder)) ?? []).map((name) => join(this.packFolder, name));
    return new Map(paths.map((path) => [path, statSync(path, { throwIfNoEntry: false })?.size ?? 0]));
  }

  /** For commands that reach no remote. */
  async git(args: string[], options: Pick<GitOptions, 'input' | 'settings'> = {}): Promise<string> {
    const { stdout } = await runGit(args, { ...options, gitdir: this.gitdir }).catch((error: unknown) =>
      Promise.reject(error instanceof GitFailure ? unwritable(error) : error),
    );
    return stdout.trim();
  }

  #put(path: string, contents: string | Buffer): void {
    const [file, draft] = [join(this.gitdir, path), join(this.gitdir, 'draft')];
    inCache(() => {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(draft, contents);
      renameSync(draft, file);
    });
  }
}
