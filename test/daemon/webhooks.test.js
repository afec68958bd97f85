// Webhooks in, and notifications out.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';
import { receiver, served } from '../support/daemon.js';
import { eventually, scratch } from '../support/story.js';

const sign = (secret, body) => createHmac('sha256', secret).update(body).digest('hex');
const FORGES = {
  github: (secret, body) => ({ 'x-github-event': 'push', 'x-hub-signature-256': `sha256=${sign(secret, body)}` }),
  gitlab: (secret) => ({ 'x-gitlab-event': 'Push Hook', 'x-gitlab-token': secret }),
  gitea: (secret, body) => ({ 'x-gitea-event': 'push', 'x-gitea-signature': sign(secret, body) }),
};
const push = (branch) => JSON.stringify({ ref: `refs/heads/${branch}` });
const post = async ({ address }, headers, body) =>
  (await fetch(`${address}/webhook`, { method: 'POST', headers, body, duplex: 'half' })).status;
const send = (daemon, forge, secret, body = push('main')) => post(daemon, FORGES[forge](secret, body), body);
const HOOKED = { poll_ms: 0, env: { STATION_WEBHOOK_SECRET: 'sesame' } };

describe('webhooks', { concurrency: 3 }, () => {
  test("each forge's push starts a pass; a wrong secret, a ping or another branch does not", async (t) => {
    const { repo, daemon } = await served(t, undefined, HOOKED);
    for (const forge of Object.keys(FORGES)) {
      const passes = await daemon.metric('passes_total');
      const commit = repo.manifest('a', forge).commit();
      assert.equal(await send(daemon, forge, 'wrong'), 401);
      for (const body of [push('status/edge'), push('main-2'), '{"zen":"ping"}'])
        assert.equal(await send(daemon, forge, 'sesame', body), 200);
      assert.notDeepEqual(await daemon.brief(), [`a ready ${forge}`]);
      assert.equal(await send(daemon, forge, 'sesame'), 202);
      await daemon.passed(commit);
      assert.equal(await daemon.metric('passes_total'), passes + 1);
    }
    const form = String(new URLSearchParams({ payload: push('main') }));
    assert.equal(await send(daemon, 'github', 'sesame', form), 202);
    assert.equal(await send(daemon, 'github', 'sesame', '{'), 400);
    assert.equal(await post(daemon, FORGES.github('sesame', push('other')), push('main')), 401);
    assert.equal(await post(daemon, {}, push('main')), 401);

    const full = push('main').padEnd(LIMITS.webhook_bytes);
    assert.equal(await send(daemon, 'gitlab', 'sesame', full), 202);
    assert.equal(await send(daemon, 'gitlab', 'sesame', `${full} `), 413);
    assert.equal(await send(daemon, 'gitlab', 'sesame', new Blob([full, ' ']).stream()), 413);
    assert.doesNotMatch(daemon.seen.stdout, /sesame/);
  });

  test('with no secret set, webhooks are refused', async (t) => {
    const { daemon } = await served(t);
    for (const forge of Object.keys(FORGES)) assert.equal(await send(daemon, forge, ''), 403);
  });

  test('the secret file is read at each use, and a flood of webhooks shares its passes', async (t) => {
    const file = join(scratch(t), 'secret');
    writeFileSync(file, '\uFEFFold\r\n');
    const options = { poll_ms: 0, words: ['--webhook-secret-file', file], limits: { asked_pass_gap_ms: 1000 } };
    const { repo, daemon } = await served(t, undefined, options);
    for (let sent = 0; sent < 30; sent++) assert.equal(await send(daemon, 'github', 'old'), 202);
    writeFileSync(file, 'new\n');
    const commit = repo.manifest('a', '2').commit();
    assert.deepEqual([await send(daemon, 'github', 'old'), await send(daemon, 'github', 'new')], [401, 202]);
    await daemon.passed(commit);
    assert.ok((await daemon.metric('passes_total')) < 10);
  });

  test('a notification that is unsent when the daemon stops is logged as dropped', async (t) => {
    const { heard, env } = await receiver(t, () => undefined);
    const { repo, daemon } = await served(t, undefined, { env, limits: { shutdown_grace_ms: 10 } });
    repo.plugin('a', '2').commit();
    await eventually(() => heard.length > 0);
    daemon.child.kill();
    await daemon.logged(({ msg, why }) => msg === 'notification dropped' && why === 'the daemon stops');
  });

  test('a notification is retried a few times, its address is never logged, and it holds up no pass', async (t) => {
    const { heard, env } = await receiver(t, (count) => count <= LIMITS.notify_attempts && 503);
    const { repo, daemon } = await served(t, undefined, { env, limits: { notify_retry_ms: 1 } });
    repo.manifest('a', '2').commit();
    await daemon.logged(({ msg }) => msg === 'notification dropped');
    assert.equal(heard.length, LIMITS.notify_attempts);
    repo.manifest('a', '3').commit();
    await eventually(() => heard.length > LIMITS.notify_attempts);
    await daemon.passed(repo.manifest('a', '4').commit());
    assert.doesNotMatch(daemon.seen.stdout, /hush-hush/);
  });
});
