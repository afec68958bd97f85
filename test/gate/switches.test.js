import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Switches } from '../../dist/reconciler/gate/switches.js';
import { Store } from '../../dist/station/store/store.js';
import { withLimits } from '../support/limits.js';

/** Runs the switches `a` and `b`, and gives each that was made with its head. `during` acts in the first dry run. */
async function made(t, during) {
  withLimits(t, { batch_ms: Infinity });
  const switches = new Switches(Store.inMemory());
  const world = { head: 1, stops: { a: new AbortController(), b: new AbortController() } };
  const log = [];
  let dryRuns = 0;
  const start = ([name, { signal }]) =>
    switches.run(
      {
        signal,
        currentRound: async (commit = world.head) => ({ head: { commit }, isCurrent: () => commit === world.head }),
        needsDryRun: () => false,
        dryRun: async () => (dryRuns++ === 0 && during(world), new Map()),
        make: ({ commit }) => void log.push(`${name}@${commit}`),
      },
      true,
    );
  await Promise.allSettled(Object.entries(world.stops).map(start));
  return log;
}

test('what happens during a dry run is heeded before any switch', async (t) => {
  assert.deepEqual(await made(t, () => {}), ['a@1', 'b@1']);
  assert.deepEqual(await made(t, (world) => world.head++), ['a@2', 'b@2']);
  assert.deepEqual(await made(t, ({ stops }) => stops.a.abort()), ['b@1']);
  assert.deepEqual(await made(t, ({ stops }) => stops.b.abort()), ['a@1']);
});
