// K3, for the network of one MCP server. Its connections and requests outlive its calls, and each is an effect of every call that uses it.
import { unlessAborted } from '../../schemas/abort.js';
import type { ProxyService } from '../../schemas/documents.js';
import { type Problem, problem, problemOf, StationError } from '../../schemas/errors.js';
import { endpointHost, type Permit, permitFor, unlistedProblem } from '../../schemas/hosts.js';
import { clip } from '../../schemas/text.js';
import type { ServerStart } from '../ports/mcp.js';
import type { Network, NetworkPolicy, Tunnel } from '../ports/network.js';
import type { Services } from '../ports/services.js';
import type { PluginAuthority } from './authority.js';
import type { Broker, OpenEffect } from './broker.js';
import { ServerRequests } from './server-requests.js';

export interface NetworkUse {
  authority: Pick<PluginAuthority, 'command' | 'httpServices' | 'proxies'>;
  broker: Broker;
  /** What the server holds in place of its Services' credentials, by variable. */
  placeholders: Record<string, string>;
  withoutCredentials?: true;
  /** A server can put a secret into a host's name. */
  scrub: (text: string) => string;
  onFailure?: (failure: Problem) => void;
}

/** A connection, or a request to an http Service. */
interface Connection {
  target: string;
  /** Throws if the grant no longer allows it. */
  check: (use: NetworkUse) => void;
  close: () => void;
  /** Its record in the running call, once it has been used there. */
  effect: OpenEffect | undefined;
  /** Bytes that arrived between calls. */
  uncharged: number;
}

const FAILURES_NAMED = 3;

export class ServerNetwork implements NetworkPolicy {
  readonly #connections = new Set<Connection>();
  /** What was refused or could not be reached in the latest call, by message. */
  readonly #failures = new Map<string, Problem>();
  #use: NetworkUse | undefined;
  #running = false;
  #awaitingCall: (() => void)[] = [];

  /** What to start the server with, during a call. */
  forProcess({ http, proxy }: Services): Pick<ServerStart, 'network' | 'origins'> {
    const granted = this.#use?.authority.httpServices();
    return {
      network: this.#networkOf(proxy),
      origins: granted?.size ? new ServerRequests(this, http, granted) : undefined,
    };
  }

  #networkOf(proxy: Services['proxy']): Network {
    if (proxy?.network) return proxy.network(this);
    const refuse = (target: string, host: string, port?: number): false => {
      const absent = problem('service_unavailable', `it tried to reach ${host}, and there is no network here`);
      this.refused(target, this.proxies().size > 0 ? absent : unlistedProblem(this.proxies(), host, port));
      return false;
    };
    return {
      lookup: async (name) => refuse(`DNS ${name}`, name) || undefined,
      connect: ({ address, port }) => refuse(`CONNECT ${endpointHost(address)}:${port}`, endpointHost(address), port),
      refuseDatagrams() {},
    };
  }

  /** The server may use the network while `work` runs. If the call is ended early, its connections close at once. */
  async during<Result>(use: NetworkUse, work: () => Promise<Result>): Promise<Result> {
    const { broker } = use;
    [this.#use, this.#running] = [use, true];
    this.#failures.clear();
    const closeAll = (): void => this.#connections.forEach(({ close }) => close());
    broker.signal.addEventListener('abort', closeAll);
    try {
      for (const connection of this.#connections) if (connection.uncharged > 0) this.#charge(connection, 0);
      for (const wake of this.#awaitingCall.splice(0)) wake();
      return await broker.whileChecking(() => this.#connections.forEach(({ check }) => check(use)), work);
    } finally {
      broker.signal.removeEventListener('abort', closeAll);
      for (const connection of this.#connections) this.#endEffect(connection, undefined);
      this.#running = false;
    }
  }

  /** The call that is running, or else the next. */
  async running(signal: AbortSignal): Promise<NetworkUse> {
    while (!this.#use || !this.#running)
      await unlessAborted(new Promise<void>((wake) => this.#awaitingCall.push(wake)), signal);
    return this.#use;
  }

  failedWith(code: Problem['code']): boolean {
    return [...this.#failures.values()].some((failure) => failure.code === code);
  }

  /** What went wrong on the network in the latest call, if anything did. The latest attempts are the likeliest cause. */
  explanation(): Pick<Problem, 'message' | 'hint'> | undefined {
    const latest = [...this.#failures.values()].slice(-FAILURES_NAMED).reverse();
    return latest[0] && { message: latest.map(({ message }) => message).join('. Also, '), hint: latest[0].hint };
  }

  /** `error`, with the explanation if the network may be its cause. */
  explained(error: unknown): unknown {
    const [found, why] = [problemOf(error), this.explanation()];
    if (!why || !['plugin_trapped', 'timed_out', 'description_invalid', 'tools_differ'].includes(found.code))
      return error;
    return new StationError(found.code, `${found.message} (${why.message})`, {
      hint: found.code === 'plugin_trapped' ? `${why.hint}; otherwise ${found.hint}` : why.hint,
    });
  }

  proxies(): Map<string, ProxyService> {
    return this.#use?.authority.proxies() ?? new Map<string, ProxyService>();
  }

  refused(target: string, why: Problem): void {
    // A resolver asks for each name several times.
    const repeated = !this.noteFailure(why) && target.startsWith('DNS ');
    if (this.#running && !repeated) this.#use?.broker.noteRefusal(this.#use.scrub(target), why.code);
  }

  open({ service, host, port, allow_private }: Permit, close: () => void): Tunnel | undefined {
    // R4. A call ends if it loses a host that it is connected to.
    const check = (): void => {
      const now = permitFor(this.proxies(), host, port);
      if (!now || (allow_private && !now.allow_private))
        throw new StationError(
          'capability_denied',
          `the service ${service} no longer allows a connection that is open`,
        );
    };
    return this.track(`${service} CONNECT ${host}:${port}`, check, close);
  }

  /** Makes something that may outlast its call an effect of each call that uses it. Undefined if the call may have no more. */
  track(target: string, check: Connection['check'], close: () => void): Tunnel | undefined {
    const connection = { target, check, close, effect: this.#beginEffect(target), uncharged: 0 };
    if (!connection.effect) return undefined;
    this.#connections.add(connection);
    return {
      carried: (bytes) => this.#charge(connection, bytes),
      closed: (failure) => {
        this.#connections.delete(connection);
        if (failure) this.noteFailure(failure);
        this.#endEffect(connection, failure);
      },
    };
  }

  /** Gives whether the failure is new in this call. */
  noteFailure(failure: Problem): boolean {
    if (!this.#use || !this.#running) return false;
    const { scrub, onFailure } = this.#use;
    const clean = { ...failure, message: clip(scrub(failure.message), 700), hint: clip(scrub(failure.hint), 500) };
    if (this.#failures.has(clean.message)) return false;
    this.#failures.set(clean.message, clean);
    onFailure?.(clean);
    return true;
  }

  #beginEffect(target: string): OpenEffect | undefined {
    if (!this.#use || !this.#running) return undefined;
    return this.#use.broker.begin(this.#use.scrub(target));
  }

  #charge(connection: Connection, bytes: number): void {
    connection.uncharged += bytes;
    connection.effect ??= this.#beginEffect(`${connection.target} (kept open)`);
    if (!connection.effect) return;
    connection.effect.charge(connection.uncharged);
    connection.uncharged = 0;
  }

  #endEffect(connection: Connection, failure: Problem | undefined): void {
    connection.effect?.end(failure?.code);
    connection.effect = undefined;
  }
}
