// The parent's side of one worker thread.
import { MessageChannel, Worker, type MessagePort } from 'node:worker_threads';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { unlessAborted } from '../../schemas/abort.js';
import { outcomeOf, type Outcome } from '../fallible.js';
import type { FromWorker, ToWorker, WorkerAnswer, WorkerChannel } from './messages.js';

export interface Task<Job, Question> {
  job: Job;
  signal: AbortSignal;
  /** Counts from the worker's `startClock`. Until then the job has `LIMITS.load_ms`. */
  timeout_ms: number;
  answer(question: Question): Promise<unknown>;
}

function workerError(error: NodeJS.ErrnoException): StationError {
  return error.code === 'ERR_WORKER_OUT_OF_MEMORY'
    ? new StationError('memory_exhausted', `the call needed more than ${LIMITS.worker_heap_mib} MiB of host memory`, {
        hint: 'make the plugin use less memory, or report this to its author',
      })
    : new StationError('runtime_failed', `the worker failed: ${error.message}`);
}

export class Thread<Job, Question> {
  readonly #worker: Worker;
  readonly #answers: MessagePort;
  readonly #answered = new Int32Array(new SharedArrayBuffer(4));
  #running: { onMessage(message: FromWorker<Question>): void; fail(error: unknown): void } | undefined;

  /** `onEnd` is called as soon as the thread can take no more jobs. */
  constructor(
    entry: URL,
    env: NodeJS.ProcessEnv,
    private readonly onEnd: () => void,
  ) {
    const { port1, port2 } = new MessageChannel();
    this.#answers = port1;
    this.#worker = new Worker(entry, {
      workerData: { answers: port2, answered: this.#answered } satisfies WorkerChannel,
      transferList: [port2],
      execArgv: [],
      env,
      stdout: true,
      stderr: true,
      resourceLimits: { maxOldGenerationSizeMb: LIMITS.worker_heap_mib, stackSizeMb: LIMITS.worker_stack_mib },
    });
    this.#worker.on('message', (message: FromWorker<Question>) => this.#running?.onMessage(message));
    this.#worker.on('error', (error) => void this.stop(workerError(error)));
    this.#worker.on('exit', () => void this.stop(new StationError('runtime_failed', 'the worker exited')));
  }

  /** Rejects only if the thread was terminated, which is the only way to end a job early. */
  async run(task: Task<Job, Question>): Promise<Outcome> {
    let deadline = this.#deadline(LIMITS.load_ms, 'runtime_failed', 'loading the artifact');
    const finished = new Promise<Outcome>((finish, fail) => {
      const onMessage = (message: FromWorker<Question>): void => {
        if (message.kind === 'finished') return finish(message.outcome);
        if (message.kind === 'question') return void this.#reply(message.number, () => task.answer(message.question));
        clearTimeout(deadline);
        deadline = this.#deadline(task.timeout_ms, 'timed_out', 'the call');
      };
      this.#running = { onMessage, fail };
    });
    this.#worker.ref();
    try {
      this.#worker.postMessage({ kind: 'job', job: task.job } satisfies ToWorker<Job>);
      const outcome = await unlessAborted(finished, task.signal);
      this.#worker.unref();
      return outcome;
    } catch (error) {
      this.#running = undefined;
      void this.stop(error);
      throw error;
    } finally {
      this.#running = undefined;
      clearTimeout(deadline);
    }
  }

  unload(key: string): void {
    this.#worker.postMessage({ kind: 'unload', key } satisfies ToWorker<Job>);
  }

  /** Terminates the thread. A running job fails with `reason`. */
  stop(reason: unknown): Promise<unknown> {
    this.#running?.fail(reason);
    this.onEnd();
    return this.#worker.terminate();
  }

  #deadline(ms: number, code: 'runtime_failed' | 'timed_out', what: string): NodeJS.Timeout {
    return setTimeout(() => this.#running?.fail(new StationError(code, `${what} took more than ${ms} ms`)), ms);
  }

  async #reply(number: number, answer: () => Promise<unknown>): Promise<void> {
    this.#answers.postMessage({ number, outcome: await outcomeOf(answer) } satisfies WorkerAnswer);
    Atomics.add(this.#answered, 0, 1);
    Atomics.notify(this.#answered, 0);
  }
}
