import { StationError } from '../../schemas/errors.js';

/** The time limit of one call. It can be paused, as it is while the call waits for a person. */
export class CallClock {
  readonly #expiry = new AbortController();
  #left_ms: number;
  #running: { timer: NodeJS.Timeout; since: number } | undefined;

  constructor(private readonly timeout_ms: number) {
    this.#left_ms = timeout_ms;
  }

  /** Aborts with `timed_out`. */
  get signal(): AbortSignal {
    return this.#expiry.signal;
  }

  run(): void {
    const expire = (): void =>
      this.#expiry.abort(new StationError('timed_out', `the call took more than ${this.timeout_ms} ms`));
    this.#running ??= { timer: setTimeout(expire, Math.max(0, this.#left_ms)), since: performance.now() };
  }

  pause(): void {
    if (!this.#running) return;
    clearTimeout(this.#running.timer);
    this.#left_ms -= performance.now() - this.#running.since;
    this.#running = undefined;
  }
}
