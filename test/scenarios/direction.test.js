// Which changes are rollbacks, as a station and `plan` tell them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { untilHealthChanges } from '../support/health.js';
import { story } from '../support/story.js';

const verbOf = ({ changes }) => / (rolled back|updated|restored|published|removed)/.exec(changes.at(-1).summary)[1];

test('a return is a rollback unless that version has been reverted since', async (t) => {
  const { repo, station } = await story(t);
  for (const [version, isRollback] of [
    ['2', false],
    ['1', true],
    ['3', false],
    ['2', false],
    ['3', true],
    ['2', false],
    ['1', true],
    ['3', false],
  ]) {
    repo.manifest('a', version);
    const { json } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
    assert.deepEqual(
      [version, json.plugins[0].mark, verbOf(await station.land())],
      isRollback ? [version, 'rollback', 'rolled back'] : [version, 'proposal', 'updated'],
    );
  }
});

test('a generation that failed its smoke test has no place in the order', async (t) => {
  const { repo, station } = await story(t);
  const third = () => repo.manifest('a', '3', { smoke: { command: 'a.do', input: [['write', 'f', '']] } });
  const run = t.mock.method(station.owner.station, 'probe', async () => ({
    error: { code: 'plugin_error', message: 'ill' },
  }));
  third();
  assert.equal((await station.land()).of('a').problem.code, 'smoke_failed');
  run.mock.restore();
  repo.manifest('a', '2');
  await station.land();
  third();
  assert.equal(verbOf(await station.land()), 'updated');
  repo.revert();
  assert.equal(verbOf(await station.reconcile()), 'rolled back');
});

test('the revert of a removal is a rollback under new judges too', async (t) => {
  const { repo, station } = await story(t);
  const removal = repo.remove('plugins/a.yaml').commit();
  repo.verifier('judge', { config: { forbid: 'nothing' } });
  await station.land();
  repo.revert(removal);
  assert.deepEqual([verbOf(await station.reconcile()), station.verified], ['restored', ['a 1: judge']]);
});

test('a rollback that a health rollback undoes leaves the way back as it was', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  for (const version of ['2', '3']) {
    repo.manifest('a', version);
    await station.land();
  }
  const health = { command: 'b.do', input: [['throw', 'ill']], interval_ms: 100, failures: 2 };
  repo.manifest('a', '1').manifest('b', '2', { health });
  await station.land();
  await untilHealthChanges(t, station);
  repo.revert();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 3', 'b ready 1']);
  for (const version of ['2', '1']) {
    repo.manifest('a', version);
    assert.equal(verbOf(await station.land()), 'rolled back');
  }
});

test('the migration to format 9 finds the way back in the order of the generations', async (t) => {
  const { repo, station } = await story(t);
  for (const version of ['2', '1', '3', '4']) {
    repo.manifest('a', version);
    await station.land();
  }
  const { store } = station.owner.station;
  const wayBack = () => station.owner.station.store.values('SELECT goes_back_to FROM generations ORDER BY generation');
  assert.deepEqual(wayBack(), [null, 1, null, 3, 4]);
  store.run('ALTER TABLE generations DROP COLUMN goes_back_to');
  store.run('PRAGMA user_version = 8');
  await station.stop();
  await station.own();
  assert.deepEqual(wayBack(), [null, 1, null, 3, 4]);
});

test('new plugins that a health rollback has removed are nothing to go back to', async (t) => {
  const { repo, station } = await story(t);
  const health = { command: 'c.do', input: [['throw', 'ill']], interval_ms: 100, failures: 2 };
  repo.plugin('b').plugin('c', '1', { health });
  await station.land();
  await untilHealthChanges(t, station);
  repo.manifest('c', '2');
  const { changes } = await station.land();
  assert.deepEqual(
    changes.slice(-2).map(({ summary }) => summary.slice(0, 11)),
    ['b published', 'c published'],
  );
  repo.revert();
  assert.equal(verbOf(await station.pass('retry', { plugin: 'c' })), 'updated');
  repo.revert();
  assert.equal(verbOf(await station.reconcile()), 'rolled back');
});
