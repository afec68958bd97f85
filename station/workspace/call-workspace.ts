// What the broker needs of a workspace, be it a copy or a live folder, and what a workspace needs of the call.
import type { Code } from '../../schemas/errors.js';
import type { PathRules } from '../../schemas/path-rules.js';
import type { Folder } from '../ports/folders.js';
import type { ProcessDirectory } from './process-directory.js';
import type { Workspace } from './workspace.js';

/** The workspace capabilities that a call holds. */
export interface Access {
  read: boolean;
  write: boolean;
}

/** One line of a call's record. A folder's path ends in a slash. */
export interface FileUse {
  kind: 'read' | 'list' | 'write' | 'remove' | 'move';
  target: string;
  to?: string;
  bytes?: number;
}

/** Stores changes to the database together with a call's record. */
export interface ChangeJournal {
  /** On return `change` outlasts a crash, and unless `unsynced` a power cut too. */
  commit(change: () => void, unsynced?: boolean): void;
  /** `change` waits for the record's next transaction, which is at the latest the one that ends the call. */
  defer(change: () => void): void;
}

/** Is shown what a process is given, before the process can change it. No method throws. */
export interface FileObserver {
  enter(folder: Folder, readable: boolean): void;
  /** `lists` is set for a folder whose entries are read. */
  beforeUse(folder: Folder, path: string, lists: boolean): void;
  useState(state: Workspace): void;
}

/** One call, as the directory of its process sees it. */
export interface ProcessCall {
  invocation: string;
  caller: string;
  signal: AbortSignal;
  /** Whether its tool is pinned as read-only. */
  read_only: boolean;
  notes_misses: boolean;
  observer: FileObserver | undefined;
  /** Throws unless the call may change the workspace at this moment. */
  requireWrite(): void;
  /** A use that is noted again changes its line. */
  note(use: FileUse, outcome?: 'done' | Code): void;
  /** The first commit of the journal that it gives also writes `uses` to the record, with `outcome`. */
  journalFor(uses: FileUse[], outcome: 'started' | 'done'): ChangeJournal;
  /** What is left of the call's byte budget. */
  maxBytes(): number;
  charge(bytes: number): void;
  /** Ends the call. */
  fail(error: unknown): void;
}

/** The file effects of a Wasm or JavaScript plugin. */
export interface FileEffects {
  read(path: string): Buffer;
  list(prefix: string): string[] | Promise<string[]>;
  write(path: string, bytes: Uint8Array, journal: ChangeJournal): void | Promise<void>;
  remove(path: string, journal: ChangeJournal): void | Promise<void>;
}

/** The one workspace that a call can reach. */
export interface CallWorkspace {
  /** The allocation's name, or `live:` and the folder's path. */
  name: string;
  isLiveFolder: boolean;
  /** That of a live folder. */
  path?: string;
  rules: PathRules;
  /** Runs `work` once it is the call's turn. */
  withFiles<Result>(signal: AbortSignal, work: (files: FileEffects) => Promise<Result>): Promise<Result>;
  /** A directory for a process. The caller must release it. `oneCall` says that the process ends with its call. */
  openDirectory(access: Access, oneCall: boolean): ProcessDirectory;
  /** Whether a directory that an earlier call opened is still the one that `openDirectory` would give. */
  isCurrent(directory: ProcessDirectory): boolean;
}
