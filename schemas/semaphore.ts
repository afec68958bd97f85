interface Place {
  /** Work of different callers is served in rotation. Default: all work is one caller's. */
  caller?: string;
}

/**
 * Runs at most `capacity` pieces of work at once. A free place goes to the caller that holds the fewest, and one caller's work
 * starts in the order in which it was given. `reserved` further places are only for callers that hold none, so that they
 * need not wait for another caller's work to end.
 */
export class Semaphore {
  readonly #running = new Map<string, number>();
  /** The caller that was served longest ago comes first. */
  readonly #waiting = new Map<string, Set<() => void>>();
  #taken = 0;

  constructor(
    private readonly capacity: number,
    private readonly reserved = 0,
  ) {}

  /** Whether no work runs or waits. */
  get idle(): boolean {
    return this.#taken === 0;
  }

  /** `signal` ends only the wait for a turn. Work that has started must heed the signal itself. It can `leave` its place before it ends. */
  async run<Result>(
    work: (leave: () => void) => Result | Promise<Result>,
    signal?: AbortSignal,
    { caller = '' }: Place = {},
  ): Promise<Result> {
    await this.#acquire(caller, signal);
    let held = true;
    const leave = (): void => {
      if (!held) return;
      held = false;
      this.#count(caller, -1);
      this.#dispatch();
    };
    try {
      signal?.throwIfAborted();
      return await work(leave);
    } finally {
      leave();
    }
  }

  #acquire(caller: string, signal: AbortSignal | undefined): Promise<void> | void {
    signal?.throwIfAborted();
    // Nobody waits while a place is free.
    if (this.#taken < this.capacity) return this.#count(caller, 1);
    return new Promise((resolve, reject) => {
      const queue = this.#waiting.get(caller) ?? new Set();
      const dequeue = (): void => {
        signal?.removeEventListener('abort', giveUp);
        queue.delete(start);
        if (queue.size === 0) this.#waiting.delete(caller);
      };
      const start = (): void => resolve(dequeue());
      const giveUp = (): void => (dequeue(), reject(signal?.reason));
      signal?.addEventListener('abort', giveUp);
      this.#waiting.set(caller, queue.add(start));
      this.#dispatch();
    });
  }

  /** Also sends the caller to the back of the rotation. */
  #count(caller: string, change: number): void {
    const running = (this.#running.get(caller) ?? 0) + change;
    if (running > 0) this.#running.set(caller, running);
    else this.#running.delete(caller);
    this.#taken += change;
    const queue = this.#waiting.get(caller);
    if (queue && this.#waiting.delete(caller)) this.#waiting.set(caller, queue);
  }

  #dispatch(): void {
    const held = (caller: string): number => this.#running.get(caller) ?? 0;
    while (this.#waiting.size > 0 && this.#taken < this.capacity + this.reserved) {
      const caller = [...this.#waiting.keys()].reduce((best, one) => (held(one) < held(best) ? one : best));
      if (this.#taken >= this.capacity && held(caller) > 0) return;
      const [start] = this.#waiting.get(caller) ?? [];
      start?.();
      this.#count(caller, 1);
    }
  }
}

export class Mutex extends Semaphore {
  constructor() {
    super(1);
  }
}

/** One semaphore for each key, made on first use. */
export function semaphores<Key extends string>(make: (key: Key) => Semaphore): (key: Key) => Semaphore {
  const made = new Map<Key, Semaphore>();
  return (key) => {
    const semaphore = made.get(key) ?? make(key);
    made.set(key, semaphore);
    return semaphore;
  };
}

/** Work with the same key takes turns. A key costs nothing while it has no work. */
export class Turns {
  readonly #locks = new Map<string, Semaphore>();

  /** `signal` ends only a wait for other work. `capacity` must be the same for all work with one key. */
  run<Result>(
    key: string,
    work: () => Result | Promise<Result>,
    signal?: AbortSignal,
    { capacity = 1, ...place }: Place & { capacity?: number } = {},
  ): Promise<Result> {
    const lock = this.#locks.get(key) ?? new Semaphore(capacity);
    this.#locks.set(key, lock);
    return lock
      .run(work, lock.idle ? undefined : signal, place)
      .finally(() => lock.idle && this.#locks.get(key) === lock && this.#locks.delete(key));
  }
}
