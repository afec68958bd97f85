// What the kernel needs from outside: something that runs artifacts, and services that act for them.
import type { Duplex, Readable, Writable } from 'node:stream';
import type { Holder } from '../schemas/callers.js';
import type {
  HttpService,
  Manifest,
  OAuthSettings,
  ProxyService,
  RuntimeName,
  SecretSource,
  ServerRun,
  Service,
  ServiceType,
} from '../schemas/documents.js';
import type { Problem } from '../schemas/errors.js';
import type { Permit } from '../schemas/hosts.js';
import type { RequestHead } from '../schemas/http-rules.js';
import type { Json } from '../schemas/json.js';
import type { CallLimits } from '../schemas/limits.js';
import type { EntryType, PathRules } from '../schemas/path-rules.js';
import type { ServerAnswer } from '../schemas/server-answer.js';
import type { ServerListing, ServerMethod } from '../schemas/server.js';
import type { PathLists } from '../schemas/workspace-policy.js';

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

export interface Call {
  artifact: Artifact;
  entry: Entry;
  limits: CallLimits;
  lane: Lane;
  /** The lane's places are shared fairly between callers. */
  caller?: string;
  /** For a process: its workspace. Without one it works in an empty directory that it cannot change. */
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
  /** Starts, in the background, what the first call would have to wait for. */
  prepare?(): void;
}

export type Runtimes = Partial<Record<RuntimeName, Runtime>>;

export interface Secret {
  value: string;
  scrub: (text: string) => string;
}

/** What a server is told that its client offers. */
export type ClientFeature = 'roots' | 'sampling' | 'elicitation';

export interface ServerStart {
  artifact: Artifact;
  run: ServerRun;
  workspace: Directory;
  /** A writable directory, if `run` names one. */
  state: Directory | undefined;
  /** Variables, which `run` may also name. */
  secrets: Record<string, Secret>;
  /** Takes the secrets out of what the server says. */
  scrub: Secret['scrub'];
  limits: CallLimits;
  features: ClientFeature[];
  network: Network;
  origins: Origins | undefined;
}

export interface ServerRequest {
  method: ServerMethod;
  params: Record<string, Json>;
}

/** What a server asks of its caller's client. */
export interface ClientRequest {
  /** The server's own name for the request. */
  key: string;
  method: 'elicitation/create' | 'sampling/createMessage';
  params: Record<string, Json>;
}

/** The way from an MCP server back to the caller of one call. */
export interface ClientChannel {
  /** The least severe log messages that the caller wants, if it has said. */
  log_level?: string;
  /** The kinds of request that the caller's client can answer. */
  features: ClientFeature[];
  /** The server's resources whose changes the caller wants to hear of. */
  subscriptions: string[];
  notify(method: string, params: Record<string, Json>): void;
  request(request: ClientRequest): Promise<Record<string, Json>>;
}

/** The station's side of a session with an MCP server. After any of its methods has rejected, it must be ended. */
export interface McpClient {
  /** Whether it can take another request. */
  alive(): boolean;
  /** It is read at the server's start, and again whenever the server has announced a change. */
  listing(): Promise<ServerListing>;
  request(request: ServerRequest, channel: ClientChannel): Promise<ServerAnswer>;
  /** Tells the server that its request is cancelled. */
  cancel(): void;
}

/** An MCP server's process. */
export interface Server extends McpClient {
  /** The end of its standard error. */
  log(): string;
  memoryBytes(): number;
  /** As for `Confined`. */
  filesOpenForWriting(): string[];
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
  /** Frees what earlier owners of the home kept for digests that are no longer needed. */
  tidy(isNeeded: (sha256: string) => boolean): void;
  /** The memory of the machine, or of the station's control group if that is less. */
  machineBytes(): number;
}

export interface RemoteStart extends Pick<ServerStart, 'scrub' | 'features'> {
  /** No request goes to another origin. */
  url: string;
  transport: NonNullable<Manifest['transport']>;
  headers: Record<string, string>;
  /** Gives the OAuth access token for a request, and another than the one that the server has `refused`. */
  token?: (refused?: string) => Promise<Secret>;
}

export interface RemoteClient extends McpClient {
  /** Whether it failed because the server no longer knows the session, and so did not act on the request. */
  wasForgotten(): boolean;
  end(): Promise<void>;
}

export interface Remotes {
  /** Nothing is sent until the client is first used. */
  connect(start: RemoteStart): Promise<RemoteClient>;
}

export interface OAuthClient {
  client_id: string;
  /** Only that of a client which the station registered itself. Any other is read from where the grant says. */
  client_secret?: string;
  token_endpoint_auth_method?: string;
}

/** One sign-in, with all that its refresh needs. */
export interface OAuthTokens {
  access_token: string;
  refresh_token?: string;
  /** In milliseconds since 1970. */
  expires_at?: number;
  resource: string;
  client: OAuthClient;
  token_endpoint: string;
  auth_methods?: string[];
}

/** It has either `secret` or `tokens`. */
export interface StoredCredential {
  plugin: string;
  holder: Holder;
  name: string;
  updated_at: string;
  /** When a collection first found that nothing asks for it. */
  unused_since?: string;
  secret?: string;
  tokens?: OAuthTokens;
}

export interface CredentialPorts {
  /** By id. They lie outside the database, so that no backup or log of it holds one. */
  files: {
    all(): ReadonlyMap<string, StoredCredential>;
    get(id: string): StoredCredential | undefined;
    set(id: string, credential: StoredCredential): void;
    remove(id: string): void;
  };
  secretOf: (value: string) => Secret;
  /** Gives undefined if the sign-in is over for good, and throws at an outage. */
  refresh: (url: string, settings: OAuthSettings, tokens: OAuthTokens) => Promise<OAuthTokens | undefined>;
}

export interface FileContent {
  path: string;
  bytes: Uint8Array;
  executable?: boolean;
  /** Its permissions, where they are known. */
  mode?: number;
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

export interface Endpoint {
  address: string;
  port: number;
}

/** An address, the texts of a TXT record, or an SRV record. */
export type DnsRecord = string | string[] | { priority: number; weight: number; port: number; target: string };

/** What a confined process meets in place of a network. No method throws or rejects. */
export interface Network {
  /** The records of one DNS type. Undefined if the process is to be told that there is no such name. */
  lookup(name: string, type: string): Promise<DnsRecord[] | undefined>;
  /** Takes the far end of a TCP socket, or gives false to refuse the connection. */
  connect(to: Endpoint, socket: Duplex): boolean;
  /** Hears that the process tried to use UDP for anything but DNS. */
  refuseDatagrams(to: Endpoint): void;
}

export interface StreamedRequest extends RequestHead {
  body: AsyncIterable<Buffer> | undefined;
}

export interface StreamedAnswer {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | string[]>;
  body: AsyncIterable<Buffer> | Iterable<Buffer>;
}

/** The origins for which the station answers a process's HTTP requests itself. */
export interface Origins {
  all: string[];
  /** `closed` aborts when the process has had the whole answer, or has hung up. */
  answer(origin: string, request: StreamedRequest, closed: AbortSignal): Promise<StreamedAnswer>;
}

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

export interface ServiceContext {
  /** The name by which the service was called. */
  name: string;
  /** When it aborts, the service stops and rejects. */
  signal: AbortSignal;
  /** What is left of the call's byte budget. */
  max_bytes: number;
  /** Gives `work` the caller's workspace as a directory, with the caller's access. */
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

/** The account of one open connection. */
export interface Tunnel {
  /** Counts bytes that passed in either direction. */
  carried(bytes: number): void;
  closed(failure: Problem | undefined): void;
}

/** What a process may reach, and who is told of what it tries. No method throws. */
export interface NetworkPolicy {
  /** The proxy Services that the process may use at this moment, by name. */
  proxies(): Map<string, ProxyService>;
  /** `target` is the attempt in a few words, such as `DNS example.com`. */
  refused(target: string, why: Problem): void;
  /** Asked before a connection is opened. Undefined refuses it after all. */
  open(permit: Permit, close: () => void): Tunnel | undefined;
}

export interface RelayContext extends Pick<ServiceContext, 'name' | 'signal'> {
  /** What the server holds in place of the credential. */
  placeholder: string | undefined;
}

export type Services = { [Type in ServiceType]?: ServiceAdapter<NonNullable<Service[Type]>> } & {
  /** Answers an MCP server's request that has passed the Service's rules. */
  http?: { relay?(http: HttpService, request: StreamedRequest, context: RelayContext): Promise<StreamedAnswer> };
  /** Only a real proxy carries connections. */
  proxy?: { network?(policy: NetworkPolicy): Network };
};

/** What it takes to run a plugin. None of it holds a secret, or reaches outside the machine. */
export interface ExecutionPorts {
  runtimes: Runtimes;
  directories: Directories;
  servers: Servers;
}

export interface Ports extends ExecutionPorts {
  services: Services;
  /** A disposable station has none of these three. */
  liveFolders?: LiveFolders;
  remotes?: Remotes;
  credentials?: CredentialPorts;
  /** Reads the secret afresh, and throws if it is missing. */
  readSecret: (source: SecretSource) => Promise<Secret>;
}
