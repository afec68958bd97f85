// What the reconciler needs from outside: a branch to read, and a branch to write.

export interface TreeEntry {
  /** Relative to the config root, with / between its parts. */
  path: string;
  kind: 'file' | 'folder' | 'link' | 'submodule';
  /** Names the content: entries with equal ids have equal bytes. In a commit it is git's object id. */
  id: string;
}

/** The files of one commit, or of a directory. Paths may climb above the config root; links are never followed. */
export interface Tree {
  /** The config root's path from the top of the repository; `.` when they are the same. */
  root: string;
  /** Set if its files can never change. Equal ids are equal trees. */
  id?: string;
  /** Undefined if nothing is there, or if the way there leads through anything but folders. */
  entry(path: string): Promise<TreeEntry | undefined>;
  /** Everything but folders, at any depth below `folder`, sorted by path; empty if there is no such folder. */
  list(folder: string): Promise<TreeEntry[]>;
  /** A file's bytes; undefined if there are more than `maxBytes`. */
  read(file: TreeEntry, maxBytes: number): Promise<Uint8Array | undefined>;
  /** As `read`, but undefined too if that would fetch anything, so it may be asked for many files at once. */
  readHeld?(file: TreeEntry, maxBytes: number): Promise<Uint8Array | undefined>;
  /** Whether `read` would have to download the file. Its id then reads it through the tree of any commit. */
  needsDownload?(file: TreeEntry): Promise<boolean>;
}

export interface Commit {
  oid: string;
  subject: string;
  /** `Name <address>`, as the commit gives it. */
  author: string;
  /** Its first parent. */
  parent: string | undefined;
  /** When it says that it was committed, in seconds since 1970. */
  time: number;
  message: string;
}

/** The followed branch. Every failure is a StationError. */
export interface Source {
  /** The config root's path from the top of the repository. */
  root: string;
  /** Brings the mirror up to date, and gives the id of the head. */
  fetch(): Promise<string>;
  /** The commit with this id, or unique prefix of one, if it is `head` or an ancestor of it. */
  find(prefix: string, head: string): Promise<Commit | undefined>;
  /**
   * The first-parent commits of `head` that descend from `base`, oldest first: none if the two are equal.
   * Undefined if `base` is no ancestor of `head`. The mirror need not hold `base`.
   */
  since(base: string, head: string): Promise<Commit[] | undefined>;
  /** `head` and its first parents, newest first, for as long as they were committed at `time` or later; at most `limit`. */
  recent(head: string, time: number, limit: number): Promise<Commit[]>;
  tree(commit: string): Tree;
  /** Every path, from the top of the repository, whose content or mode differs between two commits. Folders are not listed. */
  changes(from: string, to: string): Promise<string[]>;
  /**
   * Which of `keys` made the commit's signature, checked on its raw bytes. Otherwise why none did, in words that
   * can follow "commit 3f2a9c1": `is not signed`.
   */
  signedBy(commit: string, keys: string[]): Promise<{ key: string } | { reason: string }>;
}

/** Artifacts that lie outside the repository. Every failure is a StationError. */
export interface Downloads {
  /** Redirects stay within `sources`. With a `pin`, a registry is asked for that digest. The caller checks the bytes. */
  fetch(address: string, sources: string[], pin: string | undefined): Promise<Uint8Array>;
}

export interface StatusCommit {
  /** Unique to this commit. The branch uses it to tell which commits it already has. */
  id: string;
  /** Ends with a block of trailers, and no line break. */
  message: string;
  /** ISO 8601. */
  time: string;
  /** Laid over the tree of the commit before. */
  files: Record<string, string>;
}

export const NO_REPORT = '';

/** What a station knows of its earlier reports. */
export interface Delivery {
  /** The key of the station whose name this one takes over. */
  adopted: string | undefined;
  /** The id of the last report that is known to have arrived, or `NO_REPORT` if the branch is to start anew. */
  delivered: string | undefined;
  /** The number of that report, which is known even where its id is not. */
  sequence: number;
}

/** The station that reported last. */
export interface Reporter {
  /** Its public key. */
  identity: string;
  /** Why `append` would not follow that report, if so. */
  rival: string | undefined;
  /** The last commit that it trusted, by its own report. */
  trusted: string | undefined;
  has_signers: boolean;
}

/** The station's status branch. */
export interface StatusBranch {
  /**
   * Adds the commits in order, signed, and never by force. Commits that an earlier attempt already delivered are skipped, so
   * repeating a call after any failure is safe. It refuses to follow a report of another station, or of a copy of this one.
   * Even with no commits it notices a branch that was deleted, and puts that back if it can.
   */
  append(commits: StatusCommit[], delivery: Delivery, onDeleted: (putBack: boolean) => void): Promise<void>;
  /** Undefined if no station has reported. */
  reporter(delivery: Delivery & { unsent: StatusCommit[] }): Promise<Reporter | undefined>;
}
