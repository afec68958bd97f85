// The `slug` example under the strict contract, built by its real toolchain.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { test } from 'node:test';
import { pin } from '../../dist/host/repo/authoring/pin.js';
import { validate } from '../../dist/host/repo/authoring/validate.js';
import { withToolchain } from '../../dist/reconciler/plan/judges.js';
import { story } from '../support/story.js';
import { checksOf } from './judged.js';

const linux = { skip: process.platform !== 'linux' };
const [WORDS, ARTIFACT] = ['sources/slug/src/words.js', 'artifacts/slug.js'];
const ENTRY = 'out/plugin.mjs';

const slug = (t, arrange) =>
  story(t, (repo) => {
    cpSync(new URL('../../examples/plugins/slug', import.meta.url), repo.directory, { recursive: true });
    repo.standard();
    arrange?.(repo);
  });
const changeOneByte = (repo, path) => repo.write(path, repo.read(path).replace('p{N}', 'p{M}'));
const toolchain = (repo, ...command) => repo.edit('services/join-js.yaml', { toolchain: { command } });

/** A toolchain that writes `bytes`, whatever the source says. */
const forging = (repo, bytes) =>
  toolchain(repo, 'sh', '-c', 'mkdir -p "$(dirname "$1")"; printf %s "$0" > "$1"', bytes, ENTRY);

async function propose(station, version) {
  await pin(station.repo.edit('plugins/slug.yaml', { version }).directory);
  return (await station.land()).of('slug');
}

test('one changed byte of the source, or of the artifact, is rejected; the same in both lands', linux, async (t) => {
  const { repo, station, first } = await slug(t);
  assert.deepEqual(first.brief, ['slug ready 1.0.0']);
  assert.equal(await station.answer('slug.make', { title: 'Platform 9' }), 'platform-9');

  for (const path of [WORDS, ARTIFACT]) {
    changeOneByte(repo, path);
    const { state, problem } = await propose(station, '1.0.1');
    assert.deepEqual([state, problem.message], ['rejected', 'build rejected slug 1.0.1: digest']);
    repo.revert();
    await station.reconcile();
  }
  for (const path of [WORDS, ARTIFACT]) changeOneByte(repo, path);
  assert.equal((await propose(station, '1.0.1')).state, 'ready');
  assert.equal(await station.answer('slug.make', { title: 'Platform 9' }), 'platform');
});

test('a failed build shows its output, and a committed entry is not its work', linux, async (t) => {
  const { repo, station } = await slug(t);
  repo.write('sources/slug/src/zz.js', 'export {');
  assert.equal((await propose(station, '2')).state, 'rejected');
  assert.match(checksOf(station, 'slug', 'build').toolchain.evidence.stderr, /SyntaxError/);

  repo.remove('sources/slug/src/zz.js').write('sources/slug/out/plugin.mjs', repo.read(ARTIFACT));
  toolchain(repo, 'true');
  assert.equal((await propose(station, '3')).problem.message, 'build rejected slug 3: entry');
  // Only the Service changes, and that alone ends the rejection.
  toolchain(repo, 'sh', '-c', 'mkdir out && cat src/*.js > out/plugin.mjs');
  assert.deepEqual((await station.land()).brief, ['slug ready 3']);
});

test('a missing toolchain is a wait, and a source without one is a rejection', linux, async (t) => {
  const { repo, station, first } = await slug(t, (config) => toolchain(config, 'no-such-compiler'));
  assert.equal(first.of('slug').state, 'waiting');
  assert.match(first.of('slug').problem.message, /join-js cannot work here: no-such-compiler is not a program/);
  repo.edit('plugins/slug.yaml', { source: { path: 'sources/slug' } });
  assert.equal((await propose(station, '2')).problem.message, 'build rejected slug 2: toolchain');
});

test('source.toolchain must name a toolchain', async (t) => {
  const { repo, first } = await slug(t, (config) =>
    config.document('services/join-js.yaml', 'Service', {
      id: 'join-js',
      http: { origin: 'http://127.0.0.1', paths: [] },
    }),
  );
  const { problems } = await validate(repo.directory);
  assert.deepEqual(
    problems.map(({ code, file, line }) => [code, file, line]),
    [['reference_dangling', 'plugins/slug.yaml', 12]],
  );
  assert.equal(first.of('slug').problem.message, problems[0].message);
});

test('provenance gives the ref, the tree and the files changed since what serves', async (t) => {
  const { repo, station } = await slug(t, (config) => config.edit('grants/slug.yaml', { contract: 'standard' }));
  assert.equal(checksOf(station, 'slug', 'provenance').source.evidence.changed, 'all: this is a first install');
  changeOneByte(repo, WORDS).write('sources/slug/NOTES', '').remove('sources/slug/src/plugin.js');
  await propose(station, '2');
  assert.deepEqual(checksOf(station, 'slug', 'provenance').source.evidence, {
    path: 'sources/slug',
    ref: repo.git('rev-parse', 'HEAD'),
    tree: repo.git('rev-parse', 'HEAD:sources/slug'),
    files: 2,
    changed: ['added NOTES', 'modified src/words.js', 'removed src/plugin.js'],
  });
});

test('R6: bytes that come with a new toolchain also face the old one', linux, async (t) => {
  const { repo, station } = await slug(t);
  const forged = repo.read(ARTIFACT).replace('p{N}', 'p{M}');
  forging(repo, forged).write(ARTIFACT, forged);
  assert.equal((await propose(station, '1.0.1')).problem?.code, 'self_judged');

  repo.revert();
  forging(repo, forged);
  assert.equal((await station.land()).of('slug').state, 'degraded');
  repo.write(ARTIFACT, forged);
  assert.equal((await propose(station, '1.0.2')).state, 'ready');
});

test('R6: a home of format 1, which kept no toolchains, covers them from its first new commit', linux, async (t) => {
  const { repo, station } = await slug(t);
  const { store } = station.owner.station;
  const [judges] = store.parsed(`SELECT documents FROM judges WHERE documents -> 'toolchain' NOT NULL`);
  const old = withToolchain(judges, undefined);
  store.run('REPLACE INTO judges VALUES (?, ?)', old.hash, JSON.stringify(old));
  for (const table of ['desired', 'first_pairings']) store.run(`UPDATE ${table} SET judges_hash = ?`, old.hash);
  store.run(
    `UPDATE settings SET value = json_remove(value, '$.toolchains', '$.builder_contracts') WHERE name =  'last_valid'`,
  );
  await station.stop();
  const forged = repo.read(ARTIFACT).replace('p{N}', 'p{M}');
  forging(repo, forged).write(ARTIFACT, forged);
  assert.equal((await propose(station, '1.0.1')).problem?.code, 'self_judged');
});
