// Everything that the holder of one token has open over HTTP.
import { randomUUID } from 'node:crypto';
import {
  createMcpHandler,
  isLegacyRequest,
  type McpHttpHandler,
  type Server,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from '@modelcontextprotocol/server';
import { hashOf } from '../../../schemas/digest.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { KeptToken } from '../../owner/tokens.js';
import { watchTools } from './changes.js';
import { serverOf } from './server.js';
import { type Terms, Visit } from './visit.js';

/** A connection of protocol 2025-11-25. */
interface Stay {
  visit: Visit;
  server: Server;
  transport: SessionTransport;
  /** The requests and streams that are open. */
  open: number;
  last_seen: number;
}

const BODY = { maxRequestBodySize: LIMITS.mcp_body_bytes };

function refusal(status: number, message: string): Response {
  return Response.json({ jsonrpc: '2.0', id: null, error: { code: -32_000, message } }, { status });
}

export class Caller {
  /** The requests and streams that are open. */
  open = 0;
  #last_seen = performance.now();
  readonly #terms: Terms;
  readonly #stays = new Map<string, Stay>();
  /** Protocol 2026-07-28 has no sessions, so there the token is the connection. */
  readonly #visit: Visit;
  readonly #sessionless: McpHttpHandler;
  readonly #over = new AbortController();
  readonly #watching: Promise<void>;

  constructor(
    private readonly ask: Ask,
    { name, environment, allocation, workspace, created }: KeptToken,
    private readonly onKept: (visit: Visit, reason: string) => void,
  ) {
    this.#terms = { environment, allocation, workspace };
    this.#visit = new Visit(ask, this.#terms, `${name}-${hashOf(created).slice(0, 8)}`);
    this.#sessionless = createMcpHandler(() => serverOf(this.#visit), { legacy: 'reject', ...BODY });
    this.#watching = watchTools(ask, environment, this.#over.signal, () => {
      this.#sessionless.notify.toolsChanged();
      for (const { server } of this.#stays.values()) server.sendToolListChanged().catch(() => {});
    });
  }

  /** `done` settles when the whole response has been sent, or the client has hung up. */
  async answer(request: Request, done: Promise<void>): Promise<Response> {
    await this.#watching;
    if (!(await isLegacyRequest(request, undefined, BODY))) return this.#sessionless.fetch(request);
    const id = request.headers.get('mcp-session-id');
    if (id === null) return this.#begin(request);
    const stay = this.#stays.get(id);
    if (!stay) return refusal(404, 'the session has ended; begin another');
    stay.open++;
    void done.then(() => Object.assign(stay, { open: stay.open - 1, last_seen: performance.now() }));
    return stay.transport.handleRequest(request);
  }

  /** Counts a request as open until `done`. */
  hold(done: Promise<void>): void {
    this.open++;
    void done.then(() => {
      this.open--;
      this.#last_seen = performance.now();
    });
  }

  /** Ends the sessions that have long been silent. Gives whether the caller has been so too. */
  sweep(): boolean {
    const since = performance.now() - LIMITS.mcp_idle_ms;
    for (const { open, last_seen, server } of this.#stays.values())
      if (open === 0 && last_seen < since) void server.close();
    return this.open === 0 && this.#last_seen < since;
  }

  /** Lets calls finish, and tidies up after them. */
  async retire(): Promise<void> {
    this.#over.abort();
    await Promise.all(
      [this.#visit, ...[...this.#stays.values()].map(({ visit }) => visit)].map((one) => this.#end(one)),
    );
  }

  /** Cancels calls, and closes streams. */
  async close(): Promise<void> {
    await Promise.all([this.#sessionless.close(), ...[...this.#stays.values()].map(({ server }) => server.close())]);
    await this.retire();
  }

  async #end(visit: Visit): Promise<void> {
    const reason = await visit.end();
    if (reason) this.onKept(visit, reason);
  }

  async #begin(request: Request): Promise<Response> {
    const id = randomUUID();
    const visit = new Visit(this.ask, this.#terms);
    const server = serverOf(visit);
    const transport = new SessionTransport({ sessionIdGenerator: () => id, ...BODY });
    await server.connect(transport);
    const response = await transport.handleRequest(request);
    if (transport.sessionId === undefined) return response;
    if (!this.#makeRoom()) {
      await server.close();
      return refusal(429, `this token has ${LIMITS.mcp_sessions} sessions in use`);
    }
    this.#stays.set(id, { visit, server, transport, open: 0, last_seen: performance.now() });
    // oxlint-disable-next-line unicorn/prefer-add-event-listener -- The SDK has only this callback.
    server.onclose = () => {
      this.#stays.delete(id);
      void this.#end(visit);
    };
    return response;
  }

  /** Many clients leave without a word, so the session that has been silent longest gives way. */
  #makeRoom(): boolean {
    if (this.#stays.size < LIMITS.mcp_sessions) return true;
    const [oldest] = [...this.#stays.values()]
      .filter(({ open }) => open === 0)
      .sort((a, b) => a.last_seen - b.last_seen);
    void oldest?.server.close();
    return oldest !== undefined;
  }
}
