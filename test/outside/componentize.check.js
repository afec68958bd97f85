// A component that another project's compiler has built.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { built } from '../runtimes/built.js';
import { plugin, workspace } from '../runtimes/driver.js';

test('word-count, built with jco componentize and so with WASI, runs under the default limits', async (t) => {
  const flags = ['--wit', 'schemas/wit', '-o'];
  const jco = 'node_modules/@bytecodealliance/jco/dist/jco.js';
  const words = plugin(
    'wasm-component',
    await built(t, jco, 'componentize', 'examples/plugins/word-count/plugin.ts', ...flags),
  );
  const perform = workspace(new Map([['a.txt', 'one two\nthree']]));
  const count = (input) => words.invoke('words.count', input, { perform });

  assert.equal((await words.describe()).output.commands[0].name, 'words.count');
  const first = await count({ path: 'a.txt' });
  assert.deepEqual(first.output, { words: 3 });
  assert.deepEqual(await count({ path: 'a.txt' }), first);
  assert.equal((await count({ path: 'b.txt' })).error.code, 'file_missing');
  assert.equal((await count({})).error.message, 'the input needs text or path');
  assert.match((await count(null)).error.message, /crashed.*its output ended:.*abort/s);
});
