// R3, and R4 past a hold.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sshSignature } from '../../dist/adapters/git/ssh-signature.js';
import { stationKey } from '../../dist/host/home/key.js';
import { cli } from '../support/cli.js';
import { GIT_ENV } from '../support/repo.js';
import { sshKey } from '../support/signing.js';
import { atEnd, story, TestStation } from '../support/story.js';

async function signed(t, arrange = () => {}) {
  const [ops, bot, stranger] = [sshKey(t), sshKey(t), sshKey(t)];
  const signers = [
    { name: 'ops', role: 'operator', key: ops.key },
    { name: 'bot', role: 'builder', key: bot.key, plugins: ['a', 'new'] },
  ];
  const told = await story(t, (repo) => arrange(repo.plugin('a').plugin('b').edit('station.yaml', { signers })));
  return { ...told, ops, bot, stranger, signers };
}

test('an unsigned commit is held with all after it, those before it land, and `accept` lets it through', async (t) => {
  const { repo, station, ops, first } = await signed(t);
  assert.equal(first.authority, 'signers');
  const good = ops.commit(repo.manifest('a', '2'));
  const held = repo.manifest('b', '2').commit();
  const head = ops.commit(repo.manifest('a', '3'));
  const pass = await station.reconcile();
  assert.deepEqual(
    [pass.state, pass.codes, pass.brief, pass.commit, pass.trusted_commit],
    ['stalled', ['commit_unsigned'], ['a ready 2', 'b ready 1'], head, good],
  );
  await assert.rejects(station.pass('accept', { commit: good }), { code: 'nothing_held' });
  assert.deepEqual((await station.pass('accept', { commit: held })).brief, ['a ready 3', 'b ready 2']);
});

test('a station that takes a name over does not trust what the old one holds, or would have held', async (t) => {
  const { repo, station, first } = await signed(t);
  const adopt = (root) => TestStation.following(t, repo, { adopt: true, root });
  await adopt();
  const held = repo.manifest('b', '2').commit();
  const hint = new RegExp(`--root ${first.commit.slice(0, 7)}.*--root ${held.slice(0, 7)}`);
  await assert.rejects(adopt(), ({ problem }) => hint.test(problem.hint));
  await station.reconcile();
  await assert.rejects(adopt(), /no signer has signed/);
  const heir = await adopt(first.commit);
  const again = await cli(['follow', repo.directory, '--name', 'edge', '--adopt'], { home: heir.home.directory });
  assert.match(again.stderr, /no signer has signed/);
  const pass = await heir.reconcile();
  assert.deepEqual([pass.codes, pass.brief], [['commit_unsigned'], ['a ready 1', 'b ready 1']]);
  assert.deepEqual((await (await adopt(held)).reconcile()).brief, ['a ready 1', 'b ready 2']);
});

test('where the old station had no signers, only new ones or a rewritten history need a root to take its name over', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2');
  await station.land();
  repo.manifest('a', '3').commit();
  await TestStation.following(t, repo, { adopt: true });
  repo.edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key: sshKey(t).key }] }).commit();
  repo.revert();
  await assert.rejects(TestStation.following(t, repo, { adopt: true }), /no signer has signed/);
  repo.git('reset', '--hard', 'HEAD~4');
  await assert.rejects(TestStation.following(t, repo, { adopt: true }), /does not descend from it/);
});

test('a signed merge brings in unsigned commits', async (t) => {
  const { repo, station, ops } = await signed(t);
  repo.git('checkout', '--quiet', '-b', 'side');
  repo.manifest('a', '2').commit();
  repo.git('checkout', '--quiet', 'main');
  ops.git(repo, 'merge', '--no-ff', '--no-edit', '-S', 'side');
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b ready 1']);
});

test('a key counts from the commit after the one that adds it, and not after the one that removes it', async (t) => {
  const { repo, station, ops, stranger } = await signed(t);
  const rotate = () => repo.edit('station.yaml', { signers: [{ name: 'next', role: 'operator', key: stranger.key }] });
  stranger.commit(rotate());
  assert.deepEqual((await station.reconcile()).codes, ['commit_unsigned']);
  repo.git('reset', '--hard', 'HEAD~');
  ops.commit(rotate().write('plugins/broken.yaml', 'kind: ['));
  stranger.commit(repo.remove('plugins/broken.yaml').manifest('a', '2'));
  ops.commit(repo.manifest('a', '3'));
  const pass = await station.reconcile();
  assert.deepEqual([pass.codes, pass.of('a').version], [['commit_unsigned'], '2']);
});

test('a broken or missing station.yaml does not switch signing off, not even in the root', async (t) => {
  for (const spoil of [(repo) => repo.write('station.yaml', 'kind: ['), (repo) => repo.remove('station.yaml')]) {
    const { repo, station, ops } = await signed(t);
    ops.commit(spoil(repo));
    repo.minimal().manifest('a', '2');
    const pass = await station.land();
    assert.deepEqual([pass.codes.at(-1), pass.of('a').version], ['commit_unsigned', '1']);
  }
  const { repo, station } = await signed(t, (root) => root.edit('station.yaml', { typo: true }));
  repo.minimal();
  assert.equal((await station.land()).codes.at(-1), 'commit_unsigned');
});

test("the station's own key is no signer, even if it is listed", async (t) => {
  const { repo, station, ops, signers } = await signed(t);
  const reconciler = await station.owner.reconciler();
  ops.commit(
    repo.edit('station.yaml', {
      signers: [...signers, { name: 'edge', role: 'operator', key: reconciler.deps.ownKey }],
    }),
  );
  await station.reconcile();
  const unsigned = repo.git('cat-file', 'commit', repo.manifest('a', '2').commit());
  const signature = sshSignature(stationKey(station.home), Buffer.from(`${unsigned}\n`)).replaceAll('\n', '\n ');
  repo.write('.git/forged', `${unsigned.replace('\n\n', `\ngpgsig ${signature}\n\n`)}\n`);
  repo.git('reset', '--hard', repo.git('hash-object', '-w', '-t', 'commit', '.git/forged'));
  assert.match((await station.reconcile()).problems[0].message, /own key/);
});

test('a builder cannot touch a grant, a judge, a signer or another plugin, by any route', async (t) => {
  const { repo, station, bot, signers } = await signed(t, (root) =>
    root
      .write('sources/b/main.js', '')
      .write('ci.yml', '')
      .edit('plugins/b.yaml', { source: { path: 'sources/b', sha256: '0'.repeat(64) } }),
  );
  const pointing = (artifact) => repo.edit('plugins/a.yaml', { artifact }).write(artifact, '# changed');
  const attempts = {
    'grants/a.yaml': () => repo.grant('a', { limits: { fuel: 1 } }),
    'grants/new.yaml': () => repo.plugin('new'),
    'contracts/standard.yaml': () => repo.edit('contracts/standard.yaml', { version: '2' }),
    'regressions/a.yaml': () => repo.suite('a', [{ name: 'x', command: 'a.version', expect: {} }]),
    'station.yaml': () =>
      repo.edit('station.yaml', { signers: signers.map((signer) => ({ ...signer, role: 'operator', plugins: [] })) }),
    'plugins/b.yaml': () => repo.remove('plugins/b.yaml'),
    'plugins/c.yaml': () => repo.document('plugins/c.yaml', 'Plugin', { id: 'c' }),
    'plugins/a.yaml': () =>
      repo.write(
        'plugins/a.yaml',
        `${repo.read('plugins/a.yaml')}---\n${repo.read('plugins/b.yaml').replace('id: b', 'id: c')}`,
      ),
    'artifacts/b.js': () => pointing('artifacts/b.js'),
    'verifiers/judge.js': () => pointing('verifiers/judge.js'),
    'ci.yml': () => pointing('ci.yml'),
    'sources/b/extra.js': () =>
      repo
        .edit('plugins/a.yaml', { source: { path: 'sources', sha256: '0'.repeat(64) } })
        .write('sources/b/extra.js', ''),
  };
  for (const [path, attempt] of Object.entries(attempts)) {
    attempt();
    bot.commit(repo);
    const { problems } = await station.reconcile();
    assert.deepEqual(
      [problems[0]?.code, problems[0]?.message.includes(`may not change ${path},`)],
      ['builder_overreach', true],
      path,
    );
    repo.git('reset', '--hard', 'HEAD~');
  }

  bot.commit(repo.manifest('a', '2').manifest('new', '1'));
  const own = await station.reconcile();
  assert.deepEqual([own.codes, own.of('new').problem.code], [[], 'grant_missing']);
  bot.commit(repo.write('plugins/new.yaml', 'kind: ['));
  bot.commit(repo.remove('plugins/new.yaml', 'artifacts/new.js'));
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b ready 1']);
});

test('behind a hold, only what an operator itself removes goes, and no force-push brings it back', async (t) => {
  const { repo, station, ops, bot } = await signed(t);
  const trusted = repo.git('rev-parse', 'HEAD');
  repo
    .grant('b', { capabilities: [] })
    .grant('a', { capabilities: ['service-call', 'workspace-read', 'workspace-write'] })
    .commit();
  bot.commit(repo.edit('grants/b.yaml', { disabled: true }));
  ops.commit(repo.grant('a', { capabilities: ['service-call', 'workspace-read'], commands: ['a.do'] }));
  for (const step of [() => {}, () => {}, () => repo.git('reset', '--hard', trusted)]) {
    step();
    const { of } = await station.reconcile();
    assert.deepEqual(
      [of('a').granted, of('a').commands, of('b').state, of('b').granted.length],
      [['workspace-read'], ['a.do'], 'ready', 2],
    );
  }
  ops.commit(repo);
  assert.deepEqual((await station.reconcile()).of('a').granted, ['workspace-read', 'workspace-write']);
});

test('an operator accepts a held commit for every station by naming it in a signed commit', async (t) => {
  const { repo, station, ops, bot } = await signed(t);
  const held = repo.manifest('b', '2').commit();
  const accept = (oid) => `Accept\n\nAccept-Commit: ${oid}`;
  bot.commit(repo, accept(held));
  ops.commit(repo, accept(held.slice(0, 12)));
  ops.commit(repo, `${accept(held)}\n\nwas only quoted`);
  assert.deepEqual((await station.reconcile()).codes, ['commit_unsigned']);
  ops.commit(repo, accept(held));
  const pass = await station.reconcile();
  assert.deepEqual([pass.state, pass.of('b').version], ['ready', '2']);
  assert.match(repo.git('log', '-1', '--format=%B', 'status/edge'), /ops ran accept/);
});

test('so too for rewritten history, but an old acceptance cannot be replayed', async (t) => {
  const { repo, station, ops } = await signed(t);
  const later = (days) => (GIT_ENV.GIT_COMMITTER_DATE = new Date(Date.now() + days * 86_400_000).toISOString());
  atEnd(t, () => delete GIT_ENV.GIT_COMMITTER_DATE);
  later(1);
  repo.manifest('a', '2').git('commit', '--all', '--amend', '-m', 'rewritten');
  const acceptance = ops.commit(repo, `Accept\n\nAccept-Commit: ${repo.git('rev-parse', 'HEAD')}`);
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2', 'b ready 1']);
  later(2);
  ops.commit(repo.manifest('a', '3'));
  await station.reconcile();
  repo.git('reset', '--hard', acceptance);
  const replay = await station.reconcile();
  assert.deepEqual([replay.codes, replay.of('a').version], [['history_rewritten'], '3']);
});

test("a builder's dates count for nothing, whether long past or far ahead", async (t) => {
  const { repo, station, ops, bot } = await signed(t);
  const dated = (year, signer, message) => {
    GIT_ENV.GIT_COMMITTER_DATE = `${year}-01-01T00:00:00Z`;
    return signer.commit(repo, message);
  };
  atEnd(t, () => delete GIT_ENV.GIT_COMMITTER_DATE);
  const old = dated(2080, ops, `Accept\n\nAccept-Commit: ${repo.commit()}`);
  repo.manifest('a', '2');
  const good = dated(2081, ops);
  for (const year of [2099, 2001]) dated(year, bot);
  assert.equal((await station.reconcile()).state, 'ready');
  repo.git('reset', '--hard', old);
  assert.deepEqual((await station.reconcile()).codes, ['history_rewritten']);
  repo.git('reset', '--hard', good);
  dated(2082, ops, `Accept\n\nAccept-Commit: ${good}`);
  assert.equal((await station.reconcile()).state, 'ready');
});

test('a held commit that breaks a grant cannot blunt what an operator takes from it', async (t) => {
  const { repo, station, ops } = await signed(t);
  repo.write('grants/a.yaml', '{{{').commit();
  ops.commit(repo.grant('a', { disabled: true }));
  assert.deepEqual((await station.reconcile()).brief, ['a revoked 1', 'b ready 1']);
});
