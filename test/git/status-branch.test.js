import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { publicKeyText } from '../../dist/adapters/git/ssh-signature.js';
import { gitStatusBranch } from '../../dist/adapters/git/status-branch.js';
import { filesBelow, newRepo, remote } from './repo.js';
import { withLimits } from '../support/limits.js';

const BRANCH = 'status/edge-1';
const TOKEN = 'tok-3f9a77c1';
const newKey = () => generateKeyPairSync('ed25519').privateKey;
const key = newKey();

const report = (id, files = { 'README.md': id }) => ({
  id,
  message: `Report ${id}\n\nConfig-Commit: abc`,
  time: '2030-01-02T03:04:05.678Z',
  files,
});

function setUp(t) {
  const repo = newRepo(t);
  repo.commit({ 'station.yaml': '' });
  const deletions = [];
  return {
    ...repo,
    deletions,
    open({ url = repo.dir, token, station = 'edge-1' } = {}) {
      const branch = gitStatusBranch({ remote: remote(url, token), station, mirror: join(repo.mirror, station), key });
      return {
        append: (commits, delivered) =>
          branch.append(commits, { delivered, sequence: delivered ? 1 : 0 }, (putBack) => deletions.push(putBack)),
      };
    },
    subjects: (branch = BRANCH) => repo.git('log', '--reverse', '--format=%s', branch).split('\n'),
    commitByHand() {
      const oid = repo.git('commit-tree', `${BRANCH}^{tree}`, '-p', BRANCH, '-m', 'By hand');
      repo.git('update-ref', `refs/heads/${BRANCH}`, oid);
    },
  };
}

test('reports are laid over each other, on a branch with a history of its own', async (t) => {
  const repo = setUp(t);
  const status = repo.open();
  await status.append([report('a', { 'README.md': 'a', 'x/é.json': 'é', 'x.json': '', 'x/y/z': 'z' }), report('b')]);
  await status.append([report('c', { 'x/y/new': 'new' })]);
  assert.deepEqual(repo.subjects(), ['Report a', 'Report b', 'Report c']);
  const paths = repo.git('ls-tree', '-rz', '--name-only', BRANCH).split('\0');
  assert.deepEqual(paths, ['README.md', 'x.json', 'x/y/new', 'x/y/z', 'x/é.json', '']);
  assert.equal(repo.git('show', `${BRANCH}:README.md`), 'b');
  assert.equal(
    repo.git('log', '-1', '--format=%an %at%n%(trailers)', BRANCH),
    `edge-1 1893553445\nConfig-Commit: abc\nReport-Id: c\nStation-Key: ${publicKeyText(key)}`,
  );
  assert.equal(repo.git('fsck', '--strict'), '');
});

test("git verifies each commit by the station's key, and by no other", async (t) => {
  const repo = setUp(t);
  await repo.open().append([{ ...report('a'), message: 'Serve café\n\nConfig-Commit: abc' }, report('b')]);
  const verify = (signer) => {
    const signers = join(repo.root, 'signers');
    writeFileSync(signers, `edge-1 ${publicKeyText(signer)}\n`);
    repo.git('-c', `gpg.ssh.allowedSignersFile=${signers}`, 'verify-commit', BRANCH, `${BRANCH}~`);
  };
  verify(key);
  assert.throws(() => verify(newKey()), /No principal matched/);
});

test('a repeated call adds only what is missing, whatever became of the mirror', async (t) => {
  const repo = setUp(t);
  const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((id) => report(id));
  await repo.open().append([a, b]);
  await repo.open().append([a, b]);
  rmSync(repo.mirror, { recursive: true });
  await repo.open().append([a, b, c]);
  for (const file of filesBelow(repo.mirror)) if (file.endsWith('.pack')) truncateSync(file, 20);
  await repo.open().append([c, d]);
  assert.deepEqual(repo.subjects(), ['Report a', 'Report b', 'Report c', 'Report d']);
});

test('a file of the mirror that a power cut has damaged holds up no push', async (t) => {
  const repo = setUp(t);
  const text = Array.from({ length: 500 }, (_, line) => `line ${line}\n`).join('');
  await repo.open().append([report('a', { file: text })]);
  const blob = repo.git('rev-parse', `${BRANCH}:file`).slice(2);
  truncateSync(
    filesBelow(repo.mirror).find((file) => file.endsWith(blob)),
    100,
  );
  await repo.open().append([report('b', { file: `${text}more` })]);
  assert.deepEqual(repo.subjects(), ['Report a', 'Report b']);
});

test('a commit by hand is kept, and does not hide what was delivered', async (t) => {
  const repo = setUp(t);
  const status = repo.open();
  await status.append([report('a')]);
  repo.commitByHand();
  repo.commitByHand();
  await status.append([report('a'), report('b')]);
  assert.deepEqual(repo.subjects(), ['Report a', 'By hand', 'By hand', 'Report b']);
});

test('a trailer quoted in a message does not count as a delivery', async (t) => {
  const repo = setUp(t);
  const message = `Report a\n\nReport-Id: b\nStation-Key: ${publicKeyText(key)}\n\nConfig-Commit: abc`;
  await repo.open().append([{ ...report('a'), message }]);
  await repo.open().append([report('b')]);
  assert.deepEqual(repo.subjects(), ['Report a', 'Report b']);
});

test('status can go to an empty repo of its own', async (t) => {
  const repo = setUp(t);
  const own = newRepo(t, '--bare');
  await repo.open({ url: own.dir }).append([report('a')]);
  assert.equal(own.git('log', '--format=%s', BRANCH), 'Report a');
});

test('a deleted branch is put back from the mirror, and starts again only without a whole one', async (t) => {
  withLimits(t, { git_loose_folders: 5 });
  const repo = setUp(t);
  const status = repo.open();
  await status.append([report('a')]);
  for (const commits of [[], [report('b')]]) {
    repo.git('branch', '-D', BRANCH);
    repo.git('gc', '--prune=now');
    await status.append(commits, 'a');
  }
  assert.deepEqual([repo.subjects(), repo.deletions, repo.git('fsck')], [['Report a', 'Report b'], [true, true], '']);

  repo.git('branch', '-D', BRANCH);
  for (const file of filesBelow(repo.mirror)) if (file.endsWith('.pack')) truncateSync(file, 20);
  await status.append([report('c')], 'b');
  assert.deepEqual([repo.subjects(), repo.deletions.at(-1)], [['Report c'], false]);
});

test('over HTTP two stations report at once, and neither downloads what it wrote', async (t) => {
  const repo = setUp(t);
  const { url, requests } = await repo.serve({ token: TOKEN });
  const stations = ['edge-1', 'edge-10'].map((station) => repo.open({ url, token: TOKEN, station }));
  for (const id of 'ab') await Promise.all(stations.map((status) => status.append([report(id)])));
  assert.deepEqual(repo.subjects(), ['Report a', 'Report b']);
  assert.deepEqual(repo.subjects('status/edge-10'), ['Report a', 'Report b']);
  assert.ok(!requests.some(({ sent }) => sent.includes('want ')));

  rmSync(repo.mirror, { recursive: true });
  await stations[0].append([report('c')]);
  assert.ok(requests.some(({ sent }) => sent.includes('want ')));
});

test('a push that loses a race lands on top of the winner', async (t) => {
  const repo = setUp(t);
  await repo.open().append([report('a')]);
  const rivals = [() => repo.commitByHand()];
  const intercept = ({ url }) => url.endsWith('/git-receive-pack') && rivals.pop()?.();
  await repo.open({ url: (await repo.serve({ intercept })).url }).append([report('b')]);
  assert.deepEqual(repo.subjects(), ['Report a', 'By hand', 'Report b']);
});

test('a refused push gives the reason without the token, and lands later', async (t) => {
  const repo = setUp(t);
  const hook = join(repo.dir, '.git/hooks/pre-receive');
  writeFileSync(hook, `#!/bin/sh\necho "protected from ${TOKEN}"\nexit 1\n`, { mode: 0o755 });
  const status = repo.open({ url: (await repo.serve()).url, token: TOKEN });
  await assert.rejects(status.append([report('a')]), {
    code: 'push_refused',
    message: /status\/edge-1: pre-receive hook declined; protected from \[token\]$/,
  });
  rmSync(hook);
  await status.append([report('a')]);
  assert.deepEqual(repo.subjects(), ['Report a']);
});

test('a remote that may only be read refuses the push', async (t) => {
  const repo = setUp(t);
  repo.git('config', 'http.receivepack', 'false');
  const { url } = await repo.serve();
  await assert.rejects(repo.open({ url }).append([report('a')]), { code: 'push_refused', message: /403/ });
});

test('one commit takes thousands of files, and a large one', async (t) => {
  const repo = setUp(t);
  const files = Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`plugins/${n % 64}/${n}.json`, `${n}`]));
  await repo.open().append([report('a', { ...files, large: 'x'.repeat(3_000_000) })]);
  assert.equal(repo.git('ls-tree', '-r', BRANCH).split('\n').length, 3001);
  assert.equal(repo.git('show', `${BRANCH}:plugins/1/2049.json`), '2049');
  assert.equal(repo.git('cat-file', '-s', `${BRANCH}:large`), '3000000');
});

test('a report of many files is written as a pack, and the next report builds on it', async (t) => {
  const repo = setUp(t);
  const files = Object.fromEntries(
    Array.from({ length: 150 }, (_, index) => [`reports/${index}.json`, `${index}\n\ndata 1\n`]),
  );
  await repo.open().append([report('1', files)]);
  assert.equal(filesBelow(repo.mirror).filter((path) => path.endsWith('.pack')).length, 1);
  await repo.open().append([report('2')], '1');
  assert.deepEqual(repo.subjects(), ['Report 1', 'Report 2']);
  assert.equal(repo.git('show', `${BRANCH}:reports/149.json`), '149\n\ndata 1');
  repo.git('fsck', '--strict');
});
