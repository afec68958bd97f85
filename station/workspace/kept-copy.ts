// K5, for a process that outlives its call: a copy that is kept, and brought up to date before each use.
// Only the database says what an allocation holds. After a crash the copy is an orphan, and is never read.
import type { Directories } from '../ports.js';
import { capture, type Capture } from './capture.js';
import type { Version, Workspace } from './workspace.js';

/** No process in it may be running during any of its methods. */
export class KeptCopy {
  /** Set if the allocation was fenced. The directory is then kept for the operator. */
  fenced = false;
  #versions = new Map<string, Version>();
  #revision: string | undefined;

  constructor(
    private readonly directories: Directories,
    readonly path: string,
  ) {}

  /** Whether someone else has changed the allocation since it was last copied. */
  isBehind(workspace: Workspace): boolean {
    return this.#revision !== workspace.revision();
  }

  async catchUp(workspace: Workspace): Promise<void> {
    if (!this.isBehind(workspace)) return;
    const old = this.#versions;
    this.markInSync(workspace);
    const written = [...this.#versions].filter(
      ([path, { sha256, executable }]) => old.get(path)?.sha256 !== sha256 || old.get(path)?.executable !== executable,
    );
    const removed = [...old.keys()].filter((path) => !this.#versions.has(path));
    await this.directories.update(this.path, workspace.files(written), removed);
  }

  /** Every file is read, since times and sizes do not show a write through a memory map. */
  changes(workspace: Workspace, readable: boolean, maxBytes: number): Promise<Capture> {
    const copied = {
      list: () => [...this.#versions.keys()],
      version: (path: string) => this.#versions.get(path) ?? null,
    };
    return capture(readable ? copied : workspace, this.directories.read(this.path), readable, maxBytes);
  }

  /** Records that the copy and the allocation hold the same files. */
  markInSync(workspace: Workspace): void {
    this.#revision = workspace.revision();
    this.#versions = workspace.versions();
  }

  /** Empties the copy. A process that may write but not read must find nothing there, not even what it wrote before. */
  async empty(): Promise<void> {
    const paths: string[] = [];
    for await (const { path } of this.directories.read(this.path)) paths.push(path);
    await this.directories.update(this.path, [], paths);
  }

  async remove(): Promise<void> {
    if (!this.fenced) await this.directories.remove(this.path);
  }
}
