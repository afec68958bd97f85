import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { deflateSync } from 'node:zlib';
import { filesBelow, newRepo, textAt } from './repo.js';
import { withLimits } from '../support/limits.js';

const withEnding = (dir, ending) => filesBelow(dir).filter((file) => file.endsWith(ending));
const downloads = (server) => server.requests.filter(({ sent }) => sent.includes('want '));

test('a tree is seen from the config root, and links are never followed', async (t) => {
  const repo = newRepo(t);
  repo.commit({ 'prod/plugins/b.yaml': 'b', 'prod/plugins/b/é.yaml': 'é', 'shared/a.js': 'abc' });
  symlinkSync('../../shared', join(repo.dir, 'prod/plugins/link'));
  const blob = repo.git('rev-parse', 'HEAD:shared/a.js');
  repo.git('add', '--all');
  repo.git('update-index', '--add', '--cacheinfo', `160000,${blob},prod/plugins/sub`);
  repo.git('commit', '-m', 'Add a link and a submodule');
  const source = repo.source({ path: './prod/' });
  const head = await source.fetch();
  const tree = source.tree(head);

  assert.equal(tree.root, 'prod');
  assert.deepEqual(
    (await tree.list('plugins')).map(({ path, kind }) => `${kind} ${path}`),
    ['file plugins/b.yaml', 'file plugins/b/é.yaml', 'link plugins/link', 'submodule plugins/sub'],
  );
  assert.deepEqual(await tree.list('.'), await tree.list('plugins/'));
  assert.equal(await textAt(source, head, 'plugins/b/é.yaml'), 'é');
  const shared = await tree.entry('../shared/a.js');
  assert.deepEqual(shared, { path: '../shared/a.js', kind: 'file', id: blob });
  assert.equal((await tree.read(shared, 3)).length, 3);
  assert.equal(await tree.read(shared, 2), undefined);
  for (const path of ['none', 'plugins/link/a.js', 'plugins/b.yaml/x', '../../config/shared/a.js', '/plugins']) {
    assert.equal(await tree.entry(path), undefined, path);
  }
  assert.deepEqual(await tree.list('plugins/link'), []);
});

test('commits come with their author, parent, time and message', async (t) => {
  const repo = newRepo(t);
  const parent = repo.commit();
  const message = 'Add notes\n\nparent of all\nauthor Someone <else>\n';
  const oid = repo.commit({}, message);
  const time = Number(repo.git('log', '-1', '--format=%ct'));
  const source = repo.source();
  const head = await source.fetch();
  const commit = { oid, parent, time, message, subject: 'Add notes', author: 'Operator <ops@example.com>' };
  assert.deepEqual(await source.since(parent, head), [commit]);
  assert.deepEqual(await source.since(head, head), []);
  assert.deepEqual(await source.find(oid.slice(0, 8).toUpperCase(), head), commit);
  assert.equal(await source.find(oid, parent), undefined);
});

test('a rewritten history is seen as such, with the mirror or without', async (t) => {
  const repo = newRepo(t);
  const root = repo.commit();
  const trusted = repo.commit({ a: 'one' });
  const source = repo.source();
  await source.fetch();
  repo.git('reset', '--hard', root);
  const head = repo.commit({ a: 'two' });
  assert.equal(await source.fetch(), head);
  assert.equal(await source.since(trusted, head), undefined);

  rmSync(repo.mirror, { recursive: true });
  const later = repo.source();
  assert.equal(await later.since(trusted, await later.fetch()), undefined);
  assert.equal((await later.since(root, head)).length, 1);
  await assert.rejects(later.tree(trusted).entry('a'), { code: 'commit_missing' });
});

test('an idle fetch downloads and writes nothing, and a busy one only what is new', async (t) => {
  const repo = newRepo(t);
  repo.commit({ large: Array.from({ length: 5000 }, (_, n) => (n * 7919) % 10007).join() });
  const server = await repo.serve();
  const source = repo.source({ url: server.url });
  const state = () => filesBelow(repo.mirror).map((file) => [file, statSync(file).mtimeMs]);
  await source.fetch();
  const before = state();
  await source.fetch();
  await repo.source({ url: server.url }).fetch();
  assert.deepEqual(state(), before);

  const head = repo.commit({ small: 'x' });
  assert.equal(await source.fetch(), head);
  const [first, second, ...others] = downloads(server);
  assert.ok(second.bytes * 5 < first.bytes);
  assert.deepEqual(others, []);
});

const DAMAGE = {
  deleted: (mirror) => rmSync(mirror, { recursive: true }),
  'left without its index': (mirror) => withEnding(mirror, '.idx').forEach((file) => rmSync(file)),
  'left with half an index': (mirror) => withEnding(mirror, '.idx').forEach((file) => truncateSync(file, 500)),
  'left with half a pack': (mirror) => withEnding(mirror, '.pack').forEach((file) => truncateSync(file, 60)),
  overwritten: (mirror) => filesBelow(mirror).forEach((file) => writeFileSync(file, 'junk')),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  test(`a mirror that was ${name} is repaired, by a fetch or by a read`, async (t) => {
    const repo = newRepo(t);
    repo.commit({ a: 'one', b: 'old' });
    const server = await repo.serve();
    const open = () => repo.source({ url: server.url });
    await open().fetch();
    damage(repo.mirror);
    repo.commit({ b: 'two' });
    const source = open();
    const head = await source.fetch();
    assert.equal(await textAt(source, head, 'a'), 'one');

    const entries = await source.tree(head).list('.');
    damage(repo.mirror);
    const tree = open().tree(head);
    const texts = await Promise.all(entries.map(async (entry) => String(await tree.read(entry, 10))));
    assert.deepEqual(texts, ['one', 'two']);
    assert.equal(await open().tree(head).entry('a').then(Boolean), true);
  });
}

test('a fetch that is cut off is not taken for a whole one', async (t) => {
  const repo = newRepo(t);
  repo.commit({ a: 'one' });
  let cutting = false;
  const { url } = await repo.serve({
    edit: (body) => (cutting && body.includes('PACK') ? body.subarray(0, body.indexOf('PACK') + 20) : body),
  });
  const source = repo.source({ url });
  await source.fetch();
  const head = repo.commit({ a: 'two' });
  cutting = true;
  await assert.rejects(source.fetch(), { code: 'remote_unreachable' });
  cutting = false;
  assert.equal(await source.fetch(), head);
  assert.equal(await textAt(source, head, 'a'), 'two');
});

test('an index that points to other bytes is not believed', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one', b: 'two' });
  await repo.source().fetch();
  const [file] = withEnding(repo.mirror, '.idx');
  const index = readFileSync(file);
  const [a, b] = ['a', 'b'].map((path) => Buffer.from(repo.git('rev-parse', `HEAD:${path}`), 'hex'));
  // After its header and counts, an index holds every object's id, then every checksum, then every offset.
  const [ids, count] = [8 + 256 * 4, index.readUInt32BE(8 + 255 * 4)];
  const [atA, atB] = [a, b].map((oid) => ids + count * 24 + ((index.indexOf(oid) - ids) / 20) * 4);
  index.copy(index, atA, atB, atB + 4);
  writeFileSync(file, index);
  assert.equal(await textAt(repo.source(), head, 'a'), 'one');
  assert.notDeepEqual(readFileSync(file), index);
});

test('a loose object planted in the mirror is not believed', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one' });
  await repo.source().fetch();
  const file = join(repo.mirror, 'config.git/objects', repo.git('rev-parse', 'HEAD:a').replace(/../, '$&/'));
  mkdirSync(dirname(file));
  writeFileSync(file, deflateSync('blob 3\0bad'));
  assert.equal(await textAt(repo.source(), head, 'a'), 'one');
});

test('a mirror that cannot be written says so', async (t) => {
  const repo = newRepo(t);
  repo.commit();
  writeFileSync(repo.mirror, '');
  await assert.rejects(repo.source().fetch(), { code: 'mirror_unusable' });
});

test('packs do not pile up, and full caches change no answer', async (t) => {
  withLimits(t, { git_packs: 3, git_cache_entries: 3 });
  const repo = newRepo(t);
  const root = repo.commit();
  const source = repo.source();
  for (let n = 5; n <= 8; n++) {
    const head = repo.commit({ 'x/a': String(n) });
    assert.equal(await textAt(source, await source.fetch(), 'x/a'), String(n));
    assert.equal((await source.since(root, head)).length, n - 4);
  }
  for (let n = 1; n <= 4; n++) {
    const head = repo.commit({ b: String(n) });
    assert.equal(await textAt(source, await source.fetch(), 'x/a'), '8', head);
    assert.ok(withEnding(repo.mirror, '.pack').length <= 3);
  }
});

test('an unchanged folder is listed from memory', async (t) => {
  const repo = newRepo(t);
  const commits = [repo.commit({ 'plugins/x/a': 'one' }), repo.commit({ other: 'two' })];
  const source = repo.source();
  await source.fetch();
  const [before] = await source.tree(commits[0]).list('plugins');
  const [after] = await source.tree(commits[1]).list('plugins');
  assert.equal(before.path, 'plugins/x/a');
  assert.equal(after, before);
});

test('a tree that multiplies itself, or names a file twice, is refused', async (t) => {
  const repo = newRepo(t);
  repo.commit({ a: 'one' });
  const mktree = (lines) => repo.pipe(lines.join('\n'), 'mktree');
  const blob = `100644 blob ${repo.git('rev-parse', 'HEAD:a')}`;
  const plain = mktree([`${blob}\ta`]);
  let bomb = plain;
  for (let depth = 0; depth < 10; depth++)
    bomb = mktree('0123456789'.split('').map((n) => `040000 tree ${bomb}\t${n}`));
  const folders = { bomb, plain, twice: mktree([`${blob}\ta`, `${blob}\ta`]) };
  const top = mktree(Object.entries(folders).map(([name, oid]) => `040000 tree ${oid}\t${name}`));
  repo.git('update-ref', 'refs/heads/main', repo.git('commit-tree', top, '-m', 'Odd trees'));
  const source = repo.source();
  const tree = source.tree(await source.fetch());
  await assert.rejects(tree.list('bomb'), { code: 'tree_invalid', message: /more than/ });
  await assert.rejects(tree.list('twice'), { code: 'tree_invalid', message: /repeated/ });
  assert.equal((await tree.list('plain')).length, 1);
});
