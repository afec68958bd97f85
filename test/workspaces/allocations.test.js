import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { withLimits } from '../support/limits.js';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch, story } from '../support/story.js';

async function site(t, files) {
  const { station } = await story(t);
  const dir = new Repo(join(scratch(t), 'site'));
  for (const [path, content] of Object.entries(files)) dir.write(path, content);
  return {
    station,
    dir,
    at: (path) => join(dir.directory, path),
    create: (name, from = dir.directory) => station.ask('allocation_create', { name, from }),
    apply: (name, to) => station.ask('allocation_apply', { name, to }),
    open: (name) => station.owner.station.allocations.open(name),
    edit: (allocation, ...effects) => station.answer('a.do', effects, { allocation }),
  };
}

test('it takes what git would, says what it skipped, and never takes the home', async (t) => {
  const { station, dir, at, create, open } = await site(t, {
    '.gitignore': '\ufeff*.log\r\nbuild/\r\n/top\r\n',
    'sub/.gitignore': '!keep.log\n!build/\n',
    ...Object.fromEntries(
      [
        'a.log',
        'A.LOG',
        'top',
        'build/x',
        'sub/top',
        'sub/keep.log',
        'sub/b.log',
        'sub/build/x',
        'sub/build/y.log',
      ].map((path) => [path, '']),
    ),
  });
  const byGit = dir.git('ls-files', '--others', '--exclude-standard').split('\n');
  symlinkSync('top', at('link'));
  execFileSync('mkfifo', [at('pipe')]);
  assert.deepEqual((await create('w')).skipped.map(({ path }) => path).sort(), ['link', 'pipe']);
  assert.deepEqual(open('w').list(''), byGit);
  await create('sub', at('sub'));
  assert.deepEqual(open('sub').list(''), ['.gitignore', 'build/x', 'keep.log', 'top']);
  dir.remove('.git');
  await create('bare');
  assert.deepEqual(open('bare').list(''), byGit);

  const around = await create('around', dirname(station.home.directory));
  assert.deepEqual([around.files, around.skipped[0].path], [0, 'home']);
  await assert.rejects(create('inside', station.home.directory), { code: 'directory_unusable' });
});

test('changes stay private, show safely, and go back with bytes and modes intact', async (t) => {
  const binary = Buffer.from([0, 255, 254]);
  const { station, dir, at, create, apply, open, edit } = await site(t, {
    run: 'old\n',
    bin: binary,
    'd/x': '',
    f: '',
  });
  chmodSync(at('run'), 0o750);
  await Promise.all([create('w'), create('twin')]);
  assert.equal(open('w').base, open('twin').base);
  await edit(
    'w',
    ['write', 'run', 'new\u001b[2J\n'],
    ['remove', 'd/x'],
    ['write', 'd', 'file'],
    ['remove', 'f'],
    ['write', 'f/y', 'y\n'.repeat(3000)],
  );
  open('w').write('copy', open('w').read('bin'), { executable: true });
  assert.deepEqual(await edit('twin', ['list', ''], ['read', 'run']), [['bin', 'd/x', 'f', 'run'], 'old\n']);
  assert.notDeepEqual(await edit('twin', ['read', '../w/d']), ['file']);

  const { stdout } = await cli(['allocation', 'diff', 'w'], { home: station.home.directory });
  for (const part of ['-old\n+new\\u001b[2J\n', 'binary, 0 to 3 bytes; executable', '@@ -0,0 +1,3000 @@'])
    assert.ok(stdout.includes(part), part);
  await assert.rejects(station.ask('allocation_remove', { name: 'w', force: false }), { code: 'allocation_unapplied' });

  // A crash after the last file leaves the directory new and the allocation old.
  const rebase = t.mock.method(station.owner.station.allocations, 'rebase', () => Promise.reject(new Error('crash')));
  await assert.rejects(apply('w'), /crash/);
  rebase.mock.restore();
  await apply('w');
  assert.deepEqual(
    [dir.read('d'), readFileSync(at('copy')), statSync(at('run')).mode & 0o777],
    ['file', binary, 0o750],
  );
  assert.deepEqual(open('w').changes(), []);
  await create('again');
  const digests = (name) => [...open(name).versions()].map(([path, { sha256 }]) => `${path} ${sha256}`);
  assert.deepEqual(digests('again'), digests('w'));
  await station.ask('allocation_remove', { name: 'w', force: false });
  assert.throws(() => open('w'), { code: 'allocation_unknown' });
});

test('one unsafe change refuses the whole apply', async (t) => {
  const { dir, at, create, apply, edit } = await site(t, {
    '.gitignore': '.env',
    '.env': 'secret',
    moved: '1',
    fine: '1',
  });
  const outside = scratch(t);
  symlinkSync(outside, at('link'));
  for (const [index, path] of [
    'moved',
    '.env',
    'link',
    'link/x',
    '.git/hooks/x',
    'a/.GIT./x',
    'GIT~1/x',
    '.g\u200cit/x',
  ].entries()) {
    await create(`w${index}`);
    await edit(`w${index}`, ['write', 'fine', '2'], ['write', path, 'x']);
    dir.write('moved', `edit ${index}`);
    await assert.rejects(apply(`w${index}`), { code: 'apply_refused' }, path);
    assert.deepEqual([dir.read('fine'), dir.read('.env'), readdirSync(outside)], ['1', 'secret', []]);
  }
  dir.write('moved', '1');
  await apply('w0');
  assert.deepEqual([dir.read('fine'), dir.read('moved'), existsSync(at('a'))], ['2', 'x', false]);
});

test('size is bounded, a leased allocation stays, and default always exists', async (t) => {
  const { station, dir, create, open } = await site(t, { a: '12345' });
  withLimits(t, { allocation_bytes: 6 });
  await create('w');
  open('w').write('a', Buffer.alloc(6));
  assert.throws(() => open('w').write('b', Buffer.alloc(1)), { code: 'allocation_too_large' });
  dir.write('b', '12');
  await assert.rejects(create('big'), { code: 'allocation_too_large' });

  const { id } = await station.call('a.do', [['until', 'go']], { detach: true });
  const remove = () => station.ask('allocation_remove', { name: 'default', force: true });
  await assert.rejects(remove(), { code: 'allocation_busy' });
  open('default').write('go', Buffer.alloc(0));
  await station.owner.station.leases.all().find(({ invocation }) => invocation === id).ended;
  await remove();
  assert.deepEqual(open('default').list(''), []);
});

test('a removal is refused if a folder has taken the place of its file', async (t) => {
  const { dir, at, create, apply, edit } = await site(t, { f: '1' });
  await create('w');
  await edit('w', ['remove', 'f']);
  dir.remove('f').write('f/mine', '');
  await assert.rejects(apply('w'), { code: 'apply_refused' });
  dir.remove('f').write('f', '1');
  await apply('w');
  assert.equal(existsSync(at('f')), false);
});
