// Sessions with MCP servers, local and remote.
import type { Manifest, ServerRun } from '../../schemas/documents.js';
import type { Json } from '../../schemas/json.js';
import type { CallLimits } from '../../schemas/limits.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { ServerListing, ServerMethod } from '../../schemas/server.js';
import type { Secret } from './credentials.js';
import type { Directory } from './folders.js';
import type { Network, Origins } from './network.js';
import type { Artifact } from './runtime.js';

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
