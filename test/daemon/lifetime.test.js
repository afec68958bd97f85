// Starting and stopping.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import { cli, start } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { patient } from '../support/paused.js';
import { eventually, scratch, story } from '../support/story.js';

const WAIT = ['invoke', 'a.do', '--input', '[["until","never"]]'];

describe('lifetime', { concurrency: 3 }, () => {
  test('SIGTERM lets a running call finish, is unready meanwhile, and exits 0', async (t) => {
    // The call ends by its own time limit, which comes long before the drain's.
    const limits = { fuel: 1e15, host_calls: 1e6, timeout_ms: 2500 };
    const { daemon } = await served(t, (root) => root.plugin('a').grant('a', { limits }));
    const call = daemon.run(...WAIT);
    await eventually(() => daemon.metric('invocations_in_flight'));
    assert.equal((await daemon.get('/readyz')).status, 200);
    daemon.child.kill('SIGTERM');
    await daemon.logged(({ msg }) => msg === 'draining');
    daemon.child.kill('SIGHUP');
    assert.deepEqual([(await daemon.get('/readyz')).status, (await daemon.get('/healthz')).status], [503, 200]);
    assert.match((await call).error.code, /time/);
    assert.equal((await daemon.done).code, 0);
    assert.doesNotMatch(daemon.seen.stdout, /never/);
  });

  test('a call that outlasts the drain is cancelled', async (t) => {
    const { daemon } = await served(t, patient, { words: ['--drain-timeout', '0.1'] });
    const call = daemon.run(...WAIT);
    await eventually(() => daemon.metric('invocations_in_flight'));
    daemon.child.kill('SIGINT');
    assert.deepEqual([(await call).state, (await daemon.done).code], ['cancelled', 0]);
  });

  test('it outlives the folder in which it began, and SIGHUP drains it', async (t) => {
    const cwd = scratch(t);
    const { repo, daemon } = await served(t, undefined, { cwd });
    rmSync(cwd, { recursive: true });
    assert.equal((await daemon.passed(repo.plugin('b').commit())).state, 'ready');
    daemon.child.kill('SIGHUP');
    assert.deepEqual([(await daemon.done).code, daemon.log().at(-1).msg], [0, 'stopped']);
  });

  test('a drain stops a pass, even one that a command asked for', async (t) => {
    const body = `while (input.plugin.version === 'hang'); return { checks: [{ id: 'c', required: true, verdict: 'passed' }] };`;
    const hanging = (root) => root.verifier('judge', { body, limits: { fuel: 1e15 } }).plugin('a');
    const { repo, station, daemon } = await served(t, hanging, { poll_ms: 0 });
    repo.manifest('a', 'hang').commit();
    const pass = start(['reconcile', '--json'], { home: station.home.directory });
    await eventually(() => pass.seen.stderr.includes('verifying'));
    daemon.child.kill('SIGTERM');
    assert.deepEqual([(await pass.done).json.problems[0].code, (await daemon.done).code], ['pass_stopped', 0]);
  });

  test('it lives on when its log cannot be written', async (t) => {
    const { repo, daemon } = await served(t);
    daemon.child.stdout.destroy();
    for (const [index, id] of ['b', 'c'].entries()) {
      repo.plugin(id).commit();
      await eventually(async () => (await daemon.metric('plugins{state="ready"}')) === index + 2);
    }
    assert.equal((await daemon.get('/healthz')).status, 200);
  });

  test('a second daemon, a port in use and wrong settings fail clearly', async (t) => {
    const [{ station, daemon }, { station: other }] = await Promise.all([served(t), story(t)]);
    await other.stop();
    const code = async ({ home }, words, env) =>
      (await cli(['serve', '--json', '--listen', '0', ...words], { home: home.directory, env })).json.error.code;
    assert.equal(await code(station, []), 'already_serving');
    assert.equal(await code(other, ['--listen', new URL(daemon.address).host]), 'listen_failed');
    for (const schedule of ['often', '0 0 31 2 *'])
      assert.equal(await code(station, ['--schedule', schedule]), 'usage');
    assert.equal(await code(station, ['--listen', 'localhost']), 'usage');
    assert.equal(await code(station, ['--webhook-secret-file', `${other.home.directory}/none`]), 'secret_unusable');
    assert.equal(await code(station, [], { STATION_NOTIFY_URL: 'no address' }), 'secret_unusable');
  });
});
