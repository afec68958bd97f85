// K5. Copies whose changes are not in their allocation: because a process is still making them, because the station died, or
// because they could not be captured. A capture that fails overwrites nothing: the directory is kept, and the allocation fenced.
import { basename } from 'node:path';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Turns } from '../../schemas/semaphore.js';
import type { Directories, Folder } from '../ports/folders.js';
import type { Store } from '../store/store.js';
import type { Allocations } from './allocations.js';
import { applyCapture, capture } from './capture.js';
import { workspacePath } from './paths.js';

interface MaterializationRow {
  allocation: string;
  directory: string;
  readable: number;
  boot_id: string;
  /** Why it could not be captured. */
  fence: string | null;
}

export function anyUncaptured(store: Store): boolean {
  return store.row('SELECT 1 FROM materializations WHERE fence IS NULL') !== undefined;
}

const causeOf = (error: unknown): string => `what a process left cannot be captured: ${messageOf(error)}`;

function* pathsIn(folder: Folder): Iterable<string> {
  for (const [path] of folder.below('')) yield workspacePath(path);
}

export class Materializations {
  constructor(
    private readonly store: Store,
    private readonly allocations: Allocations,
    private readonly directories: Directories,
    private readonly turns: Turns,
  ) {}

  /** Why the allocation takes no calls, if it does not. */
  fence(allocation: string): StationError | undefined {
    const row = this.#row(allocation);
    if (!row?.fence) return undefined;
    const hint = `mend that directory and run \`station allocation recover ${allocation}\`, or add --discard to drop it`;
    return new StationError(
      'allocation_fenced',
      `the allocation ${allocation} is fenced: ${row.fence}; the files are kept in ${row.directory}`,
      { hint },
    );
  }

  requireUnfenced(allocation: string): void {
    const fence = this.fence(allocation);
    if (fence) throw fence;
  }

  /** If the station dies before `forget`, the next owner captures the directory. */
  remember(allocation: string, directory: string, readable: boolean, fence: string | null = null): void {
    const sql = 'REPLACE INTO materializations VALUES (?, ?, ?, ?, ?)';
    this.store.run(sql, allocation, directory, Number(readable), this.directories.bootId(), fence);
  }

  forget(allocation: string): void {
    this.store.run('DELETE FROM materializations WHERE allocation = ?', allocation);
  }

  /** Fences the allocation, unless it is a scratch one. Gives the error of the call whose capture failed. */
  failCapture(allocation: string, directory: string, readable: boolean, error: unknown): StationError {
    if (this.allocations.lasts(allocation)) this.remember(allocation, directory, readable, causeOf(error));
    return this.fence(allocation) ?? new StationError('allocation_fenced', causeOf(error));
  }

  /** For an operator: captures a fenced allocation's directory as it now is, or drops it. Gives the number of changes. */
  recover(allocation: string, discard: boolean, signal: AbortSignal): Promise<number> {
    const work = async (): Promise<number> => {
      this.allocations.get(allocation);
      const row = this.#row(allocation);
      if (!row) throw new StationError('not_fenced', `the allocation ${allocation} is not fenced`);
      if (!discard) return this.#captureWhole(row);
      this.forget(allocation);
      await this.directories.remove(row.directory);
      return 0;
    };
    return this.turns.run(allocation, work, signal);
  }

  /** Only a new owner may call this. Every process died with the old one, so what each had done can be captured. */
  recoverAll(): Promise<unknown> {
    const present = new Set(this.directories.list());
    const work: Promise<unknown>[] = [];
    // The home may have been moved since.
    for (const path of present)
      this.store.run('UPDATE materializations SET directory = ? WHERE directory LIKE ?', path, `%${basename(path)}`);
    for (const row of this.store.rows<MaterializationRow>('SELECT * FROM materializations')) {
      const { allocation, directory, readable } = row;
      if (!present.delete(directory)) this.forget(allocation);
      else if (row.fence) continue;
      else if (row.boot_id === this.directories.bootId())
        work.push(this.turns.run(allocation, () => this.#captureWhole(row)));
      else
        this.remember(
          allocation,
          directory,
          readable === 1,
          'the machine restarted while a process had its files, so some may be cut short',
        );
    }
    for (const orphan of present) work.push(this.turns.run(orphan, () => this.directories.remove(orphan)));
    // A capture that fails fences its allocation, and that is how the failure is reported.
    return Promise.allSettled(work);
  }

  /** It is no longer known which files the process touched, so all are read. */
  async #captureWhole({ allocation, directory, ...row }: MaterializationRow): Promise<number> {
    const readable = row.readable === 1;
    let captured: number;
    try {
      const [workspace, folder] = [this.allocations.open(allocation), this.directories.named(basename(directory))];
      const paths = new Set([...pathsIn(folder), ...workspace.list(''), ...workspace.emptyFolders()]);
      const changes = await capture(workspace, folder, paths, { readable, maxBytes: LIMITS.allocation_bytes });
      this.store.transaction(() => {
        applyCapture(workspace, folder, changes);
        this.forget(allocation);
      });
      captured = changes.written.size + changes.removed.length;
    } catch (error) {
      throw this.failCapture(allocation, directory, readable, error);
    }
    await this.directories.remove(directory);
    return captured;
  }

  #row(allocation: string): MaterializationRow | undefined {
    return this.store.row('SELECT * FROM materializations WHERE allocation = ?', allocation);
  }
}
