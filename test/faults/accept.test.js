// kill -9 at every write of `station accept`.
import assert from 'node:assert/strict';
import { cpSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { statusOf } from '../../dist/host/home/status.js';
import { Store } from '../../dist/station/store/store.js';
import { scratch, story, TestStation } from '../support/story.js';

test('once any of an accepted history is recorded, the plugin that it disables does not serve', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2');
  const old = (await station.land()).commit;
  repo.grant('a', { disabled: true }).git('commit', '--all', '--amend', '-m', 'rewritten');
  const accepted = repo.git('rev-parse', 'HEAD');
  repo.commit('later');
  await station.reconcile();
  await station.stop();

  const run = Reflect.get(Store.prototype, 'run');
  const outcomes = new Set();
  for (let write = 1, crashed = true; crashed; write++) {
    const copy = Object.assign(new TestStation(), { home: homeAt(join(scratch(t), 'home')) });
    cpSync(station.home.directory, copy.home.directory, { recursive: true });
    await copy.own();
    // From its Nth write on, nothing that the process does reaches the database.
    let left = write;
    const dying = t.mock.method(Store.prototype, 'run', function (...statement) {
      if (--left <= 0) throw new Error('crashed');
      return run.apply(this, statement);
    });
    await copy.pass('accept', { commit: accepted }).catch((error) => assert.equal(error.message, 'crashed'));
    crashed = left <= 0;
    dying.mock.restore();
    await copy.stop();

    renameSync(repo.directory, `${repo.directory}.away`);
    await copy.reconcile();
    const recorded =
      statusOf(copy.home).trusted_commit !== old ||
      copy.owner.ledger.log.latest(9, {}).some(({ kind }) => kind === 'operator');
    outcomes.add(`${recorded} ${await copy.answer('a.version')}`);
    await copy.stop();
    renameSync(`${repo.directory}.away`, repo.directory);
  }
  assert.deepEqual([...outcomes], ['false 2', 'true plugin_revoked']);
});
