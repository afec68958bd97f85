// Passes never overlap, and no request is missed: whoever asks gets a pass that starts after they asked.
import type { GateEvent, PassContext } from '../../reconciler/gate/context.js';
import type { PassReport, Reconciler } from '../../reconciler/reconciler.js';
import { Mutex } from '../../schemas/semaphore.js';

interface QueuedPass {
  askers: Set<PassContext>;
  stop: AbortController;
  report: Promise<PassReport>;
}

export class Passes {
  readonly #turn = new Mutex();
  #waiting: QueuedPass | undefined;
  /** What stops the pass that runs. */
  #running: AbortController | undefined;
  readonly #looking = new Mutex();
  /** Whether a look ahead has yet to start. */
  #lookQueued = false;

  constructor(
    private readonly reconciler: () => Promise<Reconciler>,
    private readonly listener: Pick<PassContext, 'emit'> & { passed(report: PassReport, duration_ms: number): void },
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
  async request(asker: PassContext): Promise<PassReport> {
    const { askers, stop, report } = (this.#waiting ??= this.#queue());
    const stopIfUnwanted = (): void => {
      if ([...askers].every(({ signal }) => signal.aborted)) stop.abort();
    };
    const joined = askers.has(asker);
    askers.add(asker);
    this.lookAhead();
    if (joined) return report;
    stopIfUnwanted();
    asker.signal.addEventListener('abort', stopIfUnwanted);
    return report.finally(() => asker.signal.removeEventListener('abort', stopIfUnwanted));
  }

  /** If a pass is running, shows it any newer commits. Should that fail, the next pass meets the same fault and reports it. */
  lookAhead(): void {
    if (!this.#running || this.#lookQueued) return;
    this.#lookQueued = true;
    this.#looking
      .run(async () => {
        this.#lookQueued = false;
        await (await this.reconciler()).branch.trustNewCommits();
      })
      .catch(() => {});
  }

  /** Runs `work` when no pass does. */
  between<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#turn.run(() => this.#looking.run(() => {}).then(work));
  }

  #queue(): QueuedPass {
    const askers = new Set<PassContext>();
    const stop = new AbortController();
    const report = this.between(async () => {
      this.#waiting = undefined;
      this.#running = stop;
      const started = performance.now();
      try {
        const emit = (event: GateEvent): void => [this.listener, ...askers].forEach((one) => one.emit(event));
        const done = await (await this.reconciler()).reconcile({ signal: stop.signal, emit });
        this.listener.passed(done, performance.now() - started);
        return done;
      } finally {
        this.#running = undefined;
      }
    });
    return { askers, stop, report };
  }
}
