// K5. A process's directory in a copy: empty without workspace-read, and read-only without workspace-write. The paths that a
// call touched are captured in one transaction, once no process of that call runs.
import { randomUUID } from 'node:crypto';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { PathRules } from '../../schemas/path-rules.js';
import type { Turns } from '../../schemas/semaphore.js';
import type { Folder } from '../ports/folders.js';
import type { Access, FileUse, ProcessCall } from './call-workspace.js';
import { applyCapture, capture, type Capture, isEmpty } from './capture.js';
import type { Allocations } from './allocations.js';
import type { KeptCopies, KeptCopy } from './kept-copies.js';
import type { Materializations } from './materializations.js';
import { workspacePath } from './paths.js';
import { type ChangedPath, ProcessDirectory } from './process-directory.js';
import { quoted } from './refusals.js';
import type { Workspace } from './workspace.js';

export interface CopyDeps {
  allocations: Allocations;
  materializations: Materializations;
  keptCopies: KeptCopies;
  turns: Turns;
}

/** Adds the paths to `touched`. What an allocation cannot hold is refused before it is made, so that no capture fails over it. */
export function touch(touched: Set<string>, paths: ChangedPath[]): void {
  for (const [path, type] of paths) {
    if (type === 'link')
      throw new StationError('path_protected', `${quoted(path)} would be a link, which a copy cannot hold`, {
        hint: 'use a live workspace',
      });
    workspacePath(path);
  }
  // A file that is moved has two paths.
  if (touched.size + paths.length > 2 * LIMITS.allocation_files)
    throw new StationError('allocation_too_large', 'the call has changed too many paths');
  for (const [path] of paths) touched.add(path);
}

/** A folder has a line only if it was itself made or removed while empty, since no file's line then shows that. */
function usesOf({ written, removed, folders }: Capture, touched: Set<string>, folder: Folder): FileUse[] {
  return [
    ...[...folders.keys()]
      .filter((path) => touched.has(path))
      .map((path): FileUse => ({
        kind: folder.entry(path)?.type === 'folder' ? 'write' : 'remove',
        target: `${path}/`,
      })),
    ...removed.map((target): FileUse => ({ kind: 'remove', target })),
    ...[...written].map(([target, { size }]): FileUse => ({ kind: 'write', target, bytes: size })),
  ];
}

export class CopyDirectory extends ProcessDirectory {
  readonly copy: KeptCopy;

  /**
   * With `oneCall`, the directory is for a process that ends with its call. The empty folders that it leaves are not kept, and if
   * the station dies, the next owner captures what it had done.
   */
  constructor(
    private readonly deps: CopyDeps,
    private readonly allocation: string,
    rules: PathRules,
    access: Access,
    private readonly oneCall: boolean,
  ) {
    // A process that may not read has a directory to itself, which holds only what it writes during one call.
    const copy = deps.keptCopies.acquire(access.read ? allocation : randomUUID());
    super(copy.folder, rules, access, false, true);
    this.copy = copy;
  }

  /** Only a call that may write keeps others waiting. */
  async use<Result>(call: ProcessCall, work: () => Promise<Result>): Promise<Result> {
    const { allocation, access, deps } = this;
    const touched = new Set<string>();
    const track = (paths: ChangedPath[]): void => {
      const first = touched.size === 0;
      touch(touched, paths);
      if (first && this.oneCall) deps.materializations.remember(allocation, this.folder.path, access.read);
    };
    if (!access.read && !access.write) return this.copy.clear().then(() => this.brokering(call, track, work));
    if (!access.write || call.read_only) {
      await deps.turns.run(allocation, () => this.#prepare(), call.signal, call);
      return this.brokering(call, track, work);
    }
    const exclusively = async (): Promise<Result> => {
      const workspace = await this.#prepare();
      return this.brokering(call, track, work).finally(
        () => touched.size > 0 && this.#capture(workspace, call, touched),
      );
    };
    return deps.turns.run(allocation, exclusively, call.signal, call);
  }

  release(): Promise<void> {
    return this.deps.keptCopies.release(this.copy);
  }

  async #prepare(): Promise<Workspace> {
    this.deps.materializations.requireUnfenced(this.allocation);
    if (this.copy.fenced)
      throw new StationError('allocation_fenced', `the allocation ${this.allocation} was fenced while the call waited`);
    const workspace = this.deps.allocations.open(this.allocation);
    await (this.access.read ? this.copy.catchUp(workspace) : this.copy.clear());
    return workspace;
  }

  async #capture(workspace: Workspace, call: ProcessCall, touched: Set<string>): Promise<void> {
    const { materializations } = this.deps;
    const { allocation, folder, access, copy } = this;
    try {
      const changes = await capture(workspace, folder, touched, { readable: access.read, maxBytes: call.maxBytes() });
      call.charge(changes.bytes);
      const uses = usesOf(changes, touched, folder);
      if (this.oneCall) for (const [path, empty] of changes.folders) if (empty) changes.folders.delete(path);
      if (!isEmpty(changes) || this.oneCall)
        call.journalFor(uses, 'done').commit(() => {
          applyCapture(workspace, folder, changes);
          materializations.forget(allocation);
        });
      copy.markCaptured(workspace, changes);
    } catch (error) {
      copy.markUnknown();
      const failure = materializations.failCapture(allocation, folder.path, access.read, error);
      copy.fenced = materializations.fence(allocation) !== undefined;
      throw failure;
    }
  }
}
