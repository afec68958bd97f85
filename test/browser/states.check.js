// The page without data: empty, loading, failed, disconnected and signed out.
import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { test } from 'node:test';
import { serve, served } from '../support/daemon.js';
import { eventually } from '../support/story.js';
import { assertSound, button, gone, link, open, see, visit } from './browser.js';

test('each state without data says what it is', async (t) => {
  const { repo, station, daemon } = await served(t, () => {}, { poll_ms: 0 });
  const { url } = await daemon.run('ui');
  const page = await open(t, url);

  await t.test('empty', async () => {
    await see(page, 'No plugins yet');
    for (const [path, text] of Object.entries({
      '': 'No environments',
      calls: 'No calls yet',
      inbox: 'No call waits',
      nowhere: 'No view has this address',
    })) {
      await visit(page, path);
      await see(page, text);
      await assertSound(page, text);
    }
  });

  await t.test('loading', async () => {
    const held = new Promise((hold) => void page.route('**/api/calls', hold, { times: 1 }));
    await page.reload();
    await link(page, 'Calls').click();
    await page.getByRole('status', { name: 'Loading' }).waitFor();
    await (await held).continue();
    await see(page, 'No calls yet');
  });

  await t.test('failed, until it is tried again', async () => {
    for (const [path, text] of Object.entries({
      'plugins/none': 'the station has no plugin none',
      'calls/none': 'there is no call none',
    })) {
      await visit(page, path);
      await see(page, text);
    }
    renameSync(repo.directory, `${repo.directory}.away`);
    await visit(page, 'fleet');
    await see(page, 'remote_unreachable');
    await assertSound(page, 'an error');
    renameSync(`${repo.directory}.away`, repo.directory);
    await button(page, 'Try again').click();
    await see(page, '(this one)');
  });

  await t.test('requests that wait for git take turns, and leave the other views working', async () => {
    for (const id of 'abc') {
      repo.plugin(id).commit();
      await daemon.run('reconcile');
    }
    const held = [];
    await page.route('**/api/commits', (route) => void held.push(route));
    await link(page, 'History').click();
    await see(page, 'c published at 1');
    await eventually(() => held.length > 0);
    await visit(page, 'plugins');
    assert.equal(held.length, 1);
    await held[0].continue();
    await page.unroute('**/api/commits');
    await visit(page, 'history');
    await see(page, 'plugin c: commands c.do, c.version');
  });

  await t.test('stalled', async () => {
    await visit(page, '');
    repo.write('grants/broken.yaml', 'kind: [').commit();
    await daemon.run('reconcile');
    await see(page, 'The station cannot apply its latest commit');
    renameSync(repo.directory, `${repo.directory}-away`);
    await daemon.run('reconcile');
    await see(page, 'The station cannot fetch its config');
    renameSync(`${repo.directory}-away`, repo.directory);
    await daemon.run('reconcile');
    await see(page, 'grants/broken.yaml:1');
  });

  await t.test('disconnected, with what was there, and caught up afterwards', async () => {
    await page.context().setOffline(true);
    await see(page, 'Disconnected.');
    await see(page, 'grants/broken.yaml:1');
    assert.ok(await button(page, 'Suspend').isDisabled());
    await assertSound(page, 'disconnected');
    repo.remove('grants/broken.yaml').commit();
    await daemon.run('reconcile');
    await page.context().setOffline(false);
    await see(page, 'All is well');
    await gone(page, 'Disconnected.');
  });

  await t.test('a link that has been used', async () => {
    await see(await open(t, url), 'this link has been used');
  });

  await t.test('signed out by a restart, until a new link is pasted', async () => {
    daemon.child.kill();
    await see(page, 'Disconnected.');
    await daemon.done;
    const next = await serve(t, station, { poll_ms: 0, words: ['--listen', new URL(url).port] });
    await see(page, 'its session has ended');
    await page.goto((await next.run('ui')).url);
    await see(page, 'All is well');
  });
});
