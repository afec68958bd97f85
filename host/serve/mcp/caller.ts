// Everything that one caller has open in one environment over HTTP.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createMcpHandler,
  isLegacyRequest,
  type McpHttpHandler,
  type Server,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from '@modelcontextprotocol/server';
import type { Logger } from 'pino';
import { outlasts } from '../../../schemas/abort.js';
import type { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { yieldToEventLoop } from '../../../schemas/yield.js';
import type { Home } from '../../home/home.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { Admitted } from './admission.js';
import { claimPrivateCopy } from './private-copy.js';
import { serverOf } from './server.js';
import { type SessionOptions, McpSession } from './session.js';
import { listChanged, watchLists } from './watch.js';

/** Counts the open requests and streams of a caller or a session. */
class Activity {
  open = 0;
  last_seen = performance.now();

  /** Counts a request as open until `done`. */
  hold(done: Promise<void>): void {
    this.open++;
    void done.then(() => {
      this.open--;
      this.last_seen = performance.now();
    });
  }

  get expired(): boolean {
    return this.open === 0 && this.last_seen < performance.now() - LIMITS.mcp_idle_ms;
  }
}

/** A connection of protocol 2025-11-25. */
interface HttpSession {
  session: McpSession;
  server: Server;
  transport: SessionTransport;
  activity: Activity;
  /** Whether the client has opened a stream. One that does so keeps it open for as long as it is there. */
  streams: boolean;
}

/** The requests with which a client of a protocol without sessions begins. */
const OPENING_METHODS = ['server/discover', 'tools/list'];

const BODY = { maxRequestBodySize: LIMITS.mcp_body_bytes };

function refusal(status: number, message: string): Response {
  return Response.json({ jsonrpc: '2.0', id: null, error: { code: -32_000, message } }, { status });
}

export class Caller {
  readonly activity = new Activity();
  readonly #options: SessionOptions;
  readonly #httpSessions = new Map<string, HttpSession>();
  /** Protocol 2026-07-28 has no sessions, so all of a caller's requests in that version share this one. */
  readonly #session: McpSession;
  readonly #sessionless: McpHttpHandler;
  /** The ends of sessions that are about to give up their allocation. */
  readonly #ending = new Set<Promise<void>>();
  readonly #over = new AbortController();
  readonly #watching: Promise<void>;
  #lastSessionless = 0;

  constructor(
    private readonly ask: Ask,
    { key, environment, allocation, workspace }: Admitted,
    home: Home,
    private readonly log: Logger,
  ) {
    this.#options = {
      environment,
      allocation,
      workspace,
      claimCopy: () => claimPrivateCopy(home, key),
      onSkipped: (skipped) =>
        log.warn({ count: skipped.length, skipped: skipped.slice(0, LIMITS.notify_lines) }, 'files left out of a copy'),
    };
    this.#session = new McpSession(ask, this.#options);
    this.#sessionless = createMcpHandler(() => serverOf(this.#session, true), { legacy: 'reject', ...BODY });
    this.#watching = watchLists(ask, environment, this.#over.signal, (list) => {
      this.#sessionless.notify[`${list}Changed`]();
      for (const { server } of this.#httpSessions.values()) server.notification(listChanged(list)).catch(() => {});
    });
  }

  /** `done` settles when the whole response has been sent, or the client has hung up. */
  async answer(request: Request, done: Promise<void>): Promise<Response> {
    await this.#watching;
    if (!(await isLegacyRequest(request, undefined, BODY))) return this.#answerSessionless(request);
    const id = request.headers.get('mcp-session-id');
    if (id === null) return this.#begin(request);
    const httpSession = this.#httpSessions.get(id);
    if (!httpSession) return refusal(404, 'the session has ended; begin another');
    httpSession.activity.hold(done);
    httpSession.streams ||= request.method === 'GET';
    return httpSession.transport.handleRequest(request);
  }

  /** Closes idle sessions. Returns whether the caller as a whole is idle too. */
  sweep(): boolean {
    for (const { activity, server } of this.#httpSessions.values()) if (activity.expired) void server.close();
    return this.activity.expired;
  }

  /** Waits for running calls, then removes the private allocations that have no changes. */
  async retire(): Promise<void> {
    this.#over.abort();
    await Promise.all(this.#sessions().map((one) => this.#end(one)));
  }

  /** Cancels calls, and closes streams once they have carried the reason to the client. */
  async close(reason: StationError): Promise<void> {
    for (const session of this.#sessions()) session.cancelCalls(reason);
    const retired = this.retire();
    await outlasts(Promise.allSettled([retired]), LIMITS.shutdown_grace_ms);
    await yieldToEventLoop();
    const servers = [...this.#httpSessions.values()].map(({ server }) => server);
    await Promise.all([this.#sessionless, ...servers].map((one) => one.close()));
    await retired;
  }

  #sessions(): McpSession[] {
    return [this.#session, ...[...this.#httpSessions.values()].map(({ session }) => session)];
  }

  async #end(session: McpSession): Promise<void> {
    const kept = await session.end();
    if (kept) this.log.info(kept, 'allocation kept');
  }

  #answerSessionless(request: Request): Promise<Response> {
    const silent = performance.now() - this.#lastSessionless > LIMITS.mcp_reconnect_ms;
    const method = request.headers.get('mcp-method') ?? '';
    if (silent || OPENING_METHODS.includes(method)) this.#session.reconnect(method === 'server/discover');
    this.#lastSessionless = performance.now();
    return this.#sessionless.fetch(request);
  }

  /** A client that has restarted did not end its session, whose allocation it must find again. */
  async #endAbandoned(): Promise<void> {
    if (this.#options.allocation !== null) return;
    // The old stream's end and the new request come on different sockets, in either order.
    if ([...this.#httpSessions.values()].some(({ streams }) => streams)) await sleep(LIMITS.mcp_hang_up_ms);
    const abandoned = [...this.#httpSessions.values()].filter(
      ({ streams, activity, session }) => streams && activity.open === 0 && !session.busy,
    );
    await Promise.all(abandoned.map(({ server }) => server.close()));
    await Promise.all(this.#ending);
  }

  async #begin(request: Request): Promise<Response> {
    await this.#endAbandoned();
    const id = randomUUID();
    const session = new McpSession(this.ask, this.#options);
    const server = await serverOf(session, false);
    const transport = new SessionTransport({ sessionIdGenerator: () => id, ...BODY });
    await server.connect(transport);
    const response = await transport.handleRequest(request);
    if (transport.sessionId === undefined) return this.#end(session).then(() => response);
    if (!this.#makeRoom()) {
      await Promise.all([server.close(), this.#end(session)]);
      return refusal(429, `this caller has ${LIMITS.mcp_sessions} sessions in use`);
    }
    this.#httpSessions.set(id, { session, server, transport, activity: new Activity(), streams: false });
    // oxlint-disable-next-line unicorn/prefer-add-event-listener -- The SDK has only this callback.
    server.onclose = () => {
      this.#httpSessions.delete(id);
      const idle = !session.busy;
      const ending = this.#end(session).finally(() => this.#ending.delete(ending));
      if (idle) this.#ending.add(ending);
    };
    return response;
  }

  /** Many clients never close their session, so the one that has been idle longest is evicted. */
  #makeRoom(): boolean {
    if (this.#httpSessions.size < LIMITS.mcp_sessions) return true;
    const [oldest] = [...this.#httpSessions.values()]
      .filter(({ activity }) => activity.open === 0)
      .sort((a, b) => a.activity.last_seen - b.activity.last_seen);
    void oldest?.server.close();
    return oldest !== undefined;
  }
}
