// A killed process loses nothing that it has written. A power cut also loses what it has not synced.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { volatileDisk } from '../support/disk.js';
import { story } from '../support/story.js';

test('what a station has acknowledged outlasts a power cut, and it goes on with its damaged caches', async (t) => {
  const disk = volatileDisk(t);
  if (!disk) return;
  const { repo, station } = await story(t);
  const [backup, home, unsynced] = ['backup', 'home', 'unsynced'].map((name) => join(disk.folder, name));
  await cli(['backup', backup], { home: station.home.directory });
  disk.cutPower();
  await cli(['backup', '--restore', backup], { home });
  disk.cutPower();
  await station.stop();
  station.home = homeAt(home);

  const cutAfter = async (act) => {
    const daemon = await serve(t, station, { poll_ms: 0 });
    assert.ok(!(await act(daemon)).error);
    daemon.child.kill('SIGKILL');
    await daemon.done;
    writeFileSync(unsynced, 'lost');
    disk.cutPower();
    assert.ok(!existsSync(unsynced));
  };
  await cutAfter(({ run }) => run('invoke', 'a.do', '--input', JSON.stringify([['write', 'note', 'kept']])));
  assert.deepEqual(await station.answer('a.do', [['read', 'note']]), ['kept']);
  await cutAfter(({ run }) => (repo.manifest('a', '2').commit(), run('reconcile')));
  assert.equal(await station.answer('a.version'), '2');
  await cutAfter(({ run }) => run('revoke', 'a'));
  assert.equal(await station.answer('a.version'), 'plugin_revoked');

  await station.ask('restore', { plugin: 'a', why: null });
  repo.manifest('a', '3');
  assert.deepEqual((await station.land()).brief, ['a ready 3']);
  assert.equal((await cli(['audit', '--verify'], { cwd: repo.directory })).code, 0);
});
