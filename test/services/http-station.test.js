import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { readHome } from '../../dist/host/home/home.js';
import { Records } from '../../dist/station/invoke/records.js';
import { component } from '../runtimes/components.js';
import { eventually, story } from '../support/story.js';
import { SECRET, secretFile, serve } from './http-server.js';

const capabilities = ['service-call'];

/** The plugin `a` with the service `api`, whose server echoes the credential and never answers /slow. */
async function served(t, arrange = () => {}) {
  const server = await serve(t, ({ url, headers }, response) => url !== '/slow' && response.end(headers.authorization));
  const file = secretFile(t);
  const http = {
    origin: server.origin,
    methods: ['GET', 'POST'],
    paths: ['/a', '/slow'],
    credential: { from: { file } },
  };
  const declare = (repo, fields) =>
    repo.document('services/api.yaml', 'Service', { id: 'api', http: { ...http, ...fields } });
  const told = await story(t, (repo) => {
    declare(repo)
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['api'] });
    return arrange(repo, file);
  });
  const ask = async (request) => {
    const answer = await told.station.answer('a.do', [['call', 'api', request]]);
    return answer[0].status ?? answer;
  };
  return { ...server, ...told, file, ask, declare: (fields) => declare(told.repo, fields) };
}

test('calls are recorded, and the secret is in nothing that the station keeps', async (t) => {
  const { station, repo, seen, ask } = await served(t);
  const { id, output } = await station.call('a.do', [['call', 'api', { path: '/a', query: { q: 1 } }]]);
  assert.deepEqual([seen[0].headers.authorization, output[0].body], [`Bearer ${SECRET}`, 'Bearer [secret]']);
  assert.equal(await ask({ path: '/b' }), 'request_denied');
  await station.reconcile();
  await station.stop();

  const { effects } = readHome(station.home, (store) => new Records(store).get(id));
  assert.deepEqual(
    effects.map(({ target, outcome }) => [target, outcome]),
    [['api GET /a', 'done']],
  );
  const files = readdirSync(station.home.directory, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const kept = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join('');
  assert.ok(kept.includes('Bearer [secret]'));
  assert.ok(!(kept + repo.git('log', '--all', '--patch')).includes(SECRET.slice(0, 7)));
});

test('a component calls the service too', async (t) => {
  const description = JSON.stringify({ api_version: 1, commands: [{ name: 'a.get' }] });
  const imports = `(import "station:plugin/services@1.0.0" "call" (func $call (param i32 i32 i32 i32 i32)))
    (data (i32.const 100) "api") (data (i32.const 200) ${JSON.stringify(description)})
    (func $start (i32.store (i32.const 4) (i32.const 200)) (i32.store (i32.const 8) (i32.const ${description.length})))
    (start $start)`;
  const body = '(call $call (i32.const 100) (i32.const 3) (local.get $input) (local.get $inputLength) (i32.const 0))';
  const code = await component({ imports, body });
  const { station } = await served(t, (repo) =>
    repo.manifest('a', '1', { capabilities, code, runtime: 'wasm-component', commands: ['a.get'] }),
  );
  assert.equal((await station.answer('a.get', { path: '/a' })).body, 'Bearer [secret]');
  assert.equal(await station.answer('a.get', { path: '/b' }), 'request_denied');
});

test('a plugin waits for its secret, which then rotates with no restart', async (t) => {
  const { station, first, file, ask, seen } = await served(t, (_, secret) => rmSync(secret));
  assert.equal(first.of('a').state, 'waiting');
  assert.match(JSON.stringify(first.of('a')), /secret_missing/);
  writeFileSync(file, 'first-token');
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1']);
  await ask({ path: '/a' });
  writeFileSync(file, 'second-token');
  await ask({ path: '/a' });
  assert.deepEqual(
    seen.map(({ headers }) => headers.authorization),
    ['Bearer first-token', 'Bearer second-token'],
  );
  rmSync(file);
  assert.equal(await ask({ path: '/a' }), 'secret_missing');
});

test('what a rejected commit takes from a Service is gone, and what it adds is not given', async (t) => {
  const { station, ask, declare } = await served(t);
  assert.deepEqual([await ask({ path: '/a', method: 'POST' }), await ask({ path: '/a' })], [200, 200]);
  declare({ methods: ['GET'], paths: ['/a', '/b'] }).manifest('a', 'bad', { capabilities });
  assert.equal((await station.land()).of('a').state, 'rejected');
  assert.deepEqual(
    [await ask({ path: '/a', method: 'POST' }), await ask({ path: '/b' }), await ask({ path: '/a' })],
    ['request_denied', 'request_denied', 200],
  );
  declare({ paths: ['/b'] }).write('plugins/broken.yaml', 'kind: [');
  await station.land();
  assert.equal(await ask({ path: '/a' }), 'request_denied');
});

test('widening a Service is verified, and makes a policy revision', async (t) => {
  const { station, first, ask, declare } = await served(t);
  assert.equal(await ask({ path: '/b' }), 'request_denied');
  declare({ paths: ['/a', '/b', '/slow'] });
  const after = await station.land();
  assert.deepEqual(station.verified, ['a 1: judge']);
  assert.ok(after.of('a').policy_revision > first.of('a').policy_revision);
  assert.equal(await ask({ path: '/b' }), 200);
});

const TAKINGS = {
  'the service from the grant': ['capability_denied', ({ repo }) => repo.grant('a', { capabilities })],
  'its path from the Service': ['request_denied', ({ declare }) => declare({ paths: ['/a'] })],
  'its method from the Service': ['request_denied', ({ declare }) => declare({ methods: ['POST'] })],
};

for (const [what, [code, take]] of Object.entries(TAKINGS))
  test(`taking ${what} ends a request in flight`, async (t) => {
    const told = await served(t, (repo) => repo.edit('grants/a.yaml', { limits: { timeout_ms: 8000 } }));
    const { station, repo, seen, ask } = told;
    const asking = ask({ path: '/slow' });
    await eventually(() => seen.length > 0);
    await station.land('nothing is taken');
    assert.equal(seen[0].closed, false);
    take(told);
    repo.manifest('a', 'bad', { capabilities });
    await station.land();
    assert.equal(await asking, code);
    const { records } = station.owner.station;
    assert.equal(records.get(records.latest(1, 'a')[0].id).effects[0].outcome, 'cancelled', 'it was sent, not refused');
    await eventually(() => seen[0].closed);
  });

test('a request that was answered stays done when narrowing refuses its redirect', async (t) => {
  let redirect;
  const { origin } = await serve(t, (_request, response) => {
    redirect = () => response.writeHead(303, { location: '/next' }).end();
  });
  const { station, ask, declare } = await served(t);
  declare({ origin, paths: ['/a', '/next'] });
  await station.land();
  const asking = ask({ path: '/a' });
  await eventually(() => redirect);
  declare({ origin, paths: ['/a'] });
  await station.land();
  redirect();
  assert.equal(await asking, 'request_denied');
  const { records } = station.owner.station;
  const { effects } = records.get(records.latest(1, 'a')[0].id);
  assert.deepEqual(
    effects.map(({ outcome }) => outcome),
    ['done', 'request_denied'],
  );
});

test('a redirect that cannot be recorded is not followed, and no plugin can catch that', async (t) => {
  const { origin, seen } = await serve(t, ({ url }, response) =>
    (url === '/a' ? response.writeHead(303, { location: '/next' }) : response).end(),
  );
  const { repo, station, declare } = await served(t);
  const prelude = `try { return host.call('api', { path: '/a' }).status; } catch { return 'caught'; }`;
  declare({ origin, paths: ['/a', '/next'] });
  repo.manifest('a', '2', { capabilities, prelude });
  await station.land();
  assert.deepEqual([await station.answer('a.do'), seen.length], [200, 2]);

  const { store } = station.owner.station;
  const run = store.run.bind(store);
  t.mock.method(store, 'run', (...words) => {
    if (!words.includes('started') || !words.includes('api GET /next (redirect)')) return run(...words);
    throw Object.assign(new Error('database or disk is full'), { code: 'SQLITE_FULL' });
  });
  assert.deepEqual([await station.answer('a.do'), seen.length], ['storage_failed', 3]);
});

test('the example passes its suite on canned answers, and then reaches the server', async (t) => {
  const { origin, seen } = await serve(t, (_, response) =>
    response.end('[{"number":7,"title":"Late","state":"open"}]'),
  );
  const { station, repo, first } = await story(t, (config) => {
    cpSync(new URL('../../examples/plugins/forge-issues', import.meta.url), config.directory, { recursive: true });
    const http = {
      ...parse(config.read('services/forge.yaml')).http,
      origin,
      credential: { from: { file: secretFile(t) } },
    };
    config.standard().remove('verifiers/judge.yaml').edit('services/forge.yaml', { http });
  });
  assert.deepEqual([first.brief, seen], [['forge-issues ready 1.0.0'], []]);
  assert.deepEqual(await station.answer('issues.list', { owner: 'o', repo: 'r' }), [{ number: 7, title: 'Late' }]);
  assert.deepEqual(
    seen.map(({ url }) => url),
    ['/repos/o/r/issues?state=open&per_page=100'],
  );

  repo.write(
    'regressions/forge-issues.yaml',
    repo.read('regressions/forge-issues.yaml').replace('status: 404', 'status: 500'),
  );
  repo.edit('plugins/forge-issues.yaml', { version: '1.0.1' });
  assert.equal((await station.land()).of('forge-issues').state, 'rejected');
});
