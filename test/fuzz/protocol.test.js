import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { outputLines, parseMessage } from '../../dist/adapters/runtimes/native/protocol.js';
import { StationError } from '../../dist/schemas/errors.js';
import { capped } from './capped.js';
import { edits, mutated } from './mutations.js';

const json = fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' });
const message = fc.oneof(
  fc.record({ output: json }),
  fc.record({ error: fc.string({ unit: 'binary' }) }),
  fc.record({ call: fc.record({ service: fc.string(), request: json }) }),
);
const printed = (values) => Buffer.from(values.map((value) => JSON.stringify(value)).join('\n'));
const nearMiss = fc.dictionary(fc.constantFrom('output', 'error', 'call', '__proto__', '0'), json, { maxKeys: 2 });
const anyBytes = fc.oneof(
  fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes)),
  fc.array(fc.oneof(json, nearMiss), { maxLength: 4 }).map(printed),
  fc.tuple(fc.array(message, { maxLength: 4 }).map(printed), edits).map((drawn) => mutated(...drawn)),
);
const cuts = fc.array(fc.nat(300), { maxLength: 30 });

/** Each line's message, or the code of its error. */
async function heard(bytes, places) {
  const ends = places.toSorted((a, b) => a - b);
  const found = [];
  for await (const line of outputLines([0, ...ends].map((start, index) => bytes.subarray(start, ends[index])))) {
    try {
      found.push(parseMessage(line));
    } catch (error) {
      assert.ok(error instanceof StationError, error.stack);
      found.push(error.code);
    }
  }
  return found;
}

capped(import.meta.url, () => {
  test('any bytes give the same messages and coded errors, wherever they are cut', async () => {
    const kinds = new Set();
    const property = fc.asyncProperty(anyBytes, cuts, async (bytes, places) => {
      const found = await heard(bytes, places);
      assert.deepEqual(found, await heard(bytes, []));
      for (const one of found) kinds.add(typeof one === 'string' ? one : Object.keys(one).join());
      for (const { output, request } of found) JSON.parse(output ?? request ?? 'null');
    });
    await fc.assert(property, { seed: 1, numRuns: 1500 });
    assert.deepEqual(kinds, new Set(['output', 'error', 'service,request', 'output_invalid']));
  });

  test('well-formed messages arrive as they were printed', async () => {
    const expected = ({ output, error, call }) => {
      if (call) return { service: call.service, request: JSON.stringify(call.request) };
      return error === undefined ? { output: JSON.stringify(output) } : { error };
    };
    const property = fc.asyncProperty(fc.array(message, { maxLength: 4 }), cuts, async (messages, places) => {
      assert.deepEqual(await heard(printed(messages), places), messages.map(expected));
    });
    await fc.assert(property, { seed: 2, numRuns: 300 });
  });

  test('the longest lines that cost most to read are refused by code', async () => {
    const half = 2 * 2 ** 20 - 8;
    for (const line of ['['.repeat(half) + ']'.repeat(half), `"${'x'.repeat(2 * half)}"`, `[${'0,'.repeat(half)}0]`])
      assert.deepEqual(await heard(Buffer.from(line), []), ['output_invalid']);
  });
});
