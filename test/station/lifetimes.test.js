// Generations, leases and the queue.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';
import { withLimits } from '../support/limits.js';
import { patient, pausedCall } from '../support/paused.js';
import { eventually, story } from '../support/story.js';

const cold = (repo) => patient(repo).contract('standard', ['judge'], { install_strategy: 'cold-replace' });

test('hot-replace: the old generation is unloaded when its last call ends, and loads again on demand', async (t) => {
  const { repo, station, first } = await story(t, patient);
  const unload = t.mock.method(station.owner.station.runtimes.javascript, 'unload');
  const unloaded = () => unload.mock.calls.map((call) => call.arguments[0]);
  const { ended, go } = await pausedCall(station, []);
  repo.manifest('a', '2');
  await station.land();
  assert.deepEqual([await station.answer('a.version'), unloaded()], ['2', []]);
  go();
  assert.equal((await ended).generation, 1);
  await eventually(() => unloaded().length > 0);
  assert.deepEqual(unloaded(), [first.of('a').sha256]);

  repo.revert();
  await station.reconcile();
  await station.stop();
  assert.equal(await station.answer('a.version'), '1');
});

test('cold-replace: new calls queue until the old generation has drained, then take the new one', async (t) => {
  const { repo, station } = await story(t, (root) => cold(root).plugin('b'));
  const { ended, go } = await pausedCall(station, []);
  repo.manifest('a', '2');
  const pass = station.land();
  await eventually(() => station.owner.station.leases.pause('a') !== undefined);
  const queued = station.call('a.version');
  const cancel = new AbortController();
  const impatient = station.answer('a.version', {}, { signal: cancel.signal });
  assert.equal(await station.answer('b.version'), '1', 'other plugins do not wait');
  cancel.abort();
  assert.equal(await impatient, 'cancelled');
  assert.equal(station.owner.station.registry.serving('a').generation, 1);

  go();
  const [old, next] = [await ended, await queued];
  assert.deepEqual([old.state, old.generation, next.output, (await pass).brief[0]], ['succeeded', 1, '2', 'a ready 2']);
  assert.ok(old.ended_at <= next.started_at);
});

test('cold-replace: when the smoke test fails, queued calls go to the old generation', async (t) => {
  const { repo, station } = await story(t, cold);
  const { go } = await pausedCall(station, []);
  repo.manifest('a', '2', { smoke: { command: 'a.do', input: [['throw', 'no']] } });
  const pass = station.land();
  await eventually(() => station.owner.station.leases.pause('a') !== undefined);
  const queued = station.answer('a.version');
  go();
  assert.deepEqual([(await pass).brief, await queued], [['a rejected 1'], '1']);
});

test('cold-replace: a suspension lets the queued calls go to the old generation, while its call still runs', async (t) => {
  withLimits(t, { drain_check_ms: 10 });
  const { repo, station } = await story(t, cold);
  const { ended, go } = await pausedCall(station, []);
  repo.manifest('a', '2');
  const pass = station.land();
  await eventually(() => station.owner.station.leases.pause('a') !== undefined);
  const queued = station.answer('a.version');
  await station.ask('suspend', { why: null });
  assert.deepEqual([await queued, (await pass).of('a').problem.code], ['1', 'suspended']);
  go();
  assert.equal((await ended).state, 'succeeded');
  await station.ask('resume', { why: null });
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2']);
});

test('a full queue refuses the next call by name, and takes calls again once it has room', async (t) => {
  const { station } = await story(t, cold);
  const capacity = LIMITS.lane_capacity.live + LIMITS.queued_calls;
  const calls = await station.owner.station.leases.paused(['a'], async () => {
    const waiting = Array.from({ length: capacity }, () => station.answer('a.version'));
    assert.equal(await station.answer('a.version'), 'queue_full');
    return waiting;
  });
  assert.deepEqual(new Set(await Promise.all(calls)), new Set(['1']));
  assert.equal(await station.answer('a.version'), '1');
});
