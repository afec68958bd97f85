// Passes never overlap, and no request is missed: each request gets a pass that starts after it was made.
import type { GateEvent, PassContext } from '../../reconciler/gate/context.js';
import type { PassReport, Reconciler } from '../../reconciler/reconciler.js';
import { Mutex } from '../../schemas/semaphore.js';

interface QueuedPass {
  requesters: Set<PassContext>;
  stop: AbortController;
  report: Promise<PassReport>;
}

export class Passes {
  readonly #passLock = new Mutex();
  #waiting: QueuedPass | undefined;
  /** Aborts the running pass. */
  #running: AbortController | undefined;
  readonly #lookAheadLock = new Mutex();
  #lookAheadQueued = false;

  constructor(
    private readonly reconciler: () => Promise<Reconciler>,
    private readonly listener: Pick<PassContext, 'emit'> & { passed(report: PassReport, duration_ms: number): void },
  ) {}

  get running(): boolean {
    return this.#running !== undefined;
  }

  /** Aborts the running pass and the queued one, whoever requested them. */
  stop(): void {
    this.#running?.abort();
    this.#waiting?.stop.abort();
  }

  /** All requests made before a pass starts share that pass. It is aborted only if all of them cancel. */
  async request(requester: PassContext): Promise<PassReport> {
    const { requesters, stop, report } = (this.#waiting ??= this.#queue());
    const stopIfUnwanted = (): void => {
      if ([...requesters].every(({ signal }) => signal.aborted)) stop.abort();
    };
    const joined = requesters.has(requester);
    requesters.add(requester);
    this.lookAhead();
    if (joined) return report;
    stopIfUnwanted();
    requester.signal.addEventListener('abort', stopIfUnwanted);
    return report.finally(() => requester.signal.removeEventListener('abort', stopIfUnwanted));
  }

  /** Fetches and trusts newer commits during a pass. Errors are ignored: the next pass hits and reports them. */
  lookAhead(): void {
    if (!this.#running || this.#lookAheadQueued) return;
    this.#lookAheadQueued = true;
    this.#lookAheadLock
      .run(async () => {
        this.#lookAheadQueued = false;
        await (await this.reconciler()).branch.trustNewCommits();
      })
      .catch(() => {});
  }

  /** Runs `work` while no pass or look-ahead is running. */
  between<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#passLock.run(() => this.#lookAheadLock.run(() => {}).then(work));
  }

  #queue(): QueuedPass {
    const requesters = new Set<PassContext>();
    const stop = new AbortController();
    const report = this.between(async () => {
      this.#waiting = undefined;
      this.#running = stop;
      const started = performance.now();
      try {
        const emit = (event: GateEvent): void => [this.listener, ...requesters].forEach((one) => one.emit(event));
        const done = await (await this.reconciler()).reconcile({ signal: stop.signal, emit });
        this.listener.passed(done, performance.now() - started);
        return done;
      } finally {
        this.#running = undefined;
      }
    });
    return { requesters, stop, report };
  }
}
