import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { canonical, same } from '../../dist/schemas/json.js';

test('two values are the same exactly when their canonical texts are', () => {
  const key = fc.constantFrom('a', '0', 'length', '__proto__', 'constructor');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 0, '0', ''),
      fc.array(tie('value'), { maxLength: 2 }),
      fc
        .array(fc.tuple(key, fc.option(tie('value'), { nil: undefined, freq: 3 })), { maxLength: 2 })
        .map(Object.fromEntries),
    ),
  }));
  const values = fc.sample(value, { seed: 1, numRuns: 400 });
  const texts = values.map(canonical);
  for (const [left, a] of values.entries())
    for (const [right, b] of values.entries())
      if (same(a, structuredClone(b)) !== (texts[left] === texts[right]))
        assert.fail(`${texts[left]} and ${texts[right]}`);
  assert.ok(same([NaN], [NaN]));
  assert.ok(new Set(texts).size > 100);
});
