// Files on disk: the directories that processes work in, and callers' own folders.
import type { EntryType, PathRules } from '../../schemas/path-rules.js';
import type { PathLists } from '../../schemas/workspace-policy.js';

/** What a process is about to do to a path in its directory. No link lies on the way to that path. */
export type FileOperation =
  /** `reads` is set for a file that is opened for reading too. */
  | { kind: 'write'; path: string; type: EntryType; reads?: boolean }
  | { kind: 'remove'; path: string }
  /** With `exchange`, the two paths trade places. */
  | { kind: 'move'; path: string; to: string; exchange: boolean };

export interface FileRead {
  kind: 'read' | 'list';
  path: string;
  refusal?: 'path_hidden' | 'capability_denied' | 'file_missing';
}

/** The kernel's side of a directory in which the sandbox performs each file operation for the process. */
export interface FileBroker {
  /** The sandbox decides reads by these two, which stay the same for as long as the process lives. */
  readable: boolean;
  lists: PathLists;
  isLiveFolder: boolean;
  noteRead(read: FileRead): void;
  /** Calls `perform`, which says whether it succeeded, or throws the StationError that refuses the operation. */
  change(operation: FileOperation, perform: () => boolean): void;
}

export interface Directory {
  path: string;
  writable: boolean;
  /** Without one the process reaches the files by itself, and nothing is recorded. */
  broker?: FileBroker;
}

export interface FileContent {
  path: string;
  bytes: Uint8Array;
  executable?: boolean;
  /** Its permissions, where they are known. */
  mode?: number;
  /** On disk it must be newer than each file that was written before it, since `make` goes by that. */
  is_newest?: boolean;
}

export interface FolderEntry {
  type: EntryType | 'special';
  mode: number;
  size: number;
  /** How many names it has. */
  links: number;
  /** When it last changed in any way, in milliseconds. */
  changed_at: number;
}

/** A folder on disk. The paths given to it are relative, and no link in one is followed. */
export interface Folder {
  /** Its real path. */
  path: string;
  entry(path: string): FolderEntry | undefined;
  /** A file's contents, or a link's target. */
  bytes(path: string): Buffer;
  names(path: string): string[];
  /** Everything below a folder, each folder before its entries. It throws at a name that is not UTF-8. */
  below(path: string): Iterable<[string, FolderEntry]>;
}

/** A caller's own folder. */
export interface LiveFolder extends Folder {
  /** It changes if another folder takes this one's place. */
  identity: string;
  /** `path` with its links followed, as far as it exists. Undefined if that leads out of the folder. `path` may be absolute. */
  resolve(path: string): string | undefined;
  /** Whether a file lies there that has a second name that is hidden. */
  hasHiddenName(path: string, rules: PathRules): boolean;
  /** The files in and below a folder that a copy would hold, less the hidden ones. */
  list(path: string, rules: PathRules): Promise<string[]>;
  /** What git reads its settings and runs hooks from, where that lies in the folder under another name than `.git`. */
  gitPaths(): string[];
  /** Throws, and says what would help, if the path is on a read-only mount. */
  requireWritable(path: string): void;
  /** Writes in place, and makes the folders above. */
  write(path: string, bytes: Uint8Array): void;
  /** Makes or replaces an entry in one step. */
  put(path: string, entry: { type: EntryType; mode: number }, bytes: Uint8Array): void;
  /** A folder must be empty. */
  remove(path: string): void;
  /** Makes the entries of these folders outlast a power cut. A path that is no longer a folder is skipped. */
  sync(paths: Iterable<string>): Promise<void>;
}

export interface LiveFolders {
  /** Throws if tools may not work there. */
  open(path: string): LiveFolder;
  /** The real path of the station's home. */
  home: string;
  /** The real paths of the folders that decide what the station runs: the followed repo, and Stationmaster itself. */
  trusted(): string[];
}

/** Directories that confined processes work in. Nothing that a process has left in one is trusted. */
export interface Directories {
  /** Gives the path of a new private directory that holds real copies of `files`. */
  create(files: Iterable<FileContent>): Promise<string>;
  /** Every file below `directory`. It throws at anything but a plain file or folder, and at a size, count or depth past its limit. */
  read(directory: string): AsyncIterable<FileContent>;
  /** The directory that always has this name. It need not exist yet. */
  named(name: string): Folder;
  /** Makes the directory exist, and be empty. */
  clear(directory: string): Promise<void>;
  /** Makes the directory hold other files and empty folders. No process may be changing it. */
  update(
    directory: string,
    written: Iterable<FileContent>,
    removed: string[],
    folders?: { made: string[]; removed: string[] },
  ): Promise<void>;
  /** Removes the directory and whatever it holds, however deep. */
  remove(directory: string): Promise<void>;
  /** The paths of all directories that exist. */
  list(): string[];
  /** It changes when the machine restarts, after which files that were never synced cannot be trusted. */
  bootId(): string;
}
