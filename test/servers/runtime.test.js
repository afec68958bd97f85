// The mcp-stdio runtime: what is pinned, what stays between calls, and what ends a server.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { isUnpacked, unpack } from '../../dist/adapters/runtimes/mcp/unpack.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { withLimits } from '../support/limits.js';
import { serverProblem } from '../../dist/schemas/server.js';
import { pythonPlugin } from '../support/native.js';
import { eventually, scratch } from '../support/story.js';
import { archiveOf, pinsOf, RUN, serverArchive, serving, testServer, TOOLS } from './runtime-server.js';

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
  const good = {
    id: 's',
    version: '1',
    runtime: 'mcp-stdio',
    capabilities: [],
    run: RUN,
    tools: TOOLS,
    commands: ['s.no_op', 's.run'],
  };
  assert.equal(serverProblem(good, { secrets: { A: { env: 'A' } } }), undefined);
  for (const [fields, message] of [
    [{ run: undefined }, /needs run/],
    [{ commands: ['s.run'] }, /s\.no_op, is not among/],
    [{ commands: [...good.commands, 's.x'] }, /declares s\.x/],
    [{ tools: [...TOOLS, { name: 'run' }] }, /pins s\.run twice/],
    [{ run: { ...RUN, args: ['${secret:B}'] } }, /secret:B\}, which its grant does not give/],
    [{ runtime: 'javascript' }, /has run/],
    [{ runtime: 'javascript', run: undefined, tools: undefined, capabilities: ['sampling'] }, /requests sampling/],
    [{ runtime: 'javascript', run: undefined, tools: undefined }, /granted secrets/],
  ])
    assert.match(serverProblem(Object.assign({}, good, fields), { secrets: { A: { env: 'A' } } }).message, message);
});

test('tools are listed over pages, and a server that lists others is refused, at admission or later', async (t) => {
  assert.deepEqual((await pinsOf('s', serverArchive(), RUN)).tools, TOOLS);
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
  await station.call('py.run', "open('a', 'w').write('3'); os.remove('b'); os.rmdir('c'); open('c', 'w').write('4')");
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

test('a time-out, a cancel, a narrowing, a revocation and idleness each end it', async (t) => {
  const limits = { timeout_ms: 2500 };
  const { repo, station, run, processes, files } = await serving(t, (repo) => testServer(repo).grant('s', { limits }));
  const hang = 'await new Promise(() => {})';
  assert.equal(await run(`fs.writeFileSync('early', ''); ${hang}`), 'timed_out');
  assert.deepEqual([processes(), files().list('')], [[], ['early']]);
  await run(LIFE);
  assert.equal(await run(hang, { signal: AbortSignal.timeout(100) }), 'cancelled');
  assert.deepEqual(processes(), []);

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
  withLimits(t, { resident_memory_share: 0, reserved_memory_share: 0 });
  assert.deepEqual(await Promise.all([run(count), run(count, { allocation: 'other' })]), [5, 6]);
  await eventually(() => processes().length <= 1);
  const [allocation] = station.owner.station.store.values('SELECT allocation FROM server_states');
  assert.equal(await run(count, { allocation }), 'allocation_unknown');
  assert.deepEqual(
    station.owner.station.allocations.list().map(({ name }) => name),
    ['default', 'other'],
  );
});

test('what cannot be captured fences the allocation until it is mended', async (t) => {
  const { station, run, processes, files } = await serving(t, (repo) =>
    testServer(repo).grant('s', { limits: { bytes: 9 } }),
  );
  assert.equal(await run("fs.writeFileSync('good', ''); fs.writeFileSync('bad', 'over budget')"), 'allocation_fenced');
  assert.deepEqual([processes(), await run(LIFE), files().list('')], [[], 'allocation_fenced', []]);
  const work = join(station.home.directory, 'work');
  rmSync(join(work, readdirSync(work)[0], 'bad'));
  await station.ask('allocation_recover', { name: 'default', discard: false });
  assert.deepEqual(await run("return fs.readdirSync('.')"), ['good']);
});

test('a later owner runs the folder that an earlier one unpacked, but only if it is intact', async (t) => {
  const { repo, station, run } = await serving(t);
  const cache = join(station.home.directory, 'cache', 'servers');
  const folder = await run('return __dirname');
  const bornAfterRestart = async (change) => {
    await station.stop();
    change();
    assert.equal(await run('return __dirname'), folder);
    return statSync(join(folder, 'server.cjs')).birthtimeMs;
  };
  const first = await bornAfterRestart(() => {});
  assert.equal(await bornAfterRestart(() => {}), first);
  assert.notEqual(await bornAfterRestart(() => writeFileSync(join(folder, 'extra.js'), '')), first);
  assert.deepEqual(readdirSync(folder), ['server.cjs']);

  const [bytes, file] = [readFileSync(join(repo.directory, 'artifacts/s.js')), join(folder, 'server.cjs')];
  assert.equal(await isUnpacked(bytes, folder), true);
  const damaged = readFileSync(file, 'utf8').replace('Plain', 'Wrong');
  rmSync(file);
  writeFileSync(file, damaged, { mode: 0o400 });
  assert.equal(await isUnpacked(bytes, folder), false);

  await station.stop();
  writeFileSync(join(cache, 'left-by-a-crash'), '');
  testServer(repo, '2');
  await station.land();
  await station.stop();
  assert.equal(readdirSync(cache).length, 1);
  assert.ok(!existsSync(folder));
});
