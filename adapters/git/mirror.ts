// A disposable copy of as much of one remote branch as has been read. A fetch brings the tip alone, without large files.
// Older commits come when one of them is read, and a damaged mirror is fetched anew.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import { freeBytes } from '../files.js';
import type { CatFileAnswer } from './cat-file.js';
import { FetchError, type GitConnection, HEADS } from './connection.js';
import { unsupported } from './failures.js';
import { LargeFiles } from './large-files.js';
import { type ObjectReader, type ObjectType, parseCommit } from './objects.js';
import { inCache, Repository } from './repository.js';

const TIP = 'refs/tip';

/** How much deeper each fetch goes. Where a host has no filters, every commit too many may bring a large file. */
const DEEPER = { filtered: 8, unfiltered: 2 };

const isFound = (answer: CatFileAnswer): answer is Buffer | 'too_large' => answer !== 'missing' && answer !== 'failed';

export class Mirror implements ObjectReader {
  readonly repository: Repository;
  readonly #largeFiles: LargeFiles;
  /** This file exists if the host has filters but gives no file by its id, so that the filter must not be used. */
  readonly #unfiltered: string;
  readonly #writing = new Mutex();
  #depth = 1;
  #hostFilters = false;

  constructor(
    private readonly connection: GitConnection,
    private readonly branch: string,
    folder: string,
  ) {
    this.repository = new Repository(join(folder, 'config.git'));
    this.#largeFiles = new LargeFiles(connection, join(folder, 'large-files'));
    this.#unfiltered = join(folder, 'unfiltered');
  }

  /** Fetches the branch's tip if it has moved. Gives the tip, or the names of the other branches if this one does not exist. */
  async sync(): Promise<string | { others: string[] }> {
    const branches = await this.connection.branches();
    const tip = branches.get(this.branch);
    if (!tip) return { others: [...branches.keys()] };
    if (this.repository.ref(TIP) === tip) return tip;
    return this.#writing.run(async () => {
      if (this.repository.ref(TIP) === tip) return tip;
      await this.#dropOldCommits();
      await this.#fetch(1);
      return this.repository.ref(TIP) ?? tip;
    });
  }

  async read(type: 'commit' | 'tree', oid: string): Promise<Buffer> {
    const bytes = await this.#obtain(type, oid, LIMITS.git_object_bytes);
    if (bytes !== 'too_large') return bytes;
    throw new StationError('tree_invalid', `the ${type} ${short(oid)} is larger than ${LIMITS.git_object_bytes} bytes`);
  }

  async readBlob(oid: string, maxBytes: number): Promise<Buffer | undefined> {
    let answer = await this.repository.read('blob', oid, maxBytes);
    if (answer === 'missing' && !existsSync(this.#unfiltered)) answer = await this.#readLeftOut(oid, maxBytes);
    const bytes = isFound(answer) ? answer : await this.#obtain('blob', oid, maxBytes);
    return bytes === 'too_large' ? undefined : bytes;
  }

  async readHeldBlob(oid: string, maxBytes: number): Promise<Buffer | undefined> {
    const answer = await this.repository.read('blob', oid, maxBytes);
    return typeof answer === 'string' ? undefined : answer;
  }

  async holdsBlob(oid: string): Promise<boolean> {
    return (await this.repository.read('blob', oid, LIMITS.document_bytes)) !== 'missing';
  }

  #readLeftOut(oid: string, maxBytes: number): Promise<CatFileAnswer> {
    return this.#largeFiles.read(oid, maxBytes).catch((error: unknown) => {
      if (!(error instanceof FetchError && error.kind === 'id_refused')) throw error;
      inCache(() => writeFileSync(this.#unfiltered, ''));
      return 'missing';
    });
  }

  async #obtain(type: ObjectType, oid: string, maxBytes: number): Promise<Buffer | 'too_large'> {
    const read = (): Promise<CatFileAnswer> => this.repository.read(type, oid, maxBytes);
    const held = await read();
    if (isFound(held)) return held;
    return this.#writing.run(async () => {
      // Another read may have fetched it, or the folder may have been deleted under the reader.
      await this.repository.closeReader();
      let answer = await read();
      // Only commits are absent by design. If there is no older history to fetch, the mirror has lost this one.
      const isOlder = answer === 'missing' && type === 'commit' && (await this.#isCutOff());
      if (!isFound(answer) && !isOlder) {
        await this.repository.replace((fresh) => this.#fetchInto(fresh, 1));
        answer = await read();
      }
      for (; !isFound(answer); answer = await read()) {
        if (!(await this.#isCutOff()))
          throw new StationError('commit_missing', `the branch ${this.branch} does not hold the ${type} ${short(oid)}`);
        await this.#deepen();
      }
      return answer;
    });
  }

  /** Whether the mirror lacks older commits. A history that cannot be read does not count as that. */
  async #isCutOff(): Promise<boolean> {
    const ends = await this.repository.git(['rev-list', '--max-parents=0', TIP, '--']).catch(() => '');
    for (const oid of ends.split('\n').filter(Boolean)) {
      const bytes = await this.repository.read('commit', oid, LIMITS.git_object_bytes);
      if (typeof bytes === 'string' || parseCommit(oid, bytes).parents.length > 0) return true;
    }
    return false;
  }

  async #deepen(): Promise<void> {
    const depth = this.#depth * (this.#hostFilters ? DEEPER.filtered : DEEPER.unfiltered);
    await this.#fetch(depth);
    // Only a remote that is shallow itself cuts a history off before the depth that was asked for.
    const commits = Number(await this.repository.git(['rev-list', '--count', TIP, '--']));
    if (commits < depth && (await this.#isCutOff())) throw unsupported('shallow');
  }

  #fetch(depth: number): Promise<void> {
    return this.connection.fetchOrReplace(this.repository, TIP, (into) => this.#fetchInto(into, depth));
  }

  /** Every fetch has a depth. Without one, the merge of an old branch would bring all the history behind that branch. */
  async #fetchInto(into: Repository, depth: number): Promise<void> {
    // Every document passes the filter, so narrowing needs nothing more than this fetch.
    // On a full disk only small ones do, or other people's files would use up the room that is held for narrowing.
    const isFull = into.ref(TIP) !== undefined && freeBytes(into.gitdir) < LIMITS.reserve_bytes;
    const filter = existsSync(this.#unfiltered)
      ? undefined
      : `blob:limit=${isFull ? '16k' : LIMITS.document_bytes + 1}`;
    this.#hostFilters = await this.connection.fetch(into, `+${HEADS}${this.branch}:${TIP}`, { depth, filter });
    this.#depth = depth;
  }

  /** Each fetch adds a pack. When they are too many or too large, one pack of the tip's objects takes their place. */
  async #dropOldCommits(): Promise<void> {
    const { repository } = this;
    const [tip, files] = [repository.ref(TIP), repository.packFiles()];
    const sizes = [...files].flatMap(([path, size]) => (path.endsWith('.pack') ? size : []));
    const spare = sizes.reduce((sum, size) => sum + size, 0) - Math.max(0, ...sizes);
    if (!tip || (sizes.length < LIMITS.git_packs && spare <= LIMITS.git_spare_bytes)) return;
    try {
      writeFileSync(join(repository.gitdir, 'shallow'), `${tip}\n`);
      const stem = join(repository.packFolder, 'pack');
      const options = ['--revs', '--progress', '--missing=allow-any', '--window=0'];
      const kept = `${stem}-${await repository.git(['pack-objects', ...options, stem], { input: `${tip}\n` })}`;
      writeFileSync(`${kept}.promisor`, '');
      for (const path of files.keys()) if (!path.startsWith(kept)) rmSync(path, { force: true });
      await repository.closeReader();
    } catch {
      await repository.remove();
    }
  }
}
