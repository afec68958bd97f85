// Random file operations, played both confined in a live folder and directly in its twin.
import assert from 'node:assert/strict';
import { chmodSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { scratch } from '../support/story.js';
import { directly, fill, LIVE, liveStory, treeOf } from './live.js';

const NAMES = ['a', 'b', 'd', 'd', 'e', 'l', 'é 😀', 'x\ny', 'back\\slash', '-rf', 'f (deleted)', '.env', 'keep'];
const START = { a: 'one\n', 'd/a': 'two\n', 'd/e/b': 'three\n', '.env': 'KEY=1\n', 'e/keep': 'protected\n' };

const quoted = (text) => JSON.stringify(text);
const name = fc.constantFrom(...NAMES);
const path = fc
  .oneof(
    { weight: 5, arbitrary: name },
    {
      weight: 4,
      arbitrary: fc.tuple(fc.constantFrom('d', 'd', 'e', 'l', 'd/e', './d/..'), name).map((parts) => parts.join('/')),
    },
    { weight: 1, arbitrary: name.map((one) => `${one}/`) },
  )
  .map(quoted);
const slot = fc.constantFrom(1, 2);
const text = fc.stringMatching(/^[a-z]{1,6}$/);
const flags = fc.subarray(['os.O_CREAT', 'os.O_CREAT', 'os.O_TRUNC', 'os.O_EXCL', 'os.O_APPEND', 'os.O_NOFOLLOW']);
const mode = fc.constantFrom('0o700', '0o755', '0o777', '0o750');
const of = (format, ...parts) => fc.tuple(...parts).map((values) => format(...values));

const operation = fc.oneof(
  of((to, what) => `write(${to}, '${what}')`, path, text),
  of((to, what) => `write(${to}, '${what}', 'a')`, path, text),
  of((from) => `read(${from})`, path),
  of((folder) => `sorted(os.listdir(${folder}))`, path),
  of((folder, bits) => `os.mkdir(${folder}, ${bits})`, path, mode),
  of((folder) => `os.rmdir(${folder})`, path),
  of((file) => `os.remove(${file})`, path),
  of((from, to) => `os.rename(${from}, ${to})`, path, path),
  of((from, to) => `os.rename(${from}, ${to})`, fc.constantFrom('"d"', '"a"', '"d/e"'), path),
  of(
    (one, other, how) =>
      `libc.renameat2(-100, ${one}.encode(), -100, ${other}.encode(), ${how}) and errno.errorcode[ctypes.get_errno()]`,
    path,
    path,
    fc.constantFrom(1, 2),
  ),
  of((target, link) => `os.symlink(${quoted(target)}, ${link})`, name, path),
  of((from, to) => `os.link(${from}, ${to})`, path, path),
  of((file, bits) => `os.chmod(${file}, ${bits})`, path, mode),
  of((file, size) => `os.truncate(${file}, ${size})`, path, fc.nat(9)),
  of((file) => `os.utime(${file})`, path),
  of(
    (key, file, more, bits) => `hold(${key}, os.open(${file}, ${['os.O_RDWR', ...more].join(' | ')}, ${bits}))`,
    slot,
    path,
    flags,
    mode,
  ),
  of((key, what) => `${key} in held and os.write(held[${key}], b'${what}')`, slot, text),
  of((key, size) => `${key} in held and os.ftruncate(held[${key}], ${size})`, slot, fc.nat(9)),
  of((key) => `${key} in held and os.close(held.pop(${key}))`, slot),
  // The mapping outlives its descriptor.
  of((file) => `map_file(${file})`, path),
  of((what) => `'map' in held and poke(b'${what[0]}')`, text),
);

/** Python's own mmap keeps a descriptor, so this maps through libc. `poke` does nothing once the file is empty. */
const SETUP = `
libc.mmap.restype = ctypes.c_void_p
def forget():
    for key in list(held):
        value = held.pop(key)
        if key == 'map': libc.munmap(ctypes.c_void_p(value), 1)
        else: os.close(value)
def hold(key, file):
    if key in held: os.close(held[key])
    held[key] = file
def map_file(path):
    file = os.open(path, os.O_RDWR)
    if 'map' in held: libc.munmap(ctypes.c_void_p(held['map']), 1)
    held['map'] = libc.mmap(None, 1, 3, 1, file, 0)
    os.close(file)
def poke(byte):
    reader, writer = os.pipe()
    os.write(writer, byte)
    done = libc.read(reader, ctypes.c_void_p(held['map']), 1)
    os.close(reader), os.close(writer)
    return done`;

const differing = (one, other) => Object.keys({ ...one, ...other }).filter((key) => one[key] !== other[key]);

/** Whether the line of a record names the path, or a folder above it that was moved. */
const names = ({ kind, target, to = '' }, changed) =>
  [target, to].some(
    (named) =>
      named.replace(/\/$/, '') === changed || (kind === 'move' && changed.startsWith(named.replace(/\/?$/, '/'))),
  );

test('permitted operations leave the same tree, the record names every change, and undo restores the tree', async (t) => {
  const live = await liveStory(t, { workspace: { ...LIVE, protect: ['keep'] } });
  const twin = scratch(t);
  const direct = directly(t, twin);
  const seen = { changed: 0, refused: 0 };
  const [pid] = await Promise.all([live.run(`${SETUP}\nout = os.getpid()`), direct(SETUP)]);

  async function reset() {
    await Promise.all([live.run('forget()'), direct('forget()')]);
    for (const folder of [live.folder, twin]) {
      for (const entry of readdirSync(folder)) rmSync(join(folder, entry), { recursive: true });
      chmodSync(join(fill(folder, START), 'a'), 0o640);
      symlinkSync('d', join(folder, 'l'));
    }
  }

  async function play(operations) {
    const before = treeOf(live.folder);
    const confined = await live.attempts(operations);
    const refused = confined.map((result, index) => result === 'EACCES' || operations[index].startsWith('os.link'));
    const permitted = operations.filter((_, index) => !refused[index]);
    const expected = await direct(`out = [attempt(code) for code in ${JSON.stringify(permitted)}]`);
    assert.deepEqual(
      confined.filter((_, index) => !refused[index]),
      expected,
    );
    const after = treeOf(live.folder);
    assert.deepEqual(after, treeOf(twin));

    const { records, liveHistory } = live.station.owner.station;
    const { effects } = records.get(live.last);
    const changed = differing(before, after);
    assert.deepEqual(
      liveHistory
        .changes([live.last])
        .map((change) => change.path)
        .sort(),
      changed.sort(),
    );
    for (const one of changed)
      assert.ok(
        effects.some((line) => line.outcome === 'done' && line.kind !== 'read' && names(line, one)),
        one,
      );
    assert.deepEqual(
      changed.filter((one) => /(^|\/)(\.env|keep)(\/|$)/.test(one)),
      [],
    );
    if (confined.includes('EACCES'))
      assert.ok(
        effects.some(({ outcome }) => outcome.startsWith('path_')),
        'only a rule refuses',
      );
    seen.changed += changed.length;
    seen.refused += confined.filter((result) => result === 'EACCES').length;
    return { invocation: live.last, before };
  }

  const calls = fc.array(fc.array(operation, { minLength: 3, maxLength: 14 }), { minLength: 2, maxLength: 4 });
  const property = fc.asyncProperty(calls, fc.boolean(), async (history, singly) => {
    await reset();
    const played = [];
    for (const operations of history) played.push(await play(operations));
    // A server is started anew if an undo replaces a file that it has open.
    await live.run('forget()');
    for (const { invocation, before } of singly ? played.toReversed() : played.slice(0, 1)) {
      assert.deepEqual(await live.undo(singly ? { invocation } : { since: invocation, caller: 'cli:test' }), []);
      assert.deepEqual(treeOf(live.folder), before);
    }
  });
  const examples = [[[[`os.open('l/', os.O_RDWR | os.O_NOFOLLOW)`]], true]];
  const [seed, numRuns] = [process.env.SEED ?? 13, process.env.RUNS ?? 60].map(Number);
  await fc.assert(property, { seed, numRuns, examples });
  assert.equal(await live.run('out = os.getpid()'), pid, 'descriptors and mappings lasted from call to call');
  assert.ok(seen.changed > 200 && seen.refused > 20, JSON.stringify(seen));
});
