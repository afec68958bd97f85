// The filters on calls use indexes, and must give what a plain reading of every record gives.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { usageOf } from '../../dist/host/serve/ui/queries/usage.js';
import { CALL_STATES } from '../../dist/schemas/call-states.js';
import { CallLog } from '../../dist/station/invoke/call-log.js';
import { Store } from '../../dist/station/store/store.js';
import { withLimits } from '../support/limits.js';

const time = fc.integer({ min: 0, max: 9 }).map((second) => new Date(second * 1000).toISOString());
const fields = {
  plugin: fc.constantFrom('a', 'b', 'gate'),
  state: fc.constantFrom(...CALL_STATES),
  caller: fc.constantFrom('user:ada', 'token:ada', 'run:ada', 'cli:root', 'health'),
};
const idOf = fc.integer({ min: 0, max: 30 }).map((index) => `call-${index}`);
/** Times are in no order, as after the clock was set, and a parent may be missing. */
const calls = fc.array(fc.record({ ...fields, started_at: time, parent: fc.option(idOf, { freq: 2 }) }), {
  maxLength: 25,
  size: 'max',
});
const sometimes = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 2 }, arbitrary);
const filters = fc.record({
  plugin: sometimes(fields.plugin),
  state: sometimes(fields.state),
  caller: sometimes(fc.oneof(fields.caller, fc.constant('ada'))),
  own: sometimes(fields.caller),
  since: sometimes(time),
  until: sometimes(time),
});

function storeWith(rows) {
  const store = Store.inMemory();
  const fixed = { command: 'c', generation: 1, sha256: '', allocation: '', config_commit: '', input: 'null' };
  rows.forEach((row, index) => store.insert('invocations', { ...fixed, id: `call-${index}`, ...row }));
  return store;
}

test('every filter gives the calls that a plain reading gives, in pages too', () => {
  let found = 0;
  fc.assert(
    fc.property(calls, filters, (given, filter) => {
      const rows = given.map((row, index) => ({ ...row, id: `call-${index}` }));
      const { caller, own, plugin, state, since = '', until = ':' } = filter;
      const expected = rows
        .filter((row) => !rows.some(({ id }) => id === row.parent))
        .filter((row) => !caller || [row.caller, row.caller.split(':')[1]].includes(caller))
        .filter((row) => !own || (row.caller === own && !row.parent))
        .filter((row) => !plugin || rows.some((one) => (one === row || one.parent === row.id) && one.plugin === plugin))
        .filter((row) => row.state === (state ?? row.state) && row.started_at >= since && row.started_at < until)
        .map(({ id }) => id);
      const log = new CallLog(storeWith(rows));
      const first = log.latest(filter, 2).map(({ id }) => id);
      const rest = first.length > 0 ? log.latest({ ...filter, before: first.at(-1) }, 99).map(({ id }) => id) : [];
      assert.deepEqual([...first, ...rest].reverse(), expected);
      assert.deepEqual(
        log.following(filter, 0, 99).map(({ id }) => id),
        expected,
      );
      found += expected.length;
    }),
    { seed: 18, numRuns: 400 },
  );
  assert.ok(found > 200);
});

test("a plugin's usage is read from its latest calls", (t) => {
  withLimits(t, { ui_usage_calls: 2 });
  const call = (started_at, parent, plugin = 'a') => ({
    plugin,
    state: 'succeeded',
    caller: 'cli:root',
    started_at,
    parent,
  });
  const store = storeWith([call('1', null), call('2', 'x'), call('3', null), call('4', null, 'b')]);
  const { since, commands } = usageOf(store, 'a');
  assert.deepEqual([since, commands[0].calls], ['2', 2]);
});
