// Worker threads, started when a job finds none idle. Lanes share the idle threads, but not their capacity.
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Semaphore, semaphores } from '../../schemas/semaphore.js';
import { type Task, Thread } from './thread.js';

type PoolLane = keyof typeof LIMITS.lane_capacity;

const CLOSED = new StationError('cancelled', 'the runtime has closed');

/** One semaphore for each lane, made on first use. */
export function laneSemaphores(): (lane: PoolLane) => Semaphore {
  return semaphores((lane) => new Semaphore(LIMITS.lane_capacity[lane], lane === 'live' ? LIMITS.reserved_places : 0));
}

export class Pool<Job, Question> {
  readonly #laneOf = laneSemaphores();
  readonly #threads = new Set<Thread<Job, Question>>();
  #idle: Thread<Job, Question>[] = [];
  #closed = false;

  /** `entry` is a module that calls `serve`. A thread that runs a plugin gets no variables. */
  constructor(
    private readonly entry: URL,
    private readonly env: NodeJS.ProcessEnv = {},
  ) {}

  /** Resolves to the job's result. Rejects with the job's error, the timeout or the signal's reason. */
  run<Result>(lane: PoolLane, task: Task<Job, Question>, caller?: string): Promise<Result> {
    return this.#laneOf(lane).run(
      async () => {
        if (this.#closed) throw CLOSED;
        // Reuse the most recent thread, whose caches are the warmest.
        const thread = this.#idle.pop() ?? this.#start();
        const outcome = await thread.run(task);
        if (this.#threads.has(thread)) this.#idle.push(thread);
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

  #start(): Thread<Job, Question> {
    const thread: Thread<Job, Question> = new Thread(this.entry, this.env, () => {
      this.#threads.delete(thread);
      this.#idle = this.#idle.filter((other) => other !== thread);
    });
    this.#threads.add(thread);
    return thread;
  }
}
