// Worker threads, started when a job finds none that can take it. Lanes share the threads, but not their capacity.
import { setTimeout as sleep } from 'node:timers/promises';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Semaphore, semaphores } from '../../schemas/semaphore.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import { type Task, Thread, type ThreadOptions } from './thread.js';

type PoolLane = keyof typeof LIMITS.lane_capacity;

/**
 * A pass makes thousands of short jobs in these lanes. They queue on one thread, which then neither waits for its parent between
 * them nor competes with it for the processor. A queued job holds its place in its lane.
 */
const QUEUEING_LANES: readonly PoolLane[] = ['verifier', 'probe'];

const ASK_AGAIN_MS = 2;
const CLOSED = new StationError('cancelled', 'the runtime has closed');

/** One semaphore for each lane, made on first use. */
export function laneSemaphores(): (lane: PoolLane) => Semaphore {
  return semaphores((lane) => new Semaphore(LIMITS.lane_capacity[lane], lane === 'live' ? LIMITS.reserved_places : 0));
}

export class Pool<Job, Question> {
  readonly #laneOf = laneSemaphores();
  readonly #threads = new Set<Thread<Job, Question>>();
  #closed = false;

  /** `entry` is a module that calls `serve`. */
  constructor(
    private readonly entry: URL,
    private readonly options: ThreadOptions = {},
  ) {}

  /** Resolves to the job's result. Rejects with the job's error, the timeout or the signal's reason. */
  run<Result>(lane: PoolLane, task: Task<Job, Question>, caller?: string): Promise<Result> {
    return this.#laneOf(lane).run(
      async () => {
        const queues = QUEUEING_LANES.includes(lane);
        let outcome;
        while (!outcome) {
          if (this.#closed) throw CLOSED;
          task.signal.throwIfAborted();
          outcome = await (this.#threadFor(queues)?.run(task, queues) ?? sleep(ASK_AGAIN_MS, undefined));
        }
        // Node serves no socket while a worker's answers keep coming, as they do when each leads to another job.
        if (queues && shouldYield()) await yieldToEventLoop();
        if ('problem' in outcome) throw StationError.from(outcome.problem);
        return outcome.value as Result;
      },
      task.signal,
      { caller },
    );
  }

  unload(key: string): void {
    for (const thread of this.#threads) thread.unload(key);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#threads].map((thread) => thread.stop(CLOSED)));
  }

  /** The oldest thread that fits, since its caches are the warmest. Undefined if the job should ask again soon. */
  #threadFor(queues: boolean): Thread<Job, Question> | undefined {
    const fitting = [...this.#threads].filter((thread) => thread.isIdle || (queues && thread.hasOpenQueue));
    if (fitting.length === 0) return this.#start();
    // Another thread may be free long before a new one has started.
    return fitting.find((thread) => thread.isIdle || !thread.isStarting);
  }

  #start(): Thread<Job, Question> {
    const thread: Thread<Job, Question> = new Thread(this.entry, this.options, () => this.#threads.delete(thread));
    this.#threads.add(thread);
    return thread;
  }
}
