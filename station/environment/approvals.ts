// Calls that a tool gate has made wait for an operator.
import { randomUUID } from 'node:crypto';
import { unlessAborted } from '../../schemas/abort.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';

export interface WaitingCall {
  id: string;
  environment: string;
  tool: string;
  input: Json;
  allocation: string;
  caller: string;
  /** The plugin whose tool gate asked for approval. `reason` is what it said. */
  gate: string;
  reason: string | null;
  since: string;
}

export class Approvals {
  readonly #waiting = new Map<string, { call: WaitingCall; decide: (denial: StationError | null) => void }>();

  list(): WaitingCall[] {
    return [...this.#waiting.values()].map(({ call }) => call);
  }

  get(id: string): WaitingCall {
    const found = this.#waiting.get(id);
    if (!found) throw new StationError('approval_unknown', `no call ${id} waits for approval`);
    return found.call;
  }

  /** Resolves on approval. It rejects on a denial, after the time limit, and when the caller gives up. */
  async wait(
    what: Omit<WaitingCall, 'id' | 'since'>,
    signal: AbortSignal,
    onWait: (call: WaitingCall) => void,
  ): Promise<void> {
    if (this.#waiting.size >= LIMITS.waiting_approvals)
      throw new StationError('queue_full', `${this.#waiting.size} calls already wait for approval`);
    const call = { id: randomUUID().slice(0, 13), ...what, since: new Date().toISOString() };
    const decided = new Promise<StationError | null>((decide) => this.#waiting.set(call.id, { call, decide }));
    const timer = setTimeout(
      () => this.decide(call.id, `nobody approved it within ${LIMITS.approval_wait_ms / 60_000} minutes`),
      LIMITS.approval_wait_ms,
    );
    try {
      onWait(call);
      const denial = await unlessAborted(decided, signal).catch(
        () => new StationError('cancelled', 'the call was cancelled while it waited for approval'),
      );
      if (denial) throw denial;
    } finally {
      clearTimeout(timer);
      this.#waiting.delete(call.id);
    }
  }

  /** Approves the call if `denial` is null. */
  decide(id: string, denial: string | null): void {
    this.#waiting.get(id)?.decide(denial === null ? null : new StationError('approval_denied', denial));
    this.#waiting.delete(id);
  }

  /** Fails every waiting call, since nobody could approve one while the owner shuts down. */
  abandonAll(): void {
    for (const { decide } of this.#waiting.values())
      decide(new StationError('owner_leaving', 'the station stopped while the call waited for approval'));
  }
}
