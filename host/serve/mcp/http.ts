// Authenticates and limits Streamable HTTP requests to /mcp/ENVIRONMENT, before their bodies are read.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { type NodeIncomingMessageLike, toNodeHandler } from '@modelcontextprotocol/node';
import { localhostAllowedHostnames, validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import type { Logger } from 'pino';
import { LIMITS } from '../../../schemas/limits.js';
import { contextOf, type OperationContext } from '../../owner/context.js';
import type { OwnerServer } from '../../owner/control/owner-server.js';
import { type Ask, perform } from '../../owner/operations/operations.js';
import type { StoredToken } from '../../owner/tokens.js';
import type { RouteAnswer } from '../http.js';
import { Caller } from './caller.js';
import { throughLibrary } from './http-body.js';

/** `allocation_remove` bypasses the owner's shutdown check, so that sessions can still clean up during a drain. */
function askFor(ownerServer: OwnerServer, { name }: StoredToken): Ask {
  const ask = (operation: string, request: unknown, given?: Partial<OperationContext>): Promise<unknown> => {
    const context = contextOf({ via: 'token', name }, given);
    return operation === 'allocation_remove'
      ? perform(ownerServer.owner, operation, request, context)
      : ownerServer.ask(operation, request, context);
  };
  return ask as Ask;
}

export class McpEndpoint {
  /** By the digest of the token. */
  readonly #callers = new Map<string, Caller>();
  readonly #sweeper = setInterval(() => {
    for (const [digest, caller] of this.#callers) if (caller.sweep()) this.#dismiss(digest);
  }, LIMITS.mcp_idle_ms / 10).unref();

  constructor(
    private readonly ownerServer: OwnerServer,
    private readonly log: Logger,
  ) {
    ownerServer.owner.events.on('state_changed', () => {
      const valid = new Set(this.ownerServer.owner.tokens.all().map(({ sha256 }) => sha256));
      for (const digest of this.#callers.keys()) if (!valid.has(digest)) this.#dismiss(digest);
    });
  }

  /** Returns a refusal, or writes to `response` and returns undefined. */
  async serve(
    environment: string,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<RouteAnswer | undefined> {
    if (this.ownerServer.leaving) return { status: 503, body: 'draining' };
    const { authorization = '', host, origin } = request.headers;
    const token = this.ownerServer.owner.tokens.find(/^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '');
    // One answer for every wrong token, so that nobody learns which environments there are.
    if (token?.environment !== environment) {
      const body = 'this needs a token for the environment: station mcp-token create';
      return { status: 401, body, headers: { 'www-authenticate': 'Bearer' } };
    }
    const names = [...localhostAllowedHostnames(), new URL(token.url).hostname];
    if (!validateHostHeader(host, names).ok || !validateOriginHeader(origin, names).ok)
      return { status: 403, body: 'the Host or Origin is neither loopback nor that of the --url of the token' };

    const caller = this.#callerOf(token);
    const open = [...this.#callers.values()].reduce((sum, one) => sum + one.activity.open, 0);
    if (caller.activity.open >= LIMITS.mcp_token_requests || open >= LIMITS.mcp_requests)
      return { status: 429, body: 'too many requests are open', headers: { 'retry-after': '1' } };
    const done = new Promise<void>((resolve) => response.once('close', resolve));
    caller.activity.hold(done);
    const fetch = async (asked: Request): Promise<Response> => {
      // A body can take long enough to arrive for the token to be revoked meanwhile.
      if (this.#callers.get(token.sha256) !== caller) return new Response(null, { status: 401 });
      const answered = throughLibrary(asked, (prepared) => caller.answer(prepared, done));
      // Node holds the headers back until the first byte of the body, which a stream may not have for long.
      return asked.method === 'GET' ? answered.finally(() => setImmediate(() => response.flushHeaders())) : answered;
    };
    const onerror = (error: Error): void => {
      if (!request.errored) this.ownerServer.owner.events.emit('fault', error);
    };
    const handle = toNodeHandler({ fetch }, { maxRequestBodySize: LIMITS.mcp_body_bytes, onerror });
    await handle(request as NodeIncomingMessageLike, response);
    return undefined;
  }

  /** Lets running calls finish. */
  async retire(): Promise<void> {
    clearInterval(this.#sweeper);
    await Promise.all([...this.#callers.values()].map((caller) => caller.retire()));
  }

  #callerOf(token: StoredToken): Caller {
    const caller =
      this.#callers.get(token.sha256) ??
      new Caller(
        askFor(this.ownerServer, token),
        token,
        this.ownerServer.owner.home,
        this.log.child({ caller: `token:${token.name}` }),
      );
    this.#callers.set(token.sha256, caller);
    return caller;
  }

  #dismiss(digest: string): void {
    const closed = this.#callers.get(digest)?.close();
    closed?.catch((error: unknown) => this.ownerServer.owner.events.emit('fault', error));
    this.#callers.delete(digest);
  }
}
