import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { oidOf } from '../../dist/adapters/git/objects.js';
import { Repository } from '../../dist/adapters/git/repository.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { scratch } from '../support/story.js';

test('a write that fails has ended, so nothing writes to a repository that is then replaced', async (t) => {
  const repository = new Repository(join(scratch(t), 'mirror'));
  await repository.clear();
  const blobs = Array.from({ length: LIMITS.git_packed_from }, (_, n) => ({
    type: 'blob',
    bytes: Buffer.from(`${n}`),
  }));
  const tree = { type: 'tree', bytes: Buffer.alloc(0) };
  // The tree's write fails at once, since a file is where its folder belongs. Git packs the blobs meanwhile.
  writeFileSync(join(repository.gitdir, 'objects', oidOf(tree).slice(0, 2)), '');
  await assert.rejects(repository.write([...blobs, tree]), /cannot write the git mirror/);
  assert.equal([...repository.packFiles().keys()].filter((path) => path.endsWith('.idx')).length, 1);
});
