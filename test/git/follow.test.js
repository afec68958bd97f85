import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { serveGit } from '../support/git-server.js';
import { Repo } from '../support/repo.js';
import { sshKey } from '../support/signing.js';
import { atEnd, scratch } from '../support/story.js';

test('with --status-url a station needs only to read the config repo', async (t) => {
  const root = scratch(t);
  const [config, reports] = [new Repo(join(root, 'config')), new Repo(join(root, 'reports'))];
  config.minimal().plugin('a').commit();
  const intercept = ({ url }, response) => url.includes('receive-pack') && response.writeHead(403).end();
  const reader = await serveGit(root, { token: 'to-read', intercept });
  const sent = [];
  const writer = await serveGit(root, {
    token: 'to-write',
    intercept: ({ headers }) => void sent.push(headers.authorization),
  });
  atEnd(t, () => Promise.all([reader.close(), writer.close()]));
  const env = { STATION_GIT_TOKEN: 'to-read', REPORTS: 'to-write' };
  const station = (...words) => cli(words, { home: join(root, 'home'), env });
  const follow = (...words) => station('follow', `${reader.url}/config`, '--name', 'edge', ...words);

  assert.equal((await follow()).code, 0);
  assert.equal((await station('reconcile')).code, 3);

  const status = ['--status-url', `${writer.url}/reports`];
  assert.match((await follow(...status)).stderr, /wants a token, and none was given.*--status-token-env/s);
  assert.deepEqual(sent, [undefined]);
  assert.match((await follow('--status-token-env', 'REPORTS')).stderr, /need --status-url/);
  assert.match((await follow(...status, '--status-token-env', 'REPORTS')).stdout, /status\/edge of http.*reports/);
  assert.equal((await station('reconcile')).code, 0);
  assert.equal(reports.git('branch', '--list', 'status/*'), 'status/edge');
  assert.equal(config.git('branch', '--list', 'status/*'), '');
});

test('a status branch that moves gets a report at once, and stays whole if it is pushed along', async (t) => {
  const root = scratch(t);
  const [config, anew, whole] = ['config', 'anew', 'whole'].map((name) => new Repo(join(root, name)));
  config.minimal().plugin('a').commit();
  const station = (...words) => cli(words, { home: join(root, 'home'), cwd: config.directory });
  const follow = (...words) => station('follow', config.directory, '--name', 'edge', ...words);
  await follow();
  await station('reconcile');

  assert.match((await follow('--status-url', whole.directory)).stderr, /unless you push that branch/);
  config.git('push', whole.directory, 'status/edge');
  config.git('branch', '-D', 'status/edge');
  config.plugin('a', '2').commit();
  await station('reconcile');
  config.git('remote', 'add', '--fetch', 'status', whole.directory);
  assert.equal((await station('audit', '--verify')).code, 0);
  assert.equal((await station('fleet', '--wait', 'HEAD', '--timeout', '5s')).code, 0);

  await follow('--status-url', anew.directory);
  await station('reconcile');
  assert.match(anew.git('show', 'status/edge:status.json'), /"sequence": 3/);
});

test('--root names the commit that trust starts from', async (t) => {
  const root = scratch(t);
  const repo = new Repo(join(root, 'config')).minimal().plugin('a');
  const first = repo
    .edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key: sshKey(t).key }] })
    .commit();
  const unsigned = repo.plugin('a', '2').commit();
  const follow = (name, ...words) =>
    cli(['follow', repo.directory, '--name', name, '--json', ...words], { home: join(root, name) });
  const pass = async (name) => {
    const { code, json } = await cli(['reconcile', '--json'], { home: join(root, name) });
    return [code, json.plugins[0].version];
  };

  assert.equal((await follow('early', '--root', first.slice(0, 8))).json.root, first);
  assert.deepEqual(await pass('early'), [1, '1']);
  assert.equal((await follow('late')).json.root, unsigned);
  assert.deepEqual(await pass('late'), [0, '2']);
  assert.match((await follow('early', '--root', unsigned)).stdout, /already_following/);
  assert.match((await follow('lost', '--root', 'f'.repeat(40))).stdout, /commit_unknown/);
});
