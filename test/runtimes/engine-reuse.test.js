// A thread keeps its JavaScript engine between calls, and no call may be able to tell.
import assert from 'node:assert/strict';
import { mock, test } from 'node:test';
import { pageDiscarder } from '../../dist/adapters/runtimes/javascript/discard.js';
import { Engine } from '../../dist/adapters/runtimes/javascript/engine.js';
import { compileEngine } from '../../dist/adapters/runtimes/javascript/metered-engine.js';
import { scriptsOn } from '../../dist/adapters/runtimes/javascript/script.js';
import { Meter, newCounters } from '../../dist/adapters/runtimes/meter/meter.js';

const engine = compileEngine();
const SECRET = 'a-secret-of-the-call-before';

/** One thread. `call` gives the output or the error, the fuel, and the engine that the call had. */
function thread(t, discard = pageDiscarder((work) => work())) {
  const counters = newCounters();
  const take = t.mock.method(Engine, 'take');
  return async (body, limits) => {
    const meter = new Meter({ fuel: 1e9, memory_mib: 64, ...limits }, counters);
    const source = `export function describe() {} export function invoke(command, input) { ${body} }`;
    const entry = { kind: 'invoke', command: 'run', input: JSON.stringify(SECRET) };
    const output = await scriptsOn(engine, discard)(source)(entry, {}, meter).catch(() => meter.exceeded().code);
    return { output, fuel: meter.fuelUsed(), used: take.mock.calls.at(-1).result };
  };
}

const memoryOf = ({ used }) => Buffer.from(used.memory.buffer);

/** Gives `madvise` in the place of the function that the discarder would load. */
function discarderWith(madvise) {
  const unstoppably = mock.fn(
    (work) => work(),
    () => madvise,
    { times: 1 },
  );
  return pageDiscarder(unstoppably);
}

for (const [kernel, discard] of Object.entries({
  'the kernel discards pages': pageDiscarder((work) => work()),
  'the kernel says so and does nothing': discarderWith(() => 0),
  'the kernel fails halfway': discarderWith((pages) => (pages.fill(0, 0, pages.length / 2), -1)),
  'koffi cannot be loaded': discarderWith(undefined),
}))
  test(`nothing that a call leaves in memory is there for the next, wherever it lies, if ${kernel}`, async (t) => {
    const call = thread(t, discard);
    const clean = Buffer.from(memoryOf(await call('return 1')));
    const release = t.mock.method(Engine.prototype, 'release', () => {});
    const last = await call('globalThis.kept = input');
    assert.ok(memoryOf(last).includes(SECRET));

    // Code that had broken out of QuickJS could write anywhere in its memory.
    memoryOf(last).fill(0xa5);
    release.mock.restore();
    last.used.release(discard);
    assert.ok(memoryOf(last).equals(clean));
    const next = await call('return typeof kept');
    assert.deepEqual([next.used === last.used, next.output], [true, '"undefined"']);
    assert.equal(memoryOf(next).includes(SECRET), false);
  });

test('Linux discards pages', { skip: process.platform !== 'linux' }, () => {
  const pages = Buffer.from(new WebAssembly.Memory({ initial: 2 }).buffer).fill(7);
  assert.equal(pageDiscarder((work) => work())(pages), true);
  assert.ok(pages.equals(Buffer.alloc(pages.length)));
});

test('a call on a reused engine burns the same fuel, and has random numbers and limits of its own', async (t) => {
  const call = thread(t);
  const work = 'return Array.from({ length: 999 }, (_, n) => ({ n })).length';
  const [first, second] = [await call(work), await call(work)];
  // An engine that makes a new context for each call counts this much.
  assert.deepEqual([second.used === first.used, first.fuel, second.fuel], [true, 3_383_429, 3_383_429]);
  const random = async () => (await call('return Math.random()')).output;
  assert.equal(new Set([await random(), await random(), await random()]).size, 3);

  const large = 'return new ArrayBuffer(40e6).byteLength';
  assert.equal((await call(large, { memory_mib: 32 })).output, 'memory_exhausted');
  assert.equal((await call(large)).output, '40000000');
});

test('an engine that trapped, or whose memory grew, is not used again', async (t) => {
  const call = thread(t);
  for (const [body, limits] of [['for (;;);', { fuel: 1e6 }], ['new ArrayBuffer(20e6)']]) {
    const spoilt = await call(body, limits);
    assert.notEqual((await call('return 1')).used, spoilt.used);
  }
});
