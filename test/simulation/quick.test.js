import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Registry } from '../../dist/station/registry/registry.js';
import { play } from './history.js';

/** Each of these has failed once. */
const KEPT = [77, 85, 107, 812, 1123, 1978, 5396, 5467, 6879, 9662];

test('seeds that have failed before pass', async () => {
  for (const seed of KEPT) await assert.doesNotReject(play(seed));
});

async function playSome() {
  for (let seed = 1; seed <= 60; seed++) await play(seed);
}

test('sixty random histories keep every invariant', () => assert.doesNotReject(playSome()));

test('the model notices a station that takes nothing away, or switches only part of a proposal', async (t) => {
  const blind = t.mock.method(Registry.prototype, 'grantsInUse', () => []);
  await assert.rejects(playSome(), /runs without a grant|which git does not give/);
  blind.mock.restore();
  const whole = Reflect.get(Registry.prototype, 'switch');
  t.mock.method(Registry.prototype, 'switch', function (moves, commit) {
    whole.call(this, moves.slice(0, 1), commit);
  });
  await assert.rejects(playSome(), /half applied|deep-equal|strictly equal/);
});
