// One client's stay in an environment: who calls, and in which allocation.
import { randomBytes } from 'node:crypto';
import type { Watch } from '../../reconciler/gate/gate.js';
import { problemOf } from '../../schemas/errors.js';
import type { Session } from '../control/session.js';
import type { OfferedTool, Outcome, ToolCall } from './operations.js';
import type { Placement } from './tokens.js';

export type Ask = Session['ask'];

export interface Terms extends Placement {
  environment: string;
  caller: string;
}

export const UNWATCHED: Watch = { signal: new AbortController().signal, progress: () => {} };

export class Visit {
  readonly allocation: string;
  readonly #calls = new Set<Promise<unknown>>();
  #ready: Promise<void> | undefined;
  #prepared = false;

  /** A visit with the `key` of an earlier one takes up the private allocation that it left. */
  constructor(
    private readonly ask: Ask,
    readonly terms: Terms,
    key = randomBytes(6).toString('hex'),
  ) {
    this.allocation = terms.allocation ?? `mcp-${key}`;
  }

  tools(): Promise<OfferedTool[]> {
    return this.ask('tools_list', { environment: this.terms.environment }, UNWATCHED);
  }

  /** Makes the private allocation, once. */
  async prepare(): Promise<void> {
    const { allocation, workspace } = this.terms;
    if (allocation !== null) return;
    this.#prepared = true;
    const request = { name: this.allocation, ...(workspace !== null && { from: workspace }) };
    await (this.#ready ??= this.ask('allocation_create', request, UNWATCHED).then(
      () => {},
      (error: unknown) => {
        if (problemOf(error).code === 'allocation_exists') return;
        this.#ready = undefined;
        throw error;
      },
    ));
  }

  call(tool: string, input: ToolCall['input'], watch: Watch): Promise<Outcome> {
    const { environment, caller } = this.terms;
    const request = { environment, caller, allocation: this.allocation, tool, input };
    const outcome = this.prepare().then(async () => {
      const found = await this.ask('tools_call', request, watch);
      // An operator may have removed the private allocation. The next call then makes it anew.
      if (found.error && found.invocation === null) this.#ready = undefined;
      return found;
    });
    this.#calls.add(outcome);
    return outcome.finally(() => this.#calls.delete(outcome));
  }

  /** Once its calls are over, removes a private allocation that has no changes. Of one that stays, it gives the reason. */
  async end(): Promise<string | undefined> {
    await Promise.allSettled([...this.#calls, this.#ready]);
    if (!this.#prepared) return undefined;
    this.#prepared = false;
    return this.ask('allocation_remove', { name: this.allocation, force: false }, UNWATCHED).then(
      () => undefined,
      (error: unknown) => {
        const { code, message } = problemOf(error);
        return code === 'allocation_unknown' ? undefined : message;
      },
    );
  }
}
