// Lets the stations of one test file take over each other's idle worker threads, which cost more to start than most
// tests do to run. Two open stations never share a thread, and a station that closes during a job still ends its own.
import { Pool } from '../../dist/adapters/workers/pool.js';

const [run, unload, close] = ['run', 'unload', 'close'].map((name) => Reflect.get(Pool.prototype, name));
const spare = [];
/** For each pool, the one whose threads it uses, and the count of its running jobs. */
const loans = new WeakMap();

Pool.prototype.run = async function (lane, ...job) {
  // The web page's threads run another program.
  if (lane.startsWith('ui_')) return run.call(this, lane, ...job);
  if (!loans.has(this)) loans.set(this, { pool: spare.pop() ?? new Pool(this.entry), jobs: 0 });
  const loan = loans.get(this);
  loan.jobs++;
  try {
    return await run.call(loan.pool, lane, ...job);
  } finally {
    loan.jobs--;
  }
};

Pool.prototype.unload = function (key) {
  unload.call(loans.get(this)?.pool ?? this, key);
};

Pool.prototype.close = async function () {
  const loan = loans.get(this);
  // From here on it refuses jobs itself.
  loans.set(this, { pool: this, jobs: 0 });
  await close.call(this);
  if (!loan || loan.pool === this) return;
  if (loan.jobs === 0) spare.push(loan.pool);
  else await close.call(loan.pool);
};
