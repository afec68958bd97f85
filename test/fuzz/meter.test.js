import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import fc from 'fast-check';
import { Meter } from '../../dist/adapters/runtimes/meter/meter.js';
import { compileMetered } from '../../dist/adapters/runtimes/meter/rewrite.js';
import { StationError } from '../../dist/schemas/errors.js';
import { PLUGIN_LIMITS } from '../../dist/schemas/limits.js';
import { capped } from './capped.js';
import { edits, mutated } from './mutations.js';

const value = fc.oneof(
  fc.constantFrom('(local.get $a)', '(local.get $b)', '(global.get $trace)', '(i32.load8_u (i32.const 3))'),
  fc.nat(5).map((number) => `(i32.const ${number})`),
  fc.nat(3).map((bit) => `(i32.and (global.get $trace) (i32.const ${1 << bit}))`),
);

/** Statements under `labels` labels, the function's own included. Any of them may be a branch's target. */
function statements(labels) {
  const label = fc.nat(labels - 1);
  const shape = (parts, write) => fc.tuple(...parts).map((drawn) => write(...drawn));
  const plain = [
    shape([value], (a) => `(call $note ${a})`),
    shape([value], (a) => `(local.set $a (i32.add (local.get $b) ${a}))`),
    shape([value, value], (a, b) => `(i32.store offset=1 (i32.and ${a} (i32.const 255)) ${b})`),
    shape([value], (a) => `(memory.copy (i32.const 9) (i32.const 1) (i32.and ${a} (i32.const 31)))`),
    shape([value], (a) => `(memory.init $text (i32.const 40) (i32.const 0) (i32.and ${a} (i32.const 7)))`),
    shape([value], (a) => `(call $note (table.grow (ref.func $note) (i32.and ${a} (i32.const 1))))`),
    shape([value], (a) => `(call_indirect (param i32) (local.get $a) (i32.and ${a} (i32.const 1)))`),
    shape([value], (a) => `(call $run ${a} (local.get $a))`),
    shape([label, value], (to, a) => `(br_if ${to} ${a})`),
    shape([fc.array(label, { minLength: 1, maxLength: 4 }), value], (to, a) => `(br_table ${to.join(' ')} ${a})`),
    fc.oneof(
      shape([label], (to) => `(br ${to})`),
      fc.constantFrom('(return)', '(unreachable)', '(data.drop $text)'),
    ),
  ];
  if (labels === 5) return fc.array(fc.oneof(...plain), { maxLength: 3 }).map((all) => all.join(' '));
  const inner = statements(labels + 1);
  const nested = fc.oneof(
    shape([inner], (body) => `(block ${body})`),
    shape([inner], (body) => `(loop (call $turn) ${body})`),
    shape([value, inner, inner], (a, yes, no) => `(if ${a} (then ${yes}) (else ${no}))`),
  );
  return fc.array(fc.oneof(nested, fc.oneof(...plain)), { minLength: 1, maxLength: 4 }).map((all) => all.join(' '));
}

/** `$turn` traps in the end, so that the plain module stops too. */
const moduleOf = (body) => `(module
  (import "host" "start" (global $start i32))
  (global $trace (export "trace") (mut i32) (global.get $start))
  (global $turns (mut i32) (i32.const 40))
  (memory (export "memory") 1 2) (data (i32.const 0) "station") (data $text "master")
  (table 1 funcref) (elem (i32.const 0) $note)
  (func $note (param i32) (global.set $trace (i32.add (i32.mul (global.get $trace) (i32.const 31)) (local.get 0))))
  (func $turn (global.set $turns (i32.sub (global.get $turns) (i32.const 1)))
    (call $note (i32.div_u (i32.const 99) (global.get $turns))))
  (func $run (export "run") (param $a i32) (param $b i32) (call $turn) ${body}))`;

const imports = { host: { start: 7 } };

function effectsOf({ exports: { run, trace, memory } }, a, b) {
  let trap;
  try {
    run(a, b);
  } catch (error) {
    assert.ok(error instanceof WebAssembly.RuntimeError, error.stack);
    trap = error.message;
  }
  return { trap, trace: trace.value, memory: Buffer.from(memory.buffer) };
}

/** The rewriter drops custom sections unread, so the samples have none for a mutation to damage. */
function withoutNames(bytes) {
  const [names] = WebAssembly.Module.customSections(new WebAssembly.Module(bytes), 'name');
  const size = names.byteLength + '\x04name'.length;
  return bytes.subarray(0, bytes.length - size - (size < 0x80 ? 2 : 3));
}

capped(import.meta.url, () => {
  test('branches to any label leave the same globals, memory and trap, metered or plain', async () => {
    const endings = new Set();
    const property = fc.asyncProperty(statements(1), fc.nat(9), fc.integer(), async (body, a, b) => {
      const bytes = await parse(moduleOf(body));
      const expected = effectsOf(new WebAssembly.Instance(new WebAssembly.Module(bytes), imports), a, b);
      assert.deepEqual(effectsOf(new Meter(PLUGIN_LIMITS).instantiate(compileMetered(bytes), imports), a, b), expected);
      endings.add(expected.trap);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
    assert.ok(endings.has(undefined) && endings.size > 3, [...endings].join());
  });

  test('a damaged module compiles metered only if it does plain, and is otherwise refused by code', async () => {
    const bodies = fc.sample(statements(1), { seed: 2, numRuns: 12 });
    const samples = await Promise.all(bodies.map(async (body) => withoutNames(await parse(moduleOf(body)))));
    const seen = { accepted: 0, refused: 0 };
    const property = fc.property(fc.nat(samples.length - 1), edits, (index, changes) => {
      const bytes = mutated(samples[index], changes);
      let metered;
      try {
        metered = compileMetered(bytes).module;
      } catch (error) {
        assert.ok(error instanceof StationError && error.code === 'artifact_invalid', error.stack);
        if (WebAssembly.validate(bytes)) assert.match(error.message, /cannot be metered/);
        seen.refused++;
        return;
      }
      assert.deepEqual(WebAssembly.Module.exports(metered), WebAssembly.Module.exports(new WebAssembly.Module(bytes)));
      seen.accepted++;
    });
    fc.assert(property, { seed: 3, numRuns: 5000 });
    assert.ok(seen.accepted > 100 && seen.refused > 100, JSON.stringify(seen));
  });
});
