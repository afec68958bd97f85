import assert from 'node:assert/strict';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { problemOf } from '../../dist/schemas/errors.js';
import { cli } from '../support/cli.js';
import { onSmallDisk } from '../support/disk.js';
import { eventually, story } from '../support/story.js';
import { liveStory } from '../workspaces/live.js';

/** Writes until the station refuses, tries an upgrade, makes room, and expects all that was acknowledged. */
async function survives({ repo, station }, makeRoom) {
  const text = (index) => `${index}`.padEnd(40_000, '.');
  const acknowledged = [];
  const refusals = new Set();
  for (let index = 0; index < 100 && (refusals.size === 0 || index % 10 > 0); index++) {
    const { error } = await station
      .call('a.do', [['write', `f${index}`, text(index)]])
      .catch((thrown) => ({ error: problemOf(thrown) }));
    if (error) refusals.add(error.code);
    else acknowledged.push(index);
  }
  assert.deepEqual(refusals, new Set(['storage_failed']));
  assert.ok(acknowledged.length > 0);

  repo.manifest('a', '2', { prelude: `// ${'large '.repeat(100_000)}` });
  const state = await station.land().then(
    (pass) => pass.state,
    (error) => problemOf(error).code,
  );
  assert.ok(['stalled', 'storage_failed'].includes(state), state);
  assert.equal(station.owner.station.registry.serving('a').manifest.version, '1');

  makeRoom();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2']);
  await station.stop();
  for (const index of acknowledged)
    assert.deepEqual(await station.answer('a.do', [['read', `f${index}`]]), [text(index)]);
  assert.deepEqual(station.owner.station.store.values('PRAGMA integrity_check'), ['ok']);
}

test('a database that cannot grow loses nothing that was acknowledged, and goes on when it can', async (t) => {
  const told = await story(t);
  const { store } = told.station.owner.station;
  store.values(`PRAGMA max_page_count = ${store.values('PRAGMA page_count')[0] + 100}`);
  await survives(told, () => store.values('PRAGMA max_page_count = 1000000'));
});

test('so does a station on a disk that is really full', async (t) => {
  const told = await story(t);
  const disk = await onSmallDisk(t, told.station);
  if (!disk) return;
  const spare = join(told.station.home.directory, 'spare');
  writeFileSync(spare, Buffer.alloc(1_500_000));
  disk.fill();
  rmSync(spare);
  await survives(told, () => disk.free());
});

test('with no daemon, status, revoke and gc each work on a full disk, and gc makes room', async (t) => {
  const { station } = await story(t, (repo) => repo.plugin('a').plugin('b'));
  const disk = await onSmallDisk(t, station, 96);
  if (!disk) return;
  for (let call = 0; call < 12; call++) await station.call('b.version', `${call}`.padEnd(3_000_000));
  await station.stop();
  const run = async (...words) => (disk.fill(), cli([...words, '--json'], { home: station.home.directory }));
  assert.equal((await run('invoke', 'b.version', '--input', `"${'x'.repeat(100_000)}"`)).code, 3);
  assert.equal((await run('status')).json.fault.code, 'storage_failed');
  assert.equal((await run('revoke', 'a')).code, 0);
  assert.equal((await run('gc', '--keep-days', '0')).json.removed.invocations.count, 12);
  assert.deepEqual([await station.answer('a.version'), await station.answer('b.version')], ['plugin_revoked', '1']);
  assert.equal(station.owner.faults.current, undefined);
});

test('undo, apply and a sign-in work on a full disk, and the actions are recorded', async (t) => {
  const arrange = (repo) => repo.grant('s', { secrets: { KEY: { per_caller: true } } });
  const live = await liveStory(t, { files: { edited: 'old' }, arrange });
  const { station } = live;
  const disk = await onSmallDisk(t, station);
  if (!disk) return;
  await live.effects(['write', 'edited', 'new']);
  await station.ask('allocation_create', { name: 'copy', from: live.folder });
  await station.call('a.do', [['write', 'added', 'text']], { allocation: 'copy' });
  const onFullDisk = async (...request) => {
    // The database's log has room of its own until it is emptied.
    station.owner.station.store.values('PRAGMA wal_checkpoint(TRUNCATE)');
    disk.fill();
    await station.ask(...request);
  };
  await onFullDisk('undo', { invocation: live.last, dry_run: false, force: false });
  await onFullDisk('allocation_apply', { name: 'copy' });
  await onFullDisk('login_secrets', { plugin: 's', values: [{ name: 'KEY', value: 'a-long-enough-key' }] });
  disk.free();
  await station.stop();
  await station.reconcile();
  assert.deepEqual([live.text('edited'), live.text('added')], ['old', 'text']);
  assert.deepEqual(station.owner.station.allocations.open('copy').changes(), []);
  assert.equal((await station.ask('login_list')).length, 1);
  assert.match(live.repo.git('log', 'status/edge'), /ran undo[^]*ran allocation apply/);
});

for (const [noticed, notice] of Object.entries({
  'the next check': (live) => live.station.owner.faults.check(),
  'the next call': (live) => live.station.answer('a.version'),
}))
  test(`a call that ends on a full disk is recorded at ${noticed} that finds room, and can be undone`, async (t) => {
    const live = await liveStory(t, { files: { edited: 'old' } });
    const { station } = live;
    const disk = await onSmallDisk(t, station);
    if (!disk) return;
    const code = `write('edited', 'new'); write('begun', '')\nwhile not os.path.exists('go'): pass`;
    const running = live.call('s.run', { code }).catch(problemOf);
    await eventually(() => existsSync(live.at('begun')));
    const { records, store } = station.owner.station;
    store.values('PRAGMA wal_checkpoint(TRUNCATE)');
    disk.fill();
    writeFileSync(live.at('go'), '');
    await running;
    const [{ id, state }] = records.latest(1, 's');
    assert.equal(state, 'running');

    disk.free();
    await notice(live);
    assert.deepEqual([records.get(id).state, records.get(id).error.code], ['failed', 'storage_failed']);
    await station.ask('undo', { invocation: id, dry_run: false, force: false });
    assert.deepEqual([live.text('edited'), existsSync(live.at('begun'))], ['old', false]);
  });

test('an apply onto a full disk says where it stopped, is recorded, and can be repeated', async (t) => {
  const { station } = await story(t);
  const disk = await onSmallDisk(t, station);
  if (!disk) return;
  const to = join(station.home.directory, '../folder');
  mkdirSync(to);
  await station.call('a.do', [['write', 'added', 'text']]);
  const apply = () => station.ask('allocation_apply', { name: 'default', to });
  disk.fill();
  await assert.rejects(apply(), { code: 'apply_refused', message: /stopped part of the way, at .*folder\/added/ });
  assert.deepEqual(
    station.owner.ledger.log.unreported().map(({ lever }) => lever),
    ['allocation_apply'],
  );
  disk.free();
  assert.deepEqual((await apply()).applied, ['added']);
});
