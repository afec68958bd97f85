// Admits and limits Streamable HTTP requests to /mcp/ENVIRONMENT, before their bodies are read.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { type NodeIncomingMessageLike, toNodeHandler } from '@modelcontextprotocol/node';
import { localhostAllowedHostnames, validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import type { Logger } from 'pino';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { Shares } from '../../../schemas/shares.js';
import { callerOf, contextOf, type OperationContext } from '../../owner/context.js';
import type { OwnerServer } from '../../owner/control/owner-server.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';
import { type Ask, perform } from '../../owner/operations/operations.js';
import type { RouteAnswer } from '../http.js';
import type { Admission, Admitted } from './admission.js';
import { Caller } from './caller.js';
import { throughLibrary } from './http-body.js';

/** Adds a link to the outcome of a call, if its caller can mend the failure by signing in. */
export type OfferSignIn = (admitted: Admitted, outcome: ToolOutcome) => ToolOutcome;

interface Connected {
  caller: Caller;
  /** From its latest request, whose token may name other groups than its first. */
  admitted: Admitted;
  expiry?: NodeJS.Timeout;
}

export class McpEndpoint {
  /** By `Admitted.key`. */
  readonly #connected = new Map<string, Connected>();
  readonly #requests = new Shares();
  readonly #sweeper = setInterval(() => {
    for (const [key, { caller }] of this.#connected) if (caller.sweep()) this.#dismiss(key);
    this.#review();
  }, LIMITS.mcp_idle_ms / 10).unref();

  constructor(
    private readonly ownerServer: OwnerServer,
    private readonly admission: Admission,
    private readonly offerSignIn: OfferSignIn,
    private readonly log: Logger,
  ) {
    const { events, changes } = ownerServer.owner;
    events.on('state_changed', () => this.#review());
    changes.listen(() => this.#review());
  }

  /** Returns a refusal, or writes to `response` and returns undefined. */
  async serve(
    environment: string,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<RouteAnswer | undefined> {
    if (this.ownerServer.leaving) return { status: 503, body: 'draining' };
    const { authorization, host, origin } = request.headers;
    const admitted = await this.admission.admit(environment, authorization);
    if ('status' in admitted) return admitted;
    if (this.ownerServer.leaving || response.closed) return { status: 503, body: 'draining' };
    const names = [...localhostAllowedHostnames(), new URL(admitted.url).hostname];
    if (!validateHostHeader(host, names).ok || !validateOriginHeader(origin, names).ok)
      return {
        status: 403,
        body: `the Host or Origin is neither loopback nor that of the --url of the ${admitted.user ? 'daemon' : 'token'}`,
      };

    const name = callerOf(admitted);
    const release =
      this.#requests.heldBy(name) < LIMITS.mcp_caller_requests && this.#requests.take(name, LIMITS.mcp_requests);
    if (!release) return { status: 429, body: 'too many requests are open', headers: { 'retry-after': '1' } };
    const done = new Promise<void>((resolve) => response.once('close', resolve)).then(release);
    const connected = this.#connect(admitted);
    const { caller } = connected;
    caller.activity.hold(done);
    const fetch = async (asked: Request): Promise<Response> => {
      // A body can take long enough to arrive for the caller to lose the environment meanwhile.
      const answered = throughLibrary(asked, async (prepared) =>
        this.#connected.get(admitted.key) === connected && admitted.isAllowed()
          ? caller.answer(prepared, done)
          : new Response(null, { status: 401 }),
      );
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
    for (const { expiry } of this.#connected.values()) clearTimeout(expiry);
    await Promise.all([...this.#connected.values()].map(({ caller }) => caller.retire()));
  }

  #connect(admitted: Admitted): Connected {
    const known = this.#connected.get(admitted.key);
    if (known) return Object.assign(known, { admitted });
    const log = this.log.child({ caller: callerOf(admitted) });
    const connected: Connected = {
      admitted,
      caller: new Caller(this.#askFor(admitted), admitted, this.ownerServer.owner.home, log),
    };
    this.#connected.set(admitted.key, connected);
    this.#watchExpiry(connected);
    return connected;
  }

  /** `allocation_remove` bypasses the owner's shutdown check, so that sessions can still clean up during a drain. */
  #askFor(first: Admitted): Ask {
    const { ownerServer } = this;
    const ask = async (operation: string, request: unknown, given?: Partial<OperationContext>): Promise<unknown> => {
      const context = contextOf(first.asker, given);
      if (operation === 'allocation_remove') return perform(ownerServer.owner, operation, request, context);
      const result = await ownerServer.ask(operation, request, context);
      const { admitted = first } = this.#connected.get(first.key) ?? {};
      return operation === 'tools_call' ? this.offerSignIn(admitted, result as ToolOutcome) : result;
    };
    return ask as Ask;
  }

  /** A token that ends later than the next sweep gets its timer at a later one. */
  #watchExpiry(connected: Connected): void {
    const left_ms = (connected.admitted.expires_at ?? Infinity) - Date.now();
    clearTimeout(connected.expiry);
    if (left_ms < LIMITS.mcp_idle_ms) connected.expiry = setTimeout(() => this.#review(), left_ms + 1).unref();
  }

  /** R4. Ends the sessions and calls of whoever has lost their environment. */
  #review(): void {
    try {
      for (const [key, connected] of this.#connected)
        if (connected.admitted.isAllowed()) this.#watchExpiry(connected);
        else this.#dismiss(key);
    } catch (error) {
      this.ownerServer.owner.events.emit('fault', error);
    }
  }

  #dismiss(key: string): void {
    const connected = this.#connected.get(key);
    if (!connected) return;
    const { caller, admitted, expiry } = connected;
    const reason = new StationError('cancelled', `${callerOf(admitted)} may no longer call ${admitted.environment}`);
    clearTimeout(expiry);
    caller.close(reason).catch((error: unknown) => this.ownerServer.owner.events.emit('fault', error));
    this.#connected.delete(key);
  }
}
