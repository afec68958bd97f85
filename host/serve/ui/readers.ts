// The page's queries run on threads of their own, so that none delays a call or a pass. Those that wait for git have one to themselves.
import { Pool } from '../../../adapters/workers/pool.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { Shares } from '../../../schemas/shares.js';
import type { Home } from '../../home/home.js';
import type { Queries, QueryJob } from './queries/worker.js';

export type Query = <Name extends keyof Queries>(
  name: Name,
  request: Parameters<Queries[Name]>[1],
) => Promise<Awaited<ReturnType<Queries[Name]>>>;

type Lane = 'ui_database' | 'ui_git';

const GIT_QUERIES: (keyof Queries)[] = ['commits', 'fleet'];

/** A thread's exit handler ends the git that it has started, which might otherwise wait for a silent host forever. */
function startPool(): Pool<QueryJob, never> {
  return new Pool(new URL('queries/worker.js', import.meta.url), { env: process.env, exit_ms: LIMITS.ui_exit_ms });
}

export class Readers {
  readonly #pools = new Map<Lane, Pool<QueryJob, never>>();
  readonly #places = new Shares();
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly home: Home) {}

  /** `visitor` names who asks, so that those who wait take turns. */
  for(visitor: string): Query {
    return (name, request) => this.#run(visitor, { home: this.home, name, request });
  }

  async #run<Result>(visitor: string, job: QueryJob): Promise<Result> {
    const release = this.#places.take(visitor, LIMITS.ui_queries);
    if (!release) throw new StationError('queue_full', `${this.#places.total} queries of the page already wait`);
    clearTimeout(this.#idle);
    const lane = GIT_QUERIES.includes(job.name) ? 'ui_git' : 'ui_database';
    const pool = this.#pools.get(lane) ?? startPool();
    this.#pools.set(lane, pool);
    const task = { job, signal: new AbortController().signal, timeout_ms: LIMITS.ui_query_ms, answer: async () => {} };
    try {
      return await pool.run(lane, task, visitor);
    } finally {
      release();
      if (this.#places.total === 0) this.#idle = setTimeout(() => void this.close(), LIMITS.ui_idle_ms).unref();
    }
  }

  /** Ends the threads, with what they have cached. A later query starts new ones. */
  async close(): Promise<void> {
    const pools = [...this.#pools.values()];
    this.#pools.clear();
    await Promise.all(pools.map((pool) => pool.close()));
  }
}
