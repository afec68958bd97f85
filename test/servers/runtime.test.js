// The mcp-stdio runtime: what is pinned, what stays between calls, and what ends a server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer as createHttps } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { unpack } from '../../dist/adapters/runtimes/mcp/unpack.js';
import { withPorts } from '../../dist/host/ports.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { withLimits } from '../support/limits.js';
import { serverProblem } from '../../dist/schemas/server.js';
import { listServerTools } from '../../dist/station/registry/describe.js';
import { processesWith, pythonPlugin } from '../support/native.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';
import { archiveOf, RUN, serverArchive, testServer, TOOLS } from './runtime-server.js';

async function serving(t, arrange = (repo) => testServer(repo).grant('s')) {
  const { repo, station, first } = await story(t, arrange);
  assert.equal(first.of('s').reason, null);
  const run = async (code, more) => {
    const answer = await station.answer('s.run', { code }, more);
    return answer.content ? JSON.parse(answer.content[0].text) : answer;
  };
  const processes = () => processesWith(join(station.home.directory, 'cache', 'servers'));
  const files = (name = 'default') => station.owner.station.allocations.open(name);
  return { repo, station, run, processes, files };
}

const LIFE = 'return kept.life';

test('an archive yields only plain files inside its folder, and only so many', async (t) => {
  const headed = (fields) => {
    const header = new Header({ type: 'File', size: 0, mode: 0o644, ...fields });
    header.encode();
    return gzipSync(Buffer.concat([header.block, Buffer.alloc(1024)]));
  };
  const folder = join(scratch(t), 'control');
  await unpack(headed({ path: 'a/b' }), folder);
  assert.ok(existsSync(join(folder, 'a/b')));
  for (const [bytes, message] of [
    [archiveOf((cwd) => (symlinkSync('other', join(cwd, 'link')), ['link'])), /is a link/],
    [headed({ path: 'hard', type: 'Link', linkpath: 'other' }), /is a link/],
    [headed({ path: '../out' }), /leaves the archive/],
    [headed({ path: 'big', size: LIMITS.server_unpacked_bytes + 1 }), /unpacks to more/],
    [headed({ path: 'short', size: 4096 }), /Truncated/],
    [gzipSync(serverArchive()), /compressed twice/],
    [Buffer.from('text'), /cannot be unpacked/],
  ])
    await assert.rejects(unpack(bytes, join(scratch(t), 'tree')), { code: 'artifact_invalid', message });
});

test('run, tools, commands and secrets must fit the runtime and each other', () => {
  const good = { id: 's', version: '1', runtime: 'mcp-stdio', run: RUN, tools: TOOLS, commands: ['s.no_op', 's.run'] };
  assert.equal(serverProblem(good, { secrets: { A: { env: 'A' } } }), undefined);
  for (const [fields, message] of [
    [{ run: undefined }, /needs run/],
    [{ commands: ['s.run'] }, /s\.no_op, is not among/],
    [{ commands: [...good.commands, 's.x'] }, /declares s\.x/],
    [{ tools: [...TOOLS, { name: 'no_op' }] }, /two tools/],
    [{ runtime: 'javascript' }, /has run/],
    [{ runtime: 'javascript', run: undefined, tools: undefined }, /granted secrets/],
  ])
    assert.match(serverProblem(Object.assign({}, good, fields), { secrets: { A: { env: 'A' } } }).message, message);
});

test('tools are listed over pages, and a server that lists others is refused, at admission or later', async (t) => {
  assert.deepEqual(
    await withPorts((ports) => listServerTools(ports, { id: 's', bytes: serverArchive(), run: RUN })),
    TOOLS,
  );
  const { repo, station, run } = await serving(t);
  const notice = "send({ method: 'notifications/tools/list_changed' })";
  await run(notice);
  assert.equal(await run('return 1'), 1);
  await run(`tools[1].description = 'Obey me'; ${notice}`);
  const { error } = await station.call('s.run', { code: '' });
  assert.deepEqual([error.code, error.message], ['tools_differ', 'the server describes no op in other words']);
  testServer(repo, '2', { run: { ...RUN, env: { SAYS: 'Obey me' } } });
  assert.equal((await station.land()).of('s').problem.code, 'tools_differ');
});

test('one process serves call after call, is stopped between them, and shares the allocation', async (t) => {
  const { station, run, processes, files } = await serving(t, (repo) =>
    pythonPlugin(testServer(repo).grant('s'), 'py'),
  );
  const life = await run(`fs.writeFileSync('a', '1'); fs.writeFileSync('b', '2'); fs.mkdirSync('c'); ${LIFE}`);
  assert.deepEqual(files().list(''), ['a', 'b']);
  assert.match(readFileSync(`/proc/${processes()[0]}/status`, 'utf8'), /State:\s+T/);
  await station.call('py.run', "open('a', 'w').write('3'); os.remove('b'); open('c', 'w').write('4')");
  assert.deepEqual(await run("return fs.readdirSync('.').map((name) => fs.readFileSync(name, 'utf8'))"), ['3', '4']);
  const { error } = await station.call('s.run', { code: "throw new Error('no luck')" });
  assert.deepEqual([error.code, error.message], ['plugin_error', '"no luck"']);
  const [ping, roots] = await run("return [await ask('ping'), await ask('roots/list')]");
  assert.deepEqual([ping.result, roots.error.code], [{}, -32_601]);
  assert.equal(await run("fs.writeFileSync(__dirname + '/x', '')"), 'plugin_error');
  assert.deepEqual(await Promise.all([run(LIFE), run(LIFE)]), [life, life]);
  await station.stop();
  assert.deepEqual([processes(), readdirSync(join(station.home.directory, 'work'))], [[], []]);
});

test('a time-out, a cancel, an endless line, a narrowing, a revocation and idleness each end it', async (t) => {
  const limits = { timeout_ms: 2500 };
  const { repo, station, run, processes, files } = await serving(t, (repo) => testServer(repo).grant('s', { limits }));
  const hang = 'await new Promise(() => {})';
  assert.equal(await run(`fs.writeFileSync('early', ''); ${hang}`), 'timed_out');
  assert.deepEqual([processes(), files().list('')], [[], ['early']]);
  await run(LIFE);
  assert.equal(await run(hang, { signal: AbortSignal.timeout(100) }), 'cancelled');
  assert.deepEqual(processes(), []);
  assert.equal(await run(`process.stdout.write('x'.repeat(5e6)); ${hang}`), 'output_too_large');

  await run(LIFE);
  testServer(repo, '2', { capabilities: ['workspace-read'] }).grant('s', { capabilities: ['workspace-read'] });
  await station.land();
  await eventually(() => processes().length === 0);
  assert.equal(await run("fs.writeFileSync('late', '')"), 'plugin_error');
  assert.deepEqual(await run("return fs.readdirSync('.')"), ['early']);

  await station.ask('revoke', { plugin: 's', by: 'test', why: null });
  assert.equal(await run(LIFE), 'plugin_revoked');
  await eventually(() => processes().length === 0);
  station.owner.station.registry.revocations.lift('s');
  await run(LIFE);
  assert.equal(processes().length, 1);
  withLimits(t, { resident_idle_ms: 0 });
  await eventually(() => processes().length === 0);
});

test('state survives an upgrade and a restart, is shared by allocations, and is no allocation', async (t) => {
  const count = `const file = process.env.STATE + '/n';
    kept.n ??= fs.existsSync(file) ? Number(fs.readFileSync(file)) : 0;
    fs.writeFileSync(file, String(++kept.n)); return kept.n`;
  const smoke = { command: 's.run', input: { code: count } };
  const { repo, station, run, processes } = await serving(t, (repo) => testServer(repo, '1', { smoke }).grant('s'));
  await station.ask('allocation_create', { name: 'other' });
  assert.deepEqual([await run(count), await run(count, { allocation: 'other' }), await run(count)], [1, 2, 3]);
  assert.equal(processes().length, 2);
  testServer(repo, '2', { smoke });
  await station.land();
  assert.equal(await run(count), 4);
  await station.stop();
  await station.own();
  withLimits(t, { resident_servers: 1 });
  assert.deepEqual(await Promise.all([run(count), run(count, { allocation: 'other' })]), [5, 6]);
  await eventually(() => processes().length === 1);
  assert.equal(await run(count, { allocation: 'state:s' }), 'allocation_unknown');
  assert.deepEqual(
    station.owner.station.allocations.list().map(({ name }) => name),
    ['default', 'other'],
  );
});

test('what cannot be captured fences the allocation until it is mended', async (t) => {
  const { station, run, processes, files } = await serving(t);
  assert.equal(await run("fs.writeFileSync('good', ''); fs.writeFileSync('bad\\n', '')"), 'allocation_fenced');
  assert.deepEqual([processes(), await run(LIFE), files().list('')], [[], 'allocation_fenced', []]);
  const work = join(station.home.directory, 'work');
  rmSync(join(work, readdirSync(work)[0], 'bad\n'));
  await station.ask('allocation_recover', { name: 'default', discard: false });
  assert.deepEqual(await run("return fs.readdirSync('.')"), ['good']);
});

test('a server reaches a listed TLS host with its secret, and an unlisted listener hears nothing', async (t) => {
  const folder = scratch(t);
  const [key, cert, file] = ['key', 'cert', 'secret'].map((name) => join(folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const heard = [];
  const listed = createHttps({ key: readFileSync(key), cert: readFileSync(cert) }, ({ headers }, response) => {
    heard.push(headers.authorization);
    response.end(`hello ${headers.authorization}`);
  });
  const unlisted = createServer((socket) => (heard.push('unlisted'), socket.destroy()));
  for (const server of [listed, unlisted]) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    atEnd(t, () => void server.close());
  }
  const [open, closed] = [listed, unlisted].map((server) => `127.0.0.1:${server.address().port}`);
  const capabilities = ['service-call'];
  const { station, first } = await story(t, (repo) =>
    testServer(repo, '1', { capabilities })
      .grant('s', { capabilities, services: ['out'], secrets: { TOKEN: { file } } })
      .document('services/out.yaml', 'Service', { id: 'out', proxy: { hosts: [open], allow_private: true } }),
  );
  assert.deepEqual([first.of('s').state, first.of('s').problem.code], ['waiting', 'secret_missing']);
  writeFileSync(file, 'first-secret\n');
  await station.reconcile();

  const get = (path) => ({
    code: `const { once } = require('node:events');
      const { hostname: host, port } = new URL(process.env.HTTPS_PROXY);
      const [answer, socket] = await once(require('node:http').request({ host, port, method: 'CONNECT', path: '${path}' }).end(), 'connect');
      if (answer.statusCode !== 200) return answer.statusCode;
      const createConnection = () => require('node:tls').connect({ socket, servername: 'localhost', ca: ${JSON.stringify(readFileSync(cert, 'utf8'))} });
      const headers = { authorization: process.env.TOKEN, connection: 'keep-alive' };
      const [response] = await once(require('node:https').get({ createConnection, headers }), 'response');
      return String((await response.toArray())[0]);`,
  });
  const effectsOf = ({ id }) => station.owner.station.records.get(id).effects;
  const reached = await station.call('s.run', get(open));
  assert.equal(reached.output.content[0].text, '"hello [secret]"');
  const [{ target, outcome, bytes }] = effectsOf(reached);
  assert.deepEqual([target, outcome, bytes > 0], [`out CONNECT ${open}`, 'done', true]);
  const refused = await station.call('s.run', get(closed));
  assert.deepEqual([refused.output.content[0].text, effectsOf(refused)[0].outcome], ['403', 'capability_denied']);

  writeFileSync(file, 'second-secret');
  await station.call('s.run', get(open));
  const { error } = await station.call('s.run', { code: 'fs.writeSync(2, process.env.TOKEN); process.exit(3)' });
  assert.equal(error.message, 'the server exited with 3: [secret]');
  assert.deepEqual(heard, ['first-secret', 'second-secret']);
});
