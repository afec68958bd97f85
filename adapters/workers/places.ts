import { unlessAborted } from '../../schemas/abort.js';

/** A lane's capacity. Those who find no free place wait in order. */
export class Places {
  readonly #waiting = new Set<() => void>();

  constructor(private free: number) {}

  async holding<Value>(signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    let admit = (): void => {};
    const turn = new Promise<void>((resolve) => (admit = resolve));
    this.#waiting.add(admit);
    this.#admitNext();
    try {
      await unlessAborted(turn, signal);
      return await work();
    } finally {
      const neverAdmitted = this.#waiting.delete(admit);
      if (!neverAdmitted) this.free++;
      this.#admitNext();
    }
  }

  #admitNext(): void {
    const [next] = this.#waiting;
    if (!next || this.free === 0) return;
    this.free--;
    this.#waiting.delete(next);
    next();
  }
}
