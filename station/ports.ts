// What the kernel needs from outside: something that runs artifacts, and services that act for them.
import type { Duplex, Readable, Writable } from 'node:stream';
import type { PinnedTool, RuntimeName, SecretSource, ServerRun, Service, ServiceType } from '../schemas/documents.js';
import type { Code, Problem, StationError } from '../schemas/errors.js';
import type { Json } from '../schemas/json.js';
import type { CallLimits } from '../schemas/limits.js';

export interface Artifact {
  sha256: string;
  /** Reads and re-hashes the bytes, so a runtime calls it only when it has not loaded this digest. */
  read(): Uint8Array;
}

/** `input` and `request` are JSON text. */
export type Entry = { kind: 'describe' } | { kind: 'invoke'; command: string; input: string };

export type Effect =
  | { kind: 'read'; path: string }
  | { kind: 'write'; path: string; text: string }
  | { kind: 'remove'; path: string }
  | { kind: 'list'; prefix: string }
  | { kind: 'call'; service: string; request: string };

/** Text for `read`, JSON text for `call`, paths for `list`, otherwise null. */
export type EffectAnswer = string | string[] | null;

/**
 * Each lane has its own capacity. A verifier keeps its slot while its probe runs, so those two cannot share a lane, and
 * neither may starve live calls.
 */
export type Lane = 'live' | 'verifier' | 'probe';

export interface Directory {
  path: string;
  writable: boolean;
}

export interface Call {
  artifact: Artifact;
  entry: Entry;
  limits: CallLimits;
  lane: Lane;
  /** For a process: the copy of its allocation. Without one it works in an empty directory that it cannot change. */
  directory?: Directory;
  /** Whether the plugin has any service. If not, a process's standard input is closed after the call's input. */
  has_services?: boolean;
  /** Ends the call at once, with the problem of the StationError that is its reason. */
  signal: AbortSignal;
  /** The broker. It rejects with a StationError, which the plugin sees as a failed effect. */
  perform(effect: Effect): Promise<EffectAnswer>;
}

/** `output` is JSON text as the plugin gave it, within the size limit; the kernel parses it. */
export type CallResult = { output: string; fuel: number } | { error: Problem; fuel: number };

export interface Runtime {
  /** Runs one call on a fresh instance. It never rejects: a failure is a result too. Nothing of the call runs afterwards. */
  run(call: Call): Promise<CallResult>;
  /** Frees whatever is kept for this digest. A later call loads it again. */
  unload(sha256: string): void;
}

export type Runtimes = Partial<Record<RuntimeName, Runtime>>;

export interface Secret {
  value: string;
  scrub: (text: string) => string;
}

export interface ServerStart {
  artifact: Artifact;
  run: ServerRun;
  workspace: Directory;
  /** The path of a writable directory, if `run` names one. */
  state: string | undefined;
  /** Variables whose values are taken out of all that the server says. */
  secrets: Record<string, Secret>;
  limits: CallLimits;
  /** Receives each connection that the server opens. Without this, the server has no network. */
  connect?: (socket: Duplex) => void;
}

/** An MCP server's process. After any error but the server's own refusal of a call, it must be ended. */
export interface Server {
  alive(): boolean;
  /** The server's tools, which are listed at its start and again whenever it has announced a change. */
  tools(): Promise<PinnedTool[]>;
  /** Gives the CallToolResult, or the `plugin_error` with which the server refused. `input` is JSON text. */
  call(tool: string, input: string): Promise<Json | StationError>;
  /** Suspends the server. Settles when all its processes are stopped or dead. */
  stop(): Promise<void>;
  resume(): void;
  /** Settles when the whole tree is dead. */
  end(): Promise<void>;
}

export interface Servers {
  start(start: ServerStart): Promise<Server>;
  /** Registers `work` to run before the sandbox closes. */
  atClose(work: () => Promise<void>): void;
  /** Frees whatever is kept for this digest. */
  unload(sha256: string): void;
}

export interface FileContent {
  path: string;
  bytes: Uint8Array;
  executable?: boolean;
}

/** Directories that confined processes work in. Nothing that a process has left in one is trusted. */
export interface Directories {
  /** Gives the path of a new private directory that holds real copies of `files`. */
  create(files: Iterable<FileContent>): Promise<string>;
  /** Every file below `directory`. It throws at anything but a plain file or folder, and at a size, count or depth past its limit. */
  read(directory: string): AsyncIterable<Required<FileContent>>;
  /** Makes a directory that `create` gave hold other files. No process in it may be running. */
  update(directory: string, written: Iterable<FileContent>, removed: string[]): Promise<void>;
  /** Removes the directory and whatever it holds, however deep. */
  remove(directory: string): Promise<void>;
  /** The paths of all directories that `create` made and that still exist. */
  list(): string[];
  /** It changes when the machine restarts, after which files that were never synced cannot be trusted. */
  bootId(): string;
}

export interface Confinement {
  /** The program, as an absolute path, and its arguments. */
  argv: [string, ...string[]];
  /** The process gets these variables and no others. */
  env: Record<string, string>;
  /** It must be among `read` or `write`. */
  cwd: string;
  /** Files and folders that it may read and run, beyond the system's programs and libraries. */
  read: string[];
  /** Folders in which it may also create, change and remove plain files and folders. */
  write: string[];
  limits: Pick<CallLimits, 'memory_mib' | 'forks'>;
  /**
   * Takes the far end of each TCP socket that the tree opens, wherever it meant to connect, and must not throw. The tree
   * also gets the variables that name a proxy, and the CA certificates. Without it, the tree can open no socket.
   */
  connect?: (socket: Duplex) => void;
}

export interface Confined {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /**
   * Settles when the whole tree is dead. The end of the first process kills the rest. `limit` is set if the sandbox
   * ended the tree for passing one.
   */
  ended: Promise<{ code: number | null; signal: NodeJS.Signals | null; limit?: Problem }>;
  kill(): void;
  /** Settles when no thread of the tree can run until `resume`, or the tree is dead. One that will not stop is killed. */
  stop(): Promise<void>;
  /** Lets a stopped tree run, with new budgets of writes and forks. */
  resume(): void;
}

export interface Sandbox {
  /** Why this machine cannot confine a process, if it cannot. */
  unavailable(): Promise<Problem | undefined>;
  /** All of the confinement holds before the program's first instruction. Otherwise it rejects, and the program never starts. */
  spawn(confinement: Confinement): Promise<Confined>;
}

export interface ServiceContext {
  /** The name by which the service was called. */
  name: string;
  /** When it aborts, the service stops and rejects. */
  signal: AbortSignal;
  /** What is left of the call's byte budget. */
  max_bytes: number;
  /** Gives `work` a copy of the allocation as a directory, with the caller's access. Changes are captured afterwards. */
  inDirectory<Result>(work: (directory: Directory) => Promise<Result>): Promise<Result>;
  /** Reads or writes one file as the caller's own effect. It is absent where the caller is no invocation. */
  file?: (effect: Extract<Effect, { kind: 'read' | 'write' }>) => Promise<EffectAnswer>;
}

export interface SettingsCheck<Settings> {
  checkSettings(check: (current: Settings) => void): void;
}

/** K6. Trusted code that acts for a plugin. Nothing that it answers or throws may hold a secret. */
export interface ServiceAdapter<Settings> {
  /** Why it cannot work on this machine now, if it cannot: a missing secret or program. */
  unavailable(settings: Settings): Promise<Problem | undefined>;
  /** Whether it would refuse every call that a plugin makes for this command, so that callers need not be shown the tool. */
  withholds?(settings: Settings, command: string): boolean;
  /** A few words on an unchecked request, for the record of effects. */
  summary(request: Json): string;
  /**
   * R4. `context.checkSettings` throws unless `check` accepts the current settings. Until the call ends or gives
   * another check, `check` runs again whenever the grant changes, and ends the call by throwing.
   */
  call(settings: Settings, request: Json, context: ServiceContext & SettingsCheck<Settings>): Promise<unknown>;
}

/** Permission to open one connection, which must close when `signal` aborts. The signal's reason gives the outcome. */
export interface Tunnel {
  settings: NonNullable<Service['proxy']>;
  signal: AbortSignal;
  /** Called once, with the bytes that passed in both directions. */
  done(bytes: number, outcome: 'done' | Code): void;
}

export type Services = { [Type in ServiceType]?: ServiceAdapter<NonNullable<Service[Type]>> } & {
  /** Only a real proxy carries connections. `target` is `host:port`. */
  proxy?: { serve?(socket: Duplex, authorize: (target: string) => Promise<Tunnel>): void };
};

/** What it takes to run a plugin. None of it holds a secret, or reaches outside the machine. */
export interface ExecutionPorts {
  runtimes: Runtimes;
  directories: Directories;
  servers: Servers;
}

export interface Ports extends ExecutionPorts {
  services: Services;
  /** Reads the secret afresh, and throws if it is missing. */
  readSecret: (source: SecretSource) => Promise<Secret>;
}
