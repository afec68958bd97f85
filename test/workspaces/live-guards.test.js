// What a tool cannot do in a live folder. Each refusal has a control: the same code, run directly or with the rule lifted.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, linkSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { cli } from '../support/cli.js';
import { environment } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { pythonPlugin } from '../support/native.js';
import { eventually, scratch } from '../support/story.js';
import { directly, fill, LIVE, liveStory, pythonServer, toolCall, treeOf } from './live.js';

const PROJECT = {
  'src/app.js': 'app',
  '.env': 'SECRET',
  '.env.example': 'example',
  'deploy/id_ed25519': 'SECRET',
  'private/notes': 'SECRET',
  '.git/hooks/pre-commit': 'hook',
  'vendor/lib/.git/config': 'config',
  '.vscode/tasks.json': 'tasks',
  'conf/prod.yaml': 'prod',
};
const RULES = { ...LIVE, hide: ['/private/'], protect: ['/conf/prod.yaml', '/ci/*.yaml'] };

/** Each expression fails confined and changes nothing, and works when it is run directly in a copy of the folder. */
async function assertRefused(t, live, expressions, errno = 'EACCES') {
  const before = treeOf(live.folder);
  assert.deepEqual(
    Object.fromEntries((await live.attempts(expressions)).map((result, index) => [expressions[index], result])),
    Object.fromEntries(expressions.map((code) => [code, errno])),
  );
  assert.deepEqual(treeOf(live.folder), before);
  const twins = scratch(t);
  const direct = directly(t, twins);
  for (const [index, code] of expressions.entries()) {
    execFileSync('cp', ['-a', live.folder, join(twins, String(index))]);
    const result = await direct(`os.chdir('${twins}/${index}'); out = repr(attempt(${JSON.stringify(code)}))`);
    assert.doesNotMatch(result, /^'E[A-Z]+'$/, code);
  }
}

test('a hidden file cannot be read by any name', async (t) => {
  const live = await liveStory(t, { files: PROJECT, workspace: RULES });
  symlinkSync('../.env', live.at('src/link'));
  symlinkSync('private', live.at('shortcut'));
  linkSync(live.at('.env'), live.at('src/second-name'));
  linkSync(live.at('src/app.js'), live.at('src/harmless'));
  fill(live.folder, { 'settings/registry': 'SECRET' });
  symlinkSync('settings/registry', live.at('.npmrc'));
  cpSync('/bin/true', live.at('private/program'));
  await assertRefused(t, live, [
    ...[
      '.env',
      './src/../.env',
      'deploy/id_ed25519',
      'private/notes',
      'src/link',
      'shortcut/notes',
      'src/second-name',
      '.npmrc',
      'settings/registry',
      '/proc/self/cwd/.env',
    ].map((path) => `read('${path}')`),
    `read(os.getcwd() + '/.env')`,
    `os.listdir('private')`,
    `os.open('.env', os.O_RDWR)`,
    `os.open('.env', os.O_RDONLY | os.O_CREAT)`,
    `os.open('notes', os.O_RDONLY, dir_fd=os.open('private', os.O_PATH))`,
    `read('/proc/self/fd/%d' % os.open('.env', os.O_PATH))`,
    `os.rename('.env', 'plain')`,
    `os.remove('src/second-name')`,
    `os.rename('deploy', 'elsewhere')`,
    `subprocess.call('private/program')`,
  ]);
  assert.ok(live.record().includes('read .env path_hidden'));
  await assertRefused(t, live, [`os.link('.env', 'plain')`], 'EPERM');
  assert.deepEqual(
    await live.attempts([`os.symlink('.env', 'own')`, `read('own')`, `read('.env.example')`, `read('src/harmless')`]),
    [null, 'EACCES', 'example', 'app'],
  );

  // An editor saves by replacing the file, after which the old one has no name for a pattern to match.
  await live.run(`handle = os.open('deploy/id_ed25519', os.O_PATH)`);
  execFileSync('sh', ['-c', 'echo new > new && mv new deploy/id_ed25519'], { cwd: live.folder });
  assert.deepEqual(await live.attempts([`read('/proc/self/fd/%d' % handle)`]), ['ENOENT']);

  for (const path of ['.env', 'src/link', 'shortcut/notes', 'src/second-name', 'settings/registry', live.at('.env')])
    assert.equal(await live.effects(['read', path]), 'path_hidden', path);
  assert.deepEqual(
    await live.effects(['read', live.at('src/app.js')], ['list', './private/'], ['list', 'private/'], ['list', '.e']),
    ['app', [], [], ['.env.example']],
  );
});

test('a protected file cannot be changed by any name, nor made where there is none', async (t) => {
  const live = await liveStory(t, {
    files: { ...PROJECT, 'made/build.yaml': '', 'scripts/push.sh': '', 'hooks/x': '' },
    workspace: RULES,
  });
  symlinkSync('../conf/prod.yaml', live.at('src/link'));
  symlinkSync('../../scripts/push.sh', live.at('.git/hooks/pre-push'));
  linkSync(live.at('conf/prod.yaml'), live.at('src/second-name'));
  writeFileSync(live.at('.git/config'), '[core]\n\thooksPath = hooks\n');
  await assertRefused(t, live, [
    ...[
      'conf/prod.yaml',
      'src/link',
      'src/second-name',
      '.git/hooks/pre-commit',
      '.git/hooks/new',
      'vendor/lib/.git/config',
      'src/.git',
      '.vscode/tasks.json',
      '.mcp.json',
      '.env',
      'scripts/push.sh',
      'hooks/pre-commit',
    ].map((path) => `write('${path}')`),
    `os.truncate('conf/prod.yaml', 0)`,
    `os.chmod('.git/hooks/pre-commit', 0o755)`,
    `os.fchmod(os.open('conf/prod.yaml', os.O_RDONLY), 0o777)`,
    `os.utime('conf/prod.yaml')`,
    `os.remove('conf/prod.yaml')`,
    `os.rename('src/app.js', 'conf/prod.yaml')`,
    `os.rename('conf', 'moved')`,
    `os.rename('vendor', 'moved')`,
    `os.rename('made', 'ci')`,
    `os.symlink('made', 'ci')`,
    `os.symlink('made', '.claude')`,
    `os.mkdir('src/.husky')`,
    `write('/proc/self/fd/%d' % os.open('conf/prod.yaml', os.O_RDONLY))`,
    `mmap.mmap(os.open('conf/prod.yaml', os.O_RDWR), 1).write(b'x')`,
  ]);
  assert.ok(live.record().includes('move conf/ moved/ path_protected'));
  assert.deepEqual(
    await live.attempts([
      `read('conf/prod.yaml')`,
      `write('conf/dev.yaml')`,
      `os.makedirs('.git/hooks', exist_ok=True)`,
    ]),
    ['prod', null, null],
  );

  for (const path of ['conf/prod.yaml', 'src/link', 'src/second-name', '.git/hooks/new'])
    assert.equal(await live.effects(['write', path, 'x']), 'path_protected', path);
  assert.equal(await live.effects(['remove', 'conf/prod.yaml']), 'path_protected');
  assert.deepEqual([await live.effects(['remove', 'src/link']), live.text('conf/prod.yaml')], [[null], 'prod']);
});

test('a git folder that a .git file names is protected like .git', async (t) => {
  const files = {
    '.git': 'gitdir: ./bare/worktrees/main\n',
    'bare/worktrees/main/commondir': '../..\n',
    'bare/config': '',
    'bare/hooks/x': '',
  };
  await assertRefused(t, await liveStory(t, { files }), [`write('bare/config')`, `write('bare/hooks/pre-commit')`]);
});

test('a link that leads out of the folder gives nothing', async (t) => {
  const live = await liveStory(t, { files: PROJECT });
  const outside = fill(scratch(t), { secret: 'SECRET' });
  symlinkSync(outside, live.at('out'));
  symlinkSync(join(outside, 'absent'), live.at('dangling'));
  await assertRefused(t, live, [
    `read('out/secret')`,
    `os.listdir('out')`,
    `read('${outside}/secret')`,
    `read('/proc/${process.pid}/environ')`,
    `write('out/secret')`,
    `write('dangling')`,
    `os.mkdir('out/new')`,
    `os.truncate('out/secret', 0)`,
    `os.remove('out/secret')`,
  ]);
  fill(outside, { secret: 'SECRET' });
  await assertRefused(t, live, [`os.chmod('out/secret', 0o666)`], 'EPERM');
  await assertRefused(t, live, [`os.rename('src/app.js', 'out/app.js')`, `os.rename('out/secret', 'taken')`], 'EXDEV');
  for (const effect of [
    ['read', 'out/app.js'],
    ['write', 'dangling', 'y'],
    ['remove', 'out/app.js'],
  ])
    assert.equal(await live.effects(effect), 'path_invalid');
  assert.deepEqual(await live.effects(['list', 'out/']), [[]]);
});

test('a path that another thread changes during the call reaches no hidden or protected file', async (t) => {
  const files = { '.env': 'SECRET', okay: 'public', '.git/x': 'SECRET' };
  const live = await liveStory(t, { files });
  execFileSync('cc', ['-pthread', '-o', live.at('race'), join(import.meta.dirname, 'race.c')]);
  const races = [
    ['read', 'okay', '.env'],
    ['read', '/dev/null', '.env'],
    ['update', '/dev/null', '.env'],
    ['create', '', '.env'],
    ['truncate', '/dev/null', '.git/x'],
    ['remove', '/absent', '.git/x'],
  ];
  for (const words of races) {
    const confined = await live.run(
      `out = subprocess.check_output(${JSON.stringify(['./race', ...words, '600'])}, text=True)`,
    );
    const direct = execFileSync(live.at('race'), [...words, '100000000'], {
      cwd: fill(scratch(t), files),
      encoding: 'utf8',
    });
    assert.deepEqual([confined, direct], ['lost\n', 'won\n'], words.join(' '));
  }
});

test("the home and the config's secret files are hidden, and the followed repo is protected", async (t) => {
  const tokens = fill(scratch(t), { token: 'SECRET', other: 'public' });
  const credential = { from: { file: join(tokens, 'token') } };
  const arrange = (repo) =>
    repo.document('services/api.yaml', 'Service', {
      id: 'api',
      http: { origin: 'https://api.example', methods: ['GET'], paths: ['/'], credential },
    });
  const live = await liveStory(t, { workspace: { ...LIVE, hide: ['!home', '!station.key'] }, arrange });
  live.folder = tokens;
  assert.deepEqual(await live.attempts([`read('token')`, `read('other')`]), ['EACCES', 'public']);
  live.folder = fill(dirname(live.station.home.directory), { beside: 'public' });
  const own = `write(os.environ['HOME'] + '/x') or read(os.environ['HOME'] + '/x')`;
  assert.deepEqual(await live.attempts([`read('home/station.key')`, `os.listdir('home')`, `read('beside')`, own]), [
    'EACCES',
    'EACCES',
    'public',
    'x',
  ]);
  live.folder = dirname(live.repo.directory);
  assert.deepEqual(
    await live.attempts([`write('config/grants/s.yaml')`, `os.rename('config', 'x')`, `write('beside')`]),
    ['EACCES', 'EACCES', null],
  );
  live.folder = join(live.repo.directory, 'grants');
  assert.deepEqual(await live.attempts([`write('new.yaml')`]), ['EACCES']);
  live.folder = join(import.meta.dirname, '../..');
  assert.deepEqual(
    await live.attempts([`os.close(os.open('package.json', os.O_WRONLY))`, `len(read('package.json')) > 0`]),
    ['EACCES', true],
  );
  live.folder = live.station.home.cache;
  assert.equal((await live.call('s.run', { code: '' })).error.code, 'directory_unusable');
});

test('a default is lifted by its name, and by no broader exception', async (t) => {
  const files = { '.env': 'a', 'credentials.json': 'b', 'fixtures/test.pem': 'c', 'real.pem': 'd', '.git/index': '' };
  const workspace = { ...LIVE, hide: ['other', '!.env', '!*.json', '!fixtures/*.pem'], protect: ['!.git'] };
  const live = await liveStory(t, { files, workspace });
  const reads = Object.keys(files).map((path) => `read('${path}')`);
  assert.deepEqual(await live.attempts([...reads, `write('.git/index')`, `write('.git/config')`]), [
    'a',
    'EACCES',
    'c',
    'EACCES',
    '',
    null,
    'EACCES',
  ]);
});

test('the defaults leave installed packages alone, a pattern may be a full path, and a settings folder is no workspace', async (t) => {
  const files = {
    'node_modules/p/.vscode/x': '',
    'node_modules/p/key.pem': 'test',
    'node_modules/q/.git/x': '',
    notes: '',
    '.cursor/mcp.json': '',
  };
  const live = await liveStory(t, { files });
  const removal = (name) => `__import__('shutil').rmtree('node_modules/${name}')`;
  assert.deepEqual(
    await live.attempts([`read('node_modules/p/key.pem')`, removal('p'), removal('q'), `read('notes')`]),
    ['test', null, 'EACCES', ''],
  );
  environment(live.repo, ['s'], { workspace: { ...LIVE, hide: [live.at('notes')] } });
  await live.station.land();
  assert.deepEqual(await live.attempts([`read('notes')`]), ['EACCES']);
  live.folder = live.at('.cursor');
  assert.equal(await live.run(''), 'directory_unusable');
});

test('a full path is a pattern like any other: it covers the target of a link, and it can be an exception', async (t) => {
  const live = await liveStory(t, { files: { real: 'a', '.npmrc': 'b', 'data/ok': 'c', 'data/no': 'd' } });
  symlinkSync('real', live.at('link'));
  const reads = ['real', '.npmrc', 'data/ok', 'data/no'].map((path) => `read('${path}')`);
  assert.deepEqual(await live.attempts(reads), ['a', 'EACCES', 'c', 'd']);
  const hide = [live.at('link'), `!${live.at('.npmrc')}`, live.at('data/*'), `!${live.at('data/ok')}`];
  environment(live.repo, ['s'], { workspace: { ...LIVE, hide } });
  await live.station.land();
  assert.deepEqual(await live.attempts(reads), ['EACCES', 'b', 'c', 'EACCES']);
});

test("an exception for a subfolder that has the workspace's name lifts nothing above it", async (t) => {
  const live = await liveStory(t, { files: { '.env': 'top' } });
  const name = basename(live.folder);
  fill(live.folder, { [`${name}/.env`]: 'below' });
  environment(live.repo, ['s'], { workspace: { ...LIVE, hide: [`!**/${name}/.env`] } });
  await live.station.land();
  assert.deepEqual(await live.attempts([`read('.env')`, `read('${name}/.env')`]), ['EACCES', 'below']);
});

test('a default holds when the workspace is in or near the folder that it names', async (t) => {
  const paths = ['.docker/config.json', '.docker/other', '.config/gh/hosts.yml', '.aws/sso/cache', '.claude/tree/a'];
  const live = await liveStory(t, { files: Object.fromEntries(paths.map((path) => [path, 'text'])) });
  const top = live.folder;
  const read = (folder, path) => ((live.folder = join(top, folder)), live.run(`out = attempt("read('${path}')")`));
  const cases = [
    ['.docker', 'config.json', 'EACCES'],
    ['.docker', 'other', 'text'],
    ['.config', 'gh/hosts.yml', 'EACCES'],
    ['.config/gh', 'hosts.yml', 'directory_unusable'],
    ['.aws/sso', 'cache', 'directory_unusable'],
    ['.claude/tree', 'a', 'text'],
  ];
  for (const [folder, path, result] of cases) assert.equal(await read(folder, path), result, `${folder} ${path}`);
  environment(live.repo, ['s'], { workspace: { ...LIVE, hide: ['!.aws'] } });
  await live.station.land();
  assert.equal(await read('.aws/sso', 'cache'), 'text');
});

test('a second name is hidden once a folder above the first has been given a hidden name', async (t) => {
  const live = await liveStory(t, { files: { 'logins/key': 'SECRET' } });
  linkSync(live.at('logins/key'), live.at('second'));
  await setTimeout(50);
  const reads = async () => [await live.effects(['read', 'second']), await live.attempts([`read('second')`])].flat();
  assert.deepEqual(await reads(), ['SECRET', 'SECRET']);
  renameSync(live.at('logins'), live.at('.aws'));
  await eventually(async () => (await reads()).join() === 'path_hidden,EACCES');
});

test('a named copy has the rules of the folder that it came from, for as long as that is there', async (t) => {
  const files = { '.env': 'a', '.git/config': '[core]\nhooksPath = hooks\n', 'hooks/pre-commit': '', real: 'b' };
  const live = await liveStory(t, { files, workspace: null });
  linkSync(live.at('.env'), live.at('second'));
  symlinkSync('real', live.at('.npmrc'));
  const attempts = async (allocation) => {
    const code = `out = [attempt(code) for code in ["read('second')", "read('real')", "write('hooks/pre-commit')"]]`;
    const call = { ...toolCall(undefined, 's.run', { code }), allocation, is_private: false };
    const { output, error } = await live.station.ask('tools_call', call);
    return error?.code ?? JSON.parse(output.content[0].text);
  };
  await live.station.ask('allocation_create', { name: 'open', from: live.folder });
  assert.deepEqual(await attempts('open'), ['a', 'b', null]);
  environment(live.repo, ['s'], { workspace: { mode: 'copy' } });
  await live.station.land();
  await live.station.ask('allocation_create', { name: 'ruled', from: live.folder });
  assert.deepEqual(await attempts('ruled'), ['ENOENT', 'ENOENT', 'EACCES']);
  const moved = join(scratch(t), 'moved');
  renameSync(live.folder, moved);
  assert.equal(await attempts('ruled'), 'directory_unusable');
  await live.station.ask('allocation_apply', { name: 'ruled', to: moved });
  assert.deepEqual(await attempts('ruled'), ['ENOENT', 'ENOENT', 'EACCES']);
});

test('a list gives what a copy would hold, and all of an ignored folder that it names', async (t) => {
  const files = {
    '.gitignore': 'node_modules\ndist\n',
    'src/a': '',
    'src/dist/b': '',
    'src/back\\slash': '',
    'node_modules/p/dist/c': '',
  };
  const live = await liveStory(t, { files });
  assert.deepEqual(await live.effects(['list', ''], ['list', 'src/'], ['list', 'node_modules/p/']), [
    ['.gitignore', 'src/a'],
    ['src/a'],
    ['node_modules/p/dist/c'],
  ]);
});

test('cp -a and tar work, and no owner can be changed', async (t) => {
  const live = await liveStory(t, { files: { 'q/f': '1' } });
  chmodSync(live.at('q'), 0o751);
  const script = 'cp -a q copy && tar cf q.tar q && mkdir x && tar xf q.tar -C x';
  assert.deepEqual(await live.attempts([`subprocess.call('${script}', shell=True)`, `os.chown('q/f', 4242, -1)`]), [
    0,
    'EPERM',
  ]);
  const tree = treeOf(live.folder);
  assert.deepEqual([tree.copy, tree['x/q'], tree['x/q/f']], ['folder 751', 'folder 751', '644 1']);
});

test('a tool has the folder only within its capabilities', async (t) => {
  const live = await liveStory(t, {
    files: { file: 'text' },
    arrange(repo) {
      const capabilities = {
        none: [],
        reader: ['workspace-read'],
        writer: ['workspace-write'],
        both: ['workspace-read', 'workspace-write'],
      };
      for (const [id, requested] of Object.entries(capabilities)) pythonPlugin(repo, id, { capabilities: requested });
      environment(repo, Object.keys(capabilities), { workspace: LIVE });
    },
  });
  const { station } = live.station.owner;
  const run = async (id, input) => {
    const request = { command: `${id}.run`, input, allocation: 'default', caller: 'test', folder: live.folder };
    return (await (await station.invoker.begin({ ...request, environment: station.environments.get('e') })).ended)
      .output;
  };
  const seen = {};
  for (const id of ['none', 'reader', 'writer', 'both'])
    seen[id] = [
      await run(id, `out = open('${live.at('file')}').read()`),
      await run(id, `open('${live.at(id)}', 'w')`),
      await run(id, `out = os.getcwd() == '${live.folder}'`),
    ];
  const denied = 'Permission denied';
  assert.deepEqual(seen, {
    none: [denied, denied, false],
    reader: ['text', denied, true],
    writer: [denied, null, true],
    both: ['text', null, true],
  });
  assert.equal(await run('writer', `os.open('file', os.O_RDWR)`), denied);
});

for (const [where, workspace] of Object.entries({ 'a live folder': LIVE, 'a copy': null }))
  test(`a read-only tool cannot change ${where}, not even through what an earlier call left open`, async (t) => {
    const live = await liveStory(t, { files: { file: 'old' }, workspace });
    const changes = [`write('file')`, `os.remove('file')`, `os.mkdir('new')`, `os.chmod('file', 0o600)`];
    assert.deepEqual(await live.attempts([`read('file')`, ...changes], 's.look'), [
      'old',
      ...changes.map(() => 'EACCES'),
    ]);
    assert.ok(live.record().includes('write file tool_read_only'));
    const hold = `held['map'] = mmap.mmap(os.open('file', os.O_RDWR), 3)`;
    const poke = `'map' in held and held['map'].write(b'new'); out = read('file')`;
    await live.run(hold);
    const { content } = (await live.call('s.look', { code: poke })).output;
    assert.deepEqual([content[0].text, /started anew.*"file" open for writing/.test(content[1].text)], ['"old"', true]);
    await live.run(hold);
    assert.equal(await live.run(poke), 'new');
    assert.ok(live.record().includes('write file'));
  });

test('narrowing reaches a running call and an idle server, however broken the rest of the commit is', async (t) => {
  const live = await liveStory(t, { files: { notes: 'text' } });
  const { repo, station } = live;
  const isAlive = (pid) => existsSync(`/proc/${pid}`);
  const narrow = (workspace) => {
    environment(repo, ['s', 'a'], { workspace }).write('plugins/broken.yaml', `${Math.random()}: [`);
    return station.land();
  };
  async function interrupted(change) {
    const started = `started-${Math.random()}`;
    const running = live.run(`file = open('notes'); write('${started}'); time.sleep(25)`);
    await eventually(() => existsSync(live.at(started)));
    await change();
    return running;
  }

  assert.equal(await interrupted(() => narrow({ ...LIVE, hide: ['other'] })), 'capability_denied');
  assert.match(
    station.statusFile('README.md') + repo.git('log', '-1', '--format=%B', 'status/edge'),
    /hides or protects more files/,
  );
  const pid = await live.run(`file = open('notes'); out = os.getpid()`);
  await narrow({ ...LIVE, hide: ['!.env'] });
  assert.deepEqual(
    [isAlive(pid), await live.attempts([`write('other')`, `write('.env')`])],
    [true, ['EACCES', 'EACCES']],
    'widening waits',
  );
  await narrow({ ...LIVE, hide: ['notes'] });
  await eventually(() => !isAlive(pid));
  assert.deepEqual(
    [await live.attempts([`read('notes')`]), await live.effects(['read', 'notes'])],
    [['EACCES'], 'path_hidden'],
  );

  await narrow(undefined);
  assert.deepEqual(await live.attempts([`write('new')`, `read('notes')`]), [null, 'EACCES']);
  assert.equal(existsSync(live.at('new')), false, 'the tools now work in a copy');

  environment(repo, ['s', 'a'], { workspace: LIVE }).remove('plugins/broken.yaml');
  assert.equal((await station.land()).state, 'ready');
  assert.equal((await cli(['audit', '--verify'], { cwd: repo.directory })).code, 0);
  assert.ok(!repo.git('log', '--patch', 'status/edge').includes(live.folder), 'nothing of a call enters git');
  assert.equal(await interrupted(() => station.ask('revoke', { plugin: 's', why: null })), 'plugin_revoked');
  await station.ask('restore', { plugin: 's', why: null });
  assert.equal(
    await interrupted(() => (repo.grant('s', { capabilities: ['workspace-read'] }), station.land())),
    'capability_denied',
  );
  assert.deepEqual(
    [await live.attempts([`read('notes')`, `write('notes')`]), await live.undo()],
    [['text', 'EACCES'], []],
  );
});

test('a change that could not be undone is refused, just past each limit', async (t) => {
  const files = {
    fits: '12345',
    large: '123456',
    'two/a': '1234',
    'two/b': '1234',
    'three/a': '12345',
    'three/b': '1234',
  };
  const live = await liveStory(t, { files });
  await live.run('');
  withLimits(t, { live_file_bytes: 5, live_move_bytes: 8, live_call_bytes: 13, live_call_paths: 8 });
  const changes = [
    `os.remove('large')`,
    `os.rename('three', 'x')`,
    `os.rename('two', 'y')`,
    `os.remove('fits')`,
    `os.remove('three/b')`,
    `write('1')`,
    `write('2')`,
  ];
  assert.deepEqual(await live.attempts(changes), ['EDQUOT', 'EDQUOT', null, null, 'EDQUOT', null, 'EDQUOT']);
  execFileSync('mkfifo', [live.at('pipe')]);
  assert.deepEqual(await live.attempts([`os.remove('pipe')`, `read('pipe')`, `write(b'\\xff')`]), [
    'EACCES',
    'EACCES',
    'EILSEQ',
  ]);

  withLimits(t, { moved_entries: 2, live_move_bytes: 99, live_call_bytes: 99 });
  const moves = [`os.rename('three', 'z')`, `os.remove('three/a')`, `os.rename('three', 'z')`];
  assert.deepEqual(await live.attempts(moves), ['EDQUOT', null, null]);

  withLimits(t, { recorded_files: 1 });
  await live.attempts([`read('large')`, `read('1')`, `read('y/a')`, `write('.env')`]);
  assert.deepEqual(live.record(), [
    'read large',
    'read (further files, which are not listed)',
    'write .env path_hidden',
  ]);
});

test('a program in the folder can be run, and its state stays apart', async (t) => {
  const run = { command: 'python3', args: ['${artifact}/server.py'], env: { STATE: '${state}' } };
  const live = await liveStory(t, {
    files: { 'bin/build': '#!/bin/sh\necho built > /dev/stdout; cat <<END > out\n$0\nEND\n' },
    arrange: (repo) => pythonServer(repo, { run }),
  });
  chmodSync(live.at('bin/build'), 0o755);
  assert.equal(await live.run(`out = subprocess.check_output('bin/build', text=True)`), 'built\n');
  assert.deepEqual([live.text('out'), live.record()], ['bin/build\n', ['read bin/build', 'write out']]);
  assert.deepEqual(await live.attempts([`write(os.environ['STATE'] + '/.env')`], 's.look'), [null]);
  assert.deepEqual([live.record(), (await live.station.ask('state_list')).map(({ files }) => files)], [[], [1]]);
});
