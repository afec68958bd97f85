// K5. Copies of allocations on disk. Each has the same path whenever it exists, and is brought up to date before each use.
// Only the database says what an allocation holds.
import { sha256 } from '../../schemas/digest.js';
import type { Turns } from '../../schemas/semaphore.js';
import type { Directories, Folder } from '../ports/folders.js';
import type { Capture } from './capture.js';
import type { Version, Workspace } from './workspace.js';

/** No process may be changing it during any of its methods. */
export class KeptCopy {
  /** Set if the allocation was fenced. The directory is then kept for the operator. */
  fenced = false;
  /** Until it is set, whatever lies at the path is not this copy's to remove: it may be a fenced one. */
  exists = false;
  users = 0;
  /** Undefined while it is not known what the directory holds. */
  #versions: Map<string, Version> | undefined;
  #folders: string[] = [];
  #revision: string | undefined;

  constructor(
    private readonly directories: Directories,
    private readonly turns: Turns,
    readonly folder: Folder,
  ) {}

  async catchUp(workspace: Workspace): Promise<void> {
    const revision = workspace.revision();
    if (this.#versions && this.#revision === revision) return;
    const old = this.#versions ?? new Map<string, Version>();
    if (!this.#versions) await this.clear();
    const now = workspace.versions();
    const written = [...now].filter(([path, version]) => {
      const was = old.get(path);
      return was?.sha256 !== version.sha256 || was.executable !== version.executable || was.mode !== version.mode;
    });
    const removed = [...old.keys()].filter((path) => !now.has(path));
    const [made, dropped] = [workspace.emptyFolders(), new Set(this.#folders)];
    for (const path of made) dropped.delete(path);
    this.markUnknown();
    await this.directories.update(this.folder.path, workspace.files(written), removed, { made, removed: [...dropped] });
    [this.#versions, this.#folders, this.#revision] = [now, made, revision];
  }

  /** Records that `changes` have gone from the directory into the allocation. */
  markCaptured(workspace: Workspace, { written, removed, folders }: Capture): void {
    if (folders.size > 0) this.#folders = workspace.emptyFolders();
    for (const path of removed) this.#versions?.delete(path);
    for (const [path, version] of written) this.#versions?.set(path, version);
    this.#revision = workspace.revision();
  }

  markUnknown(): void {
    this.#versions = undefined;
  }

  /** It waits for the removal of an earlier directory at its path. */
  clear(): Promise<void> {
    this.markUnknown();
    this.exists = true;
    return this.turns.run(this.folder.path, () => this.directories.clear(this.folder.path));
  }
}

export class KeptCopies {
  /** By path. */
  readonly #copies = new Map<string, KeptCopy>();

  constructor(
    private readonly directories: Directories,
    private readonly turns: Turns,
  ) {}

  #folderOf(key: string): Folder {
    return this.directories.named(`copy-${sha256(key).slice(0, 16)}`);
  }

  pathOf(key: string): string {
    return this.#folderOf(key).path;
  }

  /** All who give the same `key` share one copy. Each must release it. */
  acquire(key: string): KeptCopy {
    const folder = this.#folderOf(key);
    const known = this.#copies.get(folder.path);
    const copy = known && !known.fenced ? known : new KeptCopy(this.directories, this.turns, folder);
    this.#copies.set(folder.path, copy);
    copy.users++;
    return copy;
  }

  /** The last user removes the directory. */
  async release(copy: KeptCopy): Promise<void> {
    const { path } = copy.folder;
    if (--copy.users > 0 || this.#copies.get(path) !== copy) return;
    this.#copies.delete(path);
    if (copy.exists && !copy.fenced) await this.turns.run(path, () => this.directories.remove(path));
  }
}
