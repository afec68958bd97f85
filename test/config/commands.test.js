import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  CODE,
  contract,
  EXAMPLE,
  folder,
  git,
  grant,
  manifest,
  PROJECT,
  read,
  repo,
  station,
  suite,
  verifier,
} from './repo.js';

/** Set UPDATE_GOLDEN=1 to write the files afresh. */
function assertGolden(name, ...results) {
  const path = `test/golden/config/${name}.txt`;
  const text = results.map(({ code, stdout, stderr }) => `${stderr}${stdout}[exit ${code}]\n`).join('\n');
  const portable = text.replace(/'\/.*\/repo-\w+\//g, "'CWD/");
  if (process.env.UPDATE_GOLDEN) writeFileSync(join(PROJECT, path), portable);
  assert.equal(portable, read(PROJECT, path));
}

test('the example is valid, pins included', async () => {
  const { code, stdout } = await station(EXAMPLE, 'validate', '--json');
  assert.deepEqual([JSON.parse(stdout), code], [{ valid: true, problems: [] }, 0]);
});

test('from nothing to a valid commit, and a checkout with autocrlf is still valid', async () => {
  const cwd = folder();
  const dir = join(cwd, 'config');
  const results = [
    await station(cwd, 'init', 'config'),
    await station(
      folder({ 'notes.js': read(EXAMPLE, 'artifacts/notes.js') }),
      'add',
      'notes.js',
      '--dir',
      dir,
      '--capability',
      'workspace-read',
      '--capability',
      'workspace-write',
    ),
    await station(dir, 'pin'),
  ];
  git(dir, 'add', '--all');
  git(dir, 'commit', '-m', 'Start');
  git(cwd, 'clone', '--branch', 'main', '--config', 'core.autocrlf=true', 'config', 'windows');
  assert.match(read(cwd, 'windows/station.yaml'), /\r\n/);
  assertGolden('first-steps', ...results, await station(cwd, 'validate', 'windows'));
});

test('init overwrites nothing, and makes no repository within another', async () => {
  const top = folder({ 'a/README.md': 'mine', 'b/contracts/strict.yaml': 'mine' });
  git(top, 'init');
  assert.deepEqual(JSON.parse((await station(top, 'init', 'a', '--json')).stdout).kept, ['README.md']);
  assert.equal(read(top, 'a/README.md'), 'mine');
  assert.equal(existsSync(join(top, 'a/.git')), false);
  const refused = await station(top, 'init', 'b', '--json');
  assert.deepEqual([refused.code, JSON.parse(refused.stdout).error.code], [1, 'file_exists']);
  assert.deepEqual(readdirSync(join(top, 'b')), ['contracts']);
});

test('validate tells every fault in the documents at once', async () => {
  const dir = repo({
    'contracts/standard.yaml': contract({
      required_verifiers: '[{ id: judge, version: 1.1.0 }, { id: jugde, version: 1.0.0 }]',
    }),
    'grants/a.yaml': grant({ plugin: 'a', capabilites: '[]', commands: '', limits: '{ memory_mib: 0, fuel: lots }' }),
    'grants/b.yaml': grant({ plugin: 'b', capabilities: '[workspace_write, root]', '"\\e[2J"': 1 }),
    'grants/c.yaml': `${grant({ plugin: 'c' })}\tdisabled: true\n`,
    'grants/d.yaml': grant({ kind: 'grant' }),
    'grants/e.yaml': grant({ plugin: 'e' }).replace(' ', '\u00A0'),
    'grants/link.yaml': { link: 'a.yaml' },
    'plugins/a.yaml': manifest({ id: 'My Plugin', sha256: undefined, commands: 'a.run', runtime: 'JavaScript' }),
    'plugins/b.yaml': manifest({ id: 'b', artifact: '../b.js', smoke: '{ command: notes.lst }' }),
    'plugins/copy.yaml': `${manifest()}---\n${verifier()}`,
    'regressions/a.yaml': suite({ cases: '[{ name: a, command: a, expect: { ouptut: 1 } }]' }),
  });
  assertGolden('documents', await station(dir, 'validate'));
});

test('validate tells what would refuse single plugins', async () => {
  const plugin = (id, fields) => ({
    [`plugins/${id}.yaml`]: manifest({ id, commands: `[${id}.run]`, ...fields }),
    [`grants/${id}.yaml`]: grant({ plugin: id }),
  });
  const dir = repo({
    ...plugin('absent', { artifact: 'artifacts/absent.js' }),
    ...plugin('converted', { artifact: 'artifacts/crlf.js' }),
    ...plugin('greedy', { capabilities: '[workspace-write]' }),
    ...plugin('hook', { target_kind: 'hook' }),
    ...plugin('reserved', { runtime: 'dotnet' }),
    ...plugin('rival', { commands: '[notes.add]' }),
    ...plugin('stale', { sha256: 'f'.repeat(64), source: `{ path: artifacts, sha256: ${'f'.repeat(64)} }` }),
    ...plugin('ungranted'),
    'grants/ungranted.yaml': null,
    'artifacts/crlf.js': CODE.replaceAll('\n', '\r\n'),
  });
  assertGolden('admission', await station(dir, 'validate'), await station(dir, 'pin'));
});

test('the wrong directory is named as such', async () => {
  const cwd = folder({ file: '' });
  const attempts = [['validate'], ['pin'], ['validate', 'nowhere'], ['init', 'file']];
  assertGolden('wrong-directory', ...(await Promise.all(attempts.map((args) => station(cwd, ...args)))));
});
