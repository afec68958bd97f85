import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { directoryTree } from '../../dist/adapters/git/directory.js';
import { readArtifact } from '../../dist/reconciler/load/artifact.js';
import { readSource } from '../../dist/reconciler/load/source.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { CODE, folder, git, loadDir, manifest, repo, write } from './repo.js';

async function artifactOf(dir) {
  const { config } = await loadDir(dir);
  return readArtifact({ tree: await directoryTree(dir), config }, config.plugins.get('notes'));
}
const sourceOf = async (dir) => readSource(await directoryTree(dir), 'src');

test('an artifact comes with the id that git gives its content', async () => {
  const dir = repo();
  const { bytes, blob } = await artifactOf(dir);
  assert.equal(Buffer.from(bytes).toString(), CODE);
  assert.equal(blob, git(dir, 'hash-object', 'artifacts/code.js').trim());
});

const crlf = CODE.replaceAll('\n', '\r\n');
const code = (content) => ({ 'artifacts/code.js': content });
const REFUSALS = [
  [code(null), 'artifact_missing', 6, /no file artifacts.code.js/],
  [{ ...code(null), artifacts: { link: 'real' }, 'real/code.js': CODE }, 'artifact_missing', 6, /no file/],
  [{ ...code({ link: 'real.js' }), 'artifacts/real.js': CODE }, 'not_regular', 6, /symbolic link/],
  [code('other'), 'digest_mismatch', 7, /has the digest/],
  [
    code('version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n'),
    'digest_mismatch',
    6,
    /Git LFS pointer/,
  ],
  [code(crlf), 'digest_mismatch', 7, /line ends .* pinned with LF/],
  [{ 'plugins/notes.yaml': manifest({ sha256: sha256(crlf) }) }, 'digest_mismatch', 7, /pinned with CRLF/],
];
for (const [changes, expected, line, message] of REFUSALS)
  test(`an artifact is refused with its cause: ${message.source}`, () =>
    assert.rejects(artifactOf(repo(changes)), ({ problem }) => {
      assert.deepEqual([problem.code, problem.file, problem.line], [expected, 'plugins/notes.yaml', line]);
      assert.match(problem.message, message);
      return true;
    }));

test('oversized artifacts and sources are refused', async () => {
  const dir = repo({ 'src/a': 'a', 'src/b': '' });
  assert.equal((await sourceOf(dir)).files.length, 2);
  truncateSync(join(dir, 'artifacts/code.js'), LIMITS.artifact_bytes + 1);
  truncateSync(join(dir, 'src/b'), LIMITS.source_bytes);
  await assert.rejects(artifactOf(dir), { code: 'artifact_too_large' });
  await assert.rejects(sourceOf(dir), { code: 'source_too_large' });
});

test('a source of too many files is refused', async () => {
  const files = Array.from({ length: LIMITS.source_files + 1 }, (_, n) => [`src/${n}`, '']);
  await assert.rejects(sourceOf(folder(Object.fromEntries(files))), /more than 10000 files/);
});

test('a source digest is what the documented command prints for the commit', async () => {
  const dir = folder({
    '.gitignore': '*.log\nnode_modules/\n',
    'src/a/b.js': '1',
    'src/a.js': '2',
    'src/Z': '',
    'src/😀': '3',
    'src/～': '4',
    'src/kept.log': '5',
  });
  git(dir, 'init');
  git(dir, 'add', '--force', 'src/kept.log');
  write(dir, {
    'src/new/debug.log': '',
    'src/new/c.js': '',
    'src/node_modules/.bin/x': { link: 'y' },
    'src/.DS_Store': '',
    '.git/mine': '.DS_Store',
  });
  git(dir, 'config', 'core.excludesFile', join(dir, '.git/mine'));
  const source = await sourceOf(dir);
  assert.deepEqual(
    source.files.map(({ path }) => path),
    ['Z', 'a.js', 'a/b.js', 'kept.log', 'new/c.js', '～', '😀'],
  );
  git(dir, 'add', '--all');
  const command = 'git ls-files -z | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum';
  assert.equal(source.sha256, execSync(command, { cwd: join(dir, 'src'), encoding: 'utf8' }).slice(0, 64));
});

test('a source is a folder of plain files, or nothing', async () => {
  assert.equal(await sourceOf(folder()), null);
  for (const files of [
    { src: 'a file' },
    { src: { link: '.' } },
    { 'src/a': { link: 'b' }, 'src/b': '' },
    { 'src/a\nb': '' },
  ])
    await assert.rejects(sourceOf(folder(files)), { code: 'not_regular' });
});

test('an artifact that git ignores is missing, as it will be from the commit', async () => {
  const dir = repo({ '.gitignore': '*.js' });
  await artifactOf(dir);
  git(dir, 'init');
  await assert.rejects(artifactOf(dir), { code: 'artifact_missing' });
});

test('a directory that its repository ignores stands alone', async () => {
  const top = folder({ '.gitignore': 'tmp/', 'tmp/config/a': '', 'config/a': '' });
  git(top, 'init');
  assert.equal((await directoryTree(join(top, 'config'))).root, 'config');
  const alone = await directoryTree(join(top, 'tmp/config'));
  assert.equal((await alone.entry('a')).kind, 'file');
  assert.equal(await alone.entry('../config/a'), undefined);
});
