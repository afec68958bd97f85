// One MCP client's session: its environment, its allocation and its running calls.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { problemOf } from '../../../schemas/errors.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { OperationContext } from '../../owner/context.js';
import type { OfferedTool, ToolOutcome } from '../../owner/operations/calls.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { Placement } from '../../owner/tokens.js';

export interface SessionOptions extends Placement {
  environment: string;
}

export class McpSession {
  readonly allocation: string;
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
    return this.ask('tools_list', { environment: this.options.environment });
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

  call(tool: string, input: Record<string, Json>, context: Omit<OperationContext, 'asker'>): Promise<ToolOutcome> {
    const { environment } = this.options;
    const request = { environment, allocation: this.allocation, tool, input };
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

/**
 * Calls `changed` whenever the tool list changes, until `signal` aborts. Resolves once it has read the first list.
 * It polls rather than subscribes, so it misses no kind of change, and keeps working when the home's owner changes.
 */
export async function watchTools(
  ask: Ask,
  environment: string,
  signal: AbortSignal,
  changed: () => void,
): Promise<void> {
  // E5. A refresh that fails is no change.
  const read = (): Promise<string | undefined> =>
    ask('tools_digest', { environment }, { signal }).catch(() => undefined);
  let known = await read();
  const follow = async (): Promise<void> => {
    while (await sleep(LIMITS.mcp_refresh_ms, true, { signal }).catch(() => false)) {
      const now = (await read()) ?? known;
      if (now !== known) changed();
      known = now;
    }
  };
  void follow();
}
