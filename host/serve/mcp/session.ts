// One MCP client's session: its environment, its allocation and its running calls.
import { randomBytes } from 'node:crypto';
import { type ClientCapabilities, LOG_LEVEL_META_KEY, type ServerContext } from '@modelcontextprotocol/server';
import { LRUCache } from 'lru-cache';
import { problemOf } from '../../../schemas/errors.js';
import { text } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { ServerMethod } from '../../../schemas/server.js';
import type { ClientAnswer } from '../../owner/client-requests.js';
import type { OperationContext } from '../../owner/context.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';
import type { Catalog, OfferedTool } from '../../owner/operations/catalog.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { Placement } from '../../owner/tokens.js';
import type { RelayedCall } from './relayed-call.js';
import { Resources } from './resources.js';

export type CallContext = Pick<OperationContext, 'signal' | 'emit'> & {
  log_level?: string;
  features: ('sampling' | 'elicitation')[];
};

/** One request of a client's. */
export interface Incoming {
  context: ServerContext;
  params: object;
  /** Whether the client speaks protocol 2026-07-28 or later. */
  modern: boolean;
  capabilities: ClientCapabilities | undefined;
}

/** A client outlasts its environment, which then offers nothing. */
function orEmpty<Value>(asked: Promise<Value>, empty: Value): Promise<Value> {
  return asked.catch((error: unknown) =>
    problemOf(error).code === 'environment_unknown' ? empty : Promise.reject(error),
  );
}

export interface SessionOptions extends Placement {
  environment: string;
}

export class McpSession {
  readonly allocation: string;
  readonly resources: Resources = new Resources(this);
  /** By the URI as the client knows it. */
  readonly subscriptions = new Map<string, { plugin: string; uri: string }>();
  /** The calls that wait for the client to come back with answers, by their `requestState`. */
  readonly suspended = new Map<string, RelayedCall>();
  /** Suspended calls that have ended meanwhile. A client that comes back must learn how, or it might repeat the call. */
  readonly uncollected = new LRUCache<string, RelayedCall>({
    max: LIMITS.mcp_uncollected_calls,
    ttl: LIMITS.mcp_idle_ms,
    ttlAutopurge: true,
  });
  /** What a client of the older protocol has set. */
  log_level: string | undefined;
  readonly #calls = new Set<Promise<unknown>>();
  #ready: Promise<void> | undefined;
  #prepared = false;

  /** A session with the `key` of an earlier one reuses that one's private allocation. */
  constructor(
    private readonly ask: Ask,
    readonly options: SessionOptions,
    key = randomBytes(6).toString('hex'),
  ) {
    this.allocation = options.allocation ?? `mcp-${key}`;
  }

  tools(): Promise<OfferedTool[]> {
    return orEmpty(this.ask('tools_list', { environment: this.options.environment }), []);
  }

  catalog(): Promise<Catalog> {
    return orEmpty(this.ask('catalog', { environment: this.options.environment }), { prompts: [], servers: [] });
  }

  /** By plugin. If the environment does not resolve, the client learns that when it lists the tools. */
  instructions(): Promise<Record<string, string>> {
    return this.ask('instructions', { environment: this.options.environment }).catch(() => ({}));
  }

  logLevelOf({ modern, context }: Incoming): string | undefined {
    const level: unknown = modern ? Reflect.get(context.mcpReq.envelope ?? {}, LOG_LEVEL_META_KEY) : this.log_level;
    return text(level) ? level : undefined;
  }

  /** If the answer cannot be delivered, the call fails with that same cause. */
  answerRequest(id: string, answer: ClientAnswer): void {
    this.ask('client_answer', { id, answer }).catch(() => {});
  }

  /** Makes the private allocation, once. */
  async prepare(): Promise<void> {
    const { allocation, workspace } = this.options;
    if (allocation !== null) return;
    this.#prepared = true;
    const request = { name: this.allocation, ...(workspace !== null && { from: workspace }) };
    await (this.#ready ??= this.ask('allocation_create', request).then(
      () => {},
      (error: unknown) => {
        if (problemOf(error).code === 'allocation_exists') return;
        this.#ready = undefined;
        throw error;
      },
    ));
  }

  call(
    method: ServerMethod,
    tool: string,
    input: Record<string, Json>,
    { log_level, features, ...context }: CallContext,
  ): Promise<ToolOutcome> {
    const { environment } = this.options;
    const subscriptions = [...this.subscriptions.values()];
    const request = {
      environment,
      allocation: this.allocation,
      method,
      tool,
      input,
      log_level,
      features,
      subscriptions,
    };
    const outcome = this.prepare().then(async () => {
      const found = await this.ask('tools_call', request, context);
      // An operator may have removed the private allocation. The next call then makes it anew.
      if (found.error && found.invocation === null) this.#ready = undefined;
      return found;
    });
    this.#calls.add(outcome);
    return outcome.finally(() => this.#calls.delete(outcome));
  }

  /** Waits for running calls, then removes the private allocation if unchanged. Otherwise returns why it stays. */
  async end(): Promise<string | undefined> {
    for (const call of this.suspended.values()) call.cancel();
    await Promise.allSettled([...this.#calls, this.#ready]);
    if (!this.#prepared) return undefined;
    this.#prepared = false;
    return this.ask('allocation_remove', { name: this.allocation, force: false }).then(
      () => undefined,
      (error: unknown) => {
        const { code, message } = problemOf(error);
        return code === 'allocation_unknown' ? undefined : message;
      },
    );
  }
}
