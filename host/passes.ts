// Passes never overlap, and no request is missed: whoever asks gets a pass that starts after they asked.
import type { Watch } from '../reconciler/gate/gate.js';
import type { PassReport, Reconciler } from '../reconciler/reconciler.js';

interface Waiting {
  watches: Set<Watch>;
  stop: AbortController;
  report: Promise<PassReport>;
}

export class Passes {
  #tail: Promise<unknown> = Promise.resolve();
  #waiting: Waiting | undefined;
  /** What stops the pass that runs. */
  #running: AbortController | undefined;
  /** The look ahead that has yet to start, and the one before it. */
  #lookQueued = false;
  #looking: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly reconciler: () => Promise<Reconciler>,
    private readonly onPass: (report: PassReport, duration_ms: number) => void,
  ) {}

  get running(): boolean {
    return this.#running !== undefined;
  }

  /** Stops the pass that runs and the one that waits, whoever asked for them. */
  stop(): void {
    this.#running?.abort();
    this.#waiting?.stop.abort();
  }

  /** Those who ask before it starts share one pass. It stops early only if all of them cancel. */
  async request(watch: Watch): Promise<PassReport> {
    const { watches, stop, report } = (this.#waiting ??= this.#queue());
    const stopIfUnwanted = (): void => {
      if ([...watches].every(({ signal }) => signal.aborted)) stop.abort();
    };
    const joined = watches.has(watch);
    watches.add(watch);
    this.lookAhead();
    if (joined) return report;
    stopIfUnwanted();
    watch.signal.addEventListener('abort', stopIfUnwanted);
    return report.finally(() => watch.signal.removeEventListener('abort', stopIfUnwanted));
  }

  /** If a pass is running, shows it any newer commits. Should that fail, the next pass meets the same fault and reports it. */
  lookAhead(): void {
    if (!this.#running || this.#lookQueued) return;
    this.#lookQueued = true;
    this.#looking = this.#looking
      .then(async () => {
        this.#lookQueued = false;
        await (await this.reconciler()).lookAhead();
      })
      .catch(() => {});
  }

  /** Runs `work` when no pass does. */
  between<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#tail.then(() => this.#looking).then(work);
    this.#tail = result.catch(() => {});
    return result;
  }

  #queue(): Waiting {
    const watches = new Set<Watch>();
    const stop = new AbortController();
    const report = this.between(async () => {
      this.#waiting = undefined;
      this.#running = stop;
      const started = performance.now();
      try {
        const progress = (message: string): void => watches.forEach((watch) => watch.progress(message));
        const done = await (await this.reconciler()).reconcile({ signal: stop.signal, progress });
        this.onPass(done, performance.now() - started);
        return done;
      } finally {
        this.#running = undefined;
      }
    });
    return { watches, stop, report };
  }
}
