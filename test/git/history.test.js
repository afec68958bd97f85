import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { commitsSince, findCommit } from '../../dist/adapters/git/history.js';
import { memo } from '../../dist/adapters/git/memo.js';
import { newRepo } from './repo.js';
import { withLimits } from '../support/limits.js';

function reader(parentsOf) {
  const asked = new Set();
  const read = async (oid) => {
    asked.add(oid);
    return { oid, parents: parentsOf[oid] };
  };
  return { read, asked };
}

const oids = (commits) => commits?.map(({ oid }) => oid);

test('since agrees with its definition on any history', async () => {
  const histories = fc.array(fc.array(fc.nat(5), { maxLength: 3 }), { minLength: 1, maxLength: 40, size: 'max' });
  const property = fc.asyncProperty(histories, fc.nat(), async (steps, pick) => {
    const parentsOf = {};
    const ancestors = {};
    steps.forEach((backs, n) => {
      const parents = [...new Set(backs.filter((back) => back < n).map((back) => `c${n - 1 - back}`))];
      parentsOf[`c${n}`] = parents;
      ancestors[`c${n}`] = new Set(parents.flatMap((parent) => [parent, ...ancestors[parent]]));
    });
    const [base, head] = [`c${pick % steps.length}`, `c${steps.length - 1}`];
    const line = [];
    for (let oid = head; ancestors[oid]?.has(base); oid = parentsOf[oid][0]) line.unshift(oid);
    const expected = base === head || line.length > 0 ? line : undefined;
    assert.deepEqual(oids(await commitsSince(reader(parentsOf).read, base, head)), expected);
  });
  await fc.assert(property, { seed: 2, numRuns: 2000 });
});

test('since reads back only as far as the lines forked', async () => {
  const long = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`c${n}`, n ? [`c${n - 1}`] : []]));
  for (const [added, expected, most] of [
    [{ a: ['c9999'], head: ['a'] }, ['a', 'head'], 2],
    [{ side: ['c5'], merge: ['c9999', 'side'], head: ['merge'] }, ['merge', 'head'], 2],
    [{ local: ['c9980'], merge: ['local', 'c9999'], head: ['merge'] }, ['merge', 'head'], 50],
  ]) {
    const { read, asked } = reader(Object.assign({}, long, added));
    assert.deepEqual(oids(await commitsSince(read, 'c9999', 'head')), expected);
    assert.ok(asked.size <= most, `read ${asked.size} commits`);
  }
});

test('a base behind the second parent of a real merge is an ancestor', async (t) => {
  const repo = newRepo(t);
  const root = repo.commit();
  const base = repo.commit({ a: 'one' });
  repo.git('reset', '--hard', root);
  repo.commit({ b: 'two' });
  repo.git('merge', '--no-edit', base);
  const source = repo.source();
  const head = await source.fetch();
  assert.deepEqual(oids(await source.since(base, head)), [head]);
  assert.equal((await source.find(base, head)).oid, base);
});

test('a prefix must name exactly one commit', async () => {
  const { read } = reader({ abcd1: ['abcd2'], abcd2: [] });
  assert.equal((await findCommit(read, 'abcd', 'abcd2')).oid, 'abcd2');
  assert.equal(await findCommit(read, 'abcd', 'abcd1'), undefined);
  assert.equal(await findCommit(read, '', 'abcd2'), undefined);
});

test('a memo drops what was used longest ago, and keeps no failure', async (t) => {
  withLimits(t, { git_cache_entries: 2 });
  const remember = memo(() => 0);
  const computed = [];
  for (const key of 'abacab') await remember(key, async () => computed.push(key));
  assert.deepEqual(computed, ['a', 'b', 'c', 'b']);
  await assert.rejects(remember('d', () => Promise.reject(new Error('down'))));
  assert.equal(await remember('d', async () => 'up'), 'up');
});
