import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { test } from 'node:test';
import { CatFile } from '../../dist/adapters/git/cat-file.js';
import { newRepo } from './repo.js';

test('reads that are asked together each get their own answer, whatever comes before them', async (t) => {
  const repo = newRepo(t);
  const files = { empty: '', lines: '\n\na missing\n', long: 'x'.repeat(300_000), short: 'y' };
  repo.commit(files);
  let started = 0;
  const objects = new CatFile((args) => (started++, spawn('git', ['-C', repo.dir, ...args])));
  t.after(() => objects.close());
  const read = (names, maxBytes) =>
    Promise.all(names.map((name) => objects.read(`HEAD:${name}`, maxBytes).then(String)));
  const names = ['short', 'long', 'absent', 'empty', 'lines', 'a\nb', 'long', 'short'];

  assert.deepEqual(
    await read(names, 300_000),
    names.map((name) => files[name] ?? 'missing'),
  );
  assert.equal(started, 1);
  assert.deepEqual(
    await read(names, 299_999),
    names.map((name) => (name === 'long' ? 'too_large' : (files[name] ?? 'missing'))),
  );
});
