// R8. Switches are decided one after the other. Those that are ready together share a transaction.
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import type { Store } from '../../station/store/store.js';
import type { Refusal } from '../ledger/verdicts.js';
import type { Objections } from '../plan/proposal.js';
import type { GateContext, Head } from './context.js';

/** The last step of one proposal. */
export interface Switch extends Pick<GateContext, 'signal' | 'currentRound'> {
  needsDryRun(): boolean;
  dryRun(head: Head): Promise<Objections>;
  /** Runs in a transaction. Gives the refusal, unless it has switched. `broken` are the objections of the dry run. */
  make(head: Head, broken: Objections): Refusal | undefined;
}

export class Switches {
  readonly #turns = new Mutex();
  /** Oldest first, each with the function that is told its outcome. */
  readonly #waiting = new Map<Switch, (refusal: Refusal | undefined) => void>();
  #lastAt = -Infinity;

  constructor(private readonly store: Store) {}

  /** Resolves once the switch is committed, which an older one may do in its own turn. With `waits`, it gives others time to join it. */
  run(own: Switch, waits: boolean): Promise<Refusal | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(own, resolve);
      void this.#turns
        .run(() => this.#takeTurn(own, waits), own.signal)
        .catch(reject)
        .finally(() => this.#waiting.delete(own));
    });
  }

  async #takeTurn(own: Switch, waits: boolean): Promise<void> {
    if (!this.#waiting.has(own)) return;
    const pause_ms = this.#lastAt + LIMITS.switch_gap_ms - performance.now();
    if (waits && pause_ms > 0) await sleep(pause_ms, undefined, { signal: own.signal });
    const round = await own.currentRound();
    const broken = await own.dryRun(round.head);
    if (!round.isCurrent()) return this.#takeTurn(own, waits);

    // Nothing is awaited from here on, so nothing can come between a decision and its switch.
    own.signal.throwIfAborted();
    this.#lastAt = performance.now();
    const outcomes = new Map<Switch, Refusal | undefined>();
    // The queue syncs it.
    this.store.unsyncedTransaction(() => {
      outcomes.set(own, own.make(round.head, broken));
      for (const other of this.#waiting.keys()) {
        if (other === own || other.signal.aborted) continue;
        if (other.needsDryRun() || performance.now() - this.#lastAt > LIMITS.batch_ms) break;
        outcomes.set(other, other.make(round.head, new Map()));
      }
    });
    for (const [made, refusal] of outcomes) {
      this.#waiting.get(made)?.(refusal);
      this.#waiting.delete(made);
    }
  }
}
