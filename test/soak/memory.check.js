import assert from 'node:assert/strict';
import { test } from 'node:test';
import { churn } from '../support/churn.js';

const MIB = 2 ** 20;

test('memory is flat over 1,000 replacements', async (t) => {
  // Padded, so that a generation that stayed loaded would show.
  const { open, replace } = await churn(t, 100_000);
  const client = open();
  const samples = [];
  for (let version = 1; version <= 1000; version++) {
    await replace(version);
    assert.equal(await client.call('a.version'), String(version));
    if (version % 10 > 0) continue;
    globalThis.gc();
    samples.push(process.memoryUsage());
  }
  // Caches fill and empty, and workers collect their garbage late, so compare the low points.
  const floor = (key, fifth) =>
    Math.round(Math.min(...samples.slice(fifth * 20, fifth * 20 + 20).map((sample) => sample[key])) / MIB);
  for (const key of ['rss', 'heapUsed', 'external'])
    t.diagnostic(`${key}, MiB, by 200s: ${[0, 1, 2, 3, 4].map((fifth) => floor(key, fifth)).join(' ')}`);
  // Keeping each generation would add 60 MiB of source alone between these two.
  assert.ok(floor('rss', 4) - floor('rss', 1) < 40);
  assert.ok(floor('heapUsed', 4) - floor('heapUsed', 1) < 10);
});
