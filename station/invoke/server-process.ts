// One MCP server and its directories. It runs only while a call to it does.
import type { Duplex } from 'node:stream';
import { within } from '../../schemas/abort.js';
import type { Manifest, PinnedTool, ServerRun } from '../../schemas/documents.js';
import type { StationError } from '../../schemas/errors.js';
import { type Json, same } from '../../schemas/json.js';
import type { CallLimits } from '../../schemas/limits.js';
import type { Artifact, Directory, Ports, Secret, Server } from '../ports.js';
import { requireTools } from '../registry/describe.js';
import { applyCapture } from '../workspace/capture.js';
import type { Materializations } from '../workspace/materializations.js';
import { KeptCopy } from '../workspace/kept-copy.js';
import type { Workspace } from '../workspace/workspace.js';
import type { PluginAuthority } from './authority.js';
import type { Broker } from './broker.js';

export interface ServerCall {
  manifest: Manifest & { run: ServerRun; tools: PinnedTool[] };
  artifact: Artifact;
  tool: string;
  input: string;
  limits: CallLimits;
  broker: Broker;
  secrets: Record<string, Secret>;
  authority: PluginAuthority;
  /** Where `${state}` is kept. Without one, what the server leaves there is dropped. */
  state: Workspace | undefined;
}

export class ServerProcess {
  #server: Server | undefined;
  #files: KeptCopy | undefined;
  #state: KeptCopy | undefined;
  #secrets: string[] = [];
  #verified: PinnedTool[] | undefined;
  #connect: ((socket: Duplex) => void) | undefined;

  constructor(
    private readonly ports: Ports,
    private readonly materializations: Materializations,
  ) {}

  /** Gives the result or the server's refusal. If it throws, the caller must end this process. */
  async serve(call: ServerCall): Promise<Json | StationError> {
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
    if (!usesState(manifest.run)) return work();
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
  async #ask(call: ServerCall, workspace: Directory): Promise<Json | StationError> {
    const { broker, limits } = call;
    const sockets = new Set<Duplex>();
    this.#connect = (socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
      const { proxy } = this.ports.services;
      if (proxy?.serve) proxy.serve(socket, async (target) => broker.tunnel(call.authority, target));
      else broker.refuseConnection(socket);
    };
    try {
      broker.signal.throwIfAborted();
      const server = await this.#running(call, workspace);
      const exchange = this.#exchange(server, call).then((answer) => server.stop().then(() => answer));
      return await within(limits.timeout_ms, broker.signal, exchange);
    } catch (error) {
      await this.#kill();
      throw error;
    } finally {
      this.#connect = undefined;
      await broker.stopServices();
      for (const socket of sockets) socket.destroy();
    }
  }

  async #running(
    { manifest, artifact, secrets, limits, authority }: ServerCall,
    workspace: Directory,
  ): Promise<Server> {
    const values = Object.values(secrets).map(({ value }) => value);
    if (!this.#server?.alive() || !same(values, this.#secrets)) await this.#kill();
    this.#secrets = values;
    this.#server?.resume();
    const connect = (socket: Duplex): void => (this.#connect ? this.#connect(socket) : void socket.destroy());
    const start = { artifact, run: manifest.run, workspace, state: this.#state?.path, secrets, limits };
    return (this.#server ??= await this.ports.servers.start(
      authority.proxies().size > 0 ? { ...start, connect } : start,
    ));
  }

  async #exchange(server: Server, { manifest, tool, input }: ServerCall): Promise<Json | StationError> {
    const listed = await server.tools();
    if (listed !== this.#verified) requireTools(listed, manifest.tools);
    this.#verified = listed;
    return server.call(tool, input);
  }
}

export function usesState({ args, env }: ServerRun): boolean {
  return [...args, ...Object.values(env)].some((text) => text.includes('${state}'));
}
