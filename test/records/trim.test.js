// `station trim`: grants are edited down to what the records show in use.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { openRepo } from '../../dist/host/repo/authoring/add.js';
import { trim } from '../../dist/host/repo/authoring/trim.js';
import { serving, testServer } from '../servers/runtime-server.js';
import { secretFile, serve } from '../services/http-server.js';
import { cli } from '../support/cli.js';
import { loopbackNames } from '../support/names.js';
import { story } from '../support/story.js';

const capabilities = ['service-call', 'workspace-read', 'workspace-write'];
const now = () => new Date().toISOString();
const trimmed = async ({ repo, home }, since, ...named) => trim(await openRepo(repo.directory), home, named, since);
const droppedBy = ({ plugins }) => Object.fromEntries(plugins.map(({ plugin, dropped }) => [plugin, dropped]));
const get = (service, path, method = 'GET') => ['call', service, { method, path }];

const GRANT = `# Ada asked for these.
kind: Grant
api_version: 1
plugin: a
capabilities:
  - service-call # For the API.
  - workspace-read
  - workspace-write # In case.
services: [api, spare]
`;

test('what was not used goes, what was used stays, and the result lands', async (t) => {
  const { origin } = await serve(t);
  const http = { origin, methods: ['DELETE', 'GET'], paths: ['/admin', '/items/*'] };
  const { repo, station } = await story(t, (repo) =>
    repo
      .standard()
      .document('services/api.yaml', 'Service', { id: 'api', http })
      .document('services/spare.yaml', 'Service', { id: 'spare', http })
      .manifest('a', '1', { capabilities })
      .write('grants/a.yaml', GRANT)
      .plugin('bare')
      .plugin('idle'),
  );
  await station.call('a.do', [['write', 'before.txt', 'the period']]);
  await station.call('idle.version');
  await station.reconcile();
  const since = now();
  const used = [get('api', '/items/1'), ['read', 'before.txt']];
  await station.call('a.do', used);
  assert.equal(await station.answer('a.do', [get('spare', '/admin', 'PUT')]), 'request_denied');
  await station.call('bare.version');

  const { stdout } = await cli(['trim', '--since', since], {
    home: station.home.directory,
    cwd: repo.directory,
  });
  assert.match(stdout, /loses the capability workspace-write\n +loses the service spare\n/);
  assert.match(stdout, /idle\n +had no call, and is left as it is/);
  assert.equal(
    repo.read('grants/a.yaml'),
    GRANT.replace(/.*In case.\n/, '')
      .replace(', spare', '')
      .replace('plugin: a\n', 'plugin: a\ncommands: [a.do]\n'),
  );
  assert.deepEqual(parse(repo.read('services/api.yaml')).http, { origin, methods: ['GET'], paths: ['/items/*'] });
  assert.deepEqual(parse(repo.read('grants/bare.yaml')).capabilities, []);
  assert.equal(repo.git('status', '--short', '*idle*'), '');

  assert.deepEqual((await station.land()).brief, ['a ready 1', 'bare ready 1', 'idle ready 1']);
  assert.equal((await station.answer('a.do', used))[1], 'the period');
  assert.equal(await station.answer('a.do', [['write', 'x', '']]), 'capability_denied');
  assert.equal(await station.answer('a.do', [get('api', '/admin')]), 'request_denied');
  assert.deepEqual((await trimmed(station, since)).written, []);
});

test('a redirect that was followed is recorded, so what it used stays', async (t) => {
  const { origin } = await serve(t, ({ url }, response) =>
    (url === '/orders' ? response.writeHead(303, { location: '/receipts/signed' }) : response).end(),
  );
  const http = { origin, methods: ['DELETE', 'GET', 'POST'], paths: ['/admin', '/orders', '/receipts/*'] };
  const { repo, station } = await story(t, (repo) =>
    repo
      .document('services/api.yaml', 'Service', { id: 'api', http })
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['api'] }),
  );
  const since = now();
  const { id } = await station.call('a.do', [get('api', '/orders', 'POST')]);
  assert.deepEqual(
    station.owner.station.records.get(id).effects.map(({ target, outcome }) => `${target}: ${outcome}`),
    ['api POST /orders: done', 'api GET /receipts/* (redirect): done'],
  );
  await trimmed(station, since);
  assert.deepEqual(parse(repo.read('services/api.yaml')).http, {
    origin,
    methods: ['GET', 'POST'],
    paths: ['/orders', '/receipts/*'],
  });
});

test('a Service that a regression case answers keeps its methods, though live calls use only one', async (t) => {
  const http = { origin: (await serve(t)).origin, methods: ['GET', 'POST'], paths: ['/items'] };
  const services = { api: [{ status: 200 }] };
  const { repo, station } = await story(t, (config) =>
    config
      .document('services/api.yaml', 'Service', { id: 'api', http })
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['api'] })
      .suite('a', [{ name: 'gets', command: 'a.do', input: [get('api', '/items')], services, expect: {} }]),
  );
  const since = now();
  await station.call('a.do', [get('api', '/items', 'POST')]);
  const methodsAfterTrim = async () => {
    await trimmed(station, since);
    return parse(repo.read('services/api.yaml')).http.methods;
  };
  assert.deepEqual(await methodsAfterTrim(), ['GET', 'POST']);
  repo.git('checkout', '.');
  repo.remove('regressions');
  assert.deepEqual(await methodsAfterTrim(), ['POST']);
});

test('what was given during the period stays, and so do the lists of a Service that two plugins hold', async (t) => {
  const http = { origin: (await serve(t)).origin, methods: ['GET'], paths: ['/a', '/b'] };
  const holds = (repo, id, services) =>
    repo
      .manifest(id, '1', { capabilities: ['service-call'], commands: [`${id}.do`] })
      .grant(id, { capabilities: ['service-call'], services });
  const { repo, station } = await story(t, (repo) => {
    for (const id of ['early', 'late', 'shared']) repo.document(`services/${id}.yaml`, 'Service', { id, http });
    holds(holds(repo, 'a', ['early', 'shared']), 'b', ['shared']);
  });
  const since = now();
  holds(repo, 'a', ['early', 'late', 'shared']).plugin('newcomer');
  await station.land();
  await station.call('a.do', [get('shared', '/a')]);
  await station.call('newcomer.version');

  await assert.rejects(trimmed(station, since, 'newcomer'), /newcomer did not yet serve/);
  await assert.rejects(trimmed(station, since, 'nobody'), /has no plugin nobody/);
  assert.deepEqual(droppedBy(await trimmed(station, since)), { a: ['the service early'], b: [], newcomer: [] });
});

test('what the regression suite needs stays, so that the next version can pass it', async (t) => {
  const { station } = await story(t, (repo) =>
    repo
      .standard()
      .contract('standard', [{ id: 'regression', version: '1.0.0' }])
      .plugin('a')
      .suite('a', [{ name: 'writes', command: 'a.do', input: [['write', 'x', 'y']], expect: { files: { x: 'y' } } }]),
  );
  const since = now();
  await station.call('a.version');
  assert.deepEqual(droppedBy(await trimmed(station, since)).a, ['the command a.do', 'the capability workspace-read']);
  assert.deepEqual((await station.land()).brief, ['a ready 1']);
});

test('what the health probe and the smoke test need stays, and neither counts as a call', async (t) => {
  const { origin } = await serve(t);
  const smoke = (id) => ({ command: `${id}.do`, input: [['write', 'x', 'y'], get('api', '/ping')] });
  const { station } = await story(t, (repo) => {
    repo.document('services/api.yaml', 'Service', { id: 'api', http: { origin, paths: ['/admin', '/ping'] } });
    repo.plugin('probed', '1', { health: { command: 'probed.do', input: [['write', 'x', 'y']] } }).plugin('plain');
    repo
      .manifest('smoked', '1', { capabilities, smoke: smoke('smoked') })
      .grant('smoked', { capabilities, services: ['api'] });
    repo.plugin('idle', '1', { smoke: { command: 'idle.version' } });
  });
  const since = now();
  for (const id of ['probed', 'plain', 'smoked']) await station.call(`${id}.version`);
  assert.deepEqual(droppedBy(await trimmed(station, since)), {
    idle: [],
    plain: ['the command plain.do', 'the capability workspace-read', 'the capability workspace-write'],
    probed: [],
    smoked: ['the command smoked.do', 'the capability workspace-read', 'the paths /admin of api'],
  });
  assert.equal((await station.land()).state, 'ready');
});

test("only the serving version's smoke test counts, and without its record the capabilities stay", async (t) => {
  const smoke = (...input) => ({ smoke: { command: 'a.do', input } });
  const { repo, station } = await story(t, (root) => root.plugin('a', '1', smoke(['write', 'x', 'y'])));
  const since = now();
  repo.manifest('a', '2', smoke(['list', ''], ['throw', 'ill']));
  await station.land();
  repo.revert();
  await station.call('a.do', []);
  const dropped = async () => droppedBy(await trimmed(station, since)).a;
  assert.deepEqual(await dropped(), ['the command a.version', 'the capability workspace-read']);
  repo.git('checkout', '.');
  station.owner.station.store.run(`DELETE FROM invocations WHERE caller = 'gate'`);
  assert.deepEqual(await dropped(), ['the command a.version']);
});

test("a list that another grant shares through an anchor is not edited, and a comment on an emptied list's key stays", async (t) => {
  const grants = (first, second) =>
    `- kind: Grant\n  api_version: 1\n  plugin: a\n  capabilities: ${first}\n- { kind: Grant, api_version: 1, plugin: b, capabilities: ${second} }\n`;
  const both = '[workspace-read, workspace-write]';
  const { repo, station } = await story(t, (repo) =>
    repo
      .manifest('a', '1')
      .manifest('b', '1')
      .write('grants/all.yaml', grants(`&files ${both}`, '*files')),
  );
  const since = now();
  await station.call('a.version');
  await assert.rejects(trimmed(station, since), /shares the capabilities of a through the anchor &files/);
  assert.equal(repo.git('status', '--short'), '');

  repo.write('grants/all.yaml', grants('# Why: files.\n  - workspace-read\n  - workspace-write', both));
  await trimmed(station, since);
  assert.equal(
    repo.read('grants/all.yaml'),
    grants('[] # Why: files.', both).replace('plugin: a\n', 'plugin: a\n  commands: [a.version]\n'),
  );
});

test('a server keeps the hosts that it reached, and a Service whose placeholder it needs', async (t) => {
  loopbackNames(t);
  const { origin } = await serve(t);
  const { port } = new URL((await serve(t)).origin);
  const credential = { from: { file: secretFile(t) }, variable: 'TOKEN' };
  const { station, run } = await serving(t, (repo) =>
    testServer(repo, '1', { capabilities })
      .grant('s', { capabilities, services: ['api', 'keyed', 'out'] })
      .document('services/api.yaml', 'Service', {
        id: 'api',
        http: { origin, methods: ['GET', 'PUT'], paths: ['/**'] },
      })
      .document('services/keyed.yaml', 'Service', {
        id: 'keyed',
        http: { origin: 'https://keyed.test', methods: ['GET'], paths: ['/a'], credential },
      })
      .document('services/out.yaml', 'Service', {
        id: 'out',
        proxy: { hosts: [`spare.test:${port}`, `used.test:${port}`], allow_private: true },
      }),
  );
  const since = now();
  const code = `return Promise.all(['http://used.test:${port}/', '${origin}/one?q=1'].map(async (url) => (await fetch(url)).text()))`;
  assert.deepEqual(await run(code), ['ok', 'ok']);

  const result = await trimmed(station, since);
  assert.deepEqual(droppedBy(result).s, [
    'the command s.no_op',
    'the capability workspace-write',
    'the methods PUT of api',
    'the methods GET of keyed',
    'the paths /a of keyed',
    `the hosts spare.test:${port} of out`,
  ]);
  assert.deepEqual(result.plugins[0].notes, ['api allows every path, and was asked only for /one']);
  assert.deepEqual((await station.land()).brief, ['s ready 1']);
  assert.deepEqual(await run(code), ['ok', 'ok']);
});

test('it refuses a period that began before the station did, or whose records were collected', async (t) => {
  const { repo, station } = await story(t);
  const run = (...words) => cli(words, { home: station.home.directory, cwd: repo.directory });
  const since = now();
  await station.call('a.version');
  const young = await run('trim');
  assert.match(young.stderr, /error\[records_incomplete\]: the records of edge are whole only from/);
  assert.deepEqual([young.code, repo.git('status', '--short')], [1, '']);

  await station.stop();
  assert.equal((await run('gc', '--keep-days', '1')).code, 0);
  assert.notDeepEqual((await trimmed(station, since)).written, []);
  repo.git('checkout', '.');
  assert.equal((await run('gc', '--keep-days', '0')).code, 0);
  await assert.rejects(trimmed(station, since), ({ problem }) => problem.code === 'records_incomplete');
  const later = now();
  await station.call('a.do', []);
  assert.ok(droppedBy(await trimmed(station, later)).a.includes('the command a.version'));
});
