import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { init } from '../../dist/host/repo/authoring/init.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

function repository(t) {
  const dir = scratch(t);
  return new Repo(dir);
}

const rules = (text) => text.split('\n').filter((line) => line && !line.startsWith('#'));

test('below the top, the files that a forge reads are at the top, and name the root', async (t) => {
  const repo = repository(t);
  await init(join(repo.directory, 'stages/prod'), { forge: 'github', owner: ['@acme/ops'] });
  assert.deepEqual(rules(repo.read('.github/CODEOWNERS')), [
    '/stages/prod/ @acme/ops',
    '/.github/CODEOWNERS @acme/ops',
    '/.github/workflows/station-stages-prod.yml @acme/ops',
    '/stages/prod/plugins/',
    '/stages/prod/artifacts/',
    '/stages/prod/sources/',
  ]);
  const step = parse(repo.read('.github/workflows/station-stages-prod.yml')).jobs['verify-stages-prod'].steps.at(-1);
  assert.deepEqual([step['working-directory'], step.env.STATION_FORGE_SCOPE], ['./stages/prod', 'stages-prod']);
  for (const schema of Object.keys(JSON.parse(repo.read('stages/prod/.vscode/settings.json'))['yaml.schemas']))
    assert.ok(JSON.parse(repo.read(`stages/prod/${schema}`)).properties.kind, schema);
});

test("a repository's own CODEOWNERS and pipeline are neither overwritten nor hidden", async (t) => {
  const repo = repository(t).write('CODEOWNERS', 'mine').write('.gitlab-ci.yml', 'mine');
  const { to_merge } = await init(repo.directory, { forge: 'gitlab', owner: ['@ops'] });
  assert.deepEqual([repo.read('CODEOWNERS'), repo.read('.gitlab-ci.yml')], ['mine', 'mine']);
  assert.equal(existsSync(join(repo.directory, '.gitlab')), false);
  assert.deepEqual(rules(to_merge[0].text), ['* @ops', '!/plugins/', '!/artifacts/', '!/sources/']);
  assert.match(parse(to_merge[1].text).station.script.at(-1), /^station verify --post/);
});

test('an owner or a folder that would change the meaning of those files writes nothing', async (t) => {
  const { directory } = repository(t);
  await assert.rejects(init(join(directory, 'a'), { forge: 'github', owner: ['@a\n* @b'] }), { code: 'usage' });
  await assert.rejects(init(join(directory, 'a b'), { forge: 'github' }), { code: 'usage' });
  await assert.rejects(init(join(directory, 'a'), { forge: 'svn' }), { code: 'forge_unknown' });
  assert.equal(existsSync(join(directory, 'a')), false);
});

const COMMIT = 'c'.repeat(40);

test('--package is written into each workflow as it was given', async (t) => {
  const repo = repository(t);
  const inActions = (forge, root) => {
    const { steps } = parse(repo.read(`.${forge}/workflows/station-${root}.yml`)).jobs[`verify-${root}`];
    return steps[1].env.STATION_PACKAGE;
  };
  const [tarball, git] = ['https://[::1]:8443/a%20b/s+1.tgz', `git+ssh://git@example.com/s.git#${COMMIT}`];
  await init(join(repo.directory, 'a'), { forge: 'github', package: tarball });
  await init(join(repo.directory, 'b'), { forge: 'gitea', package: git });
  await init(join(repo.directory, 'c'), { forge: 'gitlab', package: git });
  await init(join(repo.directory, 'd'), { forge: 'github' });
  assert.deepEqual(
    [inActions('github', 'a'), inActions('gitea', 'b'), inActions('github', 'd')],
    [tarball, git, '${{ vars.STATION_PACKAGE }}'],
  );
  assert.equal(parse(repo.read('.gitlab-ci.yml'))['station-c'].variables.STATION_PACKAGE, git);
});

test('an address with a credential, with code or without a commit is neither written nor repeated', async (t) => {
  const dir = join(repository(t).directory, 'a');
  for (const address of [
    '',
    'stationmaster',
    './hunter2.tgz',
    'https://hunter2@example.com/s.tgz',
    'https://example.com/s.tgz?token=hunter2',
    `git+ssh://git:hunter2@example.com/s.git#${COMMIT}`,
    `git+https://hunter2@example.com/s.git#${COMMIT}`,
    'git+https://example.com/s.git',
    'git+https://example.com/s.git#main',
    `https://example.com/s.git#${COMMIT}`,
    ...["'", '"', '$HOME', '${{secrets.A}}', '`id`', ' ', '\n', '\\'].map((text) => `https://example.com/${text}s.tgz`),
  ])
    await assert.rejects(
      init(dir, { forge: 'github', package: address }),
      ({ code, message }) => code === 'usage' && !message.includes('hunter2'),
      address,
    );
  assert.equal(existsSync(dir), false);
});

for (const forge of ['github', 'gitlab'])
  test(`on ${forge}, a second root may not take the names of the first`, async (t) => {
    const { directory } = repository(t);
    await init(join(directory, 'a/b'), { forge });
    await assert.rejects(init(join(directory, 'a-b'), { forge }), { message: /same name/ });
    assert.equal(existsSync(join(directory, 'a-b')), false);
    await init(join(directory, 'a-c'), { forge });
    rmSync(join(directory, 'a'), { recursive: true });
    assert.ok((await init(join(directory, 'a/b'), { forge })).written.includes('station.yaml'));
  });
