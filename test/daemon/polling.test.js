// What a daemon does, and leaves undone, as polls go by.
import assert from 'node:assert/strict';
import { chmodSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import Database from 'better-sqlite3';
import { reportPath } from '../../dist/reconciler/report/layout.js';
import { receiver, serve, served } from '../support/daemon.js';
import { serveGit } from '../support/git-server.js';
import { Repo } from '../support/repo.js';
import { atEnd, eventually, scratch, story, TestStation } from '../support/story.js';

const sizes = (directory) =>
  readdirSync(directory, { recursive: true }).map((path) => [path, statSync(join(directory, path)).size]);

function sql({ home }, statement) {
  const database = new Database(home.database);
  database.exec(statement);
  database.close();
}

describe('polling', { concurrency: 3 }, () => {
  test('the cron schedule polls', async (t) => {
    const { repo, daemon } = await served(t, undefined, { poll_ms: 0, words: ['--schedule', '* * * * * *'] });
    assert.equal((await daemon.passed(repo.manifest('a', '2').commit())).state, 'ready');
  });

  test('a hundred idle polls: no pass, commit, notification, log line or growth', async (t) => {
    const { heard, env } = await receiver(t);
    const { repo, station, daemon } = await served(t, undefined, { env, poll_ms: 10 });
    await daemon.polls(3);
    const traces = async () => [
      await daemon.metric('passes_total'),
      station.statusLog(),
      daemon.log(),
      sizes(station.home.directory),
    ];
    const [before, good] = [await traces(), await daemon.metric('last_good')];
    await daemon.polls(100);
    assert.deepEqual([await traces(), heard], [before, []]);
    assert.ok((await daemon.metric('last_good')) > good);

    repo.manifest('a', '2').commit();
    assert.match((await eventually(() => heard[0])).text, /a updated from 1 to 2/);
  });

  test('the git host is down: calls are served, status says why, polls back off, and it catches up', async (t) => {
    const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('a');
    repo.commit();
    const host = await serveGit(dirname(repo.directory));
    atEnd(t, () => host.close());
    const station = await TestStation.following(t, repo, { url: `${host.url}/config` });
    const daemon = await serve(t, station, { limits: { backoff_first_ms: 200, backoff_most_ms: 800 } });
    host.down(true);
    await eventually(async () => (await daemon.run('status')).problems[0]?.code === 'remote_unreachable');
    await daemon.polls(1, 'failed');
    const [good, passes] = [await daemon.metric('last_good'), await daemon.metric('passes_total')];
    await daemon.polls(2, 'failed');
    await eventually(async () => (await daemon.metric('polls_total{result="backed_off"}')) > 3);
    assert.deepEqual([await daemon.metric('last_good'), await daemon.metric('passes_total')], [good, passes]);
    assert.equal((await daemon.run('invoke', 'a.version')).output, '1');
    assert.equal((await daemon.get('/readyz')).status, 200);

    host.down(false);
    await eventually(async () => (await daemon.metric('last_good')) > good);
    assert.match(station.statusLog().join('\n'), /ready.*\n.*stalled.*\n.*ready/);
  });

  test('a verifier hangs on commit A and its fix B is pushed: A is cancelled and recorded, and B lands', async (t) => {
    const body = `while (input.plugin.version === 'hang'); return { checks: [{ id: 'c', required: true, verdict: 'passed' }] };`;
    const { repo, station, daemon } = await served(t, (root) =>
      root.verifier('judge', { body, limits: { fuel: 1e15 } }).plugin('a'),
    );
    repo.manifest('a', 'hang').commit();
    await daemon.logged(({ step }) => step?.startsWith('verifying a hang'));
    await daemon.passed(repo.manifest('a', '3').commit());
    assert.deepEqual(await daemon.brief(), ['a ready 3']);
    assert.match(station.statusFile(reportPath('a')), /"cancelled"/);
  });

  test('a smoke test fails and twenty polls follow: one attempt, one status commit, one notification', async (t) => {
    const { heard, env } = await receiver(t);
    const { repo, station, daemon } = await served(t, undefined, { env });
    const prelude = 'throw new Error("<!channel> `x` & co");';
    await daemon.passed(repo.manifest('a', '2', { prelude, smoke: { command: 'a.version' } }).commit());
    await daemon.polls(20);
    assert.deepEqual(await daemon.brief(), ['a rejected 1']);
    const attempts = daemon.log().filter(({ step }) => step?.startsWith('verifying'));
    assert.deepEqual([attempts.length, station.statusLog().length, heard.length], [1, 2, 1]);
    assert.match(heard[0].text, /\n`[^`]*&lt;!channel&gt; 'x' &amp; co[^`]*`$/);
  });

  test('a revocation by hand is reported at once, and stands when a README edit is pushed', async (t) => {
    const { repo, station, daemon } = await served(t);
    await daemon.run('revoke', 'a');
    await eventually(() => station.statusLog().length === 2);
    await daemon.passed(repo.write('README.md', 'hello').commit());
    assert.equal((await daemon.run('invoke', 'a.version')).error.code, 'plugin_revoked');
    await daemon.run('restore', 'a');
    assert.equal((await daemon.run('invoke', 'a.version')).output, '1');
  });

  test('the remote refuses pushes: plugins switch, and status goes out later with no new commit', async (t) => {
    const { repo, station, daemon } = await served(t, undefined, { limits: { backoff_first_ms: 100 } });
    repo.write('.git/hooks/pre-receive', '#!/bin/sh\nexit 1\n');
    chmodSync(join(repo.directory, '.git/hooks/pre-receive'), 0o755);
    await daemon.passed(repo.manifest('a', '2').commit());
    assert.deepEqual([await daemon.metric('unsent_status'), station.statusLog().length], [1, 1]);
    assert.deepEqual(await daemon.brief(), ['a ready 2']);
    repo.remove('.git/hooks/pre-receive');
    await eventually(async () => (await daemon.metric('unsent_status')) === 0);
    assert.equal(station.statusLog().length, 2);
  });

  test('no commit of a burst is missed', async (t) => {
    const { repo, daemon } = await served(t);
    const ids = ['b', 'c', 'd', 'e', 'f', 'g', 'h', 'i'];
    for (const id of ids) {
      repo.plugin(id).commit();
      await new Promise(setImmediate);
    }
    await eventually(async () => (await daemon.metric('plugins{state="ready"}')) === 9);
    assert.deepEqual(
      await daemon.brief(),
      ['a', ...ids].map((id) => `${id} ready 1`),
    );
  });

  test('a generation that fails its probe on probation is rolled back, reported, and stays so', async (t) => {
    const { repo, station, daemon } = await served(t);
    const health = { command: 'a.do', input: [['throw', 'ill']], interval_ms: 100, failures: 2 };
    repo.manifest('a', '2', { health }).commit();
    await daemon.logged(({ state }) => state === 'partial');
    await daemon.polls(20);
    assert.deepEqual([await daemon.brief(), station.statusLog().length], [['a rejected 1'], 3]);
  });

  test('a wait for a blackout window is tried at each poll, whatever the back-off', async (t) => {
    const blackout_windows = [{ from: '2000-01-01 00:00', to: '2999-01-01 00:00' }];
    const { repo, daemon } = await served(t, undefined, { limits: { backoff_first_ms: 300_000 } });
    await daemon.passed(repo.edit('station.yaml', { blackout_windows }).manifest('a', '2').commit());
    await daemon.polls(5, 'pass');
    assert.deepEqual(await daemon.brief(), ['a waiting 1']);
  });

  test('so is a role on the web page that waits for the window', async (t) => {
    const blackout_windows = [{ from: '2000-01-01 00:00', to: '2999-01-01 00:00' }];
    const { repo, daemon } = await served(t);
    await daemon.passed(repo.edit('station.yaml', { blackout_windows }).commit());
    await daemon.polls(3, 'idle');
    const access = { identity: { issuer: 'https://id.invalid' }, ui: { view: { users: ['ada'] } } };
    await daemon.passed(repo.edit('station.yaml', access).commit());
    await daemon.polls(3, 'pass');
  });

  test('the drift check repairs the database with no commit', async (t) => {
    const { station, daemon } = await served(t, undefined, { limits: { drift_check_ms: 200 } });
    sql(station, 'DELETE FROM routes');
    assert.match((await daemon.logged(({ msg }) => msg === 'change')).summary, /^drift in a was repaired/);
  });

  test('a call that meets a damaged artifact has it repaired at once', async (t) => {
    const { station, daemon } = await served(t, undefined, { poll_ms: 0 });
    sql(station, "UPDATE artifacts SET bytes = x'00'");
    assert.equal((await daemon.run('invoke', 'a.version')).error.code, 'artifact_damaged');
    await daemon.logged(({ msg }) => msg === 'pass');
    assert.equal((await daemon.run('invoke', 'a.version')).output, '1');
  });

  test('a pass that throws is logged and backed off, and the daemon lives on', async (t) => {
    const { repo, station } = await story(t);
    const daemon = await serve(t, station, { limits: { backoff_first_ms: 300 } });
    sql(station, "CREATE TRIGGER full BEFORE INSERT ON outbox BEGIN SELECT raise(ABORT, 'disk is full'); END");
    const commit = repo.manifest('a', '2').commit();
    assert.match((await daemon.logged(({ msg }) => msg === 'fault')).problem.message, /disk is full/);
    await daemon.polls(3);
    sql(station, 'DROP TRIGGER full');
    assert.equal((await daemon.passed(commit)).state, 'ready');
  });
});
