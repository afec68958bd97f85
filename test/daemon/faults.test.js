// Whatever makes calls fail shows everywhere, and the daemon keeps its pace through a step of the clock or a silent git host.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { closeSync, openSync, rmSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
import { scheduled } from '../../dist/host/serve/daemon/schedule.js';
import { problem } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { tools } from '../mcp/tools.js';
import { testServer } from '../servers/runtime-server.js';
import { useClock } from '../support/clock.js';
import { receiver, serve, served } from '../support/daemon.js';
import { onSmallDisk } from '../support/disk.js';
import { serveGit } from '../support/git-server.js';
import { withLimits } from '../support/limits.js';
import { atEnd, eventually, scratch, story, TestStation } from '../support/story.js';

async function assertLoud(daemon, heard, code) {
  await eventually(() => heard.some(({ problems }) => problems[0]?.code === code));
  const ready = await daemon.get('/readyz');
  assert.deepEqual([ready.status, (await ready.text()).trim(), await daemon.metric('ready')], [503, code, 0]);
  assert.ok(
    (await daemon.metric('faults_total')) > 0 && (await daemon.metric('invocations_total{state="failed"}')) > 0,
  );
  assert.equal((await daemon.logged(({ msg }) => msg === 'unready')).problem.code, code);
  await daemon.logged((line) => line.msg === 'call failed' && line.code === code);
  assert.equal((await daemon.run('status')).problems[0].code, code);
}

test('a full disk is loud, a revocation in git or by hand still lands, and the daemon recovers', async (t) => {
  const { repo, station } = await story(t, (repo) => repo.plugin('a').plugin('b').plugin('c'));
  const disk = await onSmallDisk(t, station);
  if (!disk) return;
  const { heard, env } = await receiver(t);
  const daemon = await serve(t, station, { env, limits: { upkeep_ms: 50 } });
  assert.equal((await daemon.get('/readyz')).status, 200);
  const refusal = async (command) => (await daemon.run('invoke', command)).error?.code;
  disk.fill();
  await eventually(async () => (await refusal('a.version')) === 'storage_failed');
  await assertLoud(daemon, heard, 'storage_failed');

  for (let commit = 0; commit < 3; commit++) {
    const polls = await daemon.metric('polls_total{result="pass"}');
    repo.write(`other/${commit}`, randomBytes(900_000)).commit();
    await eventually(async () => (await daemon.metric('polls_total{result="pass"}')) > polls);
  }
  await eventually(() => statSync(station.home.reserve).size > LIMITS.reserve_bytes - 2_000_000);
  await daemon.run('revoke', 'a');
  for (const plugin of ['b', 'c']) {
    disk.fill();
    repo.grant(plugin, { disabled: true }).commit();
    await eventually(async () => (await refusal(`${plugin}.version`)) === 'plugin_revoked');
  }
  assert.equal(await refusal('a.version'), 'plugin_revoked');
  assert.ok(!heard.some(({ state }) => state === 'serving'));
  disk.free();
  await eventually(() => heard.some(({ state }) => state === 'serving'));
  assert.deepEqual([(await daemon.get('/readyz')).status, statusOf(station.home).fault], [200, undefined]);
  await eventually(() => /revoke a/.test(repo.git('log', 'status/edge')));
});

test('a damaged page is loud', async (t) => {
  const { station } = await story(t);
  const { store } = station.owner.station;
  const [page] = store.values(`SELECT rootpage FROM sqlite_schema WHERE name = 'sqlite_autoindex_invocations_1'`);
  await station.stop();
  const file = openSync(station.home.database, 'r+');
  writeSync(file, Buffer.alloc(4096, 0xff), 0, 4096, (page - 1) * 4096);
  closeSync(file);
  const { heard, env } = await receiver(t);
  const daemon = await serve(t, station, { env, limits: { upkeep_ms: 50 } });
  assert.equal((await daemon.run('invoke', 'a.version')).error.code, 'database_damaged');
  await daemon.polls(2);
  await assertLoud(daemon, heard, 'database_damaged');
});

test("calls that keep failing through the machine make the station unready, and a plugin's own errors do not", async (t) => {
  const { station } = await story(t);
  const { faults } = station.owner;
  const after = (code, calls) => {
    for (let call = 0; call < calls; call++)
      station.owner.events.emit('invocation', { error: problem(code, 'private') });
    faults.check();
    return statusOf(station.home).fault?.message;
  };
  assert.deepEqual(
    [after('plugin_error', 9), after('sandbox_unavailable', LIMITS.failing_calls - 1)],
    [undefined, undefined],
  );
  assert.equal(after('sandbox_unavailable', 1), 'the last 5 calls have failed');
  await station.call('a.version');
  assert.equal(faults.current, undefined);
  withLimits(t, { failing_calls_ms: 0 });
  assert.equal(after('secret_missing', 9), undefined);
});

test('a tool gate and a hook that succeed do not hide that every tool call fails', async (t) => {
  const file = join(scratch(t), 'secret');
  writeFileSync(file, 'made-up');
  const { daemon } = await served(t, (repo) => {
    tools(repo);
    testServer(repo)
      .grant('s', { secrets: { KEY: { file } } })
      .edit('environments/e.yaml', { plugins: ['s', 'w'] });
  });
  const client = await overHttp(t, await tokenFor(daemon, 'bot'));
  rmSync(file);
  for (let call = 0; call < LIMITS.failing_calls; call++)
    assert.match(await client.text('s_run', { code: '' }), /secret_missing/);
  const metrics = await (await fetch(`${daemon.address}/metrics`)).text();
  assert.match(metrics, /invocations_total\{state="succeeded"\} 0\n.*invocations_total\{state="failed"\} 5\n/);
  assert.equal((await fetch(`${daemon.address}/readyz`)).status, 503);
  writeFileSync(file, 'made-up');
  await client.call('s_run', { code: 'return 1' });
  assert.equal((await fetch(`${daemon.address}/readyz`)).status, 200);
});

test('the clock goes back an hour, then forward 60 days: one poll an interval', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const clock = { now: Date.parse('2030-01-01T00:00:10Z') };
  useClock(t, () => clock.now);
  let polls = 0;
  const stop = new AbortController();
  const running = scheduled('*/30 * * * * *', async () => (polls += 1))(stop.signal);
  for (const step of [0, -3_600_000, 60 * 86_400_000]) {
    [clock.now, polls] = [clock.now + step, 0];
    for (let second = 0; second < 300; second++) {
      clock.now += 1000;
      t.mock.timers.tick(1000);
      await new Promise(setImmediate);
    }
    assert.equal(polls, 10, `after a step of ${step} ms`);
  }
  stop.abort();
  await running;
});

test('SIGTERM ends a pass whose git host is silent, and revoke works meanwhile', async (t) => {
  const { repo } = await story(t);
  const host = { silent: false, asked: 0 };
  const server = await serveGit(dirname(repo.directory), { intercept: () => host.silent && ++host.asked });
  atEnd(t, () => server.close());
  const station = await TestStation.following(t, repo, { url: `${server.url}/config`, name: 'other' });
  // Only giving the host up can end the daemon before the test's own patience does.
  const limits = { git_idle_ms: 600_000, git_shutdown_ms: 100 };
  const daemon = await serve(t, station, { poll_ms: 0, limits, words: ['--drain-timeout', '600'] });
  host.silent = true;
  await daemon.run('suspend');
  await eventually(() => host.asked > 0);
  daemon.child.kill('SIGTERM');
  assert.equal((await daemon.run('revoke', 'a')).error, undefined);
  await eventually(() => daemon.child.exitCode === 0);
});
