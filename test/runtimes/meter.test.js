import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import fc from 'fast-check';
import { Meter } from '../../dist/adapters/runtimes/meter/meter.js';
import { compileMetered } from '../../dist/adapters/runtimes/meter/rewrite.js';
import { PLUGIN_LIMITS } from '../../dist/schemas/limits.js';

function metered(bytes, limits, imports) {
  const meter = new Meter({ ...PLUGIN_LIMITS, ...limits });
  return { meter, ...meter.instantiate(compileMetered(bytes), imports).exports };
}

function outcome(work) {
  try {
    return work();
  } catch (error) {
    return error.message;
  }
}

const binary = (tie, ...names) =>
  fc.tuple(fc.constantFrom(...names), tie('value'), tie('value')).map((parts) => `(${parts.join(' ')})`);
const shaped = (tie, count, shape) => fc.array(tie('value'), { minLength: count, maxLength: count }).map(shape);

/** Expressions of type i32 that branch, loop, call, trap and touch memory, inside a function of two parameters. */
const { value: expression } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4, depthSize: 'xlarge' },
    fc.constantFrom('(local.get 0)', '(local.get 1)', '(global.get $own)', '(global.get $given)', '(memory.size)'),
    fc.integer().map((number) => `(i32.const ${number})`),
    binary(tie, 'i32.add', 'i32.mul', 'i32.xor', 'i32.rem_u', 'i32.lt_s', 'call $mix', 'return_call $mix'),
    shaped(tie, 3, ([a, b, c]) => `(if (result i32) (i32.and ${a} (i32.const 1)) (then ${b}) (else ${c}))`),
    shaped(tie, 3, ([a, b, c]) => `(block (result i32) (drop (br_if 0 ${a} ${b})) ${c})`),
    shaped(tie, 2, ([a, b]) => `(block (result i32) (i32.clz (block (result i32) (br_table 0 1 ${a} ${b}))))`),
    shaped(tie, 2, ([a, b]) => `(if (result i32) (i32.eqz ${a}) (then (return ${b})) (else (i32.const 3)))`),
    shaped(tie, 2, ([a, b]) => `(call_indirect (param i32 i32) (result i32) ${a} ${b} (i32.const 1))`),
    shaped(tie, 2, ([a, b]) => `(block (result i32) ${a} ${b} (block (param i32 i32) (result i32) i32.sub))`),
    shaped(tie, 1, ([a]) => `(block (result i32) (global.set $own ${a}) (local.tee 0 (global.get $own)))`),
    shaped(tie, 1, ([a]) => `(i32x4.extract_lane 2 (i32x4.add (i32x4.splat ${a}) (v128.const i32x4 1 2 11 4)))`),
    shaped(tie, 1, ([a]) => `(i32.trunc_sat_f64_s (f64.mul (f64.const 0.11) (f64.convert_i32_s ${a})))`),
    shaped(tie, 1, ([a]) => `(memory.grow (i32.and ${a} (i32.const 1)))`),
    shaped(
      tie,
      2,
      ([a, b]) => `(block (result i32) (memory.fill (i32.const 0) ${a} (i32.and ${b} (i32.const 7)))
        (i32.load offset=2 (i32.const 0)))`,
    ),
    shaped(
      tie,
      1,
      ([a]) => `(loop (result i32) ${a} (br_if 0 (i32.gt_s (local.tee $turns (i32.sub (local.get $turns)
        (i32.const 1))) (i32.const -5))))`,
    ),
  ),
}));

test('metered and plain modules compute the same', async () => {
  const imports = { host: { given: new WebAssembly.Global({ value: 'i32' }, 1) } };
  const property = fc.asyncProperty(expression, fc.integer(), fc.integer(), async (body, a, b) => {
    const bytes = await parse(`(module
      (import "host" "given" (global $given i32))
      (global $own (export "own") (mut i32) (global.get $given))
      (memory 1) (data (global.get $given) "abcdefgh") (data "passive")
      (table 2 funcref) (elem (global.get $given) $mix) (elem funcref (ref.func $mix) (ref.null func))
      (func $mix (param i32 i32) (result i32) (i32.rotl (local.get 0) (local.get 1)))
      (func (export "run") (param i32 i32) (result i32) (local $turns i32) ${body}))`);
    const plain = new WebAssembly.Instance(new WebAssembly.Module(bytes), imports).exports;
    const [expected, actual] = [plain, metered(bytes, {}, imports)].map(({ run, own }) => [
      outcome(() => run(a, b)),
      own.value,
    ]);
    assert.deepEqual(actual, expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

const NOPS = 'nop '.repeat(100);

for (const [way, exit] of Object.entries({
  'its end': '',
  return: 'return',
  br: '(block (br 1))',
  br_if: '(block (br_if 1 (i32.const 1)))',
  br_table: '(block (br_table 0 1 (i32.const 1)))',
  'a tail call': '(return_call $nothing)',
})) {
  test(`a function that leaves by ${way} pays for its work`, async () => {
    const { meter, run } = metered(
      await parse(
        `(module (func $nothing) (func $work ${NOPS} ${exit}) (func (export "run") (call $work) (call $work)))`,
      ),
    );
    run();
    assert.ok(meter.fuelUsed() > 200 && meter.fuelUsed() < 250, `${meter.fuelUsed()}`);
  });
}

for (const [work, body, small, large, code] of [
  ['memory.fill', '(memory.fill (i32.const 0) (i32.const 0) (local.get 0))', 800, 65_536, 'fuel_exhausted'],
  ['memory.copy', '(memory.copy (i32.const 0) (i32.const 0) (local.get 0))', 800, 65_536, 'fuel_exhausted'],
  ['table.fill', '(table.fill (i32.const 0) (ref.null func) (local.get 0))', 100, 2000, 'fuel_exhausted'],
  ['memory.grow', '(drop (memory.grow (local.get 0)))', 14, 15, 'memory_exhausted'],
  ['table.grow', '(drop (table.grow (ref.null func) (local.get 0)))', 100, 40_000, 'memory_exhausted'],
  ['a tail call', '(if (local.get 0) (then (return_call 0 (local.get 0))))', 0, 1, 'fuel_exhausted'],
]) {
  test(`${work} is charged by how much it does`, async () => {
    const bytes = await parse(`(module (memory 1) (table 2000 funcref) (func (export "run") (param i32) ${body}))`);
    const { meter, run } = metered(bytes, { fuel: 1000, memory_mib: 1 });
    run(small);
    assert.equal(meter.exceeded(), undefined);
    assert.throws(() => run(large), WebAssembly.RuntimeError);
    assert.equal(meter.exceeded().code, code);
  });
}

for (const [what, fields, message] of [
  ['the local that holds its fuel', '(func (local.set 0 (i64.const 9)))', /invalid local index/],
  [
    "an export's wrapper, whose result would pass for fuel",
    '(func (export "f") (result i64) (call 1) (drop) (i64.const 9))',
    /function index #1/,
  ],
  ['the global that holds its fuel', '(func (global.set 0 (i64.const 9)))', /malformed/],
  ['the meter by name', '(import "station:meter" "fuel" (global (mut i64)))', /station:meter/],
  ['a type with no room for the fuel', `(type (func (param ${'i32 '.repeat(1000)})))`, /too large once it is metered/],
  ['shared memory', '(memory 1 1 shared)', /shared/],
  ['64-bit memory', '(memory i64 1)', /64-bit/],
  ['atomics', '(func atomic.fence)', /instruction 0xfe/],
  ['exceptions', '(func try catch_all end)', /instruction 0x06/],
  ['garbage-collected types', '(type (array i8))', /garbage-collected/],
]) {
  test(`a module that uses ${what} is refused`, async () => {
    const bytes = await parse(`(module ${fields})`);
    assert.throws(() => compileMetered(bytes), { code: 'artifact_invalid', message });
  });
}

test('a damaged module is refused or still valid, and nothing else', async () => {
  const bytes = await parse(`(module (memory 1) (data (i32.const 0) "a") (global i32 (i32.const 1))
    (func (export "f") (param i32) (local i64) (loop (br_table 0 1 (local.get 0)))))`);
  const property = fc.property(fc.integer({ min: 8, max: bytes.length - 1 }), fc.nat(255), (at, byte) => {
    try {
      compileMetered(bytes.with(at, byte));
    } catch (error) {
      assert.equal(error.code, 'artifact_invalid', error.stack);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('fuel passes through imports, tables, the start function and other instances, and each pays the same', async () => {
  const meter = new Meter(PLUGIN_LIMITS);
  const instance = async (fields, imports) =>
    meter.instantiate(compileMetered(await parse(`(module ${fields})`)), imports).exports;
  const work = `(param i32) (result i32 i64) ${NOPS} (local.get 0) (i64.const 7)`;
  const other = await instance(
    `(table (export "table") 4 funcref) (elem (i32.const 0) $work) (func $work (export "work") ${work})`,
  );
  const seen = [];
  const indirect = (slot, call = 'call_indirect') => `(${call} (type $work) (local.get 0) (i32.const ${slot}))`;
  const ways = {
    own: '(call $own (local.get 0))',
    imported: '(call $imported (local.get 0))',
    through_the_host: '(call $host (local.get 0))',
    from_a_shared_table: indirect(0),
    import_in_a_table: indirect(1),
    tail_call_by_table: indirect(2, 'return_call_indirect'),
    tail_call_of_an_import: '(return_call $imported (local.get 0))',
  };
  const exports = await instance(
    `(type $work (func (param i32) (result i32 i64)))
    (import "other" "work" (func $imported (type $work))) (import "host" "work" (func $host (type $work)))
    (import "other" "table" (table 4 funcref)) (elem (i32.const 1) $imported)
    (func $own (export "exported") ${work}) (export "again" (func $imported))
    (func $start (table.set (i32.const 2) (ref.func $own))) (start $start)
    ${Object.entries(ways)
      .map(([name, body]) => `(func (export "${name}") (type $work) ${body})`)
      .join(' ')}`,
    { other, host: { work: (value) => (seen.push(meter.fuelUsed()), other.work(value)) } },
  );
  const costs = { start: meter.fuelUsed() };
  for (const name of ['exported', 'again', ...Object.keys(ways)]) {
    const before = meter.fuelUsed();
    assert.deepEqual(exports[name](5), [5, 7n], name);
    costs[name] = meter.fuelUsed() - before;
  }
  // A function costs 4 and its instructions.
  const [alone, called, by_table] = [4 + 102, 4 + 2 + 106, 4 + 3 + 106];
  assert.deepEqual(costs, {
    start: 4 + 3,
    exported: alone,
    again: alone,
    own: called,
    imported: called,
    through_the_host: called,
    from_a_shared_table: by_table,
    import_in_a_table: by_table,
    tail_call_by_table: by_table,
    tail_call_of_an_import: called,
  });
  assert.deepEqual(seen, [7 + 2 * alone + 2 * called + 4 + 2]);
});
