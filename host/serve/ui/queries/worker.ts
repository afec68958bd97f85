// The entry of each thread that answers the page's queries. They only read the home, and each has a connection of its own.
import { serve, startClock } from '../../../../adapters/workers/owner.js';
import { type Home, readHome } from '../../../home/home.js';
import { activity, call, calls } from './calls.js';
import type { CommitRange } from './commits.js';
import { copies, copy } from './copies.js';
import { history } from './history.js';
import { plugin } from './plugin.js';
import { overview, plugins } from './status.js';
import { usageOf } from './usage.js';

/** Those that use git load it on demand, since most threads never do. */
const QUERIES = {
  overview,
  plugins,
  plugin,
  usage: (home: Home, request: { plugin: string }) => readHome(home, (store) => usageOf(store, request.plugin)),
  activity,
  calls,
  call,
  history: (home: Home, { before }: { before?: number }) => readHome(home, (store) => history(store, before)),
  copies,
  copy,
  commits: async (home: Home, range: CommitRange) => (await import('./commits.js')).commits(home, range),
  fleet: async (home: Home, _request: object) => (await import('./fleet.js')).fleet(home),
};

export type Queries = typeof QUERIES;

export interface QueryJob {
  home: Home;
  name: keyof Queries;
  request: unknown;
}

serve<QueryJob>(
  async ({ home, name, request }) => {
    startClock();
    return QUERIES[name](home, request as never);
  },
  () => {},
);
