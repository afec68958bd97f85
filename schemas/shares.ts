/** Each caller is sure of this part of a limit. */
const SURE_PART = 1 / 32;
/** However many callers come, the total stays within this many times the limit. */
const MOST_TIMES = 3;

/** Counts what callers hold of something that is limited, such as places in a queue. One who has filled it shuts nobody else out. */
export class Shares {
  readonly #held = new Map<string, number>();
  #total = 0;

  get total(): number {
    return this.#total;
  }

  heldBy(caller: string): number {
    return this.#held.get(caller) ?? 0;
  }

  /** Gives a function that returns the place, or undefined if the caller may have no more. */
  take(caller: string, limit: number): (() => void) | undefined {
    const ceiling = this.heldBy(caller) < limit * SURE_PART ? limit * MOST_TIMES : limit;
    if (this.#total >= ceiling) return undefined;
    this.#count(caller, 1);
    return () => this.#count(caller, -1);
  }

  #count(caller: string, change: number): void {
    const held = this.heldBy(caller) + change;
    if (held > 0) this.#held.set(caller, held);
    else this.#held.delete(caller);
    this.#total += change;
  }
}
