// Which changes are rollbacks, as a station and `plan` tell them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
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
