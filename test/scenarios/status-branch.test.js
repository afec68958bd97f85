// R12 over years: a branch that is deleted, a home that is copied, pushes that fail for long, and a busy monorepo.
import assert from 'node:assert/strict';
import { cpSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { cli } from '../support/cli.js';
import { withLimits } from '../support/limits.js';
import { Repo } from '../support/repo.js';
import { atEnd, scratch, story, TestStation } from '../support/story.js';

const audit = async ({ directory }) => (await cli(['audit', '--verify'], { cwd: directory })).code;

test('a deleted status branch is reported, and put back if the mirror has it', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2');
  await station.land();
  const before = station.statusLog();
  assert.equal((await station.reconcile()).changed, false);
  repo.git('branch', '-D', 'status/edge');
  repo.git('gc', '--prune=now');
  const hook = join(repo.directory, '.git/hooks/pre-receive');
  writeFileSync(hook, '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  assert.match((await station.reconcile()).problems[0].message, /^status\/edge was deleted, and cannot be put back/);
  rmSync(hook);
  assert.match((await station.reconcile()).changes[0].summary, /had been deleted: it was put back/);
  assert.deepEqual([station.statusLog().slice(0, -1), await audit(repo)], [before, 0]);

  repo.git('branch', '-D', 'status/edge');
  rmSync(station.home.cache, { recursive: true });
  // A home of an earlier format has not noted its last report's id.
  station.owner.ledger.delivered.clear();
  assert.match((await station.reconcile()).changes[0].summary, /had been deleted: it starts anew/);
  assert.deepEqual([station.statusLog().length, (await station.reconcile()).changed], [1, false]);
});

test('of a home and its copy only the first to report goes on, until the other adopts the name', async (t) => {
  const { repo, station } = await story(t);
  station.owner.ledger.delivered.clear();
  await station.stop();
  const copy = Object.assign(new TestStation(), { repo, name: 'edge', home: homeAt(join(scratch(t), 'copy')) });
  atEnd(t, () => copy.stop());
  cpSync(station.home.directory, copy.home.directory, { recursive: true });
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).codes, []);
  assert.deepEqual([(await copy.reconcile()).codes, station.statusLog().length], [['name_taken'], 2]);

  await copy.stop();
  const follow = (...words) =>
    cli(['follow', repo.directory, '--name', 'edge', ...words], { home: copy.home.directory });
  assert.match((await follow()).stderr, /a copy of this home has reported/);
  assert.equal((await follow('--adopt')).code, 0);
  repo.manifest('a', '3');
  assert.deepEqual([(await copy.land()).codes, (await station.reconcile()).codes], [[], ['name_taken']]);
  assert.equal(await audit(repo), 0);
});

test('so it is with a copy that was made before the first report', async (t) => {
  const { repo } = await story(t);
  const station = await TestStation.following(t, repo, { name: 'image' });
  const copy = Object.assign(new TestStation(), { home: homeAt(join(scratch(t), 'copy')) });
  atEnd(t, () => copy.stop());
  cpSync(station.home.directory, copy.home.directory, { recursive: true });
  assert.deepEqual([(await station.reconcile()).codes, (await copy.reconcile()).codes], [[], ['name_taken']]);
});

test("a host whose push rules check the committer takes the reports once they have its user's address", async (t) => {
  const { repo, station } = await story(t);
  const rule = 'read old new ref; ! git log --format="%ae%n%ce" $old..$new | grep -qvx bot@example.com';
  writeFileSync(join(repo.directory, '.git/hooks/pre-receive'), `#!/bin/sh\n${rule}\n`, { mode: 0o755 });
  assert.deepEqual((await station.land()).codes, ['status_unsent']);
  await station.stop();
  const follow = async (author) =>
    (
      await cli(['follow', repo.directory, '--name', 'edge', '--status-author', author], {
        home: station.home.directory,
      })
    ).code;
  assert.deepEqual([await follow('bot <a>\nparent <b>'), await follow('Project bot <bot@example.com>')], [2, 0]);
  assert.deepEqual([(await station.reconcile()).codes, await audit(repo)], [[], 0]);
});

test('while pushes fail, the unsent reports are bounded, and the newest decisions and actions still arrive', async (t) => {
  const { repo, station } = await story(t);
  withLimits(t, { status_batch: 2, merged_decisions: 1, merged_actions: 1 });
  const hook = join(repo.directory, '.git/hooks/pre-receive');
  writeFileSync(hook, '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  for (const version of '2 3 4 5 6 7 bad-1 bad-2 bad-3'.split(' ')) {
    repo.manifest('a', version).commit();
    await station.pass('retry', { plugin: null, why: version });
  }
  assert.equal(station.owner.ledger.log.unsentCount(), 3);
  rmSync(hook);
  await station.reconcile();
  const { levers, report_hashes, plugins } = JSON.parse(station.statusFile('status.json'));
  const { decisions } = JSON.parse(station.statusFile(Object.keys(report_hashes)[0]));
  assert.deepEqual(
    [plugins[0].version, decisions.map(({ plan }) => plan.manifest.version), levers.map(({ why }) => why)],
    ['7', ['7', 'bad-2', 'bad-3'], ['bad-2', 'bad-3']],
  );
  assert.deepEqual([station.statusLog().length, await audit(repo)], [4, 0]);
});

test('in a monorepo only a commit that the station reads is reported, and fleet --wait knows the others', async (t) => {
  const repo = new Repo(join(scratch(t), 'repo'));
  const draft = new Repo(join(scratch(t), 'draft'))
    .minimal()
    .plugin('a')
    .edit('plugins/a.yaml', { artifact: '../shared/a.js' });
  rmSync(join(draft.directory, '.git'), { recursive: true });
  repo.write('shared/a.js', draft.read('artifacts/a.js'));
  renameSync(draft.directory, join(repo.directory, 'ops'));
  repo.commit();
  const station = await TestStation.following(t, repo, { path: 'ops' });
  await station.reconcile();
  const wait = async (commit) => (await cli(['fleet', repo.directory, '--wait', commit, '--timeout', '0'])).code;

  const unrelated = repo.write('app/main.js', '1').commit();
  assert.deepEqual(
    [(await station.reconcile()).commit, station.statusLog().length, await wait(unrelated)],
    [unrelated, 1, 0],
  );
  for (const path of ['ops/README.md', 'shared/other.js']) {
    repo.write(path, 'text').commit();
    const reverted = repo.revert();
    assert.equal(await wait(reverted), 3, path);
    await station.reconcile();
    assert.equal(await wait(reverted), 0, path);
  }
  repo.git('checkout', '--quiet', '-b', 'side', unrelated);
  const side = repo.write('app/side.js', '1').commit();
  repo.git('checkout', '--quiet', 'main');
  repo.git('merge', '--no-edit', 'side');
  await station.reconcile();
  assert.equal(await wait(side), 0);
  withLimits(t, { config_paths: 1 });
  repo.write('app/main.js', '2');
  await station.land();
  assert.deepEqual(JSON.parse(station.statusFile('status.json')).config_paths, ['.']);
});
