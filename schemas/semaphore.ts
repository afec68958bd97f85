import pLimit from 'p-limit';
import { unlessAborted } from './abort.js';

/** Runs at most `capacity` pieces of work at once, in the order they were given. */
export class Semaphore {
  readonly #limit: ReturnType<typeof pLimit>;

  #users = 0;

  constructor(capacity: number) {
    this.#limit = pLimit(capacity);
  }

  /** Whether no work runs or waits. */
  get idle(): boolean {
    return this.#users === 0;
  }

  /** `signal` ends only the wait for a turn. Work that has started must heed the signal itself. */
  run<Result>(work: () => Result | Promise<Result>, signal?: AbortSignal): Promise<Result> {
    let started = false;
    const result = this.#limit(() => {
      signal?.throwIfAborted();
      started = true;
      return work();
    });
    const ended = signal
      ? unlessAborted(result, signal).catch((error: unknown) => (started ? result : Promise.reject(error)))
      : result;
    this.#users++;
    return ended.finally(() => this.#users--);
  }
}

export class Mutex extends Semaphore {
  constructor() {
    super(1);
  }
}

/** One semaphore for each key, made on first use. */
export function semaphores<Key extends string>(capacityOf: (key: Key) => number): (key: Key) => Semaphore {
  const made = new Map<Key, Semaphore>();
  return (key) => {
    const semaphore = made.get(key) ?? new Semaphore(capacityOf(key));
    made.set(key, semaphore);
    return semaphore;
  };
}

/** Work with the same key takes turns. A key costs nothing while it has no work. */
export class Turns {
  readonly #locks = new Map<string, Mutex>();

  /** `signal` ends only a wait for other work. */
  run<Result>(key: string, work: () => Result | Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const lock = this.#locks.get(key) ?? new Mutex();
    this.#locks.set(key, lock);
    return lock
      .run(work, lock.idle ? undefined : signal)
      .finally(() => lock.idle && this.#locks.get(key) === lock && this.#locks.delete(key));
  }
}
