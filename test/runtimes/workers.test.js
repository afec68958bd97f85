import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readlinkSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { orUndefined } from '../../dist/adapters/fallible.js';
import { openWasmRuntimes } from '../../dist/adapters/runtimes/sandboxed.js';
import { artifactCache } from '../../dist/adapters/workers/cache.js';
import { Pool } from '../../dist/adapters/workers/pool.js';
import { StationError } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { runtimes, script } from './driver.js';

const ASKS = `return host.call('service', input)`;

/** Fills a lane with calls that each wait in an effect, until they are released with its answer. */
async function fill(lane, subject = script(ASKS)) {
  const calls = [];
  const hold = () =>
    new Promise((held) => {
      calls.push(subject.invoke('run', 0, { lane, perform: () => new Promise((release) => held(release)) }));
    });
  const releases = await Promise.all(Array.from({ length: LIMITS.lane_capacity[lane] }, hold));
  const releaseAll = () => (releases.forEach((release) => release('0')), Promise.all(calls));
  return { releases, releaseAll, calls };
}

test('a full lane holds up its own calls and no others', async () => {
  const subject = script(ASKS);
  const { releaseAll } = await fill('verifier');
  let finished = false;
  const waiting = subject.invoke('run', 1, { lane: 'verifier' }).finally(() => (finished = true));
  for (const lane of ['probe', 'live']) assert.equal((await subject.invoke('run', 2, { lane })).output.request, 2);
  assert.equal(finished, false);
  await releaseAll();
  assert.equal((await waiting).output.request, 1);
});

test('more verifiers than places all finish their probes', async () => {
  const [verifier, candidate] = [script(ASKS), script('return input * 2')];
  const perform = async ({ request }) =>
    `${(await candidate.invoke('run', Number(request), { lane: 'probe' })).output}`;
  const inputs = Array.from({ length: LIMITS.lane_capacity.verifier * 3 }, (_, index) => index);
  const results = await Promise.all(
    inputs.map((input) => verifier.invoke('run', input, { lane: 'verifier', perform })),
  );
  assert.deepEqual(
    results.map(({ output }) => output),
    inputs.map((input) => input * 2),
  );
});

test('calls wait in order, can be aborted meanwhile, and their clocks do not run', async () => {
  const subject = script(ASKS);
  const { releases, releaseAll } = await fill('probe');
  const order = [];
  const perform = async ({ request }) => (order.push(request), '0');
  const queue = (input, options) =>
    subject.invoke('run', input, { lane: 'probe', perform, limits: { timeout_ms: 1000 }, ...options });
  const controller = new AbortController();
  const [first, aborted, ...rest] = [queue(1), queue(2, { signal: controller.signal }), queue(3), queue(4)];

  await setTimeout(1100);
  controller.abort(new StationError('plugin_revoked', 'revoked'));
  assert.equal((await aborted).error.code, 'plugin_revoked');
  releases[0]('0');
  for (const call of [first, ...rest]) assert.equal((await call).output, 0);
  assert.deepEqual(order, ['1', '3', '4']);
  await releaseAll();
});

test('an artifact is read once for all workers, and again after it is unloaded', async () => {
  const subject = script('return "unloaded"');
  await Promise.all([subject.invoke('run'), subject.invoke('run'), subject.describe()]);
  assert.equal(subject.reads, 1);
  runtimes.javascript.unload(subject.sha256);
  assert.equal((await subject.invoke('run')).output, 'unloaded');
  assert.equal(subject.reads, 2);
});

test("an artifact that cannot be read is the call's problem", async () => {
  const read = () => {
    throw new StationError('artifact_damaged', 'damaged');
  };
  const { error } = await script('').invoke('run', {}, { artifact: { sha256: 'unread', read } });
  assert.equal(error.code, 'artifact_damaged');
});

test('the cache drops the least recently used, by count and by size', () => {
  const cache = artifactCache();
  for (let index = 0; index < LIMITS.loaded_artifacts; index++) cache.set(`${index}`, index, { size: 1 });
  cache.get('0');
  cache.set('one more', 'kept', { size: 1 });
  assert.deepEqual([cache.get('1'), cache.get('2'), cache.get('0')], [undefined, 2, 0]);
  cache.set('large', 'kept', { size: LIMITS.loaded_artifact_bytes - 1 });
  assert.deepEqual([cache.get('2'), cache.get('0'), cache.get('large')], [undefined, 0, 'kept']);
});

test('closing ends running, waiting and later calls', async () => {
  const opened = openWasmRuntimes();
  const subject = script(ASKS, opened.runtimes);
  const { calls } = await fill('probe', subject);
  const waiting = subject.invoke('run', 0, { lane: 'probe' });
  await opened.close();
  for (const call of [...calls, waiting, subject.invoke('run')]) assert.equal((await call).error.code, 'cancelled');
});

test('a process with flags that workers refuse gets its answer, prints nothing else and exits unclosed', async () => {
  const program = `
    import { openWasmRuntimes } from '${new URL('../../dist/adapters/runtimes/sandboxed.js', import.meta.url).href}';
    const source = Buffer.from('export const describe = () => 7, invoke = describe');
    const { output } = await openWasmRuntimes().runtimes.javascript.run({
      artifact: { sha256: 'x', read: () => source }, entry: { kind: 'describe' }, lane: 'live',
      limits: { fuel: 1e9, memory_mib: 16, timeout_ms: 60000 }, signal: new AbortController().signal,
    });
    console.log(output);`;
  const printed = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    timeout: 30_000,
  });
  assert.deepEqual(printed, { stdout: '7\n', stderr: '' });
});

test(
  'threads that are stopped at any moment of their first script leave no module open',
  { skip: process.platform !== 'linux' },
  async () => {
    const openFiles = () =>
      readdirSync('/proc/self/fd').map((fd) => orUndefined(() => readlinkSync(`/proc/self/fd/${fd}`)) ?? '');
    const code = { runtime: 'javascript', source: 'export const describe = () => 7, invoke = describe' };
    const job = { kind: 'call', code, entry: { kind: 'describe' }, limits: { fuel: 1e9, memory_mib: 16 } };
    for (let wait_ms = 0, finished = false; !finished; wait_ms += 5 + wait_ms / 10) {
      const pool = new Pool(new URL('../../dist/adapters/runtimes/worker.cjs', import.meta.url));
      const call = pool.run('live', { job, signal: new AbortController().signal, timeout_ms: 60_000 });
      finished = await Promise.race([call.then(() => true), setTimeout(wait_ms, false)]);
      await pool.close();
    }
    assert.deepEqual(
      openFiles().filter((path) => /\.[cm]?js$/.test(path)),
      [],
    );
  },
);
