// Verifiers and probes queue on one thread. None may be lost, run twice, or suffer from the one before it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import fc from 'fast-check';
import { Pool } from '../../dist/adapters/workers/pool.js';
import { prepareStop } from '../../dist/adapters/workers/stop-lock.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { withLimits } from '../support/limits.js';
import { atEnd, eventually, scratch } from '../support/story.js';

const ENTRY = new URL('job-worker.js', import.meta.url);
const FOREVER = { block_ms: Infinity };

/** Gives the function that runs a job. A job's `result` is its thread's id, or the code of its error. */
function jobsOf(t, entry = ENTRY) {
  const pool = new Pool(entry);
  atEnd(t, () => pool.close());
  return ({ lane = 'probe', timeout_ms = 600_000, answer = async () => {}, ...job } = {}) => {
    const [stop, starts] = [new AbortController(), new Int32Array(new SharedArrayBuffer(4))];
    const task = { job: { starts, ...job }, signal: stop.signal, timeout_ms, answer };
    const result = pool.run(lane, task).catch((error) => error.problem?.code ?? error);
    return { result, starts: () => Atomics.load(starts, 0), abort: () => stop.abort('aborted') };
  };
}

/** A pool with one thread, in which no job counts as slow. */
async function patient(t) {
  withLimits(t, { short_job_ms: 600_000 });
  const run = jobsOf(t);
  return { run, first: await run().result };
}

const resultsOf = (jobs) => Promise.all(jobs.map(({ result }) => result));

test('verifiers and probes share a thread, and live calls do not', async (t) => {
  const { run, first } = await patient(t);
  assert.deepEqual(await resultsOf([run(), run({ lane: 'verifier' }), run()]), [first, first, first]);
  assert.equal(new Set(await resultsOf([run({ lane: 'live' }), run(), run({ lane: 'live' })])).size, 3);
});

test('the event loop keeps turning while each answer leads to another job', async (t) => {
  const { run } = await patient(t);
  /** The most answers that were handled in one turn of the event loop, each of which takes the main thread 2 ms. */
  async function mostInOneTurn() {
    let [inTurn, most] = [0, 0];
    const chain = async () => {
      for (let done = 0; done < 25; done++) {
        await run().result;
        if (inTurn === 0) void setImmediate().then(() => (inTurn = 0));
        most = Math.max(most, ++inTurn);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
      }
    };
    await Promise.all([chain(), chain(), chain(), chain()]);
    return most;
  }
  assert.ok((await mostInOneTurn()) <= 4);
  withLimits(t, { yield_after_ms: Infinity });
  await eventually(async () => (await mostInOneTurn()) > 4);
});

test('the jobs behind a slow one move to another thread', async (t) => {
  const run = jobsOf(t);
  const first = await run().result;
  const [slow, ...behind] = [run(FOREVER), run(), run({ lane: 'verifier' })];
  for (const id of await resultsOf(behind)) assert.ok(id > first);
  assert.deepEqual([slow.starts(), ...behind.map(({ starts }) => starts())], [1, 1, 1]);
});

test('an abort ends only its own job, whether that runs or is queued', async (t) => {
  const { run, first } = await patient(t);
  const [running, queued, last] = [run(FOREVER), run(), run()];
  await eventually(() => running.starts() === 1);
  assert.equal(last.starts(), 0);
  queued.abort();
  assert.deepEqual([await queued.result, (await last.result) > first, queued.starts()], ['aborted', true, 0]);
  assert.equal(await Promise.race([running.result, sleep(20, 'still running')]), 'still running');

  const [second, behind] = [run(FOREVER), run()];
  await eventually(() => second.starts() === 1);
  second.abort();
  assert.deepEqual([await second.result, typeof (await behind.result), behind.starts()], ['aborted', 'number', 1]);
});

test('a job that asks a question does not wait for those behind it', async (t) => {
  const { run, first } = await patient(t);
  const [asking, behind] = [run({ asks: true, answer: () => resultsOf([behind, run()]) }), run()];
  assert.deepEqual([await asking.result, (await behind.result) > first], [first, true]);
});

test('a thread that ends fails only the job that was running', async (t) => {
  const { run, first } = await patient(t);
  const [before, ending, after] = await resultsOf([run(), run({ exits: true }), run()]);
  assert.deepEqual([before, ending, after > first], [first, 'runtime_failed', true]);
});

test('a worker that cannot start fails every job', async (t) => {
  const run = jobsOf(t, new URL('absent.js', import.meta.url));
  assert.deepEqual(await resultsOf([run(), run(), run()]), Array(3).fill('runtime_failed'));
});

test('a job that was queued has its own timeout', async (t) => {
  const run = jobsOf(t);
  await run().result;
  const [before, slow, after] = await resultsOf([run(), run({ ...FOREVER, timeout_ms: 50 }), run()]);
  assert.deepEqual([typeof before, slow, typeof after], ['number', 'timed_out', 'number']);
});

test('a stall of the main thread just after it has sent a job is not charged to the job', async (t) => {
  const run = jobsOf(t);
  const first = await run().result;
  const job = run({ lane: 'live', asks: true, timeout_ms: 500, answer: () => sleep(1) });
  await setImmediate();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  assert.equal(await job.result, first);
});

test('a job does not queue on a thread that is starting, but takes the first that is free', async (t) => {
  const { run, first } = await patient(t);
  let release;
  run({ lane: 'live', asks: true, answer: () => new Promise((resolve) => (release = resolve)) });
  run({ load_ms: Infinity });
  const waiting = run();
  (await eventually(() => release))();
  assert.equal(await waiting.result, first);
});

test('whatever jobs do and whenever they are aborted, each starts at most once and gets its own outcome', async (t) => {
  withLimits(t, { short_job_ms: 1 });
  const run = jobsOf(t);
  const job = fc.record({
    lane: fc.constantFrom('probe', 'verifier'),
    block_ms: fc.constantFrom(0, 0, 1, 3),
    asks: fc.constantFrom(false, false, false, true),
    abort_ms: fc.option(fc.nat(8), { freq: 2 }),
  });
  const property = fc.asyncProperty(fc.array(job, { minLength: 8, maxLength: 16 }), async (plans) => {
    const jobs = plans.map(run);
    plans.forEach(({ abort_ms }, index) => abort_ms !== null && setTimeout(jobs[index].abort, abort_ms));
    for (const [index, result] of (await resultsOf(jobs)).entries()) {
      if (result === 'aborted') assert.ok(plans[index].abort_ms !== null && jobs[index].starts() <= 1);
      else assert.deepEqual([typeof result, jobs[index].starts()], ['number', 1]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 12 });
});

for (const guarded of [true, false]) {
  const outcome = guarded ? 'lets unstoppable work finish' : 'cuts other work short';

  test(`stopping a thread ${outcome}`, async (t) => {
    const file = join(scratch(t), 'finished');
    const job = jobsOf(t)({ guarded, file, block_ms: guarded ? 300 : Infinity });
    await eventually(() => job.starts() === 1);
    job.abort();
    assert.deepEqual([await job.result, existsSync(file)], ['aborted', guarded]);
  });

  test(`the end of the process ${outcome}`, async (t) => {
    const file = join(scratch(t), 'finished');
    const program = `
      import { Pool } from '${new URL('../../dist/adapters/workers/pool.js', import.meta.url).href}';
      const starts = new Int32Array(new SharedArrayBuffer(4));
      const job = { starts, guarded: ${guarded}, file: ${JSON.stringify(file)}, block_ms: ${guarded ? 300 : Infinity} };
      new Pool(new URL('${ENTRY.href}')).run('live', { job, signal: new AbortController().signal, timeout_ms: 60000 });
      setInterval(() => starts[0] && process.exit(), 1);`;
    await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], { timeout: 30_000 });
    assert.equal(existsSync(file), guarded);
  });
}

for (const stopping of [true, false])
  test(`the runtimes' worker ${stopping ? 'keeps out of koffi once it is to be stopped' : 'runs a script otherwise'}`, async (t) => {
    const { port1, port2: port } = new MessageChannel();
    const [nextJob, loadedBelow] = [0, 0].map(() => new BigInt64Array(new SharedArrayBuffer(8)));
    const stopLock = new Int32Array(new SharedArrayBuffer(4));
    if (stopping) prepareStop(stopLock);
    const worker = new Worker(new URL('../../dist/adapters/runtimes/worker.cjs', import.meta.url), {
      workerData: { port, nextJob, loadedBelow, stopLock },
      transferList: [port],
    });
    atEnd(t, () => worker.terminate());
    const code = { runtime: 'javascript', source: 'export const describe = () => 7, invoke = describe' };
    const job = { kind: 'call', code, entry: { kind: 'describe' }, limits: { fuel: 1e9, memory_mib: 16 } };
    worker.postMessage({ kind: 'job', number: 0n, job });
    const seen = () =>
      Atomics.notify(stopLock, 0) > 0 ? 'waits' : receiveMessageOnPort(port1)?.message.outcome.value.output;
    assert.equal(await eventually(seen), stopping && process.platform === 'linux' ? 'waits' : '7');
  });

test('a thread that is too busy to exit by itself is terminated', { timeout: 60_000 }, async () => {
  const pool = new Pool(ENTRY, { exit_ms: LIMITS.ui_exit_ms });
  const starts = new Int32Array(new SharedArrayBuffer(4));
  const task = { job: { starts, ...FOREVER }, signal: new AbortController().signal, timeout_ms: 600_000 };
  const refused = assert.rejects(pool.run('ui_git', task), { code: 'cancelled' });
  await eventually(() => Atomics.load(starts, 0) > 0);
  await Promise.all([pool.close(), refused]);
});
