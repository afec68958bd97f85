import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { test } from 'node:test';
import { CatFile } from '../../dist/adapters/git/cat-file.js';
import { newRepo } from './repo.js';
import { atEnd } from '../support/story.js';

test('reads that are asked together each get their own answer, whatever comes before them', async (t) => {
  const repo = newRepo(t);
  const files = { empty: '', lines: '\n\na missing\n', long: 'x'.repeat(300_000), short: 'y' };
  repo.commit(files);
  let started = 0;
  const objects = new CatFile((args) => (started++, spawn('git', ['-C', repo.dir, ...args])));
  atEnd(t, () => objects.close());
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

test('a read for which git could not be started holds up no later one', async (t) => {
  const repo = newRepo(t);
  repo.commit({ long: 'xxx', short: 'y' });
  let starts = 0;
  const objects = new CatFile((args) =>
    starts++ === 0 ? assert.fail('no descriptors') : spawn('git', ['-C', repo.dir, ...args]),
  );
  atEnd(t, () => objects.close());
  await assert.rejects(objects.read('HEAD:long', 1), /no descriptors/);
  assert.equal(String(await objects.read('HEAD:short', 1)), 'y');
});
