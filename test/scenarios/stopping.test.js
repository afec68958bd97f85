// R4 and the operator's levers: revoke, suspend and blackout windows.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isOpen } from '../../dist/reconciler/load/blackout.js';
import { patient, pausedCall } from '../support/paused.js';
import { eventually, story } from '../support/story.js';

const BY = { why: 'incident' };
const READ_ONLY = { capabilities: ['workspace-read'] };
const ALWAYS = { blackout_windows: [{ from: '00:00', to: '24:00' }] };

test('a revocation ends running calls, outlives commits and restarts, and is told to git', async (t) => {
  const { repo, station } = await story(t, (root) => patient(root).plugin('b'));
  const { ended } = await pausedCall(station, []);
  assert.deepEqual(await station.ask('revoke', { plugin: 'a', ...BY }), { calls_ended: 1 });
  assert.equal((await ended).error.code, 'plugin_revoked');

  await station.stop();
  repo.write('README.md', 'edited');
  const pass = await station.land();
  assert.deepEqual([pass.brief, pass.of('a').granted], [['a revoked 1', 'b ready 1'], []]);
  assert.deepEqual([await station.answer('a.version'), await station.answer('b.version')], ['plugin_revoked', '1']);
  assert.match(repo.git('log', '-1', '--format=%B', 'status/edge'), /test ran revoke a: incident/);

  await station.ask('restore', { plugin: 'a', ...BY });
  assert.equal(await station.answer('a.version'), '1');
  await assert.rejects(station.ask('restore', { plugin: 'a', ...BY }), { code: 'not_revoked' });
  await assert.rejects(station.ask('revoke', { plugin: 'typo', ...BY }), { code: 'plugin_unknown' });
});

test('revoked bytes are not run even to be judged, but a fix can land before the restore', async (t) => {
  const { repo, station } = await story(t);
  await station.ask('revoke', { plugin: 'a', ...BY });
  repo.grant('a', { limits: { fuel: 1e9 } });
  await station.land();
  assert.deepEqual(station.verified, []);
  repo.manifest('a', '2');
  assert.deepEqual(
    [(await station.land()).brief, await station.answer('a.version')],
    [['a revoked 2'], 'plugin_revoked'],
  );
  await station.ask('restore', { plugin: 'a', ...BY });
  assert.equal(await station.answer('a.version'), '2');
});

test('revoked bytes wait for the restore also when they come back after other bytes, or after a removal', async (t) => {
  for (const [leave, left] of [
    [(repo) => repo.manifest('a', '2'), 'a revoked 2'],
    [(repo) => repo.remove('plugins/a.yaml'), 'a revoked null'],
  ]) {
    const { repo, station } = await story(t, (root) => root.plugin('a', '1', { smoke: { command: 'a.version' } }));
    const smokeTests = () => station.owner.station.records.latest(9, 'a').length;
    await station.ask('revoke', { plugin: 'a', ...BY });
    leave(repo);
    await station.land();
    // A second revocation adds to the first.
    if (left.endsWith('2')) await station.ask('revoke', { plugin: 'a', ...BY });
    repo.revert();
    assert.deepEqual([(await station.reconcile()).brief, smokeTests()], [[left], 1]);
    await station.ask('restore', { plugin: 'a', ...BY });
    assert.deepEqual([(await station.reconcile()).brief, smokeTests()], [['a ready 1'], 2]);
  }
});

test('what a commit changes together with the return of revoked bytes waits too', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  await station.ask('revoke', { plugin: 'a', ...BY });
  repo.manifest('a', '2').manifest('b', '2');
  await station.land();
  repo.revert();
  const pass = await station.reconcile();
  assert.deepEqual([pass.brief, pass.of('b').problem.code], [['a revoked 2', 'b waiting 2'], 'revocation_stands']);
  await station.ask('restore', { plugin: 'a', ...BY });
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1', 'b ready 1']);
});

test('`disabled` ends a running call, even one that only computes', async (t) => {
  const { repo, station } = await story(t, (root) => patient(root).manifest('a', '1', { prelude: 'for (;;);' }));
  const ended = station.call('a.version');
  await eventually(() => station.owner.station.leases.all().length > 0);
  repo.edit('grants/a.yaml', { disabled: true });
  await station.land();
  assert.equal((await ended).error.code, 'plugin_revoked');
});

test('while suspended only taking away is applied, and resuming applies the rest', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b', '1', READ_ONLY));
  await station.ask('suspend', BY);
  repo.manifest('a', '2').grant('b', READ_ONLY);
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('a').problem.code, pass.suspended.by],
    [['a waiting 1', 'b ready 1'], 'suspended', 'test'],
  );
  assert.deepEqual(pass.of('b').granted, ['workspace-read']);
  await station.ask('resume', BY);
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b ready 1']);
});

test('a suspension that comes during verification still stops the switch', async (t) => {
  const { repo, station } = await story(t);
  station.onVerify = () => void station.ask('suspend', BY);
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).brief, ['a waiting 1']);
});

test('a blackout window lets through only taking away and going back one generation', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  for (const version of ['2', '3']) {
    repo.manifest('a', version);
    await station.land();
  }
  repo.edit('station.yaml', ALWAYS).manifest('a', '4').grant('b', { disabled: true });
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('a').problem.code, pass.of('a').problem.file],
    [['a waiting 3', 'b revoked 1'], 'blackout', 'station.yaml'],
  );

  repo.manifest('a', '1');
  assert.equal((await station.land()).brief[0], 'a waiting 3');
  repo.manifest('a', '2');
  assert.equal((await station.land()).brief[0], 'a ready 2');
  repo.manifest('a', '1');
  assert.equal((await station.land()).brief[0], 'a ready 1');
  repo.manifest('a', '4').edit('station.yaml', { blackout_windows: [] });
  assert.equal((await station.land()).brief[0], 'a ready 4');
});

test('a blackout window lets a revert through under new judges, but no new grant with it, nor the upgrade again', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2');
  await station.land();
  repo.edit('station.yaml', ALWAYS).verifier('judge', { config: { forbid: 'nothing' } });
  await station.land();
  repo.manifest('a', '1').grant('a', { intercepts: true });
  assert.deepEqual((await station.land()).brief, ['a waiting 2']);
  repo.grant('a');
  assert.deepEqual((await station.land()).brief, ['a ready 1']);
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).brief, ['a waiting 1']);
});

test('windows follow their own zone, over midnight and through both changes of summer time', () => {
  const open = (window, ...times) =>
    times.map((time) => isOpen({ time_zone: 'Europe/Berlin', ...window }, new Date(time)));
  const friday = { days: ['fri'], from: '22:00', to: '06:00' };
  assert.deepEqual(
    open(
      friday,
      '2027-01-01T20:59Z',
      '2027-01-01T21:00Z',
      '2027-01-02T04:59Z',
      '2027-01-02T05:00Z',
      '2027-01-02T21:00Z',
    ),
    [false, true, true, false, false],
  );
  assert.deepEqual(open(friday, '2027-07-02T19:59Z', '2027-07-02T20:00Z'), [false, true]);
  const night = { from: '02:00', to: '03:30' };
  assert.deepEqual(open(night, '2027-10-31T00:30Z', '2027-10-31T01:30Z', '2027-10-31T02:30Z'), [true, true, false]);
  assert.deepEqual(open(night, '2027-03-28T00:59Z', '2027-03-28T01:00Z', '2027-03-28T01:30Z'), [false, true, false]);
  const freeze = { from: '2027-12-24 00:00', to: '2028-01-02 08:00', time_zone: 'Pacific/Auckland' };
  assert.deepEqual(open(freeze, '2027-12-23T10:59Z', '2027-12-23T11:00Z', '2028-01-01T19:00Z'), [false, true, false]);
});

test('a window that cannot be read makes the commit invalid, with its place', async (t) => {
  const windows = [
    { from: '9:00', to: '17:00', time_zone: 'Europe/Berlim' },
    { from: '2027-02-30 00:00', to: '2027-03-01 00:00' },
    { from: '2027-03-02 00:00', to: '2027-03-01 00:00' },
    { from: '2027-03-02 00:00', to: '08:00' },
    { from: '9:00', to: '17:00', time_zone: 'Europe/Berlin' },
  ];
  const { first } = await story(t, (root) => root.edit('station.yaml', { blackout_windows: windows }));
  assert.deepEqual(
    first.problems.map(({ file, line }) => `${file}:${line}`),
    ['station.yaml:7', 'station.yaml:8', 'station.yaml:11', 'station.yaml:13'],
  );
});
