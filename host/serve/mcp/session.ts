// One MCP client's session: its environment, its workspace and its running calls.
import { type ClientCapabilities, LOG_LEVEL_META_KEY, type ServerContext } from '@modelcontextprotocol/server';
import { LRUCache } from 'lru-cache';
import { problemOf, type StationError } from '../../../schemas/errors.js';
import { text } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { ServerMethod } from '../../../schemas/server.js';
import type { ClientAnswer } from '../../owner/client-requests.js';
import type { OperationContext } from '../../owner/context.js';
import type { ToolOutcome, TraceFacts } from '../../owner/operations/calls.js';
import type { Catalog, OfferedTool } from '../../owner/operations/catalog.js';
import type { Skipped } from '../../owner/operations/import-directory.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { Placement } from '../../owner/tokens.js';
import type { PrivateCopy } from './private-copy.js';
import type { RelayedCall } from './relayed-call.js';
import { Resources } from './resources.js';

export type CallContext = Pick<OperationContext, 'signal' | 'emit'> & {
  log_level?: string;
  features: ('sampling' | 'elicitation')[];
  trace: TraceFacts;
};

/** One request of a client's. */
export interface Incoming {
  context: ServerContext;
  params: object;
  /** Whether the client speaks protocol 2026-07-28 or later. */
  modern: boolean;
  protocol_version: string | undefined;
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
  claimCopy(): PrivateCopy;
  /** Hears of the folder's files that the private allocation lacks. */
  onSkipped: (skipped: Skipped[]) => void;
}

export interface KeptAllocation {
  allocation: string;
  reason: string;
}

export class McpSession {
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
  /** The outcome of each running call, and what cancels it. */
  readonly #calls = new Map<Promise<unknown>, AbortController>();
  #ready: Promise<void> | undefined;
  #copy: PrivateCopy | undefined;
  /** Undefined until the client has learnt where it works. One that began in a copy stays there, since its edits are there and its user relies on that. */
  #staysInCopy: boolean | undefined;

  constructor(
    private readonly ask: Ask,
    readonly options: SessionOptions,
  ) {}

  /** A private one is this session's from the first time that it is named. */
  get allocation(): string {
    return this.options.allocation ?? (this.#copy ??= this.options.claimCopy()).name;
  }

  get busy(): boolean {
    return this.#calls.size > 0;
  }

  /** The folder in which the tools work at this moment. Null if they work in the allocation. */
  async liveFolder(): Promise<string | null> {
    const { environment, workspace } = this.options;
    if (workspace === null || this.#staysInCopy) return null;
    const folder = await this.ask('live_folder', { environment, folder: workspace });
    this.#staysInCopy ??= folder === null;
    return folder;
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

  /** Once for each connection: makes the private allocation, or brings it up to date with the folder. */
  prepare(): Promise<void> {
    const connect = async (): Promise<void> => {
      const { environment, allocation, workspace, onSkipped } = this.options;
      if (allocation !== null || (await this.liveFolder()) !== null) return;
      const skipped = await this.ask('allocation_connect', {
        name: this.allocation,
        from: workspace ?? undefined,
        environment,
      });
      if (skipped.length > 0) onSkipped(skipped);
    };
    return (this.#ready ??= connect().catch((error: unknown) => {
      this.#ready = undefined;
      throw error;
    }));
  }

  /** For a protocol without sessions: the next call counts as that of a new connection, unless one is still running. */
  reconnect(isNewClient: boolean): void {
    if (this.busy) return;
    this.#ready = undefined;
    if (isNewClient) this.#staysInCopy = undefined;
  }

  call(
    method: ServerMethod,
    tool: string,
    input: Record<string, Json>,
    { log_level, features, trace, ...context }: CallContext,
  ): Promise<ToolOutcome> {
    const { environment, allocation, workspace } = this.options;
    const subscriptions = [...this.subscriptions.values()];
    const request = {
      environment,
      allocation: this.allocation,
      is_private: allocation === null,
      folder: workspace ?? undefined,
      method,
      tool,
      input,
      log_level,
      features,
      subscriptions,
      trace,
    };
    const cancel = new AbortController();
    const { signal } = cancel;
    if (context.signal.aborted) cancel.abort();
    context.signal.addEventListener('abort', () => cancel.abort());
    const outcome = this.prepare().then(() =>
      this.ask('tools_call', { ...request, in_copy: this.#staysInCopy }, { ...context, signal }),
    );
    this.#calls.set(outcome, cancel);
    return outcome.finally(() => this.#calls.delete(outcome));
  }

  cancelCalls(reason: StationError): void {
    for (const cancel of this.#calls.values()) cancel.abort(reason);
  }

  /** Waits for running calls, then removes the private allocation if unchanged. Otherwise returns why it stays. */
  async end(): Promise<KeptAllocation | undefined> {
    for (const call of this.suspended.values()) call.cancel();
    await Promise.allSettled([...this.#calls.keys(), this.#ready]);
    const copy = this.#copy;
    if (!copy) return undefined;
    this.#copy = undefined;
    try {
      await this.ask('allocation_remove', { name: copy.name, force: false });
      return undefined;
    } catch (error) {
      const { code, message } = problemOf(error);
      return code === 'allocation_unknown' ? undefined : { allocation: copy.name, reason: message };
    } finally {
      copy.release();
    }
  }
}
