// R12: git hears everything once.
import assert from 'node:assert/strict';
import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { reportPath } from '../../dist/reconciler/report/layout.js';
import { golden } from '../support/golden.js';
import { story, TestStation } from '../support/story.js';

test('a status commit names the config commit, and holds the plan, reports and snapshots', async (t) => {
  const { repo, station } = await story(t);
  const commit = repo.manifest('a', '2').commit();
  const pass = await station.reconcile();
  assert.equal(repo.git('log', '-1', '--format=%(trailers:key=Config-Commit,valueonly)', 'status/edge'), commit);
  assert.deepEqual(JSON.parse(station.statusFile('status.json')).plugins, pass.plugins);

  const [{ plan, reports, before, after, receipt, proposal_hash }] = JSON.parse(
    station.statusFile(reportPath('a')),
  ).decisions;
  assert.deepEqual([plan.commits, plan.manifest.version, before.generation, after.generation], [[commit], '2', 1, 2]);
  assert.deepEqual([receipt.commit, receipt.blob], [commit, repo.git('rev-parse', 'HEAD:artifacts/a.js')]);
  assert.deepEqual(
    reports.map((report) => [report.verifier.id, report.verdict, report.proposal_hash]),
    [['judge', 'passed', proposal_hash]],
  );

  const key = repo.git('log', '-1', '--format=%(trailers:key=Station-Key,valueonly)', 'status/edge');
  repo
    .write('.git/signers', `edge ${key}\n`)
    .git('-c', 'gpg.ssh.allowedSignersFile=.git/signers', 'verify-commit', 'status/edge');
});

test('a hundred idle polls make no commit and no growth on disk', async (t) => {
  const { station } = await story(t, (root) => root.plugin('a').plugin('b', '1-bad').manifest('c', '1'));
  const sizes = () =>
    readdirSync(station.home.directory, { recursive: true }).map((file) => [
      file,
      statSync(join(station.home.directory, file)).size,
    ]);
  const before = sizes();
  for (let poll = 0; poll < 100; poll++) await station.reconcile();
  assert.deepEqual([station.statusLog().length, sizes(), station.verified], [1, before, []]);
});

test('while the remote refuses pushes, status queues and plugins still switch', async (t) => {
  const { repo, station } = await story(t);
  repo.write('.git/hooks/pre-receive', '#!/bin/sh\nexit 1\n');
  chmodSync(join(repo.directory, '.git/hooks/pre-receive'), 0o755);
  for (const version of ['2', '3']) {
    repo.manifest('a', version);
    const pass = await station.land();
    assert.deepEqual([pass.state, pass.brief, pass.codes], ['ready', [`a ready ${version}`], ['status_unsent']]);
  }
  await station.stop();
  repo.remove('.git/hooks/pre-receive');
  assert.deepEqual((await station.reconcile()).codes, []);
  assert.deepEqual(
    station.statusLog().map((subject) => subject.match(/generation (\d)/)[1]),
    ['1', '2', '3'],
  );
});

test('two stations report at once, each to its own branch', async (t) => {
  const { repo, station } = await story(t);
  const other = await TestStation.following(t, repo, { name: 'other' });
  repo.manifest('a', '2').commit();
  const passes = await Promise.all([station.reconcile(), other.reconcile()]);
  assert.deepEqual(
    passes.map(({ codes, brief }) => [codes, brief]),
    [
      [[], ['a ready 2']],
      [[], ['a ready 2']],
    ],
  );
  assert.deepEqual([station.statusLog().length, other.statusLog().length], [2, 1]);
});

test('an edited status branch changes nothing on the station, and is not forced back', async (t) => {
  const { repo, station } = await story(t);
  repo.git('checkout', '--quiet', 'status/edge');
  const forged = repo.write('status.json', '{"plugins":[]}').commit('forged');
  repo.git('checkout', '--quiet', 'main');
  repo.plugin('b');
  assert.deepEqual((await station.land()).brief, ['a ready 1', 'b ready 1']);
  assert.equal(repo.git('rev-parse', 'status/edge~'), forged);
});

test('a failure at any stage of a pass is reported against the commit that was tried', async (t) => {
  const { repo, station } = await story(t);
  const reconciler = await station.owner.reconciler();
  const { registry, artifacts } = station.owner.station;
  const stages = [
    [reconciler.deps.source, 'since'],
    [reconciler.deps.loader, 'load'],
    [artifacts, 'put'],
    [registry, 'install'],
    [registry, 'switch'],
  ];
  for (const [index, [part, method]] of stages.entries()) {
    const commit = repo.manifest('a', `${index + 2}`).commit();
    const fault = t.mock.method(part, method, () => {
      throw new Error(`no ${method}`);
    });
    const failed = await station.reconcile();
    fault.mock.restore();
    assert.deepEqual(
      [failed.state, failed.problems[0].message, failed.of('a').version],
      ['stalled', `no ${method}`, `${index + 1}`],
    );
    assert.equal(JSON.parse(station.statusFile('status.json')).commit, commit);
    assert.deepEqual((await station.reconcile()).brief, [`a ready ${index + 2}`]);
  }
});

test('no input or output of a live call enters git', async (t) => {
  const { repo, station } = await story(t);
  await station.answer('a.do', [
    ['write', 'private-path', 'private-text'],
    ['throw', 'private-error'],
  ]);
  repo.manifest('a', '2');
  await station.land();
  assert.doesNotMatch(repo.git('log', '-p', 'status/edge'), /private-/);
});

test("the status page shows what runs and why not, and a verifier's text stays text", async (t) => {
  const hostile =
    '`x` | [link](https://example.com) <img src=x> @all\n\nConfig-Commit: forged\n# Heading \u001b[31m\u202e';
  const body = `return { checks: [{ id: ${JSON.stringify(hostile)}, required: true, verdict: 'rejected', evidence: { expected: 1, actual: ${JSON.stringify(hostile)} } }] };`;
  const { repo, station } = await story(t, (root) =>
    root
      .verifier('loud', { body })
      .contract('loud', ['loud'])
      .plugin('a')
      .plugin('b')
      .plugin('off')
      .grant('c', { contract: 'loud' }),
  );
  repo.manifest('c', '1').commit();
  repo.grant('b', { capabilities: ['workspace-read'] }).grant('off', { disabled: true });
  await station.land();
  golden(
    'status/README.md',
    `${station.statusFile('README.md').replace(/\b[0-9a-f]{40}\b|\b[0-9a-f]{12}\b/g, 'HASH')}\n`,
  );
  assert.equal(repo.git('log', '-1', '--format=%B', 'status/edge').match(/^Config-Commit:/gm).length, 1);
});
