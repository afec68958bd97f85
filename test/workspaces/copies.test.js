// The private copy of a folder, as an MCP client meets it over its lifetime.
import assert from 'node:assert/strict';
import { chmodSync, chownSync, linkSync, rmSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { overHttp, overStdio, tokenFor, VERSIONS, withoutOwnerAtEnd } from '../mcp/client.js';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { withLimits } from '../support/limits.js';
import { fill, LIVE, liveStory, treeOf } from './live.js';

const copyStory = (t, files) => liveStory(t, { files, workspace: null });
const python = async (client, code) => JSON.parse(await client.text('s_run', { code }));
const READ_BOTH = `out = [attempt("read('%s')" % name) for name in ['mine', 'theirs', 'later']]`;

test('over stdio a client finds its copy again, refreshed, unless an open connection holds it', async (t) => {
  const live = await copyStory(t, { mine: 'old', theirs: 'old', 'back\\slash': '', large: '' });
  truncateSync(live.at('large'), 20e6);
  withoutOwnerAtEnd(t, live.station);
  const connect = () => overStdio(t, live.station, { words: ['--workspace', live.folder] });
  const first = await connect();
  assert.match(
    first.seen.stderr,
    /leaves out back\\slash, which holds a backslash.*leaves out large, which is larger/s,
  );
  const path = await python(first, `write('mine', 'edited'); os.mkdir('empty'); out = os.getcwd()`);
  const second = await connect();
  assert.deepEqual(await python(second, READ_BOTH), ['old', 'old', 'ENOENT']);

  process.kill(first.transport.pid, 'SIGKILL');
  await Promise.all([first.client.close(), second.client.close()]);
  fill(live.folder, { mine: 'also edited', theirs: 'new', later: 'added' });
  await live.station.own();
  const third = await connect();
  assert.deepEqual(await python(third, READ_BOTH), ['edited', 'new', 'added']);
  assert.deepEqual(await python(third, `out = [os.getcwd(), os.listdir('empty')]`), [path, []]);
});

for (const version of VERSIONS)
  test(`in ${version}, a client stays in its copy when the environment becomes live, until it connects again`, async (t) => {
    const live = await liveStory(t, { files: { '.env': 'secret' }, workspace: { mode: 'copy' } });
    const daemon = await serve(t, live.station);
    const config = await tokenFor(daemon, 'bot', '--workspace', live.folder);
    const first = await overHttp(t, config, version);
    assert.match(first.client.getInstructions(), /work on a copy/);
    await daemon.passed(live.repo.edit('environments/e.yaml', { workspace: LIVE }).commit());
    await python(first, `write('draft', 'mine')`);
    await first.client.listTools(undefined, { cacheMode: 'bypass' });
    const READ = `out = [attempt("read('%s')" % name) for name in ['draft', '.env']]`;
    assert.deepEqual(await python(first, `write('later', ''); ${READ}`), ['mine', 'EACCES']);
    assert.deepEqual(Object.keys(treeOf(live.folder)), ['.env']);

    await first.client.close();
    const second = await overHttp(t, config, version);
    assert.deepEqual(await python(second, `write('later', ''); ${READ}`), ['ENOENT', 'EACCES']);
    assert.deepEqual(Object.keys(treeOf(live.folder)), ['.env', 'later']);

    // One that began in the folder returns to it.
    await daemon.passed(live.repo.revert());
    await second.client.listTools(undefined, { cacheMode: 'bypass' });
    await daemon.passed(live.repo.revert());
    await python(second, `write('last', '')`);
    assert.deepEqual(Object.keys(treeOf(live.folder)), ['.env', 'last', 'later']);
  });

for (const version of VERSIONS)
  test(`over HTTP in ${version}, a client and a daemon that restart find the copy again, refreshed`, async (t) => {
    const live = await copyStory(t, { mine: 'old', theirs: 'old' });
    let daemon = await serve(t, live.station);
    const { url, headers } = await tokenFor(daemon, 'bot', '--workspace', live.folder);
    const connect = () => overHttp(t, { url: daemon.address + new URL(url).pathname, headers }, version);
    const first = await connect();
    await python(first, `write('mine', 'edited')`);
    await first.client.close();
    writeFileSync(live.at('theirs'), 'new');
    assert.deepEqual(await python(await connect(), READ_BOTH), ['edited', 'new', 'ENOENT']);

    daemon.child.kill('SIGKILL');
    await daemon.done;
    rmSync(live.at('theirs'));
    daemon = await serve(t, live.station);
    assert.deepEqual(await python(await connect(), READ_BOTH), ['edited', 'ENOENT', 'ENOENT']);
  });

test('a client of a live environment works in the folder, is told so, and leaves no allocation', async (t) => {
  const live = await liveStory(t, { files: { '.env': '' }, workspace: LIVE });
  withoutOwnerAtEnd(t, live.station);
  const client = await overStdio(t, live.station, { words: ['--workspace', live.folder] });
  assert.ok(client.client.getInstructions().includes(`work in the folder ${live.folder} itself`));
  await python(client, `write('made')`);
  const { content } = await client.call('s_run', { code: `read('.env')` });
  assert.match(content[1].text, /hides ".env".*workspace\.hide.*add "!\*?\.env"/);
  const { json } = await cli(['allocation', 'list', '--json'], { home: live.station.home.directory });
  assert.deepEqual([live.text('made'), json.allocations.map(({ name }) => name)], ['x', ['default']]);

  const closed = new Promise((resolve) => client.transport.stderr.on('end', resolve));
  process.kill(client.transport.pid, 'SIGTERM');
  await closed;
  assert.doesNotMatch(client.seen.stderr, /Error/);
  const folderless = await overStdio(t, live.station);
  assert.match(folderless.seen.stderr, /is live, but without --workspace/);
});

test('apply merges edits to different lines, names real conflicts, and takes or drops single paths', async (t) => {
  const lines = (...changed) =>
    `${[1, 2, 3, 4, 5].map((line) => (changed.includes(line) ? `new ${line}` : line)).join('\n')}\n`;
  const live = await copyStory(t, { merged: lines(), clash: lines(), 'd/only': 'old', dropped: 'old' });
  const { station } = live;
  await live.run(
    `write('merged', ${JSON.stringify(lines(1))}); write('clash', 'theirs'); write('d/only', 'new'); os.remove('dropped')`,
  );
  fill(live.folder, { merged: lines(5), clash: lines(3) });
  await station.ask('allocation_connect', { name: 'private', from: live.folder, environment: 'e' });
  const apply = (...paths) => station.ask('allocation_apply', { name: 'private', paths });
  await assert.rejects(apply(), { code: 'apply_refused', message: /1 file: clash has edits there that conflict/ });
  await assert.rejects(apply('absent'), { code: 'usage' });
  assert.deepEqual([(await apply('d/')).applied, live.text('merged')], [['d/only'], lines(5)]);

  await station.stop();
  const allocation = async (...words) => (await cli(['allocation', ...words], { home: station.home.directory })).stdout;
  assert.match(await allocation('drop', 'private', 'clash', 'dropped'), /Dropped 2 changes/);
  assert.match(await allocation('apply', 'private'), /Applied 1 change.*merged merged/s);
  assert.deepEqual(['merged', 'clash', 'd/only', 'dropped'].map(live.text), [lines(1, 5), lines(3), 'new', 'old']);
  assert.deepEqual(await live.attempts([`read('merged')`, `read('dropped')`]), [lines(1, 5), 'old']);
});

test('a refresh keeps a change although the folder has a file in the place of its folder, or the reverse', async (t) => {
  const live = await copyStory(t, { 'd/x': 'old', same: 'old' });
  await live.run(`write('d/x', 'mine'); write('f', 'mine'); write('same', 'both')`);
  rmSync(live.at('d'), { recursive: true });
  fill(live.folder, { d: 'file', 'f/y': 'file', same: 'both' });
  await live.station.ask('allocation_connect', { name: 'private', from: live.folder, environment: 'e' });
  const { allocations } = live.station.owner.station;
  assert.deepEqual(
    allocations
      .open('private')
      .changes()
      .map(({ path }) => path),
    ['d/x', 'f'],
  );
  assert.deepEqual(
    [allocations.get('private').files, await live.attempts([`read('d/x')`, `read('f')`])],
    [3, ['mine', 'mine']],
  );
});

test("a server's paths and empty folders outlast its restart, and moves keep their modes and cost no budget", async (t) => {
  const files = { secret: 'key', shared: 'text', 'big/a': 'a'.repeat(600), 'big/b': 'a'.repeat(600) };
  const live = await liveStory(t, {
    files,
    workspace: null,
    arrange: (repo) => repo.grant('s', { limits: { bytes: 100 } }),
  });
  chmodSync(live.at('secret'), 0o600);
  chmodSync(live.at('shared'), 0o664);
  const path = await live.run(
    `os.rename('secret', 'renamed'); os.rename('big', 'moved'); os.makedirs('a/b'); out = os.getcwd()`,
  );
  assert.equal(await live.run('os._exit(1)'), 'plugin_trapped');
  assert.deepEqual(
    await live.attempts([`os.listdir('${path}/a/b')`, `write('t', 'new') or os.rename('t', '${path}/shared')`]),
    [[], null],
  );
  await live.station.ask('allocation_apply', { name: 'private' });
  const { 'moved/a': moved, 'moved/b': _, ...rest } = treeOf(live.folder);
  assert.deepEqual(
    [rest, moved.length],
    [{ a: 'folder 755', 'a/b': 'folder 755', moved: 'folder 755', renamed: '600 key', shared: '664 new' }, 604],
  );
});

test('a file keeps its mode when a tool replaces it under any umask, and when it is then moved', async (t) => {
  const live = await copyStory(t, { secret: 'old', open: 'old', target: 'old', key: 'old' });
  for (const name of ['secret', 'key']) chmodSync(live.at(name), 0o600);
  await live.run(`write('t', '1'); os.rename('t', 'secret')`);
  await live.run(`os.umask(0o077); write('t', '2'); os.rename('t', 'open')`);
  await live.run(`os.rename('secret', 'moved'); write('key', '3'); os.rename('key', 'target')`);
  await live.station.ask('allocation_apply', { name: 'private' });
  assert.deepEqual(treeOf(live.folder), { moved: '600 1', open: '644 2', target: '600 3' });
});

test('apply opens no private file or folder, and leaves an emptied folder as it is', async (t) => {
  const live = await copyStory(t, { 'private/a': 'a', 'open/b': 'b', 'uploads/c': 'c', late: 'd' });
  for (const name of ['private', 'uploads']) chmodSync(live.at(name), 0o700);
  await live.run(
    `os.rename('private', 'p'); os.rename('open', 'o'); os.remove('uploads/c'); os.rename('late', 'moved')`,
  );
  chmodSync(live.at('late'), 0o600);
  await live.station.ask('allocation_apply', { name: 'private' });
  assert.deepEqual(treeOf(live.folder), {
    moved: '600 d',
    o: 'folder 755',
    'o/b': '644 b',
    p: 'folder 700',
    'p/a': '644 a',
    uploads: 'folder 700',
  });
});

test('a new folder is closed only if a file has moved there from a closed one', async (t) => {
  const files = {
    'open/same': '{}',
    'open/b': 'b',
    'docs/a': 'a',
    'one/same': '{}',
    'one/key': 'k',
    'two/pay': 'p',
    'three/mon/x': 'x',
    'three/tue/x': 'x',
    'run/README': 'old',
    'run/lock': '',
  };
  const live = await copyStory(t, files);
  for (const name of ['one', 'two', 'three', 'run']) chmodSync(live.at(name), 0o700);
  await live.run(`os.rename('one', 'hidden'); os.rename('open', 'shared')`);
  await live.run(`os.rename('two', 'mixed'); os.rename('docs/a', 'mixed/a')`);
  await live.run(`os.rename('three', 'equal')`);
  await live.run(`os.remove('run/lock'); os.mkdir('new'); write('new/empty', '')`);
  await live.run(`os.remove('run/README'); write('new/README', 'new')`);
  const folders = ['hidden', 'mixed', 'equal', 'shared', 'new'];
  await live.station.ask('allocation_apply', { name: 'private', paths: folders });
  assert.deepEqual(
    folders.map((name) => treeOf(live.folder)[name]),
    ['folder 700', 'folder 700', 'folder 700', 'folder 755', 'folder 755'],
  );
});

test('apply keeps the owner of a file, and of a closed folder', { skip: process.getuid() !== 0 }, async (t) => {
  const live = await copyStory(t, { edited: 'a', old: 'b', 'team/e': 'e' });
  for (const name of ['edited', 'old', 'team']) chownSync(live.at(name), 1234, 5678);
  chmodSync(live.at('team'), 0o2750);
  await live.run(`write('edited', 'c'); os.rename('old', 'moved'); os.rename('team', 'ours'); write('new', 'd')`);
  await live.station.ask('allocation_apply', { name: 'private' });
  const owners = ['edited', 'moved', 'ours', 'new']
    .map((name) => statSync(live.at(name)))
    .map(({ uid, gid }) => `${uid}:${gid}`);
  assert.deepEqual(owners, ['1234:5678', '1234:5678', '1234:5678', '0:0']);
  assert.equal(statSync(live.at('ours')).mode & 0o7777, 0o2750);
});

test('apply leaves the files in the order in which they were written', async (t) => {
  const live = await copyStory(t, {});
  const names = ['b', 'd', 'a', 'c'];
  for (const name of names) await live.run(`write('${name}', '')`);
  await live.station.ask('allocation_apply', { name: 'private' });
  const timeOf = (name) => statSync(live.at(name)).mtimeMs;
  assert.deepEqual(
    names.toSorted().sort((one, other) => timeOf(one) - timeOf(other)),
    names,
  );
});

test('a call that waits behind one which fences the allocation leaves the kept directory alone', async (t) => {
  const live = await liveStory(t, { workspace: null, arrange: (repo) => repo.grant('s', { limits: { bytes: 9 } }) });
  await live.run('');
  const ended = await Promise.all([live.run(`write('precious', 'over the budget')`), live.run('')]);
  assert.deepEqual(ended, ['allocation_fenced', 'allocation_fenced']);
  await live.station.ask('allocation_recover', { name: 'private', discard: false });
  assert.deepEqual(await live.attempts([`read('precious')`, `os.makedirs('a/b')`]), ['over the budget', null]);
  await live.station.ask('allocation_drop', { name: 'private', paths: ['a'] });
  assert.deepEqual(await live.attempts([`os.listdir()`]), [['precious']]);
});

test('a copy hides what the live folder would, if its environment has the key', async (t) => {
  for (const [workspace, expected] of [
    [{ mode: 'copy' }, ['ENOENT', 'ENOENT', 'ENOENT', 'EACCES']],
    [null, ['1', '2', '3', '4']],
  ]) {
    const live = await liveStory(t, { files: { token: '1', 'conf/real': '2', id_rsa: '3', later: '4' }, workspace });
    symlinkSync('conf/real', live.at('.env'));
    linkSync(live.at('id_rsa'), live.at('second'));
    live.station.owner.station.secretFiles.add([live.at('token')]);
    const reads = await live.attempts(['token', 'conf/real', 'second'].map((path) => `read('${path}')`));
    live.station.owner.station.secretFiles.add([live.at('later')]);
    assert.deepEqual([...reads, ...(await live.attempts([`read('later')`]))], expected);
  }
});

test('a call reads back only the files that it touched, those that are still open among them', async (t) => {
  const live = await copyStory(t, { untouched: 'old', mapped: 'old', plain: 'old' });
  const path = await live.run(`held['map'] = mmap.mmap(os.open('mapped', os.O_RDWR), 3); out = os.getcwd()`);
  writeFileSync(`${path}/untouched`, 'a whole read would find this');
  await live.run(`held['map'][:] = b'new'; write('plain', 'new')`);
  assert.deepEqual(live.record().sort(), ['write mapped', 'write plain']);

  withLimits(t, { process_open_writes: 2 });
  // The mapped file is the first.
  const pid = await live.run(`second = open('a', 'w'); out = os.getpid()`);
  assert.equal(await live.run(`third = open('b', 'w'); out = os.getpid()`), pid);
  assert.notEqual(await live.run('out = os.getpid()'), pid, 'with too many files open, the server is started anew');
});

test("a folder that is made or removed while empty is in the call's record", async (t) => {
  const live = await copyStory(t, {});
  const changesBy = async (code) => {
    await live.run(code);
    const { effects } = live.station.owner.station.records.get(live.last);
    return effects
      .filter(({ kind }) => !['read', 'list'].includes(kind))
      .map(({ kind, target }) => `${kind} ${target}`);
  };
  assert.deepEqual(await changesBy(`os.mkdir('d')`), ['write d/']);
  assert.deepEqual(await changesBy(`write('d/f', '')`), ['write d/f']);
  assert.deepEqual(await changesBy(`os.remove('d/f')`), ['remove d/f']);
  assert.deepEqual(await changesBy(`os.rmdir('d')`), ['remove d/']);
});
