import { randomUUID } from 'node:crypto';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { Mutex } from '../../schemas/semaphore.js';
import { clip } from '../../schemas/text.js';
import type { FileContent } from '../ports/folders.js';
import type { Store } from '../store/store.js';
import { type Base, BaseDraft } from './bases.js';
import { type FileDifference, type Version, Workspace } from './workspace.js';

export interface Allocation {
  name: string;
  /** Whose connections it is for, if it is a private one. */
  caller: string | null;
  /** The directory that the allocation came from, or was last applied to. */
  directory: string | null;
  files: number;
  size: number;
  /** Why it takes no calls, if it does not. */
  fenced: string | null;
}

export interface DirectoryFiles {
  directory: string;
  files: AsyncIterable<FileContent>;
}

/** No caller can name a server's state, since no name that a caller chooses has a colon. */
const NOT_STATE = `name NOT GLOB 'state:*'`;

const ALLOCATIONS = `SELECT name, caller, directory, files, size,
  (SELECT fence FROM materializations WHERE allocation = name) AS fenced FROM allocations
  WHERE NOT scratch AND ${NOT_STATE}`;

function unknown(name: string): StationError {
  return new StationError('allocation_unknown', `there is no allocation named ${clip(name, 200)}`);
}

function isSameFile(one: Version | undefined, other: Version | null): boolean {
  return one?.sha256 === other?.sha256 && one?.executable === other?.executable;
}

export class Allocations {
  readonly #held = new Set<string>();
  /** A base is stored over many transactions and looks unused until the last, so storing and collecting take turns. */
  readonly storing = new Mutex();

  constructor(private readonly store: Store) {}

  list(): Allocation[] {
    return this.store.rows(`${ALLOCATIONS} ORDER BY name`);
  }

  get(name: string): Allocation {
    const found = this.store.row<Allocation>(`${ALLOCATIONS} AND name = ?`, name);
    if (!found) throw unknown(name);
    return found;
  }

  directoryOf(name: string): string | undefined {
    return this.store.values<string | null>('SELECT directory FROM allocations WHERE name = ?', name)[0] ?? undefined;
  }

  isScratch(name: string): boolean {
    return this.store.row('SELECT 1 FROM allocations WHERE name = ? AND scratch', name) !== undefined;
  }

  /** Whether the allocation exists and is not a scratch one. */
  lasts(name: string): boolean {
    return this.store.row('SELECT 1 FROM allocations WHERE name = ? AND NOT scratch', name) !== undefined;
  }

  /** Records whose a private allocation is, if it was made before format 8. */
  attribute(name: string, caller: string): void {
    this.store.run('UPDATE allocations SET caller = ? WHERE name = ? AND caller IS NULL', caller, name);
  }

  /** Makes the allocation exist, and be empty. */
  reset(name: string): void {
    this.store.transaction(() => {
      this.store.run('DELETE FROM allocations WHERE name = ?', name);
      this.#insert(name, { id: '', files: 0, size: 0 });
    });
  }

  open(name: string): Workspace {
    if (this.#held.has(name))
      throw new StationError('allocation_busy', `another command is using the allocation ${name}`);
    const [base] = this.store.values<string>(`SELECT base FROM allocations WHERE name = ? AND ${NOT_STATE}`, name);
    if (base === undefined) throw unknown(name);
    return new Workspace(this.store, name, base);
  }

  /** Nobody else can open the allocation until `work` ends. */
  async hold<Result>(name: string, work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
    const workspace = this.open(name);
    this.#held.add(name);
    try {
      return await work(workspace);
    } finally {
      this.#held.delete(name);
    }
  }

  requireFreeName(name: string): void {
    if (!/^[a-z0-9][\w.-]{0,63}$/i.test(name)) {
      const hint = 'use up to 64 letters, digits and . _ -, starting with a letter or digit';
      throw new StationError('usage', `${clip(name, 200)} cannot name an allocation`, { hint });
    }
    if (this.store.row('SELECT 1 FROM allocations WHERE name = ?', name))
      throw new StationError('allocation_exists', `there is already an allocation named ${name}`);
  }

  /** The allocation appears whole, or not at all. */
  create(name: string, caller: string | null = null, from?: DirectoryFiles): Promise<Allocation> {
    return this.storing.run(async () => {
      this.requireFreeName(name);
      const draft = new BaseDraft(this.store, from?.directory ?? null);
      if (from) await draft.addAll(from.files);
      this.#insert(name, await draft.finishInBatches(), { caller, directory: from?.directory ?? null });
      return this.get(name);
    });
  }

  /**
   * Takes changes that have been written to `directory` into a held allocation's base. `merged` has the files that were
   * written with the directory's own edits in them.
   */
  rebase(
    workspace: Workspace,
    directory: string,
    applied: FileDifference[],
    merged: Map<string, Uint8Array>,
  ): Promise<void> {
    return this.#replaceBase(workspace, directory, async (draft) => {
      draft.startFrom(workspace.base);
      await this.store.inBatches(applied, ({ path, after }) => {
        if (after) draft.add({ ...after, path, bytes: merged.get(path) ?? workspace.read(path) });
        else draft.drop(path);
      });
      const paths = new Set(applied.map(({ path }) => path));
      return workspace.changes().filter(({ path }) => !paths.has(path));
    });
  }

  /** Gives a held allocation its directory's present files. A file that it has changed keeps its old base, for a later merge. */
  refresh(workspace: Workspace, { directory, files }: DirectoryFiles): Promise<void> {
    return this.#replaceBase(workspace, directory, async (draft) => {
      await draft.addAll(files);
      const pending = workspace.changes().filter(({ path, after }) => !isSameFile(draft.versions.get(path), after));
      const paths = new Set(pending.map(({ path }) => path));
      // The directory may have a folder where the allocation has changed a file, or the other way round.
      for (const folder of [...paths].flatMap(foldersAbove)) draft.drop(folder);
      for (const path of draft.versions.keys())
        if (foldersAbove(path).some((folder) => paths.has(folder))) draft.drop(path);
      for (const { path, before } of pending) {
        if (before) draft.set(path, before);
        else draft.drop(path);
      }
      return pending;
    });
  }

  /** `fill` gives the changes that stay. Their paths must be in the draft as they were in the old base. */
  #replaceBase(
    { name }: Workspace,
    directory: string,
    fill: (draft: BaseDraft) => Promise<FileDifference[]>,
  ): Promise<void> {
    return this.storing.run(async () => {
      const draft = new BaseDraft(this.store, directory);
      const pending = await fill(draft);
      let { id, files, size } = await draft.finishInBatches();
      for (const { before, after } of pending) {
        files += Number(after !== null) - Number(before !== null);
        size += (after?.size ?? 0) - (before?.size ?? 0);
      }
      this.store.transaction(() => {
        const sql = 'UPDATE allocations SET base = ?, directory = ?, files = ?, size = ?, revision = ? WHERE name = ?';
        this.store.run(sql, id, directory, files, size, randomUUID(), name);
        const paths = JSON.stringify(pending.map(({ path }) => path));
        this.store.run(
          'DELETE FROM changes WHERE allocation = ? AND path NOT IN (SELECT value FROM json_each(?))',
          name,
          paths,
        );
      });
    });
  }

  /** `default` always exists, so removing it only empties it. */
  remove(name: string): void {
    if (name === 'default') this.reset(name);
    else this.store.run('DELETE FROM allocations WHERE name = ?', name);
  }

  /** Gives `work` an allocation that starts with `files`, and is gone afterwards. */
  async withScratch<Result>(files: FileContent[], work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
    const name = `scratch-${randomUUID()}`;
    this.store.transaction(() => {
      const draft = new BaseDraft(this.store, null);
      for (const file of files) draft.add(file);
      const { base, steps } = draft.finish();
      for (const step of steps) step();
      this.#insert(name, base, { scratch: 1 });
    });
    try {
      return await work(this.open(name));
    } finally {
      this.store.run('DELETE FROM allocations WHERE name = ?', name);
    }
  }

  /** Only a new owner may call this: no call is left that could use one. */
  removeScratch(): void {
    this.store.run('DELETE FROM allocations WHERE scratch');
  }

  #insert(
    name: string,
    { id, files, size }: Base,
    more?: Pick<Allocation, 'caller' | 'directory'> | { scratch: 1 },
  ): void {
    this.store.insert('allocations', { name, base: id, files, size, revision: randomUUID(), scratch: 0, ...more });
  }
}
