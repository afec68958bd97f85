import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { sha256 } from '../../dist/schemas/digest.js';
import { EXAMPLE } from './components.js';
import { plugin, workspace } from './driver.js';

const scratch = mkdtempSync(join(tmpdir(), 'station-examples-'));
after(() => rmSync(scratch, { recursive: true }));

/** Runs a script of the repository, whose last argument is the file that it writes. */
async function build(...args) {
  const built = join(scratch, 'built.wasm');
  await promisify(execFile)(process.execPath, [...args, built], { cwd: new URL('../..', import.meta.url) });
  return readFileSync(built);
}

test('workspace-report rebuilds to the committed bytes', async () => {
  assert.equal(sha256(await build('examples/plugins/workspace-report/build.js')), sha256(EXAMPLE));
});

test('word-count, built with jco componentize and so with WASI, runs under the default limits', async () => {
  const flags = ['--wit', 'schemas/wit', '-o'];
  const jco = 'node_modules/@bytecodealliance/jco/dist/jco.js';
  const words = plugin(
    'wasm-component',
    await build(jco, 'componentize', 'examples/plugins/word-count/plugin.ts', ...flags),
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
