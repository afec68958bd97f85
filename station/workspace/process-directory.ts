// K5. The directory of a process, in which every file operation passes the broker. It can outlast a call, as an MCP server does.
import { messageOf, type Problem, problem, problemOf, StationError } from '../../schemas/errors.js';
import { pathBelow } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import type { EntryType, PathRules } from '../../schemas/path-rules.js';
import type { Directory, FileOperation, FileRead, Folder, FolderEntry } from '../ports/folders.js';
import type { Access, FileUse, ProcessCall } from './call-workspace.js';
import { hidden, quoted, requireSingleName, requireUnprotected } from './refusals.js';

/** A path that an operation changes, and the type of the entry that comes or goes there. */
export type ChangedPath = [path: string, type: EntryType];

/** Hears of each change before it is made, and throws to refuse it. There is no `use` for a file that was open already. */
export type ChangeTracker = (paths: ChangedPath[], use: FileUse | undefined) => void;

function typeOf(path: string, { type }: FolderEntry): EntryType {
  if (type !== 'special') return type;
  throw new StationError('path_protected', `${quoted(path)} is a socket, pipe or device`, {
    hint: 'change it yourself',
  });
}

const shownAs = (path: string, type: FolderEntry['type'] | undefined): string =>
  type === 'folder' ? `${path || '.'}/` : path;

export abstract class ProcessDirectory {
  readonly directory: Directory;
  /** The last operation that was refused in the latest call. */
  refusal: Problem | undefined;
  /** Whether the latest call was refused a change only because its tool is read-only. */
  wantedToWrite = false;
  /** Why the latest call could not have the process that the call before it had. */
  restartNote: string | undefined;
  #current: { call: ProcessCall; track: ChangeTracker } | undefined;

  constructor(
    readonly folder: Folder,
    readonly rules: PathRules,
    protected readonly access: Access,
    isLiveFolder: boolean,
    readable = access.read,
  ) {
    const broker = {
      readable,
      lists: rules.lists,
      isLiveFolder,
      noteRead: (read: FileRead) => this.#noteRead(read),
      change: (operation: FileOperation, perform: () => boolean) => this.#change(operation, perform),
    };
    this.directory = { path: folder.path, writable: access.write, broker };
  }

  /** Runs one call in the directory, and saves what it changed. `work` must not settle while any process in it runs. */
  abstract use<Result>(call: ProcessCall, work: () => Promise<Result>): Promise<Result>;

  /** Call it once no process is left in the directory. */
  abstract release(): Promise<void>;

  /** A process can write a file that an earlier call opened, without asking. False if the running call may not change that file. */
  resumeWriting(file: string): boolean {
    const path = pathBelow(this.folder.path, file);
    if (path === undefined) return false;
    try {
      this.#admit({ kind: 'write', path, type: 'file' }, undefined);
      return true;
    } catch (error) {
      if (!(error instanceof StationError)) throw error;
      this.#current?.call.note({ kind: 'write', target: path }, error.code);
      this.restartNote = `the server was started anew, which ended whatever it was running, because it had ${quoted(path)} open for writing and ${error.message}`;
      return false;
    }
  }

  protected async brokering<Result>(
    call: ProcessCall,
    track: ChangeTracker,
    work: () => Promise<Result>,
  ): Promise<Result> {
    this.#current = { call, track };
    [this.refusal, this.restartNote, this.wantedToWrite] = [undefined, undefined, false];
    call.observer?.enter(this.folder, this.access.read);
    try {
      return await work();
    } finally {
      this.#current = undefined;
    }
  }

  #noteRead({ kind, path, refusal }: FileRead): void {
    const call = this.#current?.call;
    if (refusal === 'file_missing') return call?.notes_misses ? call.note({ kind, target: path }, refusal) : undefined;
    call?.note({ kind, target: shownAs(path, kind === 'list' ? 'folder' : 'file') }, refusal);
    if (!refusal) call?.observer?.beforeUse(this.folder, path, kind === 'list');
    if (refusal)
      this.refusal =
        refusal === 'path_hidden'
          ? hidden(path, this.rules.hidingPattern(path, 'link')).problem
          : problem(refusal, 'it lacks workspace-read');
  }

  #change(operation: FileOperation, perform: () => boolean): void {
    const { kind, path } = operation;
    const type = kind === 'write' ? operation.type : this.folder.entry(path)?.type;
    const use = { kind, target: shownAs(path, type), ...(kind === 'move' && { to: shownAs(operation.to, type) }) };
    const call = this.#current?.call;
    try {
      this.#admit(operation, use);
    } catch (error) {
      this.refusal = problemOf(error);
      this.wantedToWrite ||= this.refusal.code === 'tool_read_only';
      call?.note(use, this.refusal.code);
      // A fault of the station, such as a full disk, ends the call, so that the process cannot carry on.
      if (!(error instanceof StationError)) call?.fail(error);
      throw StationError.from(this.refusal);
    }
    const done = perform();
    if (done && kind === 'write' && operation.reads) call?.note({ kind: 'read', target: path });
    // A change to a copy is recorded when it is captured.
    if (this.directory.broker?.isLiveFolder) call?.note(use, done ? 'done' : 'file_operation_failed');
  }

  #admit(operation: FileOperation, use: FileUse | undefined): void {
    if (!this.#current) throw new StationError('capability_denied', 'no call is running');
    const { call, track } = this.#current;
    call.signal.throwIfAborted();
    call.requireWrite();
    if (operation.kind === 'write' && operation.reads && !this.directory.broker?.readable)
      throw new StationError('capability_denied', 'it lacks workspace-read');
    const paths: ChangedPath[] = [];
    for (const changed of this.#changedBy(operation)) {
      requireUnprotected(this.rules, ...changed);
      if (paths.push(changed) > 2 * LIMITS.moved_entries)
        throw new StationError(
          'move_too_large',
          `${quoted(operation.path)} holds more than ${LIMITS.moved_entries} files and folders`,
        );
    }
    if (call.read_only)
      throw new StationError('tool_read_only', `a read-only tool may not change ${quoted(operation.path)}`);
    track(paths, use);
    for (const [path] of paths) call.observer?.beforeUse(this.folder, path, false);
  }

  *#changedBy(operation: FileOperation): Iterable<ChangedPath> {
    const { path } = operation;
    try {
      if (operation.kind === 'move') {
        yield* this.#moved(path, operation.to);
        if (operation.exchange) yield* this.#moved(operation.to, path);
      }
      const replaced = operation.kind === 'move' ? operation.to : path;
      const entry = this.folder.entry(replaced);
      if (entry) yield [replaced, typeOf(replaced, entry)];
      else if (operation.kind === 'write') yield [path, operation.type];
      if (operation.kind === 'write' && entry?.type === 'file') requireSingleName(path, entry.links);
    } catch (error) {
      throw error instanceof StationError ? error : new StationError('file_operation_failed', messageOf(error));
    }
  }

  /** Moving a folder gives everything in it a new name, so each entry is checked under both. */
  *#moved(from: string, to: string): Iterable<ChangedPath> {
    const top = this.folder.entry(from);
    if (!top) return;
    yield* [from, to].map((name): ChangedPath => [name, typeOf(from, top)]);
    if (top.type !== 'folder') return;
    for (const [path, entry] of this.folder.below(from))
      yield* [path, to + path.slice(from.length)].map((name): ChangedPath => [name, typeOf(path, entry)]);
  }
}
