// A station fetches only the history and the files that it reads, and nothing that it fetches late holds up narrowing.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { LargeFiles } from '../../dist/adapters/git/large-files.js';
import { serveGit } from '../support/git-server.js';
import { withLimits } from '../support/limits.js';
import { digest, Repo, verifierCode } from '../support/repo.js';
import { atEnd, eventually, scratch, TestStation } from '../support/story.js';
import { filesBelow, newRepo } from './repo.js';

const [DOCUMENT, LARGE] = [4000, 50_000];
const padding = () => `// ${randomBytes(LARGE).toString('base64')}\n`;
const served = (server) => server.requests.reduce((sum, { bytes }) => sum + bytes, 0);

const HOSTS = {
  'with filters': { settings: { allowFilter: true }, commits: 0 },
  'without filters': { settings: {}, commits: 4 },
  'with filters, that gives no file by its id': { settings: { allowFilter: true }, protocol: 0, commits: 4 },
};

for (const [name, { settings, protocol, commits }] of Object.entries(HOSTS))
  test(`from a host ${name}, old files stay behind, even those behind a merged branch`, async (t) => {
    withLimits(t, { document_bytes: DOCUMENT });
    const repo = newRepo(t);
    for (const [key, value] of Object.entries(settings)) repo.git('config', `uploadpack.${key}`, String(value));
    const history = Array.from({ length: 10 }, () => repo.commit({ large: randomBytes(LARGE) }));
    const server = await repo.serve({ protocol });
    const source = repo.source({ url: server.url });
    const head = await source.fetch();
    assert.equal((await source.since(history[6], head)).length, 3);
    assert.ok(served(server) < (commits + 0.5) * LARGE, `${served(server)} bytes`);

    repo.git('checkout', '--quiet', '-b', 'side', history[8]);
    repo.commit({ small: 'x' });
    repo.git('checkout', '--quiet', 'main');
    repo.git('merge', '--no-edit', 'side');
    server.requests.length = 0;
    const merge = await source.fetch();
    assert.equal((await source.since(head, merge)).length, 1);
    assert.ok(served(server) < LARGE / 2, `${served(server)} bytes`);

    for (const commit of [merge, history[1]]) {
      const [tree, id] = [source.tree(commit), repo.git('rev-parse', `${commit}:large`)];
      const entry = await tree.entry('large');
      assert.deepEqual([entry.id, (await tree.read(entry, LARGE)).length], [id, LARGE]);
      assert.equal(await tree.read(entry, LARGE - 1), undefined);
    }
  });

test('a file that is too large is refused once, and the files that were fetched do not pile up', async (t) => {
  withLimits(t, { document_bytes: DOCUMENT, git_spare_bytes: LARGE });
  const repo = newRepo(t);
  repo.git('config', 'uploadpack.allowFilter', 'true');
  const head = repo.commit(Object.fromEntries(['a', 'b', 'c', 'd'].map((name) => [name, randomBytes(LARGE)])));
  const server = await repo.serve();
  await repo.source({ url: server.url }).fetch();
  const read = async (name, most) => {
    const tree = repo.source({ url: server.url }).tree(head);
    return (await tree.read(await tree.entry(name), most))?.length;
  };
  assert.equal(await read('a', DOCUMENT), undefined);
  server.requests.length = 0;
  assert.deepEqual([await read('a', DOCUMENT), server.requests], [undefined, []]);
  for (const name of 'abcd') assert.equal(await read(name, LARGE), LARGE);
  assert.equal(filesBelow(join(repo.mirror, 'large-files')).filter((file) => statSync(file).size > 0).length, 2);
});

test('a commit or folder that is one byte too large is refused', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({}, 'x'.repeat(500));
  const size = Number(repo.git('cat-file', '-s', head));
  const find = async (git_object_bytes) => {
    withLimits(t, { git_object_bytes });
    const source = repo.source();
    return source.find(head, await source.fetch());
  };
  assert.equal((await find(size)).oid, head);
  await assert.rejects(find(size - 1), { code: 'tree_invalid' });
});

test('a shallow clone behind HTTP says so once its history is needed', async (t) => {
  const repo = newRepo(t);
  const [first] = [repo.commit(), repo.commit(), repo.commit()];
  repo.git('clone', '--depth=1', `file://${repo.dir}`, '../shallow');
  const source = repo.source({ url: `${(await repo.serve()).origin}/shallow` });
  await assert.rejects(source.since(first, await source.fetch()), { code: 'remote_unsupported' });
});

test('a mirror that another process has deepened, or whose branch moves meanwhile, goes on to the commit that is read', async (t) => {
  const repo = newRepo(t);
  const history = Array.from({ length: 6 }, () => repo.commit());
  const { url } = await repo.serve();
  const first = repo.source({ url });
  await first.since(history[3], await first.fetch());
  assert.equal((await repo.source({ url }).since(history[2], history[5])).length, 3);

  const source = repo.source({ url, mirror: join(repo.root, 'second') });
  await source.fetch();
  repo.commit();
  assert.equal((await source.since(history[2], history[5])).length, 3);
});

/** A station on a host with filters. While `hold.files` is set, the host does not answer a request for a file by its id. */
async function filtered(t) {
  withLimits(t, { document_bytes: DOCUMENT });
  const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('b').plugin('a', '1', { prelude: padding() });
  repo.git('config', 'uploadpack.allowFilter', 'true');
  repo.commit();
  const hold = { files: undefined, asked: 0 };
  const edit = (body, sent) => {
    if (!hold.files || !sent.includes('blob:none')) return body;
    hold.asked++;
    return hold.files.then(() => body);
  };
  const server = await serveGit(dirname(repo.directory), { edit });
  atEnd(t, () => server.close());
  const station = await TestStation.following(t, repo, { url: `${server.url}/config` });
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1', 'b ready 1']);
  return { repo, station, hold, server };
}

function largeJudge(repo, body) {
  const code = verifierCode(body) + padding();
  return repo.write('verifiers/judge.js', code).edit('verifiers/judge.yaml', { sha256: digest(code) });
}
const verdict = (word) => `return { checks: [{ id: 'c', required: true, verdict: '${word}', evidence: {} }] };`;

test('narrowing does not wait for a large artifact or verifier, in the same commit or an earlier one', async (t) => {
  const { repo, station, hold } = await filtered(t);
  let release;
  hold.files = new Promise((resolve) => (release = resolve));
  largeJudge(repo, verdict('passed')).commit();
  repo.manifest('a', '2', { prelude: padding() }).grant('b', { capabilities: ['workspace-read'] });
  const passing = station.land();
  await eventually(() => hold.asked > 0);
  assert.equal(await station.answer('b.do', [['write', 'f', 'x']]), 'capability_denied');
  repo.grant('b', { disabled: true }).commit();
  station.owner.passes.lookAhead();
  await eventually(async () => (await station.answer('b.version')) === 'plugin_revoked');
  release();
  assert.equal((await passing).of('a').version, '2');
});

test('a large verifier that was never run still judges the bytes that replaced it', async (t) => {
  const { repo, station } = await filtered(t);
  largeJudge(repo, verdict('rejected')).commit();
  largeJudge(repo, verdict('passed')).manifest('a', '2');
  assert.equal((await station.land()).of('a').problem.code, 'self_judged');
});

test('a rollback has its bytes although the cache is gone and the host gives no files', async (t) => {
  const { repo, station, hold } = await filtered(t);
  repo.manifest('a', '2', { prelude: padding() });
  await station.land();
  rmSync(station.home.cache, { recursive: true });
  hold.files = new Promise(() => {});
  repo.revert();
  assert.deepEqual([(await station.reconcile()).brief, hold.asked], [['a ready 1', 'b ready 1'], 0]);
});

test('a failure to make room for large files does not keep later reads from making it', async (t) => {
  const folder = join(scratch(t), 'large');
  const files = new LargeFiles({ remote: {}, fetch: () => Promise.reject(new Error('no host')) }, folder);
  writeFileSync(folder, '');
  await assert.rejects(files.read('a'.repeat(40), 1));
  rmSync(folder);
  mkdirSync(folder);
  writeFileSync(join(folder, 'old'), 'bytes');
  withLimits(t, { git_spare_bytes: 1 });
  await assert.rejects(files.read('a'.repeat(40), 1), /no host/);
  assert.deepEqual(readdirSync(folder), []);
});
