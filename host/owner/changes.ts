// Tells whoever waits that what serves has changed: a plugin, a grant, a revocation or an environment. SQLite reports each such
// write, so no kind of change is missed, and nobody has to poll.
import type { Store } from '../../station/store/store.js';

export class Changes {
  readonly #listeners = new Set<() => void>();
  readonly #waits = new Set<() => void>();
  #count = 0;
  #watching = false;
  #pending = false;
  #closed = false;

  constructor(private readonly store: Store) {}

  /** It rises with each change. */
  get count(): number {
    this.#watch();
    return this.#count;
  }

  get waiting(): number {
    return this.#waits.size;
  }

  /** `listener` is called soon after each transaction that made a change. */
  listen(listener: () => void): void {
    this.#watch();
    this.#listeners.add(listener);
  }

  /** Resolves once `count` has passed `seen`, when the time is up, when the signal aborts, or at `endWaits`. */
  after(seen: number, wait_ms: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', end);
        this.#waits.delete(end);
        resolve();
      };
      const timer = setTimeout(end, wait_ms);
      signal.addEventListener('abort', end);
      this.#waits.add(end);
      if (this.count > seen || this.#closed || signal.aborted) end();
    });
  }

  /** For an owner that takes no more requests. */
  endWaits(): void {
    this.#closed = true;
    for (const end of this.#waits) end();
  }

  #watch(): void {
    if (this.#watching) return;
    this.#watching = true;
    this.store.watch(['serving', 'policies', 'revocations'], 'plugin', this.#changed);
    this.store.watch(['environments'], 'id', this.#changed);
  }

  readonly #changed = (): void => {
    this.#count++;
    if (this.#pending) return;
    this.#pending = true;
    setImmediate(() => {
      this.#pending = false;
      for (const listener of [...this.#listeners, ...this.#waits]) listener();
    });
  };
}
