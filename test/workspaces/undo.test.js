// K10: `station undo` and `station log`, and what they meet: a developer's edits, a crash, gc and a backup.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { chmodSync, closeSync, existsSync, openSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { LiveChanges } from '../../dist/station/workspace/live-changes.js';
import { cli } from '../support/cli.js';
import { atEnd, eventually, scratch } from '../support/story.js';
import { fill, liveStory, toolCall, treeOf } from './live.js';

const FILES = { 'src/a.js': 'one\ntwo\n', 'src/b.js': 'b\n', 'docs/x.md': 'x\n', key: 'k' };
const EDITS = `write('src/a.js', 'one\\n\\x1b[2J\\n'); os.remove('src/b.js'); os.rename('docs', 'manual'); os.chmod('key', 0o644); write('new')`;

async function edited(t) {
  const live = await liveStory(t, { files: FILES });
  chmodSync(live.at('key'), 0o600);
  const before = treeOf(live.folder);
  const station = async (...words) => (await live.station.stop(), cli(words, { home: live.station.home.directory }));
  return { live, before, station };
}

test('the log shows the diff, and undo refuses by name what has changed since', async (t) => {
  const { live, before, station } = await edited(t);
  await live.run(EDITS);
  assert.deepEqual(live.record(), [
    'write src/a.js',
    'remove src/b.js',
    'move docs/ manual/',
    'write key',
    'write new',
  ]);
  const { stdout } = await station('log', live.last.slice(0, 8));
  for (const part of [
    `live:${live.folder}`,
    'docs/ → manual/',
    ' one\n-two\n+\\u001b[2J\n',
    'mode 600 to 644',
    'from docs/x.md',
    `station undo ${live.last}`,
  ])
    assert.ok(stdout.includes(part), `${part} in ${stdout}`);

  fill(live.folder, { 'src/a.js': 'mine', 'manual/mine.md': '' });
  const dry = await station('undo', live.last, '--dry-run');
  assert.deepEqual([dry.code, live.text('new')], [1, 'x']);
  const { code, stderr } = await station('undo', live.last);
  assert.equal(code, 1);
  assert.match(stderr, /src\/a\.js +has changed since\n.*manual +holds "mine.md", which stays/s);
  rmSync(live.at('manual/mine.md'));
  assert.deepEqual(treeOf(live.folder), { ...before, 'src/a.js': '644 mine', manual: 'folder 755' });
  assert.equal((await station('undo', live.last.slice(0, 8), '--force')).code, 0);
  assert.deepEqual(treeOf(live.folder), before);
  assert.match((await station('undo', live.last)).stdout, /Nothing to undo/);
  assert.match((await station('log')).stdout, /changed 8 paths; .* ran `station undo` at/);
});

test("a stretch is one caller's, in every runtime, and stops at an edit between two calls", async (t) => {
  const { live, before, station } = await edited(t);
  await live.effects(['write', 'deep/er/file', 'js'], ['write', 'deep/er/file', 'again'], ['remove', 'key']);
  await live.run(`write('src/a.js', '1'); write('src/b.js', '1')`);
  writeFileSync(live.at('src/b.js'), 'mine');
  await live.run(`write('src/a.js', '2'); write('src/b.js', '2', 'a')`);
  assert.match((await station('undo', '--since', '1h')).stderr, /needs --caller.*test, cli:test/s);
  assert.equal((await station('undo', '--since', 'yesterday', '--caller', 'test')).code, 2);
  assert.deepEqual((await station('undo', '--since', '2999-01-01', '--caller', 'test', '--json')).json.invocations, []);
  const { json } = await station('undo', '--since', '1h', '--caller', 'cli:test', '--json');
  assert.deepEqual(
    [json.folders[0].refused.map(({ path }) => path), live.text('deep/er/file')],
    [['src/b.js'], 'again'],
  );
  assert.deepEqual(await live.undo({ since: '2000-01-01T00:00:00.000Z', caller: 'test' }), []);
  assert.deepEqual(treeOf(live.folder), { ...before, 'src/b.js': '644 mine2' });
});

test('undo and log choose the same calls by a time, in any time zone', async (t) => {
  const { live } = await edited(t);
  await live.run(`write('src/a.js', '1')`);
  await live.station.stop();
  const inMinutes = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString().slice(0, 16);
  for (const [TZ, since, calls] of [
    ['Asia/Tokyo', inMinutes(10), 0],
    ['America/Lima', inMinutes(-10), 1],
  ]) {
    const options = { home: live.station.home.directory, env: { TZ } };
    const run = async (...words) =>
      (await cli([...words, '--since', since, '--caller', 'cli:test', '--json'], options)).json;
    const [{ entries }, { invocations }] = [await run('log'), await run('undo', '--dry-run')];
    assert.deepEqual([entries.length, invocations.length], [calls, calls]);
  }
});

test('a moved file stays where it is if it holds an edit of yours, or cannot go back', async (t) => {
  const { live } = await edited(t);
  const stretch = { since: '2000-01-01T', caller: 'cli:test' };
  await live.run(`write('key', '1'); write('new', '1')`);
  fill(live.folder, { key: 'mine', new: 'also mine' });
  await live.run(`os.rename('key', 'k2'); os.rename('new', 'n2'); os.rename('docs/x.md', 'x.md')`);
  fill(live.folder, { 'docs/x.md': 'another' });
  const before = treeOf(live.folder);
  const refused = await live.undo(stretch);
  assert.deepEqual(refused.map((line) => line.split(' ')[0]).sort(), ['docs/x.md', 'k2', 'key', 'n2', 'x.md']);
  assert.deepEqual(treeOf(live.folder), before);
});

test('a moved file stays through a chain of moves, an edit, or a blocked folder, and goes back once the way is free', async (t) => {
  const { live } = await edited(t);
  const before = treeOf(fill(live.folder, { 'package/empty.py': '' }));
  const cases = [
    [`os.rename('src/b.js', 'c'); os.rename('key', 'src/b.js')`, 'key'],
    [`os.rename('key', 'k2'); write('k2', '+', 'a')`, 'key'],
    [`os.rename('package', 'p2')`, 'package'],
    [`os.rename('docs', 'manual'); write('manual/x.md', '+', 'a')`, 'docs'],
    [`write('x.md', read('docs/x.md')); os.remove('docs/x.md'); os.rmdir('docs')`, 'docs'],
  ];
  for (const [code, taken] of cases) {
    await live.run(code);
    fill(live.folder, { [taken]: 'mine' });
    const left = treeOf(live.folder);
    const dry = await live.undo({ invocation: live.last, dry_run: true });
    assert.deepEqual([await live.undo(), treeOf(live.folder)], [dry, left], code);
    rmSync(live.at(taken));
    assert.deepEqual([await live.undo(), treeOf(live.folder)], [[], before], code);
  }
});

test('a file of yours stays in a moved folder whose old place goes back to a file', async (t) => {
  const { live } = await edited(t);
  await live.run(`os.rename('key', 'old'); os.mkdir('key')`);
  fill(live.folder, { 'key/mine': 'mine' });
  await live.run(`os.rename('key', 'moved')`);
  const stretch = { since: '2000-01-01T', caller: 'cli:test' };
  const dry = await live.undo({ ...stretch, dry_run: true });
  assert.deepEqual([await live.undo(stretch), live.text('moved/mine'), live.text('key')], [dry, 'mine', 'k']);
});

test('a moved file stays if putting it back fails', async (t) => {
  const { live, before } = await edited(t);
  await live.run(`os.rename('src/b.js', 'b.js')`);
  const reading = t.mock.method(live.station.owner.station.liveHistory, 'contents', () => assert.fail('a disk error'));
  assert.deepEqual(await live.undo(), [
    'src/b.js could not be put back: a disk error',
    'b.js was moved from src/b.js, where it cannot go back',
  ]);
  assert.equal(live.text('b.js'), 'b\n');
  reading.mock.restore();
  assert.deepEqual([await live.undo(), treeOf(live.folder)], [[], before]);
});

test('a stretch that holds a call whose files have been collected is refused whole', async (t) => {
  const { live } = await edited(t);
  await live.run(`write('key', 'old call')`);
  const first = live.last;
  live.repo.edit('station.yaml', { retention: { data_days: 0 } });
  await live.station.land();
  await live.station.ask('gc', { dry_run: false });
  await live.run(`write('new')`);
  for (const request of [{ invocation: first }, { since: first, caller: 'cli:test' }])
    await assert.rejects(live.undo(request), { code: 'change_not_undoable' });
  assert.deepEqual(
    [await live.undo({ since: live.last, caller: 'cli:test' }), existsSync(live.at('new'))],
    [[], false],
  );
});

test('a link that leads to itself goes back in the place of a deep folder', async (t) => {
  const { live } = await edited(t);
  symlinkSync('loop', live.at('loop'));
  const before = treeOf(live.folder);
  await live.run(`os.remove('loop'); os.makedirs('loop/deep'); write('loop/deep/file')`);
  assert.deepEqual([await live.undo(), treeOf(live.folder)], [[], before]);
});

test('a write through an open file after another call has changed it stays in the record', async (t) => {
  const { live, before } = await edited(t);
  const code = `f = open('key', 'r+'); write('ready')\nwhile not os.path.exists('go'): time.sleep(0.01)\nf.write('A'); f.close()`;
  const running = live.call('s.run', { code });
  await eventually(() => existsSync(live.at('ready')));
  await live.effects(['write', 'key', 'k']);
  fill(live.folder, { go: '' });
  const { invocation } = await running;
  rmSync(live.at('go'));
  assert.deepEqual(await live.undo({ invocation }), ['key may have changed since: what the call left is not known']);
  assert.deepEqual([await live.undo({ invocation, force: true }), treeOf(live.folder)], [[], before]);
});

test('a stretch goes back in the order of the changes, where that is not the order of the calls', async (t) => {
  const { live, before } = await edited(t);
  const code = `write('ready')\nwhile read('key') != 'B': time.sleep(0.01)\nwrite('key', 'A')`;
  const running = live.call('s.run', { code });
  await eventually(() => existsSync(live.at('ready')));
  live.effectsCaller = 'cli:test';
  await live.effects(['write', 'key', 'B']);
  await running;
  assert.deepEqual([await live.undo({ since: '2000-01-01T', caller: 'cli:test' }), treeOf(live.folder)], [[], before]);
});

test("of two calls that change one file at once, neither undo takes the other's work", async (t) => {
  const { live, before } = await edited(t);
  const running = live.call('s.run', { code: `write('key', 'A')\nwhile read('key') != 'B': time.sleep(0.01)` });
  await eventually(() => live.text('key') === 'A');
  await live.effects(['write', 'key', 'B']);
  const second = live.last;
  const { invocation: first } = await running;
  assert.deepEqual([await live.undo({ invocation: first }), live.text('key')], [['key has changed since'], 'B']);
  assert.deepEqual([await live.undo({ invocation: second }), await live.undo({ invocation: first })], [[], []]);
  assert.deepEqual(treeOf(live.folder), before);
});

test('a dry run refuses what a real one does, and a folder that is gone stops no undo in another', async (t) => {
  const { live } = await edited(t);
  const kept = live.folder;
  live.folder = fill(join(scratch(t), 'gone'), { a: '' });
  await live.run(`write('a')`);
  rmSync(live.folder, { recursive: true });
  live.folder = kept;
  await live.run(`os.makedirs('d/e'); write('key')`);
  fill(kept, { 'd/e/mine': '' });
  const stretch = { since: '2000-01-01T', caller: 'cli:test' };
  const dry = await live.undo({ ...stretch, dry_run: true });
  assert.deepEqual(
    [dry.slice(1), live.text('key')],
    [['d/e holds "mine", which stays', 'd holds "e", which stays'], 'x'],
  );
  assert.deepEqual([await live.undo(stretch), live.text('key')], [dry, 'k']);
});

test("a server's open file is not left behind by an undo, and another program's is not taken for its own", async (t) => {
  const { live } = await edited(t);
  const append = `if 'log' not in held: held['log'] = os.open('key', os.O_WRONLY | os.O_APPEND)\nos.write(held['log'], b'!')`;
  await live.run(append);
  await live.undo();
  await live.run(`${append}; os.close(held.pop('log'))`);
  assert.equal(live.text('key'), 'k!');

  const theirs = openSync(live.at('key'), 'a');
  atEnd(t, () => closeSync(theirs));
  await live.run(`write('key', '?', 'a')`);
  const running = live.run(`write('started')\nwhile not read('key').endswith('theirs'): time.sleep(0.01)`);
  await eventually(() => existsSync(live.at('started')));
  writeFileSync(theirs, 'theirs');
  await running;
  assert.deepEqual([await live.undo(), live.text('key')], [[], 'k!?theirs']);
});

test('undo follows no link that has taken the place of a folder, and waits for a running call', async (t) => {
  const { live } = await edited(t);
  await live.run(`os.remove('src/b.js')`);
  const outside = scratch(t);
  renameSync(live.at('src'), live.at('aside'));
  symlinkSync(outside, live.at('src'));
  assert.deepEqual(
    [await live.undo(), treeOf(outside)],
    [['src/b.js cannot go back, since "src" is no longer a folder'], {}],
  );

  const cancel = new AbortController();
  const running = live.call('s.run', { code: `write('key', 'half'); time.sleep(25)` }, cancel.signal);
  await eventually(() => live.text('key') === 'half');
  await assert.rejects(live.undo({ since: '2000-01-01T', caller: 'cli:test' }), { code: 'allocation_busy' });
  cancel.abort();
  await running;
  assert.deepEqual([await live.undo(), live.text('key')], [[], 'k']);
  await assert.rejects(
    live.undo({ invocation: (await live.station.call('a.version')).id }),
    /worked in the allocation default/,
  );
});

test('what undo needs is in a backup, and gc keeps it for as long as the record', async (t) => {
  const { live, before, station } = await edited(t);
  await live.run(EDITS);
  const gc = async (keep_days, dry_run) =>
    (await live.station.ask('gc', { keep_days, dry_run })).removed.contents.count;
  assert.deepEqual([await gc(1, false), await gc(0, true)], [0, 6]);
  const [file, home] = ['backup', 'home'].map((name) => join(scratch(t), name));
  assert.equal((await station('backup', file)).code, 0);
  assert.equal(await gc(0, false), 6);
  await assert.rejects(live.undo(), { code: 'invocation_unknown' });
  assert.equal((await cli(['backup', '--restore', file], { home })).code, 0);
  assert.equal((await cli(['undo', live.last], { home })).code, 0);
  assert.deepEqual(treeOf(live.folder), before);
});

const CRASHING = fileURLToPath(new URL('crashing-call.js', import.meta.url));

/** Whether the call was killed before it had ended. */
async function crashesAt(live, point, code) {
  await live.station.stop();
  const args = [CRASHING, live.station.home.directory, point, JSON.stringify(toolCall(live.folder, 's.run', { code }))];
  const error = await new Promise((resolve) => execFile(process.execPath, args, resolve));
  assert.ok(!error || error.signal === 'SIGKILL', error?.message);
  live.last = (await live.station.own()).station.records.latest(1, 's')[0].id;
  return error !== null;
}

test('after kill -9 before or after any commit of a call, undo restores the tree', async (t) => {
  const { live, before } = await edited(t);
  const code = `map = mmap.mmap(os.open('src/a.js', os.O_RDWR), 3); map[0] = 33; write('t'); os.rename('t', 'key'); os.rename('src', 'lib'); map[1] = 33`;
  const left = new Set();
  // Before the first commit the call has no record, and has changed nothing.
  for (let point = 2, killed = true; killed; point++) {
    killed = await crashesAt(live, point, code);
    left.add(JSON.stringify(treeOf(live.folder)));
    assert.deepEqual([await live.undo(), treeOf(live.folder)], [[], before], `at ${point}`);
  }
  assert.equal(left.size, 5, 'the crashes left the tree in every state of the call');
});

test("an edit that was made after the crash is not taken for the call's", async (t) => {
  const { live } = await edited(t);
  await live.station.stop();
  const args = [
    CRASHING,
    live.station.home.directory,
    7,
    JSON.stringify(toolCall(live.folder, 's.run', { code: `write('key'); write('new'); write('last')` })),
  ];
  await new Promise((resolve) => execFile(process.execPath, args, resolve));
  await new Promise((resolve) => setTimeout(resolve, 600));
  writeFileSync(live.at('key'), 'mine');
  const [{ id }] = (await cli(['log', '--json', '--limit', '1'], { home: live.station.home.directory })).json.entries;
  assert.match(
    (await cli(['log', id], { home: live.station.home.directory })).stdout,
    /key +what the call left is not known.*\+x/s,
  );
  assert.deepEqual(await live.undo({ invocation: id }), [
    'key may have changed since: what the call left is not known',
  ]);
  assert.deepEqual([live.text('key'), existsSync(live.at('new'))], ['mine', false]);
});

test("a call's write by an effect stays on record, although its process had handed the file to another call", async (t) => {
  const live = await liveStory(t, { files: { shared: 'original' } });
  const [first, second] = [(await live.effects(), live.last), (await live.effects(), live.last)];
  const { liveHistory } = live.station.owner.station;
  const folder = live.station.owner.liveFolders.open(live.folder);
  const journal = { commit: (change) => change(), defer: (change) => change() };
  const writes = (invocation, text) => {
    const changes = new LiveChanges(liveHistory, folder, invocation);
    changes.keep(['shared'], journal);
    writeFileSync(live.at('shared'), text);
    return changes;
  };
  const byProcess = writes(first, 'original');
  const byOther = writes(second, 'other');
  await writes(first, 'last').finish(journal);
  await byProcess.finish(journal);
  await byOther.finish(journal);
  await live.undo({ invocation: first, force: true });
  assert.equal(live.text('shared'), 'original');
});
