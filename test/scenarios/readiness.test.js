// Every reader of a station's status has the same notion of "not ready".
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { receiver, serve } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { serveForge, TOKEN } from '../support/forge.js';
import { eventually, story } from '../support/story.js';
import { withVariables } from '../support/variables.js';

test('a rejected environment shows on the forge, in fleet --wait, the metrics and notifications', async (t) => {
  const forge = await serveForge(t, 'github');
  const chat = await receiver(t);
  const { repo, station } = await story(t, (root) => environment(root.plugin('a'), ['a']));
  await station.ask('forge_set', { kind: 'github', api: forge.api, repo: 'ops/config' });
  const daemon = await serve(t, station, { env: { ...chat.env, STATION_FORGE_TOKEN: TOKEN } });
  const readers = async (commit, state) => {
    await eventually(() => forge.statuses.at(-1)?.state === state);
    const { code } = await cli(['fleet', '--wait', commit, '--timeout', '30s'], { cwd: repo.directory });
    return [code, await daemon.metric('environments{state="rejected"}')];
  };
  assert.deepEqual(await readers('HEAD', 'success'), [0, 0]);

  const commit = environment(repo, ['a', 'nosuch']).commit();
  await daemon.passed(commit);
  assert.deepEqual(await readers(commit, 'failure'), [1, 1]);
  assert.match(forge.statuses.at(-1).description, /environment e is rejected/);

  repo.manifest('a', '2').commit();
  await eventually(() => chat.heard.length > 1);
  assert.match(chat.heard.at(-1).text, /nosuch/);
});

test('a waiting environment is pending on the forge, and keeps fleet --wait waiting', async (t) => {
  const forge = await serveForge(t, 'github');
  const { repo, station } = await story(t);
  withVariables(t, { STATION_FORGE_TOKEN: TOKEN });
  await station.ask('forge_set', { kind: 'github', api: forge.api, repo: 'ops/config' });
  await station.ask('suspend', { why: null });
  environment(repo, ['a']);
  await station.land();
  const { code } = await cli(['fleet', '--wait', 'HEAD', '--timeout', '0s'], { cwd: repo.directory });
  assert.deepEqual([forge.statuses.at(-1).state, code], ['pending', 3]);
});
