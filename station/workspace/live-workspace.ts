// A caller's own folder, as one call reaches it. Calls do not take turns in it, as people and their programs do not.
// Each change is checked and made in one synchronous step, so no plugin can swap a link in between.
import { posix } from 'node:path';
import { messageOf, StationError } from '../../schemas/errors.js';
import { foldersAbove, pathBelow } from '../../schemas/folders.js';
import type { PathRules } from '../../schemas/path-rules.js';
import type { FolderEntry, LiveFolder } from '../ports/folders.js';
import { requireFileFits } from './bounds.js';
import type { Access, CallWorkspace, ChangeJournal, FileEffects, FileUse, ProcessCall } from './call-workspace.js';
import { LiveChanges } from './live-changes.js';
import type { LiveHistory } from './live-history.js';
import { pathFault, workspacePath } from './paths.js';
import { type ChangedPath, ProcessDirectory } from './process-directory.js';
import { hidden, quoted, requireSingleName, requireUnprotected, requireVisible } from './refusals.js';

/** No allocation has such a name. */
export const liveName = ({ path }: LiveFolder): string => `live:${path}`;

/** Also before a change, or the hidden file's contents would be stored, and an undo would put back a readable copy. */
function requireNoHiddenName(folder: LiveFolder, rules: PathRules, paths: string[]): void {
  const found = paths.find((path) => folder.hasHiddenName(path, rules));
  if (found !== undefined) throw hidden(found);
}

class LiveDirectory extends ProcessDirectory {
  constructor(
    private readonly history: LiveHistory,
    override readonly folder: LiveFolder,
    rules: PathRules,
    access: Access,
  ) {
    super(folder, rules, access, true);
  }

  async use<Result>(call: ProcessCall, work: () => Promise<Result>): Promise<Result> {
    const changes = new LiveChanges(this.history, this.folder, call.invocation);
    const written = new Set<string>();
    const track = (changed: ChangedPath[], use: FileUse | undefined): void => {
      const paths = changed.map(([path]) => path);
      requireNoHiddenName(this.folder, this.rules, paths);
      this.folder.requireWritable(paths[0] ?? '');
      changes.keep(paths, call.journalFor(use ? [use] : [], 'started'));
      if (!use || use.kind === 'write') for (const path of paths) written.add(path);
    };
    try {
      return await this.brokering(call, track, work);
    } finally {
      for (const [target, bytes] of await changes.finish(call.journalFor([], 'done')))
        if (written.has(target)) call.note({ kind: 'write', target, bytes });
    }
  }

  async release(): Promise<void> {}
}

function diskFailure(path: string, error: unknown): StationError {
  return error instanceof StationError
    ? error
    : new StationError('file_operation_failed', `${quoted(path)}: ${messageOf(error)}`);
}

function onDisk<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw diskFailure(path, error);
  }
}

export class LiveWorkspace implements CallWorkspace, FileEffects {
  readonly isLiveFolder = true;
  readonly name: string;
  readonly path: string;

  constructor(
    private readonly history: LiveHistory,
    private readonly folder: LiveFolder,
    readonly rules: PathRules,
    private readonly invocation: string,
    private readonly emptyDirectory: () => ProcessDirectory,
  ) {
    this.name = liveName(folder);
    this.path = folder.path;
  }

  withFiles<Result>(_signal: AbortSignal, work: (files: FileEffects) => Promise<Result>): Promise<Result> {
    return work(this);
  }

  /** A process that has no capability does not learn where the folder is. */
  openDirectory(access: Access): ProcessDirectory {
    if (!access.read && !access.write) return this.emptyDirectory();
    return new LiveDirectory(this.history, this.folder, this.rules, access);
  }

  isCurrent(directory: ProcessDirectory): boolean {
    if (!(directory instanceof LiveDirectory)) return true;
    return directory.folder.identity === this.folder.identity && directory.rules.equals(this.rules);
  }

  read(given: string): Buffer {
    const { path, entry } = this.#locate(given, requireVisible);
    if (entry?.type !== 'file') throw new StationError('file_missing', `there is no file ${given}`);
    requireNoHiddenName(this.folder, this.rules, [path]);
    requireFileFits(path, entry.size);
    return onDisk(path, () => this.folder.bytes(path));
  }

  async list(given: string): Promise<string[]> {
    const prefix = pathBelow(this.folder.path, given) ?? given;
    const top = foldersAbove(prefix).at(-1) ?? '';
    // As in a copy, a prefix is matched as text, so one that is spelt otherwise than its folder matches nothing.
    if (
      prefix
        .split('/')
        .slice(0, -1)
        .some((part) => ['', '.', '..'].includes(part)) ||
      this.rules.hides(top, 'folder')
    )
      return [];
    if (top !== '' && onDisk(top, () => this.folder.entry(top))?.type !== 'folder') return [];
    const paths = await this.folder
      .list(top, this.rules)
      .catch((error: unknown) => Promise.reject(diskFailure(top, error)));
    return paths.filter((path) => path.startsWith(prefix) && !pathFault(path)).sort();
  }

  write(given: string, bytes: Uint8Array, journal: ChangeJournal): Promise<void> {
    const { path, entry } = this.#locate(given, requireUnprotected);
    requireFileFits(path, bytes.length);
    const above = foldersAbove(path).filter((folder) => this.folder.entry(folder)?.type !== 'folder');
    const obstacle = above.find((folder) => this.folder.entry(folder));
    if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
    if (entry && entry.type !== 'file')
      throw new StationError('path_conflict', `${path} is a folder or a special file`);
    requireSingleName(path, entry?.links);
    return this.#change([...above, path], journal, () => this.folder.write(path, bytes));
  }

  /** A link is removed itself, as `rm` does. */
  remove(given: string, journal: ChangeJournal): Promise<void> {
    const name = this.#nameOf(given);
    const path = posix.join(this.#resolve(posix.dirname(name)), posix.basename(name));
    const type = onDisk(path, () => this.folder.entry(path))?.type;
    for (const one of [name, path]) requireUnprotected(this.rules, one, type === 'link' ? type : 'file');
    if (type !== 'file' && type !== 'link') throw new StationError('file_missing', `there is no file ${given}`);
    requireNoHiddenName(this.folder, this.rules, [path]);
    return this.#change([path], journal, () => this.folder.remove(path));
  }

  async #change(paths: string[], journal: ChangeJournal, perform: () => void): Promise<void> {
    this.folder.requireWritable(paths[0] ?? '');
    const changes = new LiveChanges(this.history, this.folder, this.invocation);
    changes.keep(paths, journal);
    try {
      onDisk(paths.at(-1) ?? '', perform);
    } finally {
      await changes.finish(journal);
    }
  }

  /** A path may also be given in full. */
  #nameOf(given: string): string {
    return workspacePath(pathBelow(this.folder.path, given) ?? given);
  }

  #resolve(name: string): string {
    const path = onDisk(name, () => this.folder.resolve(name));
    if (path === undefined)
      throw new StationError('path_invalid', `a link on the way to ${quoted(name)} leaves the workspace`);
    return path;
  }

  /** Both the name that was given and the file's own must pass `check`. */
  #locate(given: string, check: typeof requireVisible): { path: string; entry: FolderEntry | undefined } {
    const name = this.#nameOf(given);
    check(this.rules, name, 'file');
    const path = this.#resolve(name);
    check(this.rules, path, 'file');
    return { path, entry: onDisk(path, () => this.folder.entry(path)) };
  }
}
