// One MCP server and its directories. It runs only while a call to it does.
import type { Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { failureText, type ServerAnswer, withNote } from '../../schemas/server-answer.js';
import { type ServerListing, variablesIn } from '../../schemas/server.js';
import type { Artifact, Directory, Ports, Secret, Server } from '../ports.js';
import { requirePinned } from './server-pins.js';
import { applyCapture } from '../workspace/capture.js';
import { KeptCopy } from '../workspace/kept-copy.js';
import type { Materializations } from '../workspace/materializations.js';
import type { Workspace } from '../workspace/workspace.js';
import type { PluginAuthority } from './authority.js';
import { type Exchange, exchange } from './server-exchange.js';
import { type LogKeeper, withLogKept } from './server-logs.js';
import { ServerNetwork } from './server-network.js';
import { clientFeaturesOf, scrubberOf, type ServerManifest } from './server-start.js';

export interface ServerCall extends Exchange {
  manifest: ServerManifest;
  artifact: Artifact;
  secrets: Record<string, Secret>;
  authority: PluginAuthority;
  /** Where `${state}` is kept. Without one, what the server leaves there is dropped. */
  state: Workspace | undefined;
  keepLog: LogKeeper;
}

export class ServerProcess {
  #server: Server | undefined;
  #files: KeptCopy | undefined;
  #state: KeptCopy | undefined;
  #secrets: string[] = [];
  #verified: ServerListing | undefined;
  readonly #network = new ServerNetwork();

  constructor(
    private readonly ports: Ports,
    private readonly materializations: Materializations,
  ) {}

  /** If it throws, the caller must end this process. */
  async serve(call: ServerCall): Promise<ServerAnswer> {
    const files = (this.#files ??= await this.#newCopy());
    return call.broker.inKeptCopy(files, (directory) => this.#withState(call, () => this.#ask(call, directory)));
  }

  async end(): Promise<void> {
    await this.#kill();
    await Promise.all([this.#files?.remove(), this.#state?.remove()]);
  }

  async #newCopy(): Promise<KeptCopy> {
    return new KeptCopy(this.ports.directories, await this.ports.directories.create([]));
  }

  async #kill(): Promise<void> {
    await this.#server?.end();
    this.#server = undefined;
  }

  /** Calls that share a state take turns. A call that is cut short saves nothing, since its files may be half written. */
  async #withState<Result>(
    { manifest, state, broker, limits }: ServerCall,
    work: () => Promise<Result>,
  ): Promise<Result> {
    if (!variablesIn(manifest.run).folders.includes('state')) return work();
    const copy = (this.#state ??= await this.#newCopy());
    if (!state) return work();
    return this.materializations.inTurn(state.name, broker.signal, async () => {
      // A server may hold its state in memory, and would write that over what another has saved since.
      if (copy.isBehind(state)) await this.#kill();
      await copy.catchUp(state);
      const result = await work();
      const changes = await copy.changes(state, true, limits.bytes);
      if (changes.written.length + changes.removed.length === 0) return result;
      state.atomically(() => applyCapture(state, changes));
      copy.markInSync(state);
      return result;
    });
  }

  /** However the call ends, the server is stopped or dead by then. */
  async #ask(call: ServerCall, workspace: Directory): Promise<ServerAnswer> {
    const { broker, authority, client, secrets, keepLog } = call;
    const onFailure = ({ message }: Problem): void =>
      client.notify('notifications/message', { level: 'warning', logger: 'stationmaster', data: message });
    try {
      broker.signal.throwIfAborted();
      await this.#endIfUnusable(call);
      const answer = await this.#network.during(
        { authority, broker, scrub: scrubberOf(secrets), onFailure },
        async () => {
          const server = await this.#running(call, workspace);
          return exchange(server, call, () => this.#checkListing(server, call));
        },
      );
      const why = failureText(answer) !== undefined && this.#network.explanation();
      return why ? withNote(answer, why.message, why.hint) : answer;
    } catch (error) {
      const log = this.#server?.log() ?? '';
      await this.#kill();
      throw withLogKept(this.#network.explained(error), log, keepLog);
    }
  }

  async #endIfUnusable({ secrets }: ServerCall): Promise<void> {
    const values = Object.values(secrets).map(({ value }) => value);
    if (!this.#server?.alive() || !same(values, this.#secrets)) await this.#kill();
    this.#secrets = values;
  }

  async #running({ manifest, artifact, secrets, limits }: ServerCall, workspace: Directory): Promise<Server> {
    this.#server?.resume();
    return (this.#server ??= await this.ports.servers.start({
      artifact,
      run: manifest.run,
      workspace,
      state: this.#state?.path,
      secrets,
      scrub: scrubberOf(secrets),
      limits,
      features: clientFeaturesOf(manifest),
      network: this.#network.forProcess(this.ports.services),
    }));
  }

  async #checkListing(server: Server, { manifest }: ServerCall): Promise<void> {
    const listed = await server.listing();
    if (listed !== this.#verified) requirePinned(listed, manifest);
    this.#verified = listed;
  }
}
