import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readFileSync } from 'node:fs';
import { plugin, script, workspace } from './driver.js';

const run = (body, input, options) => script(body).invoke('run', input, options);

async function refused(source, message) {
  const { error } = await plugin('javascript', source).describe();
  assert.equal(error.code, 'artifact_invalid');
  assert.match(error.message, message);
}

test('the host reads, writes, lists and removes, and text crosses unchanged', async () => {
  const files = new Map([['old', '']]);
  const text = '\ufeffa\0b é 🚂 \ud800';
  const body = `host.write('a/b', input.text); host.remove('old'); return [host.read('a/b'), host.list(), host.list('z')];`;
  assert.deepEqual((await run(body, { text }, { perform: workspace(files) })).output, [text, ['a/b'], []]);
  assert.deepEqual([...files], [['a/b', text]]);
});

test('a failed effect throws an Error with its code', async () => {
  const { output } = await run(`try { host.read('x') } catch (e) { return [e instanceof Error, e.code, e.message] }`);
  assert.deepEqual(output, [true, 'file_missing', 'file_missing: there is no file x']);
});

test('a plugin cannot make up the failure of an effect', async () => {
  const forged = `throw Object.assign(new Error('file_missing: there is no file x'), { code: 'file_missing' })`;
  assert.equal((await run(forged)).error.code, 'plugin_error');
  assert.equal((await run(`host.read('x')`)).error.code, 'file_missing');
});

test('an argument of the wrong type never reaches the broker', async () => {
  const files = new Map();
  const { error } = await run(`host.write('a', { not: 'text' })`, {}, { perform: workspace(files) });
  assert.equal(error.message, 'TypeError: the text given to host.write must be a string (line 2)');
  assert.equal(files.size, 0);
});

test('no output is null, and promises are awaited', async () => {
  assert.equal((await run('')).output, null);
  assert.equal((await run('await null; return Promise.resolve(7)')).output, 7);
});

for (const [body, message] of [
  [`throw new Error('no')`, 'no'],
  [`throw 'no'`, 'no'],
  [`throw { why: 1 }`, '{"why":1}'],
  [`throw new Error()`, 'the plugin gave no reason'],
  [`null.x`, "TypeError: cannot read property 'x' of null (line 2)"],
  [`await new Promise(() => {})`, 'the plugin waits for a promise that never settles'],
  [`await import('node:fs')`, "ReferenceError: could not load module 'node:fs'"],
  [`const a = []; a.push(a); return a`, 'TypeError: circular reference'],
]) {
  test(`${body} is the plugin's error`, async () => {
    const { error } = await run(body);
    assert.deepEqual([error.code, error.message], ['plugin_error', message]);
  });
}

test('there is no ambient API', async () => {
  const names = ['JSON', 'process', 'require', 'fetch', 'console', 'setTimeout', 'std', 'os', 'host', 'WebAssembly'];
  assert.deepEqual((await run('return input.filter((name) => name in globalThis)', names)).output, ['JSON']);
});

test('fuel stops work inside built-in functions and chains of promises', async () => {
  const options = { limits: { fuel: 20_000_000 } };
  const backtrack = `return /(a+)+$/.test('a'.repeat(input) + 'b')`;
  assert.equal((await run(backtrack, 3, options)).output, false);
  assert.equal((await run(backtrack, 60, options)).error.code, 'fuel_exhausted');
  assert.equal((await run('for (;;) await null', {}, options)).error.code, 'fuel_exhausted');
});

test('a plugin that catches a failed allocation does nothing more', async () => {
  const body = `try { new ArrayBuffer(input * 2 ** 20) } catch {} host.write('after', '')`;
  const files = new Map();
  assert.equal((await run(body, 200, { perform: workspace(files) })).error.code, 'memory_exhausted');
  assert.equal(files.size, 0);
  await run(body, 100, { perform: workspace(files) });
  assert.equal(files.size, 1);
});

test("a limit below the engine's own need says so", async () => {
  assert.match((await run('', {}, { limits: { memory_mib: 15 } })).error.message, /at least 16 MiB/);
  assert.equal((await run('', {}, { limits: { memory_mib: 16 } })).output, null);
});

test('deep recursion overflows at the same depth however warm the engine is', async () => {
  const subject = script('let depth = 0; const f = () => { depth++; f(); }; try { f() } catch { return depth }');
  const first = await subject.invoke('run');
  assert.ok(first.output > 3000);
  for (let call = 0; call < 10; call++) assert.deepEqual(await subject.invoke('run'), first);
});

test('deeply nested JSON fails alone', async () => {
  const subject = script(`JSON.parse('['.repeat(input) + ']'.repeat(input))`);
  assert.equal((await subject.invoke('run', 1_000_000)).error.code, 'plugin_trapped');
  assert.equal((await subject.invoke('run', 100)).output, null);
});

test('a module that cannot load is invalid, with the cause', async () => {
  await refused('export function describe() {}\n\nlet 1', /SyntaxError.*line 3/);
  await refused('export function describe() {}', /does not export a function named invoke/);
  await refused('export const describe = {}, invoke = () => {}', /does not export a function named describe/);
  await refused(`import fs from 'node:fs'`, /imports node:fs/);
  await refused('module.exports = {}', /'module' is not defined \(line 1\)/);
  await refused('await new Promise(() => {})', /never settles/);
  await refused(Buffer.from('\ufeffexport {}', 'utf16le'), /UTF-8/);
});

test('a byte order mark, a shebang, CRLF and top-level await all load', async () => {
  const source =
    '\ufeff#!/usr/bin/env node\r\nconst n = await 5;\r\nexport const describe = () => n, invoke = describe;\r\n';
  assert.equal((await plugin('javascript', source).describe()).output, 5);
});

test('the plugin in the manual runs', async () => {
  const manual = readFileSync(new URL('../../docs/guides/writing-a-plugin.md', import.meta.url), 'utf8');
  const notes = plugin('javascript', /```js\n(.*?)```/s.exec(manual)[1]);
  const perform = workspace();
  await notes.invoke('notes.add', { name: 'a', text: 'b' }, { perform });
  assert.deepEqual((await notes.invoke('notes.list', {}, { perform })).output, ['notes/a']);
});
