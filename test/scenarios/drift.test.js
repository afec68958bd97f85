// A database that no longer matches git is found, repaired and reported.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { homeAt } from '../../dist/host/home/home.js';
import { backUp, restore } from '../../dist/host/upkeep/backup.js';
import { withLimits } from '../support/limits.js';
import { atEnd, scratch, story, TestStation } from '../support/story.js';

const DRIFTS = {
  'a widened grant': `UPDATE policies SET grant = json_insert(grant, '$.capabilities[#]', 'service-call')`,
  'a raised limit': `UPDATE policies SET grant = json_set(grant, '$.limits.fuel', 1e12)`,
  'an edited manifest': `UPDATE generations SET manifest = json_set(manifest, '$.version', 'forged')`,
  'a lost route': `DELETE FROM routes WHERE command = 'a.version'`,
  'a stray route': `INSERT INTO routes VALUES ('stray', 'a')`,
  'a plugin that no longer serves': 'DELETE FROM serving',
  'altered bytes': `UPDATE artifacts SET bytes = CAST('altered' AS BLOB) WHERE sha256 IN (SELECT sha256 FROM generations)`,
  'lost bytes': 'DELETE FROM artifacts',
};

test('a lost route does not free its command for another plugin', async (t) => {
  const { repo, station } = await story(t);
  station.owner.station.store.run('DELETE FROM routes');
  repo.plugin('b', '1', { commands: ['a.version'] });
  assert.equal((await station.land()).of('b').problem.code, 'command_taken');
});

test('each kind of drift is repaired by the next pass, and reported once', async (t) => {
  const { station, first } = await story(t);
  for (const [kind, sql] of Object.entries(DRIFTS)) {
    station.owner.station.store.run(sql);
    const pass = await station.reconcile();
    assert.deepEqual([pass.brief, pass.of('a').granted], [['a ready 1'], first.of('a').granted], kind);
    assert.match(station.statusLog().at(-1), /drift in a was repaired/, kind);
    assert.deepEqual([pass.changed, (await station.reconcile()).changed], [true, false], kind);
    await station.stop();
    assert.deepEqual(
      [await station.answer('a.version'), await station.answer('stray')],
      ['1', 'command_unknown'],
      kind,
    );
  }
});

test('a pass that applies a commit leaves other plugins to the drift check, unless that is due', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  const isIntact = () => {
    const { artifacts, registry } = station.owner.station;
    return artifacts.isIntact(registry.serving('a').manifest.sha256);
  };
  station.owner.station.store.run(DRIFTS['altered bytes']);
  repo.manifest('b', '2');
  assert.deepEqual([(await station.land()).of('b').version, isIntact()], ['2', false]);
  withLimits(t, { drift_check_ms: 0 });
  repo.manifest('b', '3');
  assert.deepEqual([(await station.land()).of('b').version, isIntact()], ['3', true]);
});

test('a call that met damaged bytes, or a write by another program, makes the check due', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  station.owner.station.store.run(DRIFTS['altered bytes']);
  await station.stop();
  assert.equal(await station.answer('a.version'), 'artifact_damaged');
  await station.stop();
  repo.manifest('b', '2');
  await station.land();
  assert.equal(await station.answer('a.version'), '1');

  await station.ask('suspend', { why: null });
  new Database(station.home.database).exec(DRIFTS['a widened grant']).close();
  repo.manifest('b', '3');
  assert.ok(!(await station.land()).of('a').granted.includes('service-call'));
});

test('altered bytes never run, and come back from an older commit when head has moved on', async (t) => {
  const { repo, station } = await story(t);
  station.owner.station.store.run(DRIFTS['altered bytes']);
  await station.stop();
  assert.equal(await station.answer('a.version'), 'artifact_damaged');
  repo.manifest('a', '2-bad');
  await station.land();
  assert.equal(await station.answer('a.version'), '1');
});

test('a second station under a name that reports is refused unless it adopts it, and then the first is', async (t) => {
  const { repo, station } = await story(t);
  await assert.rejects(TestStation.following(t, repo), { code: 'name_taken' });
  const heir = await TestStation.following(t, repo, { adopt: true });
  assert.deepEqual((await heir.reconcile()).codes, []);
  repo.manifest('a', '2');
  assert.deepEqual([(await station.land()).codes, (await heir.reconcile()).codes], [['name_taken'], []]);
  assert.equal(station.statusLog().length, 3);
});

test('once a restored station has reported, the one that it was copied from cannot', async (t) => {
  const { repo, station } = await story(t);
  const [file, twin] = [
    join(scratch(t), 'backup'),
    Object.assign(new TestStation(), { repo, home: homeAt(join(scratch(t), 'home')) }),
  ];
  atEnd(t, () => twin.stop());
  await backUp(station.home, file);
  await restore(twin.home, file, 'test');
  repo.manifest('a', '2');
  assert.deepEqual([(await station.land()).codes, (await twin.reconcile()).codes], [[], []]);
  repo.manifest('a', '3');
  assert.deepEqual([(await station.land()).codes, (await twin.reconcile()).codes], [['name_taken'], []]);
});
