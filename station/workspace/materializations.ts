// K5. A native process sees a copy: empty without workspace-read, read-only without workspace-write. Changes are
// captured once its whole tree is dead. A capture that fails overwrites nothing: the directory is kept, and the allocation fenced.
import { basename } from 'node:path';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import type { Directories, Directory } from '../ports.js';
import type { Store } from '../store/store.js';
import type { Allocations } from './allocations.js';
import { applyCapture, capture, type Capture } from './capture.js';
import type { KeptCopy } from './kept-copy.js';
import type { Workspace } from './workspace.js';

export interface DirectoryAccess {
  read: boolean;
  write: boolean;
  signal: AbortSignal;
  /** The most bytes that the process's changes may have. */
  maxBytes(): number;
  /** Must run `apply`, and may record the changes in the same transaction. */
  commit(changes: Capture, apply: () => void): void;
}

/** A writable copy whose changes are not yet in the allocation. */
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

export class Materializations {
  /** By allocation, for as long as anyone holds it or waits for it. */
  readonly #locks = new Map<string, Mutex>();

  /** Settles when what a dead owner left has been dealt with. */
  recovered: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly allocations: Allocations,
    private readonly directories: Directories,
  ) {}

  /** Runs `work` when no process has a writable copy of the allocation, and lets none have one meanwhile. */
  async inTurn<Result>(allocation: string, signal: AbortSignal, work: () => Result | Promise<Result>): Promise<Result> {
    const lock = this.#locks.get(allocation) ?? new Mutex();
    this.#locks.set(allocation, lock);
    return lock
      .run(work, lock.idle ? undefined : signal)
      .finally(() => lock.idle && this.#locks.get(allocation) === lock && this.#locks.delete(allocation));
  }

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

  /** Gives `work` a copy. `work` must not settle while any process that it started lives. Only a writer keeps others waiting. */
  async withCopy<Result>(
    workspace: Workspace,
    access: DirectoryAccess,
    work: (directory: Directory) => Promise<Result>,
  ): Promise<Result> {
    const { name } = workspace;
    const copy = (): Promise<string> => {
      this.requireUnfenced(name);
      return this.directories.create(access.read ? workspace.files(workspace.versions()) : []);
    };
    if (!access.write) {
      const path = await this.inTurn(name, access.signal, copy);
      return work({ path, writable: false }).finally(() => this.directories.remove(path));
    }
    return this.inTurn(name, access.signal, async () => {
      // Recorded only once the copy is whole, or a crash would leave half a copy to be read as deletions.
      const row = this.#insert(name, await copy(), access, null);
      return work({ path: row.directory, writable: true }).finally(() => this.#capture(row, access));
    });
  }

  /** As `withCopy`, with a copy that is kept. `work` must not settle while any process in it runs. */
  async withKeptCopy<Result>(
    workspace: Workspace,
    copy: KeptCopy,
    access: DirectoryAccess,
    work: (directory: Directory) => Promise<Result>,
  ): Promise<Result> {
    const directory = { path: copy.path, writable: access.write };
    const prepare = async (): Promise<void> => {
      this.requireUnfenced(workspace.name);
      await (access.read ? copy.catchUp(workspace) : copy.empty());
    };
    if (!access.write) return this.inTurn(workspace.name, access.signal, prepare).then(() => work(directory));
    return this.inTurn(workspace.name, access.signal, async () => {
      await prepare();
      return work(directory).finally(() => this.#captureKeptCopy(workspace, copy, access));
    });
  }

  async #captureKeptCopy(workspace: Workspace, copy: KeptCopy, access: DirectoryAccess): Promise<void> {
    const { name } = workspace;
    try {
      const changes = await copy.changes(workspace, access.read, access.maxBytes());
      if (changes.written.length + changes.removed.length === 0) return;
      access.commit(changes, () => workspace.atomically(() => applyCapture(workspace, changes)));
    } catch (error) {
      const cause = `what a process left cannot be captured: ${messageOf(error)}`;
      if (this.allocations.lasts(name)) {
        this.#insert(name, copy.path, access, cause);
        copy.fenced = true;
      }
      throw this.fence(name) ?? new StationError('allocation_fenced', cause);
    }
    copy.markInSync(workspace);
  }

  /** For an operator: captures a fenced allocation's directory as it now is, or drops it. */
  recover(allocation: string, discard: boolean, signal: AbortSignal): Promise<Capture> {
    return this.inTurn(allocation, signal, async () => {
      this.allocations.get(allocation);
      const row = this.#row(allocation);
      if (!row) throw new StationError('not_fenced', `the allocation ${allocation} is not fenced`);
      if (!discard) return this.#capture(row, UNRECORDED);
      await this.#drop(row);
      return { written: [], removed: [] };
    });
  }

  /** Only a new owner may call this. Every process died with the old one, so what each had done can be captured. */
  recoverAll(): void {
    const { signal } = new AbortController();
    const present = new Set(this.directories.list());
    // The home may have been moved since.
    for (const path of present)
      this.store.run('UPDATE materializations SET directory = ? WHERE directory LIKE ?', path, `%${basename(path)}`);
    for (const row of this.store.rows<MaterializationRow>('SELECT * FROM materializations')) {
      if (!present.delete(row.directory))
        this.store.run('DELETE FROM materializations WHERE allocation = ?', row.allocation);
      else if (row.fence) continue;
      else if (row.boot_id !== this.directories.bootId())
        this.#setFence(row, 'the machine restarted while a process had its files, so some may be cut short');
      // A capture that fails fences its allocation, and that is how the failure is reported.
      else this.inTurn(row.allocation, signal, () => this.#capture(row, UNRECORDED)).catch(() => {});
    }
    for (const orphan of present) this.inTurn(orphan, signal, () => this.directories.remove(orphan)).catch(() => {});
    this.recovered = Promise.all([...this.#locks.keys()].map((name) => this.inTurn(name, signal, () => {})));
  }

  async #capture(row: MaterializationRow, access: Pick<DirectoryAccess, 'maxBytes' | 'commit'>): Promise<Capture> {
    let changes: Capture;
    try {
      const workspace = this.allocations.open(row.allocation);
      changes = await capture(workspace, this.directories.read(row.directory), row.readable === 1, access.maxBytes());
      access.commit(changes, () =>
        this.store.transaction(() => {
          applyCapture(workspace, changes);
          this.store.run('DELETE FROM materializations WHERE allocation = ?', row.allocation);
        }),
      );
    } catch (error) {
      const cause = `what a process left cannot be captured: ${messageOf(error)}`;
      if (this.allocations.isScratch(row.allocation)) await this.#drop(row);
      else this.#setFence(row, cause);
      throw this.fence(row.allocation) ?? new StationError('allocation_fenced', cause);
    }
    await this.directories.remove(row.directory);
    return changes;
  }

  async #drop({ allocation, directory }: MaterializationRow): Promise<void> {
    this.store.run('DELETE FROM materializations WHERE allocation = ?', allocation);
    await this.directories.remove(directory);
  }

  #insert(allocation: string, directory: string, { read }: DirectoryAccess, fence: string | null): MaterializationRow {
    const row = { allocation, directory, readable: Number(read), boot_id: this.directories.bootId(), fence };
    this.store.insert('materializations', row);
    return row;
  }

  #setFence({ allocation }: MaterializationRow, cause: string): void {
    this.store.run('UPDATE materializations SET fence = ? WHERE allocation = ?', cause, allocation);
  }

  #row(allocation: string): MaterializationRow | undefined {
    return this.store.row('SELECT * FROM materializations WHERE allocation = ?', allocation);
  }
}

/** For a capture that belongs to no running call. */
const UNRECORDED: Pick<DirectoryAccess, 'maxBytes' | 'commit'> = {
  maxBytes: () => LIMITS.allocation_bytes,
  commit: (_changes, apply) => apply(),
};
