// A daemon's year, with its clocks turned by hand: an upgrade a day, 200,000 calls, outages, clock steps and full disks.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { getTasks } from 'node-cron';
import { statusOf } from '../../dist/host/home/status.js';
import { OwnerClient } from '../../dist/host/owner/control/client.js';
import { serve } from '../../dist/host/serve/daemon/serve.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { useClock } from '../support/clock.js';
import { onSmallDisk } from '../support/disk.js';
import { serveGit } from '../support/git-server.js';
import { withLimits } from '../support/limits.js';
import { Repo } from '../support/repo.js';
import { ASKER, atEnd, scratch, TestStation } from '../support/story.js';

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];
const DAYS = 365;
const [CALLERS, CALLS_EACH] = [4, 145];

/** By day. The clock is put right again a few days after each step. */
const CLOCK_ERRORS = { 40: -HOUR_MS, 43: 0, 130: 60 * DAY_MS, 132: 0, 250: -30 * DAY_MS, 253: 0 };
const isOutage = (day) => day % 50 >= 20 && day % 50 < 23;
const isDiskFull = (day) => day % 105 === 14 || day % 105 === 15;

/** The usual helper goes by the wall clock, which this test turns. */
async function eventually(condition, what = String(condition)) {
  for (let tries = 0; tries < 3000; tries++, await sleep(20)) {
    const found = await condition();
    if (found) return found;
  }
  throw new Error(`it never came true: ${what}`);
}

test('the home levels off, and every revocation arrives', async (t) => {
  withLimits(t, { asked_pass_gap_ms: 0, upkeep_ms: 100, git_spare_bytes: 16 * 2 ** 20 });
  const repo = new Repo(join(scratch(t), 'config'))
    .minimal()
    .plugin('busy')
    .plugin('upgraded')
    .plugin('by-git')
    .plugin('by-hand');
  repo.edit('station.yaml', { retention: { data_days: 10, record_days: 60, max_mib: 96 } }).commit();
  repo.git('config', 'uploadpack.allowFilter', 'true');
  const host = await serveGit(dirname(repo.directory));
  atEnd(t, () => host.close());
  const station = await TestStation.following(t, repo, { url: `${host.url}/config` });
  const disk = await onSmallDisk(t, station, 256);
  if (!disk) return;

  const [realNow, realElapsed, time] = [Date.now, performance.now.bind(performance), { passed: 0, error: 0 }];
  useClock(t, () => realNow() + time.passed + time.error);
  performance.now = () => realElapsed() + time.passed;
  const [output, lines] = [new PassThrough(), []];
  output.on('data', (line) => lines.push(JSON.parse(line)));
  const options = { schedule: '0 0 29 2 *', listen: { host: '127.0.0.1', port: 0 }, drainTimeout: 1 };
  const serving = serve(station.home, options, output, () => {});
  const { address } = await eventually(() => lines[0]);
  const client = new OwnerClient(station.home, ASKER);
  atEnd(t, async () => (await client.close(), process.emit('SIGTERM', 'SIGTERM'), serving));
  const answer = (command, input = {}) =>
    client.ask('invoke', { command, input, allocation: 'default' }).then(
      ({ output: given, error }) => error?.code ?? given,
      ({ code }) => code,
    );
  const isReady = async () => (await fetch(`${address}/readyz`)).ok;
  const polledUntil = (command, expected) =>
    eventually(async () => {
      time.passed += LIMITS.pause_ms / 2;
      for (const task of getTasks().values()) await task.execute();
      return (await answer(command)) === expected;
    }, `${command} gives ${expected}`).catch((error) =>
      assert.fail(`${error.message}: ${JSON.stringify(lines.slice(-5))}`),
    );
  await polledUntil('busy.version', '1');

  const [sizes, counts] = [[], { calls: 0, revocations: 0 }];
  for (let day = 1, disabled = false; day <= DAYS; day++) {
    time.passed += DAY_MS;
    time.error = CLOCK_ERRORS[day] ?? time.error;
    host.down(isOutage(day));
    host.requests.length = 0;
    if (isDiskFull(day)) disk.fill();
    else if (isDiskFull(day - 1)) disk.free();
    await eventually(
      async () => (isDiskFull(day) && disk.fill(), (await isReady()) !== isDiskFull(day)),
      `readiness on day ${day}`,
    );

    // Each week one plugin is revoked by a commit and one by hand, and three days later both come back.
    const revokes = day % 7 === 0;
    if (revokes || (day % 7 === 3 && day > 7)) {
      await client.ask(revokes ? 'revoke' : 'restore', { plugin: 'by-hand', why: `day ${day}` });
      assert.equal(await answer('by-hand.version'), revokes ? 'plugin_revoked' : '1');
      repo.grant('by-git', { disabled: (disabled = revokes) });
    }
    repo.manifest('upgraded', `${day}`, { prelude: `// ${randomBytes(900_000).toString('base64')}\n` }).commit();
    if (isOutage(day))
      await client
        .ask('reconcile', {})
        .catch((error) => assert.ok(isDiskFull(day) && error.code === 'storage_failed', error));
    else if (disabled || !isDiskFull(day)) await polledUntil('by-git.version', disabled ? 'plugin_revoked' : '1');
    if (!isOutage(day) && !isDiskFull(day)) await polledUntil('upgraded.version', `${day}`);
    counts.revocations += revokes ? 2 : 0;

    const calls = async () => {
      for (let call = 0; call < CALLS_EACH; call++) {
        const given = await answer('busy.version', {
          text: randomBytes(call % 10 === 0 ? 20_000 : 200).toString('hex'),
        });
        assert.ok(given === '1' || (isDiskFull(day) && given === 'storage_failed'), `${given} on day ${day}`);
        if (given === '1') counts.calls++;
      }
    };
    await Promise.all(Array.from({ length: CALLERS }, calls));
    sizes.push(Number.parseInt(execFileSync('sh', ['-c', 'du -sm "$0" 2>/dev/null; true', station.home.directory])));
  }

  const peaks = [0, 1, 2, 3].map((quarter) =>
    Math.max(...sizes.slice((quarter * DAYS) / 4, ((quarter + 1) * DAYS) / 4)),
  );
  t.diagnostic(`${JSON.stringify(counts)}; the home's largest size in each quarter: ${peaks.join(', ')} MiB`);
  assert.ok(counts.calls >= 200_000);
  assert.ok(Math.max(peaks[2], peaks[3]) <= 1.1 * peaks[1], 'the home goes on growing');
  await client.ask('reconcile', {});
  assert.deepEqual(statusOf(station.home).problems, []);
  const reported = repo.git('log', '--format=%b', 'status/edge');
  for (let day = 7; day <= DAYS; day += 7)
    assert.ok(reported.includes(`ran revoke by-hand: day ${day}\n`), `day ${day}`);
  assert.equal(reported.match(/by-git may no longer run/g).length, counts.revocations / 2);
  assert.equal((await cli(['audit', '--verify'], { cwd: repo.directory })).code, 0);
});
