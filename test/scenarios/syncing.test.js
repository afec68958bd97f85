// R8. Proposals that land together share their syncs, and a pass goes on only once they are on the disk.
import assert from 'node:assert/strict';
import { open } from 'node:fs/promises';
import { test } from 'node:test';
import { eventually, story } from '../support/story.js';

const IDS = ['a', 'b', 'c', 'd', 'e', 'f'];

/** Has `work` stand in for each sync of a file handle. */
async function onSync(t, work) {
  const handle = await open(import.meta.filename);
  await handle.close();
  return t.mock.method(Object.getPrototypeOf(handle), 'sync', work).mock;
}

test('proposals land while a sync is under way, share the next, and are reported only after it', async (t) => {
  const { repo, station } = await story(t);
  const reports = station.statusLog().length;
  const ends = [];
  const syncs = await onSync(t, () => new Promise((end) => ends.push(end)));
  for (const id of IDS) repo.plugin(id, '2').commit();
  const pass = station.reconcile();
  await eventually(() => IDS.every((id) => station.owner.station.registry.serving(id)?.manifest.version === '2'));
  await eventually(() => ends.length === 1);
  ends[0]();
  await eventually(() => ends.length === 2);
  assert.equal(station.statusLog().length, reports);
  ends[1]();
  assert.deepEqual([(await pass).state, syncs.callCount(), station.statusLog().length], ['ready', 2, reports + 1]);
});

test('a sync that fails stalls the pass as a fault of the disk', async (t) => {
  const { repo, station } = await story(t);
  await onSync(t, () => Promise.reject(Object.assign(new Error('no space left on device'), { code: 'ENOSPC' })));
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).codes, ['storage_failed']);
});
