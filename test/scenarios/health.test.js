// After the switch: health probes, probation and rollback.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { statusOf } from '../../dist/host/home/status.js';
import { passNotification } from '../../dist/host/serve/daemon/notify.js';
import { HealthWatch } from '../../dist/reconciler/health/watch.js';
import { reportPath } from '../../dist/reconciler/report/layout.js';
import { problem } from '../../dist/schemas/errors.js';
import { serve } from '../services/http-server.js';
import { untilHealthChanges } from '../support/health.js';
import { eventually, story } from '../support/story.js';

const WELL = { command: 'a.version', interval_ms: 100, failures: 2 };
const ILL = { ...WELL, command: 'a.do', input: [['throw', 'ill']] };

test('failing on probation rolls the whole proposal back; it stays rolled back, is reported once, and can be retried', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b').plugin('gone'));
  repo.manifest('a', '2', { health: ILL }).manifest('b', '2').plugin('new').remove('plugins/gone.yaml');
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual(await Promise.all(['a', 'b', 'gone', 'new'].map((id) => station.answer(`${id}.version`))), [
    '1',
    '1',
    '1',
    'command_unknown',
  ]);

  station.verified.length = 0;
  for (let poll = 0; poll < 3; poll++) {
    const pass = await station.reconcile();
    assert.deepEqual(pass.brief, ['a rejected 1', 'b rejected 1', 'gone rejected 1', 'new rejected null']);
    assert.match(
      pass.of('a').reason,
      /^health_failed: rolled back on probation: a 2 failed its health probe 2 times in a row: .*ill/,
    );
  }
  assert.deepEqual([station.verified, station.statusLog().length], [[], 3]);
  assert.deepEqual((await station.pass('retry', { plugin: 'a' })).brief, ['a ready 2', 'b ready 2', 'new ready 1']);
  assert.deepEqual(station.verified, ['a 2: judge']);
});

test('a rollback never gives back what was taken away meanwhile', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('gone'));
  repo.manifest('a', '2', { health: ILL, capabilities: ['workspace-read'] }).remove('plugins/gone.yaml');
  await station.land();
  repo.grant('a', { capabilities: ['workspace-read'] }).remove('grants/gone.yaml');
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual(
    [await station.answer('a.version'), await station.answer('a.do', [['write', 'f', '']])],
    ['1', 'capability_denied'],
  );
  assert.equal(await station.answer('gone.version'), 'plugin_revoked');
});

test('failing after probation degrades the plugin, which serves on and recovers with one good probe', async (t) => {
  const health = { ...WELL, command: 'a.do', input: [['write', 'f', '']], probation_ms: 0 };
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health });
  await station.land();
  const run = t.mock.method(station.owner.station.runtimes.javascript, 'run', async () => ({
    error: { code: 'plugin_error', message: 'ill' },
    fuel: 0,
  }));
  await untilHealthChanges(t, station);
  const [{ state, version, problem: found }] = statusOf(station.home).plugins;
  assert.deepEqual([state, version, found.code], ['degraded', '2', 'unhealthy']);

  run.mock.restore();
  await untilHealthChanges(t, station);
  assert.equal(statusOf(station.home).state, 'ready');
  const { changes } = await station.reconcile();
  assert.deepEqual(
    changes.map(({ summary }) => summary),
    ['a is degraded: a 2 failed its health probe 2 times in a row: ill', 'a passes its health probe again'],
  );
  assert.equal(JSON.parse(station.statusFile(reportPath('a'))).decisions.at(-1).outcome, 'applied');
  const { records, allocations } = station.owner.station;
  assert.deepEqual(
    [new Set(records.latest(9, null).map((record) => record.state)), allocations.open('default').list('')],
    [new Set(['failed']), []],
  );
});

test('a revert is on no probation, so it cannot be undone into what was reverted', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a', '1', { health: ILL }));
  repo.manifest('a', '2');
  await station.land();
  repo.revert();
  await station.reconcile();
  await untilHealthChanges(t, station);
  assert.deepEqual((await station.reconcile()).brief, ['a degraded 1']);
});

test('a revert is on no probation either if its judges or its grant have changed meanwhile', async (t) => {
  for (const meanwhile of [
    (repo) => repo.verifier('judge', { config: { forbid: 'nothing' } }),
    (repo) => repo.grant('a', { intercepts: true }),
  ]) {
    const { repo, station } = await story(t, (root) => root.plugin('a', '1', { health: ILL }));
    const upgrade = repo.manifest('a', '2').commit();
    meanwhile(repo);
    await station.land();
    repo.git('revert', '--no-edit', upgrade);
    station.verified.length = 0;
    const { changes } = await station.reconcile();
    assert.deepEqual(
      [changes[0].summary, station.verified],
      ['a rolled back from 2 to 1 (generation 3)', ['a 1: judge']],
    );
    await untilHealthChanges(t, station);
    assert.deepEqual((await station.reconcile()).brief, ['a degraded 1']);
  }
});

test('an upgrade that was reverted is an update on probation when it comes again, though it is not verified again', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health: ILL });
  await station.land();
  repo.revert();
  await station.reconcile();
  repo.revert();
  const { changes } = await station.reconcile();
  assert.deepEqual([changes[0].summary, station.verified], ['a updated from 1 to 2 (generation 4)', ['a 2: judge']]);
  await untilHealthChanges(t, station);
  assert.deepEqual((await station.reconcile()).brief, ['a rejected 1']);
});

test('going back to a version that has failed its probation is an update on probation', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health: ILL });
  await station.land();
  await untilHealthChanges(t, station);
  repo.manifest('a', '3');
  await station.land();
  repo.revert();
  const { changes } = await station.pass('retry', { plugin: 'a' });
  assert.match(changes[0].summary, /^a updated from 3 to 2/);
  await untilHealthChanges(t, station);
  assert.deepEqual((await station.reconcile()).brief, ['a rejected 3']);
});

test('a proposal that replaces revoked bytes gets no probation, whose failure would set them going again', async (t) => {
  for (const [isRevoked, brief] of [
    [true, ['a ready 2', 'b degraded 2']],
    [false, ['a rejected 1', 'b rejected 1']],
  ]) {
    const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
    const action = (name) => isRevoked && station.ask(name, { plugin: 'a', why: null });
    await action('revoke');
    repo.manifest('a', '2').manifest('b', '2', { health: { ...ILL, command: 'b.do' } });
    await station.land();
    await action('restore');
    await untilHealthChanges(t, station);
    assert.deepEqual((await station.reconcile()).brief, brief);
  }
});

test('a new plugin that failed its probation gets another when it is retried', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('b'));
  repo.plugin('a', '1', { health: ILL });
  await station.land();
  await untilHealthChanges(t, station);
  assert.match((await station.pass('retry', { plugin: 'a' })).changes.at(-1).summary, /^a published/);
  await untilHealthChanges(t, station);
  assert.equal(await station.answer('a.version'), 'command_unknown');
});

test('two bad releases in a row are both rolled back', async (t) => {
  const { repo, station } = await story(t);
  for (const version of ['2', '3']) {
    repo.manifest('a', version, { health: ILL });
    await station.land();
  }
  for (const left of ['2', '1']) {
    await untilHealthChanges(t, station);
    assert.equal(await station.answer('a.version'), left);
  }
});

test('a probe that its grant has taken something from is not run', async (t) => {
  const ill = (id) => ({ health: { ...ILL, command: `${id}.do` } });
  const { repo, station } = await story(t, (root) =>
    root.plugin('a', '1', ill('a')).plugin('b', '1', ill('b')).plugin('c', '1', ill('c')),
  );
  repo.grant('a', { commands: ['a.version'] }).grant('b', { capabilities: [] });
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual(new Set(station.owner.station.records.latest(9, null).map(({ plugin }) => plugin)), new Set(['c']));
});

test('a rollback whose command another plugin has taken is not made, pauses no call, and says why', async (t) => {
  const { repo, station } = await story(t, (root) =>
    root
      .edit('contracts/standard.yaml', { install_strategy: 'cold-replace' })
      .plugin('a', '1', { commands: ['a.do', 'x.version'] }),
  );
  repo.manifest('a', '2', { health: ILL });
  await station.land();
  repo.plugin('q', '1', { commands: ['x.version'] });
  await station.land();
  const paused = t.mock.method(station.owner.station.leases, 'paused');
  await untilHealthChanges(t, station);
  const [a] = statusOf(station.home).plugins;
  assert.deepEqual([a.state, paused.mock.callCount()], ['degraded', 0]);
  assert.match(a.problem.message, /^not rolled back, because q had taken the command x.version/);
});

test('news of its health does not hide that an update is rejected', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health: { ...ILL, probation_ms: 0 } });
  await station.land();
  repo.manifest('a', 'bad');
  await station.land();
  await untilHealthChanges(t, station);
  assert.match(passNotification(await station.reconcile()), /a is degraded.*a is rejected/);
});

test('a probe that first meets an outage and then fails by itself is reported anew', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health: { ...WELL, probation_ms: 0 } });
  await station.land();
  let code;
  const { javascript } = station.owner.station.runtimes;
  t.mock.method(javascript, 'run', async () => ({ error: problem(code, code), fuel: 0 }));
  for (code of ['runtime_failed', 'plugin_error']) {
    await untilHealthChanges(t, station);
    assert.match(statusOf(station.home).plugins[0].reason, new RegExp(`${code}$`));
  }
});

test('outages whose symptoms vary are reported once', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2', { health: WELL });
  await station.land();
  const codes = ['runtime_failed', 'sandbox_unavailable'];
  const failing = async () => ({ error: problem(codes.reverse()[0], 'down'), fuel: 0 });
  const { mock } = t.mock.method(station.owner.station.runtimes.javascript, 'run', failing);
  const changed = t.mock.fn();
  const watch = new HealthWatch(station.owner.station, station.owner.ledger, { changed, failed: assert.ifError });
  watch.sync();
  await eventually(() => mock.callCount() > 5);
  await watch.stop();
  assert.equal(changed.mock.callCount(), 1);
});

test('a plugin that spends its budget on retries has met an outage, unless its host answered', async (t) => {
  const { origin } = await serve(t, ({ url }, response) => (url === '/up' ? response.end() : response.destroy()));
  const http = { origin, methods: ['GET'], paths: ['/up', '/down'] };
  const capabilities = ['service-call'];
  const retrying = (repo, id) => {
    const prelude = `for (;;) try { host.call('api', { method: 'GET', path: '/${id}' }); } catch {}`;
    repo.manifest(id, '1', { capabilities, prelude, smoke: { command: `${id}.version` } });
    return repo.grant(id, { capabilities, services: ['api'], limits: { host_calls: 3 } });
  };
  const { first } = await story(t, (root) =>
    ['down', 'up'].reduce(retrying, root.document('services/api.yaml', 'Service', { id: 'api', http })),
  );
  assert.deepEqual(first.brief, ['down waiting null', 'up rejected null']);
});
