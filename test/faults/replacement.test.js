import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { churn } from '../support/churn.js';

test(
  '8 clients call throughout 200 replacements: none fails, and each record names the digest that answered',
  { timeout: 600_000 },
  async (t) => {
    const { open, replace, first } = await churn(t);
    const digests = [first];
    const records = [];
    const clients = Array.from({ length: 8 }, async () => {
      const client = open();
      while (digests.length <= 200)
        records.push(...(await Promise.all([client.invoke('a.version'), sleep(100)])).slice(0, 1));
    });
    try {
      for (let version = 1; version <= 200; version++) digests.push(await replace(version));
    } finally {
      digests.length = 201;
      await Promise.all(clients);
    }
    for (const { state, output, sha256, generation } of records)
      assert.deepEqual([state, sha256, generation], ['succeeded', digests[output], Number(output) + 1]);
    assert.ok(new Set(records.map(({ output }) => output)).size > 100, 'the calls were spread over the replacements');
    t.diagnostic(`${records.length} calls`);
  },
);
