// `station plan` lists the packages that come, go or change inside a server's archive.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packagesIn } from '../../dist/adapters/runtimes/mcp/packages.js';
import { packageChanges } from '../../dist/reconciler/review/packages.js';
import { testServer } from '../servers/runtime-server.js';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';
import { archiveWith, npmPackage, pythonPackage } from './archives.js';

const changesOf = async (before, after) =>
  packageChanges(await packagesIn(archiveWith(...before)), await packagesIn(archiveWith(...after)));

/** Gives the function that runs `station plan` on the change from one archive to the other. */
function upgrade(t, before, after) {
  const repo = testServer(new Repo(scratch(t)).minimal(), '1', { code: before }).grant('s');
  const base = repo.commit();
  testServer(repo, '2', { code: after });
  return (...words) => cli(['plan', '--base', base, ...words], { cwd: repo.directory });
}

test('a plan lists the npm and Python packages that come, go or change, and no others', async (t) => {
  const steady = [npmPackage('steady', '1.0.0'), pythonPackage('calm', '1.0')];
  const plan = upgrade(
    t,
    archiveWith(
      ...steady,
      npmPackage('@org/mail', '1.0.0'),
      npmPackage('old', '2.0.0'),
      pythonPackage('httpx', '0.27'),
    ),
    archiveWith(
      ...steady,
      npmPackage('@org/mail', '1.0.1'),
      npmPackage('@org/mail/node_modules/inner', '3.0.0'),
      pythonPackage('httpx', '0.28'),
      pythonPackage('typing_extensions', '4.1'),
    ),
  );
  const { stdout } = await plan();
  assert.match(stdout, /changes +s: @org\/mail 1\.0\.0 → 1\.0\.1, httpx 0\.27 → 0\.28\n/);
  assert.match(stdout, /adds +s: inner 3\.0\.0, typing_extensions 4\.1\n/);
  assert.match(stdout, /drops +s: old 2\.0\.0\n/);
  assert.doesNotMatch(stdout, /steady|calm/);
});

test('other files under the same version are named first, and a package that only moves is no change', async () => {
  const before = [npmPackage('a', '1'), npmPackage('lib', '1'), pythonPackage('snake', '1')];
  const altered = [npmPackage('a', '2'), npmPackage('lib', '1', { code: 'new' }), pythonPackage('snake', '1', 'new')];
  assert.deepEqual((await changesOf(before, altered)).changed, [
    'lib 1 (other files under the same version)',
    'snake 1 (other files under the same version)',
    'a 1 → 2',
  ]);
  assert.deepEqual(await changesOf(before, before.with(1, npmPackage('a/node_modules/lib', '1'))), {
    added: [],
    removed: [],
    changed: [],
  });
});

test('a second copy of a package, and a folder that does not describe itself, are listed', async () => {
  const before = [npmPackage('lib', '1')];
  const more = [npmPackage('mute/node_modules/lib', '2'), { 'node_modules/mute/package.json': '{' }];
  assert.deepEqual(await changesOf(before, [...before, ...more]), {
    added: ['mute without a version'],
    removed: [],
    changed: ['lib 1 → 1 and 2'],
  });
});

test("a package's name stays text in a terminal and in Markdown", async (t) => {
  const name = '\u001b[2J\n# Approved `` <img src=x> [a](b) | @all \u202e';
  const plan = upgrade(t, archiveWith(), archiveWith(npmPackage('x', '1', { name })));
  const [text, markdown] = await Promise.all([plan(), plan('--format', 'markdown')]);
  for (const { stdout } of [text, markdown]) {
    assert.match(stdout, /adds.*Approved/);
    assert.ok(['\u001b', '\u202e', '\n# Approved'].every((raw) => !stdout.includes(raw)));
  }
  assert.doesNotMatch(markdown.stdout.replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/gs, ''), /<img|\[a\]\(b\)|@all/);
});

test('an archive that cannot be read is said to be so', async (t) => {
  const { stdout } = await upgrade(t, archiveWith(npmPackage('lib', '1')), Buffer.from('no archive'))();
  assert.match(stdout, /unknown +s: an archive could not be read/);
  assert.doesNotMatch(stdout, /drops/);
});
