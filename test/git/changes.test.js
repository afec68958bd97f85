import assert from 'node:assert/strict';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { newRepo } from './repo.js';
import { withLimits } from '../support/limits.js';

test('lists the changed paths as git does, from the top of the repository', async (t) => {
  const repo = newRepo(t);
  const from = repo.commit({ same: '1', mode: '1', swap: '1', 'gone/deep/a': '1', 'stage/a': '1', 'stage/b': '1' });
  chmodSync(join(repo.dir, 'mode'), 0o755);
  for (const path of ['swap', 'gone']) rmSync(join(repo.dir, path), { recursive: true });
  const to = repo.commit({ 'swap/é': '1', 'stage/a': '2' });
  const source = repo.source({ path: 'stage' });
  await source.fetch();
  const expected = repo.git('-c', 'core.quotePath=false', 'diff', '--name-only', '--no-renames', from, to).split('\n');
  assert.equal(expected.length, 5);
  assert.deepEqual(await source.changes(from, to), expected);
  assert.deepEqual(await source.changes(to, from), expected);
  assert.deepEqual(await source.changes(to, to), []);
  withLimits(t, { git_list_entries: 4 });
  await assert.rejects(source.changes(from, to), { code: 'tree_invalid' });
});
