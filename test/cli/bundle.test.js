// The other tests start the commands in a quicker way. These start the program that users get.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MAIN } from '../support/cli.js';
import { scratch } from '../support/story.js';

const BUNDLE = join(MAIN, '../../../cli');
const node = (...words) => spawnSync(process.execPath, words, { env: {}, encoding: 'utf8', cwd: BUNDLE });

/** What V8 made of the bytecode of each script that `station --help` loads. */
function bytecodeUse(t, prelude = '') {
  const spy = join(scratch(t), 'spy.cjs');
  writeFileSync(
    spy,
    `${prelude}; const vm = require('node:vm');
    vm.Script = class extends vm.Script {
      constructor(...words) { super(...words); console.error({ false: 'taken', true: 'refused' }[this.cachedDataRejected] ?? 'none'); }
    };`,
  );
  const { stdout, stderr } = node('--require', spy, MAIN, '--help');
  assert.match(stdout, /^Usage: station/);
  return [...new Set(stderr.trim().split('\n'))];
}

test('the program runs from its bytecode, and from its source under a Node for which it was not built', (t) => {
  assert.deepEqual(bytecodeUse(t), ['taken']);
  assert.deepEqual(bytecodeUse(t, `Object.defineProperty(process, 'version', { value: 'v99.0.0' })`), ['none']);
  assert.deepEqual(bytecodeUse(t, `require('node:v8').setFlagsFromString('--no-opt')`), ['refused']);
});

test('the bundle needs no package that early versions of Node 22 cannot require', () => {
  const code = readdirSync(BUNDLE)
    .filter((name) => name.endsWith('.js'))
    .map((name) => readFileSync(join(BUNDLE, name), 'utf8').replaceAll('\\\n', ''));
  const names = new Set(
    code.flatMap((text) => [...text.matchAll(/\brequire\(\s*"([^.][^"]*)"\s*\)/g)].map(([, name]) => name)),
  );
  assert.ok(names.has('pino'));
  const requireAll = (all) =>
    node('--no-experimental-require-module', '-e', `${JSON.stringify(all)}.forEach((name) => require(name))`);
  assert.equal(requireAll([...names]).stderr, '');
  assert.match(requireAll(['jose']).stderr, /ERR_REQUIRE_ESM/);
});

test('the program loads no package from node_modules before a command asks for it', (t) => {
  const spy = join(scratch(t), 'spy.cjs');
  writeFileSync(spy, `process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));`);
  const loaded = (...words) => node('--require', spy, MAIN, ...words).stderr;
  assert.doesNotMatch(loaded('--help'), /node_modules/);
  assert.match(loaded('log', '--home', scratch(t)), /node_modules\/diff\//);
});

test('a command that is left waiting for nothing fails', (t) => {
  const stall = join(scratch(t), 'stall.cjs');
  // No script that a command imports on demand ever arrives.
  writeFileSync(
    stall,
    `const { then } = Promise.prototype;
    Promise.prototype.then = function (next, ...rest) { return /require/.test(next) ? new Promise(() => {}) : then.call(this, next, ...rest); };`,
  );
  const words = [MAIN, 'status', '--home', scratch(t)];
  assert.match(node(...words).stderr, /not_following/);
  const { status, stderr } = node('--require', stall, ...words);
  assert.match(stderr, /the command stopped before its end/);
  assert.notEqual(status, 0);
});
