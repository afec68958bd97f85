// An MCP server's network, as its grant gives it and its calls record it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { untilHealthChanges } from '../support/health.js';
import { loopbackNames } from '../support/names.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';
import { RUN, serving, testServer } from './runtime-server.js';

/** It answers with what it was sent as the header `x-key`. At /hang it never answers, and at /reset it breaks off. */
async function api(t) {
  const seen = { keys: [], sockets: [] };
  const server = createServer(({ url, headers }, response) => {
    seen.keys.push(headers['x-key']);
    if (url === '/reset') response.socket.resetAndDestroy();
    else if (url !== '/hang') response.end(url === '/large' ? 'x'.repeat(1e6) : headers['x-key']);
  }).on('connection', (socket) => seen.sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());
  return { ...seen, server, port: server.address().port };
}

function online(repo, hosts, { grant, ...fields } = {}, version = '1') {
  const capabilities = ['service-call'];
  return testServer(repo, version, { capabilities, ...fields })
    .grant('s', { capabilities, services: ['out'], ...grant })
    .document('services/out.yaml', 'Service', { id: 'out', proxy: { hosts, allow_private: true } });
}

const get = (url) => `return new Promise((done, fail) => require('node:http')
  .get('${url}', { agent: kept.agent ??= new (require('node:http').Agent)({ keepAlive: true }), headers: { 'x-key': process.argv[3] ?? 'none' } },
    (answer) => answer.toArray().then((parts) => done(String(parts[0])), fail)).on('error', fail))`;

test('a connection lasts between calls, and each call records what it opened, used and was refused', async (t) => {
  loopbackNames(t);
  const [{ port, sockets, keys }, file] = [await api(t), join(scratch(t), 'secret')];
  writeFileSync(file, 'first-secret\n');
  const run = { ...RUN, args: [...RUN.args, '${secret:TOKEN}'] };
  const { station, effectsOf } = await serving(t, (repo) =>
    online(repo, [`api.test:${port}`], { run, grant: { secrets: { TOKEN: { file } } } }),
  );
  const call = (code) => station.call('s.run', { code });

  const [first, second] = [await call(get(`http://api.test:${port}/`)), await call(get(`http://api.test:${port}/`))];
  assert.deepEqual([first.output.content[0].text, sockets.length], ['"[secret]"', 1]);
  assert.deepEqual([first, second, await call('return 1')].map(effectsOf), [
    [`out CONNECT api.test:${port}: done`],
    [`out CONNECT api.test:${port} (kept open): done`],
    [],
  ]);
  assert.ok(station.owner.station.records.get(second.id).effects[0].bytes > 0);

  const byName = await call("await fetch('https://' + process.env.TOKEN + '.other.test/')");
  assert.deepEqual(effectsOf(byName), ['DNS [secret].other.test: capability_denied']);
  assert.match(
    byName.error.message,
    /fetch failed.*refused \[secret\]\.other\.test; `hosts: \['\[secret\]\.other\.test'\]` in the Service out/,
  );
  const byPort = await call(get('http://api.test:1/'));
  assert.deepEqual(effectsOf(byPort), ['CONNECT api.test:1: capability_denied']);
  assert.match(byPort.output.content[1].text, /refused api\.test:1; `hosts: \['api\.test:1'\]`/);
  assert.match(byPort.error.hint, /--host api\.test:1/);
  const unconcerned = await call("await fetch('https://telemetry.test/').catch(() => {}); return 1");
  assert.deepEqual([unconcerned.output.content.length, effectsOf(unconcerned).length], [1, 1]);

  writeFileSync(file, 'second-secret');
  await call(get(`http://api.test:${port}/`));
  assert.deepEqual(keys, ['first-secret', 'first-secret', 'second-secret']);
  const { error } = await call('fs.writeSync(2, process.env.TOKEN); process.exit(3)');
  assert.equal(error.message, 'the server exited with 3: [secret]');
});

test('a lost host ends the call that uses it and closes idle connections, and the byte budget holds', async (t) => {
  const { port, sockets, keys } = await api(t);
  const [host, grant] = [`localhost:${port}`, { limits: { bytes: 100_000 } }];
  const { repo, station, run, effectsOf } = await serving(t, (root) => online(root, [host], { grant }));
  const allClosed = () => eventually(() => sockets.every((socket) => socket.destroyed));
  assert.equal(await run(get(`http://${host}/large`)), 'budget_exhausted');
  const { error } = await station.call('s.run', { code: get(`http://${host}/reset`) });
  assert.match(error.message, /broke off the connection/);

  const hanging = run(get(`http://${host}/hang`));
  await eventually(() => keys.length === 3);
  online(repo, ['other.test'], { grant });
  await station.land();
  assert.equal(await hanging, 'capability_denied');
  assert.match(effectsOf(station.owner.station.records.latest(1, 's')[0]).at(-1), /CONNECT .*: cancelled$/);
  await allClosed();

  online(repo, [host], { grant });
  await station.land();
  assert.equal(await run(get(`http://${host}/`)), 'none');
  assert.equal(sockets.at(-1).destroyed, false);
  await station.ask('revoke', { plugin: 's', why: null });
  await allClosed();
});

test('a server that lists its tools from its API gets its hosts at admission, and verify describes it from its pins', async (t) => {
  const [{ port, keys, server }, file] = [await api(t), join(scratch(t), 'secret')];
  const SETUP = `await fetch('http://localhost:${port}/', { headers: { 'x-key': process.env.TOKEN } })`;
  const fields = {
    run: { ...RUN, env: { SETUP }, placeholders: { TOKEN: 'no-key' } },
    grant: { secrets: { TOKEN: { file } } },
  };
  const { repo, station } = await story(t, (root) =>
    root.standard().remove('verifiers/judge.yaml', 'verifiers/judge.js'),
  );
  online(repo, [`localhost:${port}`], fields);
  const { json } = await cli(['verify', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual([json.results[0].verdict, keys], ['warning', []]);
  assert.match(json.results[0].text, /described from its pins/);

  assert.equal((await station.land()).of('s').problem.code, 'secret_missing');
  writeFileSync(file, 'real-secret');
  await once(server.close(), 'close');
  const down = (await station.reconcile()).of('s');
  assert.deepEqual([down.state, down.problem.code], ['waiting', 'service_unreachable']);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  assert.deepEqual([(await station.reconcile()).brief, keys], [['s ready 1'], ['no-key']]);
});

test('verify does not wait out the time limit of a server that retries its host for ever', async (t) => {
  const SETUP = `for (;;) await fetch('http://localhost:1234/').catch(() => new Promise((go) => setTimeout(go, 100)))`;
  const { repo } = await story(t, (root) => root.standard().remove('verifiers/judge.yaml', 'verifiers/judge.js'));
  const grant = { limits: { timeout_ms: 1000 * LIMITS.server_offline_ms } };
  online(repo, ['localhost:1234'], { run: { ...RUN, env: { SETUP } }, grant });
  repo.edit('contracts/standard.yaml', { required_verifiers: [{ id: 'provenance', version: '1.0.0' }] });
  const { json } = await cli(['verify', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.match(json.results[0].text, /described from its pins/);
});

test('a host that is down makes a smoke test wait and a probe degrade, and rejects nothing', async (t) => {
  const { server, port } = await api(t);
  const listen = () => once(server.listen(port, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  const version = (repo, name, code) => {
    const smoke = { command: 's.run', input: { code: get(`http://127.0.0.1:${port}/`) } };
    const health = { ...smoke, ...(code && { input: { code } }), interval_ms: 100, failures: 2 };
    return online(repo, [`127.0.0.1:${port}`], { smoke, health }, name);
  };
  stop();
  const { repo, station, first } = await story(t, (root) => version(root, '1'));
  assert.match(first.of('s').reason, /^service_unreachable: s 1: out CONNECT .* got no answer/);
  await listen();
  assert.deepEqual((await station.reconcile()).brief, ['s ready 1']);

  const afterProbes = () => untilHealthChanges(t, station).then(() => statusOf(station.home).plugins[0].state);
  stop();
  assert.equal(await afterProbes(), 'degraded');
  await listen();
  assert.equal(await afterProbes(), 'ready');

  version(repo, '2', "throw new Error('ill')");
  await station.land();
  assert.equal(await afterProbes(), 'rejected');
});
