// The parent's side of one worker thread. The worker runs one job at a time, and others may be queued behind it.
import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { outlasts } from '../../schemas/abort.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { outcomeOf, type Outcome } from '../fallible.js';
import type { FromWorker, ToWorker, WorkerAnswer, WorkerChannel } from './messages.js';
import { prepareStop } from './stop-lock.js';

export interface Task<Job, Question> {
  job: Job;
  signal: AbortSignal;
  /** Counts from the worker's `startClock`. Until then the job has `LIMITS.load_ms`. */
  timeout_ms: number;
  answer(question: Question): Promise<unknown>;
}

export interface ThreadOptions {
  /** Default: none. A thread that runs plugins must get none. */
  env?: NodeJS.ProcessEnv;
  /**
   * How long the thread gets to exit by itself when it is stopped, since Node runs no exit handler in one that is terminated.
   * It could begin a queued job in that time, so this is only for lanes that do not queue.
   */
  exit_ms?: number;
}

function workerError(error: NodeJS.ErrnoException): StationError {
  return error.code === 'ERR_WORKER_OUT_OF_MEMORY'
    ? new StationError('memory_exhausted', `the call needed more than ${LIMITS.worker_heap_mib} MiB of host memory`, {
        hint: 'make the plugin use less memory, or report this to its author',
      })
    : new StationError('runtime_failed', `the worker failed: ${error.message}`);
}

/** A job that the worker has been sent, and whose end has not been heard. */
interface SentJob<Job, Question> {
  number: bigint;
  task: Task<Job, Question>;
  /** When the parent first saw that the job was loaded. So a stall of the parent just after sending the job is not charged to it. */
  startedAt?: number;
  /** Without an outcome, the job has not begun and never will on this thread. */
  end(outcome?: Outcome): void;
  fail(error: unknown): void;
}

/** Those of the threads that have not been stopped. Node terminates them when the process exits. */
const stopLocks = new Set<Int32Array>();
process.on('exit', () => stopLocks.forEach(prepareStop));

export class Thread<Job, Question> {
  readonly #worker: Worker;
  readonly #port: MessagePort;
  readonly #shared = {
    answered: new Int32Array(new SharedArrayBuffer(4)),
    nextJob: new BigInt64Array(new SharedArrayBuffer(8)),
    loadedBelow: new BigInt64Array(new SharedArrayBuffer(8)),
    stopLock: new Int32Array(new SharedArrayBuffer(4)),
  };
  /** Oldest first. */
  #jobs: SentJob<Job, Question>[] = [];
  #sent = 0n;
  /** When the oldest job became the oldest. */
  #oldestSince = 0;
  #queueIsOpen = false;
  #timer: NodeJS.Timeout | undefined;
  #ending: Promise<void> | undefined;

  /** `onEnd` is called as soon as the thread can take no more jobs. */
  constructor(
    entry: URL,
    private readonly options: ThreadOptions,
    private readonly onEnd: () => void,
  ) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.#worker = new Worker(entry, {
      workerData: { port: port2, ...this.#shared } satisfies WorkerChannel,
      transferList: [port2],
      execArgv: [],
      env: options.env ?? {},
      stdout: true,
      stderr: true,
      resourceLimits: { maxOldGenerationSizeMb: LIMITS.worker_heap_mib, stackSizeMb: LIMITS.worker_stack_mib },
    });
    stopLocks.add(this.#shared.stopLock);
    // Only the timer of a job keeps the process alive.
    this.#worker.unref();
    port1.on('message', (message: FromWorker<Question>) => this.#receive(message)).unref();
    this.#worker.on('error', (error) => this.#crashed(workerError(error)));
    this.#worker.on('exit', () => this.#crashed(new StationError('runtime_failed', 'the worker exited')));
  }

  get isIdle(): boolean {
    return this.#jobs.length === 0;
  }

  /** Whether the worker is still getting ready for its first job. */
  get isStarting(): boolean {
    return this.#jobs[0]?.number === 0n && Atomics.load(this.#shared.loadedBelow, 0) === 0n;
  }

  /** Whether it is busy with jobs that others may queue behind. */
  get hasOpenQueue(): boolean {
    return this.#queueIsOpen && !this.isIdle;
  }

  /**
   * Gives undefined if the job was queued and has been taken back, since one before it was slow, asked a question or ended the thread.
   * Rejects if the job is aborted or out of time. Terminating the thread is the only way to end a running job.
   */
  run(task: Task<Job, Question>, opensQueue: boolean): Promise<Outcome | undefined> {
    let onAbort: () => void;
    return new Promise<Outcome | undefined>((end, fail) => {
      const job = { number: this.#sent, task, end, fail };
      this.#worker.postMessage({ kind: 'job', number: job.number, job: task.job } satisfies ToWorker<Job>);
      this.#sent++;
      onAbort = () => this.#cancel(job, task.signal.reason);
      task.signal.addEventListener('abort', onAbort);
      if (this.#jobs.push(job) > 1) return;
      this.#queueIsOpen = opensQueue;
      this.#oldestSince = performance.now();
      this.#watchIn(LIMITS.short_job_ms);
    }).finally(() => task.signal.removeEventListener('abort', onAbort));
  }

  unload(key: string): void {
    this.#worker.postMessage({ kind: 'unload', key } satisfies ToWorker<Job>);
  }

  /** Ends the thread. Its oldest job fails with `reason`. */
  stop(reason: unknown): Promise<unknown> {
    this.onEnd();
    this.#jobs[0]?.fail(reason);
    this.#giveBack(0n);
    return (this.#ending ??= this.#end());
  }

  async #end(): Promise<void> {
    const { exit_ms } = this.options;
    if (exit_ms) {
      this.#worker.postMessage({ kind: 'exit' } satisfies ToWorker<Job>);
      await outlasts(Promise.allSettled([once(this.#worker, 'exit')]), exit_ms);
    }
    prepareStop(this.#shared.stopLock);
    stopLocks.delete(this.#shared.stopLock);
    await this.#worker.terminate();
  }

  #crashed(error: StationError): void {
    this.#catchUp();
    void this.stop(error);
  }

  #cancel(job: SentJob<Job, Question>, reason: unknown): void {
    job.fail(reason);
    const next = this.#closeQueue();
    if (this.#jobs[0] === job) void this.stop(reason);
    else this.#giveBack(next);
  }

  /** Keeps the worker from beginning any job that it has been sent, and gives the number of the first that it has not begun. */
  #closeQueue(): bigint {
    this.#queueIsOpen = false;
    const next = Atomics.exchange(this.#shared.nextJob, 0, this.#sent);
    // The worker sends a job's end before it begins the next, so after this only the oldest job can be running.
    this.#catchUp();
    return next;
  }

  #giveBack(from: bigint): void {
    for (const job of this.#jobs) if (job.number >= from) job.end();
    this.#jobs = this.#jobs.filter(({ number }) => number < from);
    if (this.isIdle) clearTimeout(this.#timer);
  }

  /** Handles at once what the worker has sent so far. */
  #catchUp(): void {
    for (let received; (received = receiveMessageOnPort(this.#port));)
      this.#receive(received.message as FromWorker<Question>);
  }

  #receive(message: FromWorker<Question>): void {
    const [job] = this.#jobs;
    if (!job) return;
    if (message.kind === 'question') {
      // The answer may need a job that is queued here, as when a verifier probes.
      if (this.#queueIsOpen) this.#giveBack(this.#closeQueue());
      if (!job.task.signal.aborted) void this.#reply(message.number, () => job.task.answer(message.question));
      return;
    }
    this.#jobs.shift();
    this.#oldestSince = performance.now();
    if (this.isIdle) clearTimeout(this.#timer);
    job.end(message.outcome);
  }

  #watchIn(wait_ms: number): void {
    if (!this.isIdle) this.#timer = setTimeout(() => this.#watch(), wait_ms);
  }

  /** Ends the oldest job if its time is up, and takes back those behind it if it is slow. */
  #watch(): void {
    this.#catchUp();
    const [job] = this.#jobs;
    if (!job) return;
    const now = performance.now();
    if (job.startedAt !== undefined) this.#giveBack(this.#closeQueue());
    else if (Atomics.load(this.#shared.loadedBelow, 0) > job.number) job.startedAt = now;

    const [code, what, since, limit_ms] =
      job.startedAt === undefined
        ? (['runtime_failed', 'loading the artifact', this.#oldestSince, LIMITS.load_ms] as const)
        : (['timed_out', 'the call', job.startedAt, job.task.timeout_ms] as const);
    const left_ms = since + limit_ms - now;
    if (left_ms <= 0) this.#cancel(job, new StationError(code, `${what} took more than ${limit_ms} ms`));
    const onlyTimeoutIsLeft = job === this.#jobs[0] && job.startedAt !== undefined && !this.#queueIsOpen;
    this.#watchIn(onlyTimeoutIsLeft ? left_ms : Math.min(left_ms, LIMITS.short_job_ms));
  }

  async #reply(number: number, answer: () => Promise<unknown>): Promise<void> {
    this.#port.postMessage({ number, outcome: await outcomeOf(answer) } satisfies WorkerAnswer);
    Atomics.add(this.#shared.answered, 0, 1);
    Atomics.notify(this.#shared.answered, 0);
  }
}
