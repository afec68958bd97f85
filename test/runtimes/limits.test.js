// The same limits, met by the same commands, in both runtimes.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { StationError } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { byCommand, component } from './components.js';
import { plugin, script } from './driver.js';

/** Returns a JSON string of `size` bytes as its output, or as its error. */
const longText = (size, tag = 0) => `
  (drop (memory.grow (i32.const 80)))
  (memory.fill (i32.const 16) (i32.const 120) (i32.const ${size}))
  (i32.store8 (i32.const 16) (i32.const 34)) (i32.store8 (i32.const ${15 + size}) (i32.const 34))
  (i32.store (i32.const 8) (i32.const ${size})) (i32.store (i32.const 0) (i32.const ${tag}))`;

const plugins = {
  'wasm-component': plugin(
    'wasm-component',
    await component({
      imports: '(import "station:plugin/services@1.0.0" "call" (func $call (param i32 i32 i32 i32 i32)))',
      body: byCommand({
        hog: '(loop (drop (memory.grow (i32.const 16))) (br 0))',
        spin: '(loop (br 0))',
        count: '(i32.store8 (i32.const 16) (i32.add (i32.load8_u (i32.const 16)) (i32.const 1)))',
        'use-40': '(drop (memory.grow (i32.const 640)))',
        recurse: '(drop (call $invoke (i32.const 0) (i32.const 7) (i32.const 0) (i32.const 0)))',
        'at-limit': longText(LIMITS.output_bytes),
        'too-large': longText(LIMITS.output_bytes + 1),
        'long-error': longText(100_000, 1),
        'ask-service': '(call $call (i32.const 16) (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 0))',
      }),
    }),
  ),
  javascript: script(`
    const kept = [];
    if (command === 'hog') for (;;) try { kept.push(new ArrayBuffer(2 ** 20)); } catch {}
    if (command === 'spin') for (;;) try { for (;;); } catch {}
    if (command === 'count') return (globalThis.count = (globalThis.count ?? 0) + 1);
    if (command === 'use-40') new ArrayBuffer(40 * 2 ** 20);
    if (command === 'recurse') (function deeper() { deeper(); })();
    if (command === 'at-limit') return 'x'.repeat(${LIMITS.output_bytes - 2});
    if (command === 'too-large') return 'x'.repeat(${LIMITS.output_bytes - 1});
    if (command === 'long-error') throw new Error('x'.repeat(100000));
    if (command === 'ask-service') return host.call('0', 0);
    return 0;`),
};

const ENDLESS = { fuel: 1e15 };

for (const [runtime, subject] of Object.entries(plugins)) {
  const failure = async (command, options) => (await subject.invoke(command, {}, options)).error;
  async function failsAlone(code, command, options) {
    const [failed, beside] = await Promise.all([subject.invoke(command, {}, options), subject.invoke('ok')]);
    assert.equal(failed.error?.code, code);
    assert.equal(beside.output, 0);
    assert.equal((await subject.invoke('ok')).output, 0);
    return failed;
  }

  describe(runtime, () => {
    test('a spin runs out of fuel, and fails alone', async () => {
      const { fuel } = await failsAlone('fuel_exhausted', 'spin', { limits: { fuel: 10_000_000 } });
      assert.equal(fuel, 10_000_000);
    });

    test('with fuel to spare, the same spin runs out of time', async () => {
      await failsAlone('timed_out', 'spin', { limits: { ...ENDLESS, timeout_ms: 100 } });
    });

    test('a memory hog fails alone', async () => {
      await failsAlone('memory_exhausted', 'hog');
    });

    test('the memory limit is the one in the call', async () => {
      assert.equal((await failure('use-40', { limits: { memory_mib: 32 } })).code, 'memory_exhausted');
      assert.equal(await failure('use-40', { limits: { memory_mib: 64 } }), undefined);
    });

    test('endless recursion fails alone', async () => {
      const { error } = await failsAlone('plugin_trapped', 'recurse');
      assert.match(error.message, /overflowed its stack/);
    });

    test('fuel repeats, and is exactly what the call needs', async () => {
      const { fuel } = await subject.invoke('count');
      assert.deepEqual(await subject.invoke('count', {}, { limits: { fuel } }), { output: 1, fuel });
      assert.equal((await failure('count', { limits: { fuel: fuel - 1 } })).code, 'fuel_exhausted');
    });

    test('no state survives a call', async () => {
      for (let call = 0; call < 3; call++) assert.equal((await subject.invoke('count')).output, 1);
    });

    test('output is refused one byte over its limit', async () => {
      assert.equal((await subject.invoke('at-limit')).output.length, LIMITS.output_bytes - 2);
      assert.equal((await failure('too-large')).code, 'output_too_large');
    });

    test('a long error is clipped', async () => {
      const { code, message } = await failure('long-error');
      assert.deepEqual([code, message.length], ['plugin_error', LIMITS.error_chars]);
    });

    test('a service is asked in JSON text', async () => {
      assert.deepEqual((await subject.invoke('ask-service')).output, { service: '0', request: 0 });
    });

    test("a failed effect that escapes is the call's problem", async () => {
      const denied = new StationError('capability_denied', 'no service-call', { hint: 'grant it' });
      assert.deepEqual(await failure('ask-service', { perform: () => Promise.reject(denied) }), denied.problem);
    });

    test('an abort ends a call with its reason, even inside an effect', async () => {
      const controller = new AbortController();
      const perform = () => new Promise(() => controller.abort(new StationError('plugin_revoked', 'revoked')));
      await failsAlone('plugin_revoked', 'ask-service', { signal: controller.signal, perform });
    });

    test('an abort ends a spin', async () => {
      await failsAlone('cancelled', 'spin', { limits: ENDLESS, signal: AbortSignal.timeout(100) });
    });

    test('the clock runs while an effect waits', async () => {
      await failsAlone('timed_out', 'ask-service', {
        limits: { timeout_ms: 50 },
        perform: () => new Promise(() => {}),
      });
    });
  });
}
