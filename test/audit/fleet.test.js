import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { digest, Repo } from '../support/repo.js';
import { scratch, story, TestStation } from '../support/story.js';

test('fleet fetches, waits for the slowest station, and tells a refusal from a wait', async (t) => {
  const { repo, station } = await story(t);
  const other = await TestStation.following(t, repo, { name: 'other' });
  await other.reconcile();
  const clone = join(scratch(t), 'clone');
  repo.git('clone', '-q', '--single-branch', repo.directory, clone);
  const commit = repo.manifest('a', '2').commit();
  await station.land();
  const wait = (...words) => cli(['fleet', clone, '--wait', commit, ...words]);

  const { json } = await cli(['fleet', `file://${repo.directory}`, '--json']);
  assert.deepEqual(
    json.stations.map(({ station, plugins }) => `${station} ${plugins[0].version}`),
    ['edge 2', 'other 1'],
  );
  const behind = await wait('--timeout', '0');
  assert.match(behind.stderr, /other has not reported/);
  assert.deepEqual([behind.code, (await wait('--station', 'edge')).code], [3, 0]);
  const waiting = wait('--timeout', '30s');
  await other.reconcile();
  assert.equal((await waiting).code, 0);
  repo.manifest('a', 'bad');
  await station.land();
  assert.equal((await wait()).code, 1);
});

/** Production has version 1 and may only read; staging has version 2, which also writes. */
async function stages(t, artifactOf) {
  const repo = new Repo(join(scratch(t), 'config'));
  const draft = new Repo(join(scratch(t), 'draft')).minimal();
  const copy = (stage) =>
    cpSync(draft.directory, join(repo.directory, stage), { recursive: true, filter: (path) => !path.endsWith('.git') });
  const read = { capabilities: ['workspace-read'] };
  draft.manifest('a', '1', { ...read, smoke: { command: 'a.version' } }).grant('a', read);
  draft.write(
    'plugins/a.yaml',
    `# Keep me.\n${draft.read('plugins/a.yaml').replace('version: "1"', 'version: "1" # and me')}`,
  );
  copy('production');
  const code = draft.plugin('a', '2').read('artifacts/a.js');
  const artifact = artifactOf(digest(code));
  draft.edit('plugins/a.yaml', { artifact: `../${artifact}` });
  copy('staging');
  repo.write(artifact, code).commit();
  const promote = async () =>
    (await cli(['promote', 'a', '--from', 'staging', '--to', 'production', '--json'], { cwd: repo.directory })).json;
  return { repo, promote, artifact };
}

test('promote keeps comments and the grant, copies a file that could change, and says who ran it', async (t) => {
  const { repo, promote, artifact } = await stages(t, () => 'shared/a.js');
  const grant = repo.read('production/grants/a.yaml');
  const first = await promote();
  assert.deepEqual(
    [first.ran, first.grant_lacks, first.written?.length, first.dropped],
    [[], ['workspace-write'], 2, ['smoke']],
    JSON.stringify(first),
  );
  assert.match(repo.read('production/plugins/a.yaml'), /^# Keep me\.\n[^]*version: "2" # and me/);
  assert.doesNotMatch(repo.read('production/plugins/a.yaml'), /smoke|shared/);
  assert.equal(repo.read('production/grants/a.yaml'), grant);

  await (await TestStation.following(t, repo, { name: 'canary', path: 'staging' })).reconcile();
  const second = await promote();
  assert.deepEqual(
    [second.written, second.ran.map(({ station, still_serving }) => [station, still_serving])],
    [[], [['canary', true]]],
  );

  repo
    .write(artifact, 'the next version')
    .edit('production/grants/a.yaml', { capabilities: ['workspace-read', 'workspace-write'] })
    .commit();
  assert.deepEqual((await (await TestStation.following(t, repo, { path: 'production' })).reconcile()).brief, [
    'a ready 2',
  ]);
  assert.equal((await promote()).error.code, 'promotion_refused');
});

test('promote shares a file that is named by its digest, and writes nested values', async (t) => {
  const { repo, promote, artifact } = await stages(t, (sha256) => `shared/${sha256}.js`);
  repo.edit('staging/plugins/a.yaml', { smoke: { command: 'a.do', input: [] } });
  assert.deepEqual((await promote()).written, ['plugins/a.yaml']);
  assert.ok(repo.read('production/plugins/a.yaml').includes(`../${artifact}`));
  assert.match(repo.read('production/plugins/a.yaml'), /"command":"a.do"/);
  repo.remove('production/plugins/a.yaml', 'production/grants/a.yaml');
  assert.deepEqual((await promote()).grant_lacks, ['everything: the plugin has no grant there']);
});

test('a later version does not overwrite the file that promote has named for its digest', async (t) => {
  const { repo, promote, artifact } = await stages(t, () => 'shared/a.js');
  const [promoted] = (await promote()).written;
  const [old, next] = [repo.read(artifact), `${repo.read(artifact)}// next`];
  repo.write('next.js', next);
  const added = await cli(['add', 'next.js', '--id', 'a', '--version', '3', '--dir', 'production'], {
    cwd: repo.directory,
  });
  assert.equal(added.code, 0, added.stderr);
  assert.equal(repo.read(`production/${promoted}`), old);
  assert.ok(repo.read('production/plugins/a.yaml').includes(`artifacts/a-${digest(next).slice(0, 12)}.js`));
});
