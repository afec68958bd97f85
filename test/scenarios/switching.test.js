// R8. Switches that are ready together share a transaction, and each is still decided on the station as it then is.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Switches } from '../../dist/reconciler/gate/switches.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { Registry } from '../../dist/station/registry/registry.js';
import { environment } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { eventually, story } from '../support/story.js';

const IDS = ['a', 'b', 'c'];
const three = (repo) => IDS.forEach((id) => repo.plugin(id));

/** Holds switches back until there are `count`. The list that it gives gets the plugins of each transaction that switches any. */
function readyTogether(t, { owner }, count) {
  withLimits(t, { batch_ms: Infinity, switch_gap_ms: 0 });
  const { store, registry } = owner.station;
  const [run, transact, move] = [Reflect.get(Switches.prototype, 'run'), store.unsyncedTransaction, registry.switch];
  const held = [];
  t.mock.method(Switches.prototype, 'run', async function (...given) {
    await new Promise((release) => held.push(release) >= count && held.forEach((one) => one()));
    return run.apply(this, given);
  });
  const transactions = [];
  let plugins = [];
  t.mock.method(registry, 'switch', (moves, commit) => {
    plugins.push(...moves.map(({ plugin }) => plugin));
    move.call(registry, moves, commit);
  });
  t.mock.method(store, 'unsyncedTransaction', (work) => {
    plugins = [];
    transact.call(store, work);
    if (plugins.length > 0) transactions.push(plugins.toSorted().join(' '));
  });
  return transactions;
}

test('proposals that are ready together land in one transaction, without the one that was rejected', async (t) => {
  const { repo, station } = await story(t, three);
  const transactions = readyTogether(t, station, 2);
  for (const [id, version] of Object.entries({ a: '2', b: '2-bad', c: '2' })) repo.manifest(id, version).commit();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b rejected 1', 'c ready 2']);
  assert.deepEqual(transactions, ['a c']);
});

test('a proposal that an environment selects joins no other transaction, since it needs a dry run', async (t) => {
  const { repo, station } = await story(t, (root) => (three(root), environment(root, IDS)));
  const transactions = readyTogether(t, station, 3);
  for (const id of IDS) repo.manifest(id, '2').commit();
  assert.equal((await station.reconcile()).state, 'ready');
  assert.deepEqual(transactions.toSorted(), IDS);
});

test('nor does a change to an environment, so each is checked against the switches before it', async (t) => {
  const { repo, station } = await story(t, three);
  const transactions = readyTogether(t, station, 3);
  for (const id of IDS)
    repo
      .manifest(id, '2')
      .document(`environments/${id}.yaml`, 'Environment', { id, plugins: [id] })
      .commit();
  assert.equal((await station.reconcile()).state, 'ready');
  assert.deepEqual(transactions.toSorted(), IDS);
});

test('a transaction takes no further switch once it has lasted its time', async (t) => {
  const { repo, station } = await story(t, three);
  const transactions = readyTogether(t, station, 3);
  LIMITS.batch_ms = 0;
  for (const id of IDS) repo.manifest(id, '2').commit();
  assert.equal((await station.reconcile()).state, 'ready');
  assert.deepEqual(transactions.toSorted(), IDS);
});

test('a shared transaction that fails lands nothing, and the next pass lands all', async (t) => {
  const { repo, station } = await story(t, three);
  readyTogether(t, station, 3);
  const install = Reflect.get(Registry.prototype, 'install');
  let installs = 0;
  t.mock.method(Registry.prototype, 'install', function (...given) {
    if (++installs >= 3) throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    return install.apply(this, given);
  });
  for (const id of IDS) repo.manifest(id, '2').commit();
  const failed = await station.reconcile();
  assert.deepEqual([failed.codes, failed.plugins.map(({ version }) => version)], [['storage_failed'], ['1', '1', '1']]);
  assert.equal(failed.changes.filter(({ outcome }) => outcome === 'applied').length, 0);
  // A proposal that tries again must not route to the generation that was rolled back.
  assert.deepEqual(
    station.owner.station.registry.switch.mock.calls.flatMap(({ error }) => error ?? []),
    [],
  );
  t.mock.restoreAll();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b ready 2', 'c ready 2']);
});

/** A pass in which `a` has landed, and the others are verified and wait for their switch, though only one runs at a time. */
async function waiting(t) {
  const { repo, station } = await story(t, (root) => (three(root), root.plugin('d')));
  withLimits(t, { proposals_at_once: 1, switch_gap_ms: 600_000 });
  const { mock } = t.mock.method(Switches.prototype, 'run');
  for (const id of [...IDS, 'd']) repo.manifest(id, '2').commit();
  const pass = station.reconcile();
  await eventually(() => mock.callCount() === 4);
  LIMITS.switch_gap_ms = 0;
  return { repo, station, pass };
}

test('a switch that waits for others does not land once a newer commit has withdrawn it', async (t) => {
  const { repo, station, pass } = await waiting(t);
  repo.manifest('b', '1').manifest('d', '1').commit();
  station.owner.passes.lookAhead();
  const { brief, of } = await pass;
  assert.deepEqual(brief, ['a ready 2', 'b ready 1', 'c ready 2', 'd ready 1']);
  assert.deepEqual([of('b').generation, of('d').generation], [1, 1]);
});

test('a switch that waits for others does not land once the station is suspended', async (t) => {
  const { repo, station, pass } = await waiting(t);
  await station.ask('suspend', { why: null });
  repo.manifest('b', '1').commit();
  station.owner.passes.lookAhead();
  assert.deepEqual((await pass).brief, ['a ready 2', 'b ready 1', 'c waiting 1', 'd waiting 1']);
});
