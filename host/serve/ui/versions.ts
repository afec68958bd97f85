// What the page asks for each second. Each value changes when a part of the station has, and the page then reads that part again.
import type { Owner } from '../../owner/owner.js';

export class Versions {
  #station = 0;
  #calls = 0;
  #copies = 0;
  /** Someone who sees only their own calls learns nothing of when others call. */
  readonly #callsByUser = new Map<string, number>();

  constructor(private readonly owner: Owner) {
    const { store } = owner.station;
    const changed = (): number => this.#station++;
    owner.events.on('pass', changed).on('state_changed', changed).on('readiness', changed);
    store.watch(['conditions'], 'subject', changed);
    store.watch(['events'], 'sequence', changed);
    store.watch(['allocations'], 'name', () => this.#copies++);
    store.watch(['invocations'], 'caller', (caller) => {
      this.#calls++;
      if (caller.startsWith('user:')) this.#callsByUser.set(caller, (this.#callsByUser.get(caller) ?? 0) + 1);
    });
  }

  get station(): number {
    return this.#station + this.owner.changes.count;
  }

  /** With `own`, for that caller alone. */
  of(own: string | undefined): Record<'station' | 'calls' | 'copies', number> {
    if (own !== undefined) return { station: 0, calls: this.#callsByUser.get(own) ?? 0, copies: 0 };
    return { station: this.station, calls: this.#calls, copies: this.#copies };
  }
}
