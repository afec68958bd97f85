import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import { compileComponent } from '../../dist/adapters/runtimes/component/compile.js';
import { glueBody } from '../../dist/adapters/runtimes/component/glue.js';
import { component, coreModule, EXAMPLE, WIT } from './components.js';
import { plugin, workspace } from './driver.js';

const describe = async (bytes, options) => plugin('wasm-component', await bytes).describe(options);

async function refused(bytes, message) {
  const { error } = await describe(bytes);
  assert.equal(error?.code, 'artifact_invalid');
  assert.match(error.message, message);
}

const importing = (from, name, parameters = 'i32 i32 i32') =>
  `(import "${from}" "${name}" (func (param ${parameters})))`;
const READ = importing('station:plugin/workspace@1.0.0', 'read');

/** A component in the text format that fits the world, with `more` in it. */
const handWritten = (more) =>
  parse(`(component ${more}
    (core module $main
      (memory (export "memory") 1) (data (i32.const 4) "\\10\\00\\00\\00\\01") (data (i32.const 16) "0")
      (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64))
      (func (export "describe") (result i32) (i32.const 4))
      (func (export "invoke") (param i32 i32 i32 i32) (result i32) (i32.const 0)))
    (core instance $main (instantiate $main))
    (alias core export $main "memory" (core memory $memory))
    (alias core export $main "realloc" (core func $realloc))
    (func (export "describe") (result string) (canon lift (core func $main "describe") (memory $memory)))
    (func (export "invoke") (param "command" string) (param "input" string) (result (result string (error string)))
      (canon lift (core func $main "invoke") (memory $memory) (realloc $realloc))))`);

test("a component may import all, some or none of the world's functions", async () => {
  assert.equal((await describe(component())).output, 0);
  assert.equal((await describe(component({ imports: READ }))).output, 0);
});

test('a foreign interface is refused by name', async () => {
  const wit = `${WIT.replace('import services;', 'import wasi:cli/exit@0.3.0;')}
    package wasi:cli@0.3.0 { interface exit { exit: func(status: result); } }`;
  await refused(component({ wit, imports: importing('wasi:cli/exit@0.3.0', 'exit', 'i32') }), /wasi:cli\/exit@0\.3\.0/);
});

test('a bare function or a module is refused by name', async () => {
  assert.equal((await describe(handWritten(''))).output, 0);
  await refused(handWritten('(import "to-string" (func))'), /imports to-string/);
  await refused(handWritten('(import "library" (core module))'), /library/);
});

test('another version of the world is refused', async () => {
  const [wit, imports] = [WIT, READ].map((text) => text.replace('1.0.0', '2.0.0'));
  await refused(component({ wit, imports }), /imports station:plugin\/workspace@2\.0\.0/);
});

test('an import of the wrong type is refused by name', async () => {
  const wit = WIT.replace('read: func(path: string)', 'read: func(path: list<u8>)');
  await refused(component({ wit, imports: READ }), /station:plugin\/workspace@1\.0\.0.*`read`/);
});

test('a function that the interface lacks is refused by name', async () => {
  const [wit, imports] = [WIT, READ].map((text) => text.replace(/\bread\b/, 'value-of'));
  await refused(component({ wit, imports }), /`value-of`/);
});

test('an export that is missing or of the wrong type is refused', async () => {
  await refused(component({ wit: WIT.replace(/export invoke.*/, '') }), /does not export invoke/);
  await refused(component({ wit: WIT.replace('func() -> string', 'func() -> u32') }), /does not export describe/);
});

test('what is not a component is refused for what it is', async () => {
  await refused(coreModule(), /core Wasm module, not a component/);
  await refused('export function describe() {}', /not WebAssembly/);
  await refused('', /not WebAssembly/);
  await refused(EXAMPLE.subarray(0, 5000), /malformed/);
});

test('a component may define resources of its own', async () => {
  const resources = `(type $r (resource (rep i32))) (core func $new (canon resource.new $r))
    (core module $user (import "" "new" (func (param i32) (result i32))))
    (core instance (instantiate $user (with "" (instance (export "new" (func $new))))))`;
  assert.equal((await describe(handWritten(resources))).output, 0);
});

test('a component composed of others is refused', async () => {
  const composed = `
    (component $callee
      (core module $m (func (export "f")))
      (core instance $i (instantiate $m))
      (func (export "f") (canon lift (core func $i "f"))))
    (component $caller
      (import "f" (func $f)) (core func $lowered (canon lower (func $f)))
      (core module $m (import "" "f" (func $f)) (func $start (call $f)) (start $start))
      (core instance (instantiate $m (with "" (instance (export "f" (func $lowered)))))))
    (instance $callee (instantiate $callee))
    (instance (instantiate $caller (with "f" (func $callee "f"))))`;
  await refused(handWritten(composed), /not composed, but more than one component instance/);
});

test('an asynchronous component is refused', async () => {
  const asynchronous = `(core func $new (canon waitable-set.new))
    (core module $user (import "" "new" (func (result i32))))
    (core instance (instantiate $user (with "" (instance (export "new" (func $new))))))`;
  await refused(handWritten(asynchronous), /must be synchronous.*built-in/);
});

test('memory is summed over all instances', async () => {
  const tenMibTimes = (count) =>
    handWritten(`(core module $big (memory 160)) ${'(core instance (instantiate $big))'.repeat(count)}`);
  const options = { limits: { memory_mib: 32 } };
  assert.equal((await describe(tenMibTimes(3), options)).output, 0);
  assert.equal((await describe(tenMibTimes(4), options)).error.code, 'memory_exhausted');
});

test('a start function pays fuel too', async () => {
  const spin = '(core module $m (func $spin (loop (br 0))) (start $spin)) (core instance (instantiate $m))';
  assert.equal((await describe(handWritten(spin), { limits: { fuel: 1e6 } })).error.code, 'fuel_exhausted');
});

test('a trap is a crash, which records no fuel', async () => {
  const run = async (body) => plugin('wasm-component', await component({ body })).invoke('run');
  const [{ error, fuel }, control] = [await run('unreachable'), await run('nop')];
  assert.deepEqual([error.code, fuel, control.fuel > 0], ['plugin_trapped', 0, true]);
});

test('workspace-report notes, reads, reports and removes', async () => {
  const example = plugin('wasm-component', EXAMPLE);
  const perform = workspace(new Map([['b', 'bb']]));
  const invoke = async (command, input) => {
    const { output, error } = await example.invoke(command, input, { perform, limits: { fuel: 1e7 } });
    return output ?? error.code;
  };
  const [path, text] = ['a "é"', '\ufeff\0\n\t\\ 🚂'];
  assert.equal((await example.describe()).output.commands.length, 5);
  assert.deepEqual(await invoke('workspace.note', { text, path, more: { path: 'no' } }), { path, bytes: 12 });
  assert.deepEqual(await invoke('workspace.read', { path }), { path, text });
  assert.deepEqual(await invoke('workspace.report'), { files: 2, bytes: 14, paths: [path, 'b'] });
  assert.deepEqual(await invoke('workspace.remove', { path }), { path, removed: true });
  assert.equal(await invoke('workspace.read', { path }), 'file_missing');
  assert.equal(await invoke('workspace.note', { path, text: 1 }), 'plugin_error');
  assert.equal(await invoke('diagnostic.spin'), 'fuel_exhausted');
});

test("each function that is added to jco's glue replaces one of jco's own", async () => {
  const { glue } = await compileComponent(EXAMPLE);
  const added = glueBody('').match(/^function \S+\(/gm);
  assert.deepEqual(
    added.map((declaration) => glue.split(declaration).length - 1),
    [2, 2, 2],
  );
});
