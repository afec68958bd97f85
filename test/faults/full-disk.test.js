import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { problemOf } from '../../dist/schemas/errors.js';
import { atEnd, scratch, story } from '../support/story.js';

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
  const disk = scratch(t);
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=12m', 'tmpfs', disk]).status !== 0)
    return t.skip('this user cannot mount a small disk');
  atEnd(t, () => spawnSync('umount', [disk]));
  const told = await story(t);
  await told.station.stop();
  cpSync(told.station.home.directory, join(disk, 'home'), { recursive: true });
  told.station.home = homeAt(join(disk, 'home'));
  writeFileSync(join(disk, 'filler'), Buffer.alloc(10 * 2 ** 20));
  await survives(told, () => rmSync(join(disk, 'filler')));
});
