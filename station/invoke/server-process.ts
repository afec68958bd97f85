// One MCP server and its directories. It runs only while a call to it does.
import type { Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { adviceOnDenial, failureText, type ServerAnswer, withNote } from '../../schemas/server-answer.js';
import type { ServerListing } from '../../schemas/server.js';
import type { Secret } from '../ports/credentials.js';
import type { Server } from '../ports/mcp.js';
import type { Ports } from '../ports/ports.js';
import type { Artifact } from '../ports/runtime.js';
import type { CallWorkspace } from '../workspace/call-workspace.js';
import type { CopyDeps } from '../workspace/copy-directory.js';
import type { ProcessDirectory } from '../workspace/process-directory.js';
import { StateDirectory } from '../workspace/state-directory.js';
import type { Workspace } from '../workspace/workspace.js';
import type { PluginAuthority } from './authority.js';
import { type Exchange, exchange } from './server-exchange.js';
import { type LogKeeper, withLogKept } from './server-logs.js';
import { ServerNetwork } from './server-network.js';
import { requirePinned } from './server-pins.js';
import { clientFeaturesOf, scrubberOf, type ServerManifest, withPlaceholders } from './server-start.js';

export interface ServerCall extends Exchange {
  manifest: ServerManifest;
  artifact: Artifact;
  secrets: Record<string, Secret>;
  placeholders: Record<string, string>;
  authority: PluginAuthority;
  workspace: CallWorkspace;
  /** Set if the server uses `${state}`. Without `saved`, what it leaves there is dropped. */
  state: { saved: Workspace | undefined } | undefined;
  keepLog: LogKeeper;
}

/** Adds to a failed answer what the station refused, which is the likeliest cause. */
function explained(
  answer: ServerAnswer,
  file: Problem | undefined,
  network: Pick<Problem, 'message' | 'hint'> | undefined,
): ServerAnswer {
  const failure = failureText(answer);
  if (failure === undefined) return answer;
  const why = (file && `${file.message}: ${file.hint}`) ?? adviceOnDenial(failure);
  const noted = why ? withNote(answer, why, file?.hint ?? why.replace(/.*: /, '')) : answer;
  return network ? withNote(noted, network.message, network.hint) : noted;
}

export class ServerProcess {
  #server: Server | undefined;
  #files: ProcessDirectory | undefined;
  #state: StateDirectory | undefined;
  #secrets: string[] = [];
  #verified: ServerListing | undefined;
  readonly #network = new ServerNetwork();

  /** Processes with the same `stateKey` find `${state}` at the same path. */
  constructor(
    private readonly ports: Ports,
    private readonly copyDeps: CopyDeps,
    private readonly stateKey: string,
  ) {}

  /** If it throws, the caller must end this process. */
  async serve(call: ServerCall): Promise<ServerAnswer> {
    const { broker, workspace } = call;
    if (this.#files && !workspace.isCurrent(this.#files)) await this.end();
    const files = (this.#files ??= workspace.openDirectory(broker.access, false));
    const state =
      call.state &&
      (this.#state ??= new StateDirectory(this.copyDeps, this.stateKey, call.state.saved, call.limits.bytes));
    const ask = (): Promise<ServerAnswer> => this.#ask(call, files);
    return broker.withFileAccess(broker.signal, (use) => files.use(use, state ? () => state.use(use, ask) : ask));
  }

  memoryBytes(): number | undefined {
    return this.#verified && this.#server?.memoryBytes();
  }

  async end(): Promise<void> {
    await this.#kill();
    const directories = [this.#files, this.#state];
    this.#files = this.#state = undefined;
    await Promise.all(directories.map(async (directory) => directory?.release()));
  }

  async #kill(): Promise<void> {
    await this.#server?.end();
    this.#server = undefined;
  }

  /** However the call ends, the server is stopped or dead by then. */
  async #ask(call: ServerCall, files: ProcessDirectory): Promise<ServerAnswer> {
    const { broker, authority, client, secrets, placeholders, keepLog } = call;
    const onFailure = ({ message }: Problem): void =>
      client.notify('notifications/message', { level: 'warning', logger: 'stationmaster', data: message });
    try {
      broker.signal.throwIfAborted();
      await this.#endIfUnusable(call);
      const answer = await this.#network.during(
        { authority, broker, scrub: scrubberOf(secrets), onFailure, placeholders },
        async () => {
          const server = await this.#running(call, files);
          return exchange(server, call, () => this.#checkListing(server, call));
        },
      );
      // A database that could not open its file for writing would stay read-only for later calls.
      if (files.wantedToWrite) await this.#kill();
      return explained(
        files.restartNote ? withNote(answer, files.restartNote) : answer,
        files.refusal,
        this.#network.explanation(),
      );
    } catch (error) {
      const log = this.#server?.log() ?? '';
      await this.#kill();
      throw withLogKept(this.#network.explained(error), log, keepLog);
    }
  }

  async #endIfUnusable({ secrets }: ServerCall): Promise<void> {
    const values = Object.values(secrets).map(({ value }) => value);
    // A server may hold its state in memory, and would write that over what another has saved since.
    const usable = this.#server?.alive() && same(values, this.#secrets) && !this.#state?.isBehind();
    const mayWrite = (file: string): boolean => [this.#files, this.#state].some((one) => one?.resumeWriting(file));
    if (!usable || !this.#server?.filesOpenForWriting().every(mayWrite)) await this.#kill();
    this.#secrets = values;
  }

  async #running(
    { manifest, artifact, secrets, placeholders, limits }: ServerCall,
    files: ProcessDirectory,
  ): Promise<Server> {
    this.#server?.resume();
    return (this.#server ??= await this.ports.servers.start({
      artifact,
      run: manifest.run,
      workspace: files.directory,
      state: this.#state?.directory,
      secrets: withPlaceholders(secrets, placeholders),
      scrub: scrubberOf(secrets),
      limits,
      features: clientFeaturesOf(manifest),
      ...this.#network.forProcess(this.ports.services),
    }));
  }

  async #checkListing(server: Server, { manifest }: ServerCall): Promise<void> {
    const listed = await server.listing();
    if (listed !== this.#verified) requirePinned(listed, manifest);
    this.#verified = listed;
  }
}
