import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli, start } from '../support/cli.js';
import { serveForge, TOKEN } from '../support/forge.js';
import { EXAMPLE, Repo } from '../support/repo.js';
import { atEnd, eventually, scratch } from '../support/story.js';

test('a station tells the forge each new outcome, and a forge that is down holds nothing up', async (t) => {
  const dir = scratch(t);
  cpSync(EXAMPLE, join(dir, 'config'), { recursive: true, filter: (path) => !path.includes('workspace-report') });
  const repo = new Repo(join(dir, 'config'));
  const first = repo.commit();
  const server = await serveForge(t, 'gitlab');
  const options = { home: join(dir, 'home'), env: { STATION_FORGE_TOKEN: TOKEN } };
  const station = (...words) => cli(words, options);
  const told = () => server.statuses.map(({ commit, context, state }) => [commit, context, state]);

  await station('follow', repo.directory, '--name', 'edge');
  assert.match((await station('forge', 'set', 'github')).stderr, /give --api and --repo/);
  const set = (...words) => station('forge', 'set', 'gitlab', '--api', server.api, '--repo', 'ops/config', ...words);
  for (const token of [`ghp_${'x1'.repeat(18)}`, 'e4'.repeat(20)])
    assert.match((await set('--token-env', token)).stderr, /not its value/);
  assert.equal((await set()).code, 0);

  server.answers.push([503, {}]);
  const during = await station('reconcile', '--json');
  assert.deepEqual([during.code, during.json.plugins[0].state, told()], [0, 'ready', []]);
  assert.match(during.stderr, /warning\[forge_unreachable\].*answered 503/);
  assert.match((await station('reconcile')).stderr, /warning\[forge_refused\].*main is protected/s);
  server.may_merge = true;
  await station('reconcile');
  await station('reconcile');
  assert.deepEqual(server.pipelines, [{ id: 1, sha: first, ref: 'main', checks: ['station/edge'] }]);
  assert.deepEqual(told(), [[first, 'station/edge', 'success']]);

  const broken = repo.write('station.yaml', 'kind: [').commit();
  const daemon = start(['serve', '--listen', '127.0.0.1:0'], options);
  atEnd(t, () => (daemon.child.kill('SIGKILL'), daemon.done));
  await eventually(() => server.statuses.length >= 2);
  assert.deepEqual(told()[1], [broken, 'station/edge', 'failed']);

  await station('forge', 'unset');
  repo.revert();
  assert.equal((await station('reconcile')).code, 0);
  assert.equal(server.statuses.length, 2);
  daemon.child.kill();
  await daemon.done;
});

test('a station whose name was adopted tells the forge nothing', async (t) => {
  const dir = scratch(t);
  const repo = new Repo(join(dir, 'config')).minimal().plugin('a');
  repo.commit();
  const server = await serveForge(t, 'github');
  const on = (home, ...words) => cli(words, { home: join(dir, home), env: { STATION_FORGE_TOKEN: TOKEN } });
  await on('old', 'follow', repo.directory, '--name', 'edge');
  await on('old', 'forge', 'set', 'github', '--api', server.api, '--repo', 'ops/config');
  await on('old', 'reconcile');
  await on('new', 'follow', repo.directory, '--name', 'edge', '--adopt');
  await on('new', 'reconcile');
  repo.plugin('a', '2').commit();
  assert.match((await on('old', 'reconcile')).stderr, /name_taken/);
  assert.equal(server.statuses.length, 1);
});
