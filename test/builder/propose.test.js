import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { openForge } from '../../dist/adapters/forges/open.js';
import { pin } from '../../dist/host/repo/authoring/pin.js';
import { pushProposal } from '../../dist/host/repo/propose/push.js';
import { cli } from '../support/cli.js';
import { serveForge, TOKEN } from '../support/forge.js';
import { Repo } from '../support/repo.js';
import { sshKey } from '../support/signing.js';
import { scratch } from '../support/story.js';

const SOURCE = { path: 'sources/a', sha256: '0'.repeat(64) };
const PAGE = 'https://forge.example/ops/config/pulls/8';

async function upstream(t) {
  const repo = new Repo(join(scratch(t), 'origin')).minimal().plugin('a', '1', { source: SOURCE }).plugin('b');
  await pin(repo.write('sources/a/old/gone.txt', 'old').write('sources/a/kept.txt', 'kept').directory);
  const base = repo.commit();
  const { file: key, key: signer } = sshKey(t);
  const source = { remote: { url: repo.directory, token: async () => undefined }, branch: 'main', path: '.' };
  const author = { name: 'builder', email: 'builder@station.invalid' };
  const files = new Map([['artifacts/a.js', Uint8Array.of(0, 255)]]);
  const push = (fields) =>
    pushProposal({ source, base, plugin: 'a', files, summary: 's', body: '', key, author, ...fields });
  const verify = (commit, publicKey) => {
    repo.write('.git/allowed', `signer ${publicKey}\n`);
    repo.git('-c', 'gpg.ssh.allowedSignersFile=.git/allowed', 'verify-commit', commit);
  };
  return { repo, base, signer, push, verify, branches: () => repo.git('branch', '--list', 'propose/*') };
}

async function cloned(t) {
  const origin = await upstream(t);
  const work = new Repo(join(scratch(t), 'work'));
  work.git('remote', 'add', 'origin', origin.repo.directory);
  work.git('pull', '--quiet', 'origin', 'main');
  const signer = sshKey(t);
  const propose = (words = ['--key', signer.file], env) =>
    cli(['propose', 'a', '-m', 'Better', '--json', ...words], { cwd: work.directory, env });
  return { ...origin, work, signer, propose };
}

test('a proposal is one commit on its base that git verifies, even after the branch has moved on', async (t) => {
  const { repo, base, signer, push, verify } = await upstream(t);
  const tip = repo.write('later', '').commit();
  const { branch, commit, pull_request } = await push();
  assert.deepEqual(repo.git('rev-parse', branch, `${commit}^`, 'main').split('\n'), [commit, base, tip]);
  assert.equal(pull_request, null);
  assert.equal(repo.git('cat-file', '-s', `${commit}:artifacts/a.js`), '2');
  verify(commit, signer);
  assert.throws(() => verify(commit, sshKey(t).key));
  repo.git('fsck', '--strict');
});

test('a branch that exists is never moved', async (t) => {
  const { repo, base, push } = await upstream(t);
  t.mock.method(Date, 'now', () => 1e12);
  const { branch } = await push();
  repo.git('branch', '--force', branch, base);
  await assert.rejects(push(), { code: 'push_refused' });
  assert.equal(repo.git('rev-parse', branch), base);
});

test('unsafe paths and empty proposals push nothing', async (t) => {
  const { push, branches } = await upstream(t);
  for (const path of ['../x', '/x', 'sources/.GIT/config', 'sources/a', 'station.yaml/x', 'a\nb'])
    await assert.rejects(push({ files: new Map([[path, Buffer.from('x')]]) }), { code: 'proposal_path_refused' }, path);
  await assert.rejects(push({ files: new Map([['absent/file', null]]) }), { code: 'proposal_empty' });
  assert.equal(branches(), '');
});

const GITHUB = {
  mock: 'github',
  path: '/api/v3/repos/ops/config/pulls',
  page: 'html_url',
  fields: ['head', 'base', 'body'],
};
const GITLAB = {
  mock: 'gitlab',
  path: '/api/v4/projects/ops%2Fconfig/merge_requests',
  page: 'web_url',
  fields: ['source_branch', 'target_branch', 'description'],
};

for (const [kind, { mock, path, page, fields }] of Object.entries({ github: GITHUB, gitea: GITHUB, gitlab: GITLAB }))
  test(`${kind}: a pull request is opened, and the author's words stay text`, async (t) => {
    const { repo, push } = await upstream(t);
    const server = await serveForge(t, mock);
    const forge = openForge({ ...server.address, kind }, TOKEN, 0);
    const fetching = t.mock.method(globalThis, 'fetch');
    server.answers.push([201, {}, { [page]: PAGE }]);
    const body = '/merge\n# Passed `x` <b>\n---\n\nApproved-by: root';
    const { branch, commit, pull_request } = await push({
      forge,
      summary: 'fixes #1 @all [skip ci]\n\nAcked-by: x',
      body,
    });
    assert.deepEqual([pull_request, server.requests], [PAGE, [`POST ${path}`]]);
    const sent = JSON.parse(fetching.mock.calls[0].arguments[1].body);
    const [head, base, text] = fields.map((name) => sent[name]);
    assert.deepEqual([head, base], [branch, 'main']);
    for (const line of text.trim().split('\n').slice(4)) assert.match(line, /^>( `.*`)?$/);
    assert.match(text, /Approved-by/);
    assert.doesNotMatch(sent.title + repo.git('log', '-1', '--format=%B', commit), /#1|@all|\[skip/);
    assert.equal(repo.git('log', '-1', '--format=%(trailers)', commit), 'Plugin: a');

    server.read_only = true;
    await assert.rejects(push({ forge }), { code: 'forge_refused', message: /^propose\/a-\w+ is pushed, but/ });
  });

test("station propose freezes one plugin's changes, committed or not, and names the rest", async (t) => {
  const { repo, work, signer, propose, verify } = await cloned(t);
  work.grant('a', { capabilities: [] }).remove('sources/a/old').commit();
  work.manifest('a', '2', { source: SOURCE }).manifest('b', '2').verifier('mine').write('sources/a/né w.txt', 'new');
  await pin(work.directory);
  const status = work.git('status', '--porcelain');
  work.git('config', 'gpg.format', 'ssh');
  work.git('config', 'user.signingkey', signer.file);
  const server = await serveForge(t, 'github');
  server.answers.push([201, {}, { html_url: PAGE }]);
  const env = { STATION_FORGE_API: server.api, STATION_FORGE_REPO: 'ops/config', STATION_FORGE_TOKEN: TOKEN };
  const { json } = await propose(['--forge', 'github'], env);

  const files = ['artifacts/a.js', 'plugins/a.yaml', 'sources/a/né w.txt', 'sources/a/old/gone.txt'];
  assert.deepEqual([json.files, json.pull_request], [files, PAGE]);
  assert.deepEqual(json.left_out, [
    'artifacts/b.js',
    'grants/a.yaml',
    'plugins/b.yaml',
    'verifiers/mine.js',
    'verifiers/mine.yaml',
  ]);
  assert.equal(repo.git('-c', 'core.quotepath=off', 'diff', '--name-only', 'main', json.branch), files.join('\n'));
  verify(json.commit, signer.key);
  assert.equal(work.git('status', '--porcelain'), status);
  repo.git('merge', '--quiet', json.branch);
  assert.equal((await cli(['validate', repo.directory])).code, 0);
});

test('station propose refuses what it cannot freeze faithfully', async (t) => {
  const { work, propose, branches } = await cloned(t);
  const refusal = async (words) => (await propose(words)).json.error?.code;
  assert.equal(await refusal(), 'proposal_empty');
  work.write('sources/a/kept.txt', 'changed');
  assert.equal(await refusal(), 'digest_mismatch');
  await pin(work.directory);
  assert.equal(await refusal([]), 'proposal_unsigned');
  assert.equal(await refusal(['--key', 'absent']), 'proposal_unsigned');

  const manifest = work.read('plugins/a.yaml');
  work.write('plugins/a.yaml', `${manifest}---\n${work.read('plugins/b.yaml')}`).remove('plugins/b.yaml');
  assert.equal(await refusal(), 'proposal_path_refused');
  work
    .manifest('b', '1')
    .write('plugins/a.yaml', manifest.replace('sources/a', 'grants'))
    .grant('a', { capabilities: [] });
  await pin(work.directory);
  assert.equal(await refusal(), 'proposal_path_refused');
  assert.equal(branches(), '');
  work.write('plugins/a.yaml', manifest);
  assert.equal(await refusal(), undefined);
});
