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
    const clients = Array.from({ length: 8 }, open);
    let took_ms = 0;
    const timedReplace = async (version) => {
      const landing = replace(version);
      const began = performance.now();
      digests.push(await landing);
      took_ms = performance.now() - began;
    };
    // The calls are spread over as long as the last replacement took. At a fixed rate, they would starve a slow machine.
    const callDuring = async (client, index) => {
      await sleep((took_ms * index) / clients.length);
      records.push(await client.invoke('a.version'));
    };
    for (let version = 1; version <= 200; version++)
      await Promise.all([timedReplace(version), ...clients.map(callDuring)]);
    assert.equal(records.length, 8 * 200);
    for (const { state, output, sha256, generation } of records)
      assert.deepEqual([state, sha256, generation], ['succeeded', digests[output], Number(output) + 1]);
    assert.ok(new Set(records.map(({ output }) => output)).size > 100, 'the calls were spread over the replacements');
  },
);
