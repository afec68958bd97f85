// What confines a process.
import type { Readable, Writable } from 'node:stream';
import type { Problem } from '../../schemas/errors.js';
import type { CallLimits } from '../../schemas/limits.js';
import type { Directory } from './folders.js';
import type { Network, Origins } from './network.js';

export interface Confinement {
  /** The program, as an absolute path, and its arguments. */
  argv: [string, ...string[]];
  /** Beyond these, the process gets only `HOME` and `TMPDIR`, which name a private folder that goes with it. */
  env: Record<string, string>;
  /** Its working directory. */
  cwd: Directory;
  /** A second directory: a server's state, or an agent's workspace. */
  state?: Directory;
  /** Files and folders that it may read and run, beyond its directories and the system's programs and libraries. */
  read: string[];
  limits: Pick<CallLimits, 'memory_mib' | 'forks'>;
  /** With it, the tree also gets the CA certificates. Without it, the tree can open no socket. */
  network?: Network;
  /** They go before `network`. */
  origins?: Origins;
}

export interface Confined {
  /** The path of its `HOME`. */
  home: string;
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /**
   * Settles when the whole tree is dead. The end of the first process kills the rest. `limit` is set if the sandbox
   * ended the tree for passing one.
   */
  ended: Promise<{ code: number | null; signal: NodeJS.Signals | null; limit?: Problem }>;
  kill(): void;
  /** The real paths of the files that it got from a broker, and could still write when it was last stopped. An empty
   * path stands for a file that the sandbox cannot vouch for. */
  filesOpenForWriting(): string[];
  /** Settles when no thread of the tree can run until `resume`, or the tree is dead. One that will not stop is killed. */
  stop(): Promise<void>;
  /** Lets a stopped tree run, with new budgets of writes and forks. */
  resume(): void;
  /** The bytes that the tree had written, to files and pipes, when it was last resumed. */
  written(): number;
  /** The memory that the tree holds for itself. */
  memoryBytes(): number;
}

export interface Sandbox {
  /** Why this machine cannot confine a process, if it cannot. */
  unavailable(): Promise<Problem | undefined>;
  /** All of the confinement holds before the program's first instruction. Otherwise it rejects, and the program never starts. */
  spawn(confinement: Confinement): Promise<Confined>;
}
