// What fuel costs a module, and what a fresh instance costs a call. Both sides run on this thread, compiled beforehand.
import assert from 'node:assert/strict';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import { createPlugin } from '@extism/extism';
import { compileComponent } from '../../dist/adapters/runtimes/component/compile.js';
import { loadComponent } from '../../dist/adapters/runtimes/component/instance.js';
import { Effects, runGuest } from '../../dist/adapters/runtimes/guest.js';
import { Meter } from '../../dist/adapters/runtimes/meter/meter.js';
import { compileMetered } from '../../dist/adapters/runtimes/meter/rewrite.js';
import { PLUGIN_LIMITS } from '../../dist/schemas/limits.js';
import { component } from '../runtimes/components.js';

/** Counts the primes below its argument, by the sieve of Eratosthenes. */
const SIEVE = `(module (memory 64)
  (func (export "run") (param $end i32) (result i32) (local $n i32) (local $multiple i32) (local $primes i32)
    (local.set $n (i32.const 2))
    (loop $numbers
      (if (i32.eqz (i32.load8_u (local.get $n))) (then
        (local.set $primes (i32.add (local.get $primes) (i32.const 1)))
        (local.set $multiple (local.get $n))
        (loop $multiples
          (i32.store8 (local.get $multiple) (i32.const 1))
          (br_if $multiples
            (i32.lt_u (local.tee $multiple (i32.add (local.get $multiple) (local.get $n))) (local.get $end))))))
      (br_if $numbers (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (local.get $end))))
    (local.get $primes)))`;

const FIBONACCI = `(module
  (func $fib (export "run") (param $n i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
      (then (local.get $n))
      (else (i32.add
        (call $fib (i32.sub (local.get $n) (i32.const 1)))
        (call $fib (i32.sub (local.get $n) (i32.const 2))))))))`;

/** Eight bytes, which Extism's guest moves in one word: each further word would cost it two calls to its host. */
const INPUT = '"sample"';
const CALLS = 1000;

const COMPONENT_ECHO = `(i64.store (i32.const 16) (i64.load (local.get $input)))
  (i32.store (i32.const 8) (local.get $inputLength))`;

const EXTISM_ECHO = `(module
  (import "extism:host/env" "input_length" (func $length (result i64)))
  (import "extism:host/env" "input_load_u64" (func $load (param i64) (result i64)))
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "store_u64" (func $store (param i64 i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (memory (export "memory") 1)
  (func (export "echo") (result i32) (local $bytes i64) (local $at i64)
    (local.set $at (call $alloc (local.tee $bytes (call $length))))
    (call $store (local.get $at) (call $load (i64.const 0)))
    (call $output (local.get $at) (local.get $bytes))
    (i32.const 0)))`;

async function fuelRow(name, text, argument, answer) {
  const bytes = await parse(text);
  const [metered, plain] = [compileMetered(bytes), new WebAssembly.Module(bytes)];
  const timed = ({ exports }) => {
    const start = performance.now();
    assert.equal(exports.run(argument), answer);
    return { figure: performance.now() - start };
  };
  return {
    name,
    ours: () => timed(new Meter(PLUGIN_LIMITS).instantiate(metered)),
    peer: () => timed(new WebAssembly.Instance(plain)),
    peer_name: 'unmetered',
    rounds: 31,
    most: 1.4,
  };
}

/** What a worker does for each call, less the messages that bring the job and take the result. */
async function componentCall() {
  const guest = loadComponent(await compileComponent(await component({ body: COMPONENT_ECHO })));
  const entry = { kind: 'invoke', command: 'echo', input: INPUT };
  return async () => (await runGuest(guest, entry, new Effects(assert.fail), new Meter(PLUGIN_LIMITS))).output;
}

async function extismCall() {
  const module = new WebAssembly.Module(await parse(EXTISM_ECHO));
  return async () => {
    const plugin = await createPlugin({ wasm: [{ module }] });
    const output = await plugin.call('echo', INPUT);
    await plugin.close();
    return output.text();
  };
}

/** Calls are timed in batches, so that each side pays for collecting its instances. */
async function batch(call) {
  const start = performance.now();
  for (let done = 0; done < CALLS; done++) assert.equal(await call(), INPUT);
  return { figure: performance.now() - start };
}

async function rateRow(name, call) {
  const rounds = 5;
  let elapsed = 0;
  for (let round = 0; round < rounds; round++) elapsed += (await batch(call)).figure;
  return { name, figure: (rounds * CALLS * 1000) / elapsed, unit: 'calls a second' };
}

export async function* rows() {
  yield await fuelRow('Wasm with fuel, loops (primes below 4,000,000)', SIEVE, 4_000_000, 283_146);
  yield await fuelRow('Wasm with fuel, calls (recursive fib 32)', FIBONACCI, 32, 2_178_309);

  const [ours, peer] = [await componentCall(), await extismCall()];
  yield {
    name: `${CALLS} warm component calls, each on a fresh instance`,
    ours: () => batch(ours),
    peer: () => batch(peer),
    peer_name: 'Extism',
    rounds: 11,
    most: 1.5,
  };
  yield await rateRow('the component runtime on one thread', ours);
  yield await rateRow('Extism on one thread', peer);
}
