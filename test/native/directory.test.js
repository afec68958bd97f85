// K5: what a native process sees, and what becomes of what it leaves.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { linkSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { workDirectories } from '../../dist/adapters/directories/work.js';
import { cli, start } from '../support/cli.js';
import { processesWith, pythonPlugin } from '../support/native.js';
import { eventually, scratch, story } from '../support/story.js';

const LIST = `out = sorted(os.listdir())`;
const write = (path, text = 'x') => `open(${JSON.stringify(path)}, 'w').write(${JSON.stringify(text)})`;
const filesIn = (station, name = 'default') => station.owner.station.allocations.open(name).list('');
const workOf = (station) =>
  readdirSync(join(station.home.directory, 'work')).map((name) => join(station.home.directory, 'work', name));

test('the directory is empty without read, and read-only without write', async (t) => {
  const { station } = await story(t, (repo) => {
    for (const [id, capabilities] of Object.entries({
      none: [],
      reader: ['workspace-read'],
      writer: ['workspace-write'],
    }))
      pythonPlugin(repo, id, { capabilities });
    pythonPlugin(repo, 'both');
  });
  await station.answer('both.run', write('seed'));
  const seen = {};
  for (const id of ['none', 'reader', 'writer', 'both'])
    seen[id] = [await station.answer(`${id}.run`, LIST), await station.answer(`${id}.run`, write(id))];
  assert.deepEqual(seen, {
    none: [[], 'Permission denied'],
    reader: [['seed'], 'Permission denied'],
    writer: [[], null],
    both: [['seed', 'writer'], null],
  });
  assert.deepEqual([filesIn(station), workOf(station)], [['both', 'seed', 'writer'], []]);
});

test('new, changed, binary and removed files are captured and recorded, and a replaced file keeps its mode', async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  const workspace = station.owner.station.allocations.open('default');
  for (const path of ['run.sh', 'same', 'dir/gone'])
    workspace.write(path, Buffer.from('old'), { executable: path === 'run.sh' });
  const edits = `${write('new', 'new')}; os.rename('new', 'run.sh'); os.remove('dir/gone'); os.rmdir('dir'); ${write('dir')}
os.mkdir('closed', 0o300); os.write(os.open('closed/bin', os.O_CREAT | os.O_WRONLY, 0), bytes([0, 255]))`;
  const { id } = await station.call('n.run', edits);
  const effects = station.owner.station.records.get(id).effects.map(({ kind, target }) => `${kind} ${target}`);
  assert.deepEqual(effects.sort(), ['remove dir/gone', 'write closed/bin', 'write dir', 'write run.sh']);
  assert.deepEqual(
    [[...workspace.read('closed/bin')], workspace.version('run.sh').executable, `${workspace.read('run.sh')}`],
    [[0, 255], true, 'new'],
  );
});

test("a process reaches neither the station's home nor another allocation's directory", async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  await station.ask('allocation_create', { name: 'other' });
  await station.answer('n.run', '');
  const cancel = new AbortController();
  const neighbour = station.call('n.run', `${write('secret')}; time.sleep(600)`, {
    allocation: 'other',
    signal: cancel.signal,
  });
  const secret = await eventually(() =>
    workOf(station)
      .map((path) => join(path, 'secret'))
      .find((path) => readdirSync(join(path, '..')).length > 0),
  );
  for (const path of [secret, station.home.key, station.home.database]) {
    const code = `out = len(open(${JSON.stringify(path)}, 'rb').read(1))`;
    assert.equal(await station.answer('n.run', code), 'Permission denied');
    assert.equal(
      execFileSync('python3', ['-c', `${code}; print(out)`], { encoding: 'utf8' }),
      '1\n',
      'unconfined, it can be read',
    );
  }
  cancel.abort();
  await neighbour;
});

test("a writer has its allocation to itself, so no call's edit is lost", async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n').plugin('a'));
  const add = `n = len(os.listdir()); time.sleep(0.05); open(str(n), 'w').close()`;
  await Promise.all([
    station.answer('n.run', add),
    station.answer('n.run', add),
    station.answer('n.run', add),
    station.answer('a.do', [['write', 'js', '']]),
  ]);
  assert.equal(filesIn(station).length, 4);
});

test('an oversized capture overwrites nothing, and fences the allocation until it is recovered', async (t) => {
  const { station } = await story(t, (repo) =>
    pythonPlugin(repo, 'n')
      .grant('n', { limits: { bytes: 1000 } })
      .plugin('a'),
  );
  await station.answer('n.run', write('kept', 'x'.repeat(1000)));
  assert.equal(
    await station.answer('n.run', `os.remove('kept')\n${write('large', 'x'.repeat(1001))}`),
    'allocation_fenced',
  );
  assert.deepEqual([filesIn(station), await station.answer('a.version')], [['kept'], 'allocation_fenced']);
  await station.ask('allocation_recover', { name: 'default', discard: true });
  assert.deepEqual([workOf(station), await station.answer('a.version')], [[], '1']);

  await station.answer('n.run', `${write('good')}; ${write('large', 'x'.repeat(1001))}`);
  writeFileSync(join(workOf(station)[0], 'bad\\'), '');
  await station.stop();
  const home = station.home.directory;
  assert.match((await cli(['allocation', 'list'], { home })).stdout, /default .* fenced/);
  assert.equal((await cli(['allocation', 'recover', 'default'], { home })).code, 1);
  for (const name of ['bad\\', 'large']) rmSync(join(workOf(station)[0], name));
  assert.match((await cli(['allocation', 'recover', 'default'], { home })).stdout, /1 change captured/);
  assert.deepEqual(await station.answer('n.run', LIST), ['good', 'kept']);
});

test('a name that an allocation cannot hold is refused as it is made, and the allocation goes on', async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  const attempts = [
    [`\nfor _ in range(5000): os.mkdir('d'); os.chdir('d')`, /Invalid argument/],
    [`open(b'\\xff', 'w').close()`, /multibyte/],
    [write('a\nb'), /Invalid argument/],
    [write('a\\b'), /Invalid argument/],
    [`os.makedirs('d/' * 64); os.mkdir('e'); os.rename('d', 'e/d')`, /Invalid argument/],
  ];
  for (const [code, error] of attempts) assert.match(await station.answer('n.run', code), error);
  assert.equal(await station.answer('n.run', write('fine')), null);
  assert.deepEqual(await station.answer('n.run', LIST), ['fine'], 'and its empty folders are not kept');
});

test('links and FIFOs cannot be made, and would not be read back if they were there', async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  for (const code of [`os.symlink('/', 'l')`, `os.mkfifo('f')`])
    assert.match(await station.answer('n.run', code), /denied|not permitted|not implemented/);

  const outside = join(scratch(t), 'outside');
  writeFileSync(outside, 'private');
  const directories = workDirectories(scratch(t));
  const read = async (make) => {
    const directory = await directories.create([]);
    make(join(directory, 'it'));
    const paths = [];
    for await (const { path } of directories.read(directory)) paths.push(path);
    return paths;
  };
  for (const make of [
    (path) => symlinkSync(outside, path),
    (path) => linkSync(outside, path),
    (path) => execFileSync('mkfifo', [path]),
  ]) {
    await assert.rejects(read(make), /is a link or a special file/);
  }
  assert.deepEqual(await read((path) => writeFileSync(path, '')), ['it']);
});

test("the station's death kills the tree, and the next owner captures its edits, or fences them after a reboot", async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  const home = station.home.directory;
  const crash = async (path) => {
    await station.stop();
    const { child, done } = start(
      ['invoke', 'n.run', '--input', JSON.stringify(`${write(path)}; os.fork(); time.sleep(600)`)],
      { home },
    );
    await eventually(() => processesWith(join(home, 'cache/programs')).length === 2);
    child.kill('SIGKILL');
    await done;
    await eventually(() => processesWith(join(home, 'cache/programs')).length === 0);
  };
  await crash('first');
  assert.match((await cli(['allocation', 'diff'], { home })).stdout, /has 1 change/);
  assert.deepEqual(await station.answer('n.run', LIST), ['first']);

  await crash('second');
  const { Store } = await import('../../dist/station/store/store.js');
  const store = Store.open(station.home.database);
  store.run(`UPDATE materializations SET boot_id = 'an earlier boot'`);
  store.close();
  assert.equal(await station.answer('n.run', LIST), 'allocation_fenced');
  await station.ask('allocation_recover', { name: 'default', discard: false });
  assert.deepEqual(await station.answer('n.run', LIST), ['first', 'second']);
});
