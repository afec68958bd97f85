import { LIMITS } from '../../../schemas/limits.js';

/** A wait that doubles each time that it proves too short. */
export class Backoff {
  #wait_ms = 0;
  #until = 0;

  get over(): boolean {
    return performance.now() >= this.#until;
  }

  /** A try that somebody asked for during the wait does not lengthen it. */
  failed(): void {
    if (!this.over) return;
    this.#wait_ms = Math.min(this.#wait_ms * 2 || LIMITS.backoff_first_ms, LIMITS.backoff_most_ms);
    this.#until = performance.now() + this.#wait_ms;
  }

  reset(): void {
    this.#wait_ms = this.#until = 0;
  }
}
