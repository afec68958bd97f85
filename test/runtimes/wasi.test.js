import assert from 'node:assert/strict';
import { test } from 'node:test';
import { component, WIT } from './components.js';
import { plugin } from './driver.js';

const STREAMS = `interface error { resource error; }
  interface streams {
    use error.{error};
    variant stream-error { last-operation-failed(error), closed }
    resource input-stream { read: func(len: u64) -> result<list<u8>, stream-error>; }
    resource output-stream { write: func(contents: list<u8>) -> result<_, stream-error>; }
  }`;

/** The parts of WASI that these tests call, by package. */
const PACKAGES = {
  io: `${STREAMS}
    interface poll {
      resource pollable { block: func(); %constructor: static func(code: string); value-of: func(); }
      poll: func(in: list<borrow<pollable>>) -> list<u32>;
    }`,
  cli: `interface environment {
      get-environment: func() -> list<tuple<string, string>>; get-arguments: func() -> list<string>; value-of: func();
    }
    interface exit { exit: func(status: result); }
    interface stdin { use wasi:io/streams@V.{input-stream}; get-stdin: func() -> input-stream; }
    interface stderr { use wasi:io/streams@V.{output-stream}; get-stderr: func() -> output-stream; }`,
  clocks: `interface monotonic-clock {
      use wasi:io/poll@V.{pollable}; now: func() -> u64; subscribe-duration: func(when: u64) -> pollable;
    }
    interface wall-clock { record datetime { seconds: u64, nanoseconds: u32 } now: func() -> datetime; }`,
  random: 'interface random { get-random-bytes: func(len: u64) -> list<u8>; get-random-u64: func() -> u64; }',
  filesystem: `interface types { resource descriptor; }
    interface preopens { use types.{descriptor}; get-directories: func() -> list<tuple<descriptor, string>>; }`,
  sockets: `interface tcp { resource tcp-socket; }
    interface tcp-create-socket {
      use tcp.{tcp-socket}; enum error-code { unknown, access-denied } enum family { ipv4, ipv6 }
      create-tcp-socket: func(family: family) -> result<tcp-socket, error-code>;
    }`,
  http: 'interface types { resource fields { constructor(); from-list: static func() -> result<fields>; } }',
  keyvalue: 'interface store { open: func(); }',
};

/** By the name that a body calls it: interface, function and core type. Results in memory go to address 512. */
const FUNCTIONS = {
  environment: ['cli/environment', 'get-environment', '(param i32)'],
  arguments: ['cli/environment', 'get-arguments', '(param i32)'],
  inherited: ['cli/environment', 'value-of', ''],
  exit: ['cli/exit', 'exit', '(param i32)'],
  stdin: ['cli/stdin', 'get-stdin', '(result i32)'],
  stderr: ['cli/stderr', 'get-stderr', '(result i32)'],
  read: ['io/streams', '[method]input-stream.read', '(param i32 i64 i32)'],
  write: ['io/streams', '[method]output-stream.write', '(param i32 i32 i32 i32)'],
  close: ['io/streams', '[resource-drop]output-stream', '(param i32)'],
  block: ['io/poll', '[method]pollable.block', '(param i32)'],
  poll: ['io/poll', 'poll', '(param i32 i32 i32)'],
  evaluate: ['io/poll', '[static]pollable.constructor', '(param i32 i32)'],
  unwrap: ['io/poll', '[method]pollable.value-of', '(param i32)'],
  now: ['clocks/monotonic-clock', 'now', '(result i64)'],
  timer: ['clocks/monotonic-clock', 'subscribe-duration', '(param i64) (result i32)'],
  date: ['clocks/wall-clock', 'now', '(param i32)'],
  bytes: ['random/random', 'get-random-bytes', '(param i64 i32)'],
  random: ['random/random', 'get-random-u64', '(result i64)'],
  directories: ['filesystem/preopens', 'get-directories', '(param i32)'],
  socket: ['sockets/tcp-create-socket', 'create-tcp-socket', '(param i32 i32)'],
  fields: ['http/types', '[constructor]fields', '(result i32)'],
  fieldsFrom: ['http/types', '[static]fields.from-list', '(param i32)'],
  store: ['keyvalue/store', 'open', ''],
};

/** Runs `body`, importing each function that it calls. Gives "ok", or the error as "code: message". */
async function run(body, { version = '0.2.3', world = WIT, more = '', limits } = {}) {
  const used = Object.entries(FUNCTIONS).filter(([name]) => new RegExp(`\\$${name}\\b`).test(body));
  const interfaces = [...new Set(used.map(([, [from]]) => `import wasi:${from}@V;`))];
  const packages = Object.entries(PACKAGES).map(([name, text]) => `package wasi:${name}@V { ${text} }`);
  const wit = [world.replace('import services;', interfaces.join(' ')), ...packages].join('\n');
  const imports = used.map(
    ([name, [from, field, type]]) => `(import "wasi:${from}@V" "${field}" (func $${name} ${type}))`,
  );
  const versioned = (text) => text.replaceAll('@V', `@${version}`);
  const bytes = await component({ wit: versioned(wit), imports: versioned(imports.join(' ')) + more, body });
  const { error } = await plugin('wasm-component', bytes).invoke('run', {}, { limits });
  return error ? `${error.code}: ${error.message}` : 'ok';
}

const must = (condition) => `(if (i32.eqz ${condition}) (then unreachable))`;
const byteIs = (offset, value) => must(`(i32.eq (i32.load8_u (i32.const ${512 + offset})) (i32.const ${value}))`);
/** The module's allocator does not align what it gives. */
const ALIGN = '(global.set $free (i32.const 2048))';
const DIRTY = `${ALIGN} (i64.store (i32.const 512) (i64.const -1))`;
const emptyList = (name) => `${DIRTY} (call $${name} (i32.const 512)) ${must('(i32.eqz (i32.load (i32.const 516)))')}`;

test('there is no environment, argument or directory', async () => {
  for (const name of ['environment', 'arguments', 'directories']) assert.equal(await run(emptyList(name)), 'ok');
  const control = emptyList('bytes').replace('$bytes', '$bytes (i64.const 1)');
  assert.match(await run(control), /^plugin_trapped/);
});

test('stdin is at its end, and a socket is denied', async () => {
  const errorOne = (offset) => byteIs(0, 1) + byteIs(offset, 1);
  assert.equal(await run(`(call $read (call $stdin) (i64.const 9) (i32.const 512)) ${errorOne(4)}`), 'ok');
  assert.equal(await run(`(call $socket (i32.const 0) (i32.const 512)) ${errorOne(4)}`), 'ok');
});

test('any 0.2.x links, and other versions and packages are refused by name', async () => {
  const body = emptyList('environment');
  for (const version of ['0.2.0', '0.2.99']) assert.equal(await run(body, { version }), 'ok');
  for (const version of ['0.1.0', '0.3.0', '0.2.0-rc-2023-10-18'])
    assert.ok((await run(body, { version })).includes(`imports wasi:cli/environment@${version},`));
  assert.match(await run(`${body} (call $store)`), /^artifact_invalid: .* imports wasi:keyvalue\/store@0\.2\.3,/);
});

test("beside WASI, the world's own types are still checked", async () => {
  const more = '(import "station:plugin/workspace@1.0.0" "read" (func (param i32 i32 i32)))';
  const world = WIT.replace('read: func(path: string)', 'read: func(path: list<u8>)');
  assert.equal(await run(emptyList('environment'), { more }), 'ok');
  assert.match(await run(emptyList('environment'), { more, world }), /^artifact_invalid: .*`read`/);
});

test('an import cannot name something that JavaScript objects inherit', async () => {
  assert.match(await run('(call $inherited)'), /^artifact_invalid: .*wasi:cli\/environment#valueOf/);
  assert.match(await run('(call $evaluate (i32.const 16) (i32.const 1))'), /^plugin_trapped: .*not a function/);
  assert.match(await run('(call $unwrap (call $timer (i64.const 0)))'), /^plugin_trapped: .*not a function/);
});

test('the end of the output is shown after a crash or an exit', async () => {
  const print = `(memory.fill (i32.const 2000) (i32.const 97) (i32.const 60000))
    (call $write (call $stderr) (i32.const 2000) (i32.const 60000) (i32.const 512))
    (call $write (call $stderr) (local.get $command) (local.get $commandLength) (i32.const 512))`;
  assert.equal(await run(print), 'ok');
  assert.match(await run(`${print} unreachable`), /^plugin_trapped: .*unreachable.*its output ended: a{1021}run$/);
  assert.match(await run(`${print} (call $exit (i32.const 0))`), /^plugin_trapped: .*called exit.*arun$/);
});

test('clocks and randomness work', async () => {
  const today = must(`(i64.ge_u (i64.load (i32.const 512)) (i64.const ${Math.floor(Date.now() / 1000)}))`);
  assert.equal(await run(`(call $date (i32.const 512)) ${today}`), 'ok');
  assert.equal(await run(must('(i64.ne (call $random) (call $random))')), 'ok');
  assert.match(await run('(call $bytes (i64.const -1) (i32.const 512))'), /random bytes at once/);
});

test('a sleep takes its time, but never outlasts the deadline', async () => {
  const slept = must('(i64.ge_u (call $now) (i64.const 20000000))');
  assert.equal(await run(`(call $block (call $timer (i64.const 20000000))) ${slept}`), 'ok');
  const firstOfTwo = `(i32.store (i32.const 600) (call $timer (i64.const -1)))
    (i32.store (i32.const 604) (call $timer (i64.const 20000000)))
    ${ALIGN} (call $poll (i32.const 600) (i32.const 2) (i32.const 512))`;
  assert.equal(await run(`${firstOfTwo} ${slept} ${byteIs(4, 1)}`), 'ok');
  assert.match(await run('(call $block (call $timer (i64.const -1)))', { limits: { timeout_ms: 100 } }), /^timed_out/);
});

test('handles that are held are bounded, and those given back are not counted', async () => {
  const often = (work) => `(local.set $input (i32.const 20000))
    (loop ${work} (br_if 0 (local.tee $input (i32.sub (local.get $input) (i32.const 1)))))`;
  assert.equal(await run(often('(call $close (call $stderr))')), 'ok');
  assert.match(await run(often('(drop (call $stderr))')), /^memory_exhausted: .*WASI handles/);
});

test('wasi:http may be imported, but not used', async () => {
  assert.equal(await run('(if (i32.const 0) (then (drop (call $fields))))'), 'ok');
  assert.match(await run('(drop (call $fields))'), /^capability_denied: .*wasi:http/);
  assert.match(await run('(call $fieldsFrom (i32.const 512))'), /^capability_denied: .*wasi:http/);
});
