// R5: one proposal's trouble holds up no other.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
import { withLimits } from '../support/limits.js';
import { listener } from '../support/listener.js';
import { sshKey } from '../support/signing.js';
import { eventually, story } from '../support/story.js';

/** It never finishes with a version called "hang", and rejects one called "bad". */
const body = `while (input.plugin.version === 'hang');
  return { checks: [{ id: 'c', required: true, verdict: input.plugin.version === 'bad' ? 'rejected' : 'passed' }] };`;
const hanging = (t) =>
  story(t, (root) =>
    root
      .verifier('judge', { body, limits: { fuel: 1e15 } })
      .plugin('a')
      .plugin('b')
      .plugin('c'),
  );
const serves = (station, id, version) => eventually(async () => (await station.answer(`${id}.version`)) === version);

test('proposals land while an older one hangs in its verifier, even those that are pushed meanwhile', async (t) => {
  const { repo, station } = await hanging(t);
  repo.manifest('a', 'hang').commit();
  repo.manifest('b', '2');
  const pass = station.land();
  await serves(station, 'b', '2');
  repo.manifest('c', '2').commit();
  station.owner.passes.lookAhead();
  await serves(station, 'c', '2');
  assert.deepEqual(station.verified.toSorted(), ['a hang: judge', 'b 2: judge', 'c 2: judge']);
  repo.manifest('a', '3').commit();
  station.owner.passes.lookAhead();
  assert.deepEqual((await pass).brief, ['a ready 3', 'b ready 2', 'c ready 2']);
});

test('a verifier that hangs on every plugin holds up none that it does not judge', async (t) => {
  const { repo, station } = await story(t, (root) => {
    for (const id of 'abcde') root.plugin(id);
    root.verifier('other').contract('other', ['other']).grant('e', { contract: 'other' });
  });

  repo.verifier('judge', { body: 'for (;;);', limits: { fuel: 1e15 } });
  const pass = station.land();
  await eventually(() => station.verified.length === 3);
  repo.manifest('e', '2').commit();
  station.owner.passes.lookAhead();
  await serves(station, 'e', '2');
  station.owner.passes.stop();
  await pass;
});

for (const [when, calls, step_turn_ms, started] of [
  ['without live calls, the plugins of a proposal are verified side by side', 0, 1e6, 2],
  ['while calls come in, they take turns', 1, 1e6, 1],
  ['while calls come in, a slow verification gives up its turn', 1, 20, 2],
])
  test(when, async (t) => {
    const { repo, station } = await hanging(t);
    withLimits(t, { busy_ms: 1e6, step_turn_ms });
    if (calls > 0) await station.call('c.version');
    repo.manifest('a', 'hang').manifest('b', 'hang');
    const pass = station.land();
    await eventually(() => station.verified.length >= started);
    assert.equal(await station.answer('c.version'), '1');
    assert.equal(station.verified.length, started);
    station.owner.passes.stop();
    await pass;
  });

test('a long pass reports what has landed so far, and calls the rest waiting', async (t) => {
  const { repo, station } = await hanging(t);
  withLimits(t, { progress_report_ms: 50 });
  repo.manifest('a', 'hang').commit();
  const pass = station.reconcile();
  await eventually(() => station.verified.length === 1);
  for (const version of '234567') {
    repo.manifest('b', version).commit();
    station.owner.passes.lookAhead();
    await serves(station, 'b', version);
  }
  await eventually(() => station.statusLog().at(-1).includes('b updated from 6 to 7'));
  const { commit, state, plugins } = JSON.parse(station.statusFile('status.json'));
  assert.deepEqual([commit, state], [repo.git('rev-parse', 'HEAD'), 'partial']);
  assert.deepEqual(
    plugins.map((one) => one.problem?.code),
    ['proposal_running', undefined, undefined],
  );

  repo.manifest('a', '3').commit();
  station.owner.passes.lookAhead();
  const { brief, changes } = await pass;
  assert.deepEqual(brief, ['a ready 3', 'b ready 7', 'c ready 1']);
  assert.equal(changes.filter(({ plugin }) => plugin === 'b').length, 6);
});

test('a wrong digest is refused behind a hang, and a proposal that was stopped no longer reads as running', async (t) => {
  const { repo, station } = await hanging(t);
  withLimits(t, { progress_report_ms: 50 });
  repo.manifest('a', 'hang').commit();
  repo.manifest('b', '2', { sha256: 'f'.repeat(64) });
  const pass = station.land();
  const codes = () => statusOf(station.home).plugins.map(({ problem }) => problem?.code);
  await eventually(() => codes()[0] === 'proposal_running');
  assert.deepEqual(codes(), ['proposal_running', 'digest_mismatch', undefined]);
  station.owner.passes.stop();
  assert.deepEqual([(await pass).codes, codes()[0]], [['pass_stopped'], 'pass_stopped']);
});

test("proposals that are tried again, and hang, hold up none of another contract's", async (t) => {
  const flaky = { body: `if (input.plugin.version === '2') throw new Error('down'); ${body}`, limits: { fuel: 1e15 } };
  const { repo, station } = await story(t, (root) => {
    for (const id of 'abe') root.plugin(id);
    root
      .verifier('judge', flaky)
      .verifier('other', flaky)
      .contract('other', ['other'])
      .grant('e', { contract: 'other' });
  });
  for (const id of 'abe') repo.manifest(id, '2').commit();
  assert.deepEqual((await station.reconcile()).brief, ['a waiting 1', 'b waiting 1', 'e waiting 1']);
  for (const id of 'ab') repo.manifest(id, 'hang').commit();
  repo.manifest('e', '3');
  const pass = station.land();
  await serves(station, 'e', '3');
  station.owner.passes.stop();
  await pass;
});

test('a pass ends although commits keep coming, and the next one applies the rest', async (t) => {
  const { repo, station } = await hanging(t);
  withLimits(t, { pass_restarts: 1 });
  repo.manifest('a', 'hang');
  const pass = station.land();
  await eventually(() => station.verified.length === 1);
  repo.manifest('a', '3').commit();
  station.owner.passes.lookAhead();
  assert.deepEqual((await pass).codes, ['superseded']);
  assert.equal((await station.reconcile()).state, 'ready');
});

test('a rejection is kept when an unrelated commit comes before its pass has ended', async (t) => {
  const { repo, station } = await hanging(t);
  repo.manifest('a', 'hang').commit();
  repo.manifest('b', 'bad');
  const pass = station.land();
  await eventually(() => statusOf(station.home).plugins[1].state === 'rejected');
  repo.manifest('a', '3').commit();
  station.owner.passes.lookAhead();
  assert.deepEqual((await pass).brief, ['a ready 3', 'b rejected 1', 'c ready 1']);
  assert.deepEqual(station.verified.toSorted(), ['a 3: judge', 'a hang: judge', 'b bad: judge']);
});

test('of two proposals that declare one command, the older gets it, however slow it is', async (t) => {
  const { repo, station } = await story(t);
  const slow = 'for (const end = Date.now() + 300; Date.now() < end;);';
  repo.plugin('older', '1', { commands: ['x.version'], prelude: slow, smoke: { command: 'x.version' } }).commit();
  repo.plugin('newer', '1', { commands: ['x.version'] });
  assert.deepEqual((await station.land()).brief, ['a ready 1', 'newer rejected null', 'older ready 1']);
});

test('a plugin is disabled at once, behind a commit whose verifier is at a silent host', async (t) => {
  const silent = await listener(t, { silent: true });
  const origin = `https://${silent.host}`;
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  const far = { id: 'far', version: '1', runtime: 'javascript', artifact: `${origin}/v.js`, sha256: 'a'.repeat(64) };
  repo
    .edit('station.yaml', { artifact_sources: [origin] })
    .document('verifiers/far.yaml', 'Verifier', far)
    .contract('standard', ['far', 'judge'])
    .commit();
  repo.grant('a', { disabled: true });
  const pass = station.land();
  await eventually(() => silent.sockets.length > 0);
  assert.equal(await station.answer('a.version'), 'plugin_revoked');
  silent.close();
  assert.deepEqual((await pass).brief, ['a revoked 1', 'b waiting 1']);
});

async function withBuilder(t) {
  const [ops, bot] = [sshKey(t), sshKey(t)];
  const signers = [
    { name: 'ops', role: 'operator', key: ops.key },
    { name: 'bot', role: 'builder', key: bot.key, plugins: ['a', 'c', 'new'] },
  ];
  const arrange = (root) =>
    root
      .plugin('a')
      .plugin('b')
      .plugin('c')
      .plugin('d', '1', { requires: ['a'] })
      .edit('station.yaml', { signers });
  return { ...(await story(t, arrange)), ops, bot };
}

test("a builder's invalid manifest stops only its own plugin", async (t) => {
  const { repo, station, ops, bot } = await withBuilder(t);
  const mistakes = [
    ['key_unknown', () => repo.manifest('a', '2', { colour: 'red' })],
    ['syntax_invalid', () => repo.manifest('a', '3').write('plugins/a.yaml', 'kind: [')],
    ['reference_dangling', () => repo.manifest('a', '4', { requires: ['nosuch'] })],
    ['value_invalid', () => repo.manifest('a', '4', { id: 'a v2' })],
    ['kind_misplaced', () => repo.manifest('a', '4', { kind: 'Verifier' })],
    [
      'kind_misplaced',
      () => repo.manifest('a', '4').write('plugins/a.yaml', `${repo.read('plugins/a.yaml')}---\nkind: Grant\n`),
    ],
    ['reference_dangling', () => repo.remove('plugins/a.yaml'), 'plugins/d.yaml'],
  ];
  for (const [index, [code, make, file = 'plugins/a.yaml']] of mistakes.entries()) {
    bot.commit(make());
    ops.commit(repo.manifest('b', `2.${index}`));
    const pass = await station.reconcile();
    assert.deepEqual(
      [pass.state, pass.brief],
      ['partial', ['a rejected 1', `b ready 2.${index}`, 'c ready 1', 'd ready 1']],
    );
    assert.deepEqual([pass.of('a').problem.code, pass.of('a').problem.file], [code, file]);
  }
  bot.commit(repo.manifest('a', '5'));
  assert.equal((await station.reconcile()).state, 'ready');

  ops.commit(repo.manifest('b', '9', { colour: 'red' }));
  assert.equal((await station.reconcile()).state, 'stalled');
});

test("a builder's invalid manifest holds back the rest of its commit, and may be that of a new plugin", async (t) => {
  const { repo, station, ops, bot } = await withBuilder(t);
  bot.commit(repo.manifest('new', '1', { colour: 'red' }).manifest('c', '2'));
  ops.commit(repo.manifest('b', '2'));
  assert.deepEqual((await station.reconcile()).brief, [
    'a ready 1',
    'b ready 2',
    'c rejected 1',
    'd ready 1',
    'new rejected null',
  ]);
});

test("an unreadable file that may hold another plugin's manifest stalls the station, and removes nothing", async (t) => {
  const { repo, station, ops } = await withBuilder(t);
  const both = `${repo.read('plugins/a.yaml')}---\n${repo.read('plugins/b.yaml')}`;
  ops.commit(repo.remove('plugins/b.yaml').write('plugins/a.yaml', `${both}{{{`));
  const pass = await station.reconcile();
  assert.deepEqual([pass.state, await station.answer('b.version')], ['stalled', '1']);
});

test("a builder's invalid document does not excuse an operator's dangling reference", async (t) => {
  const { repo, station, ops, bot } = await withBuilder(t);
  bot.commit(repo.write('plugins/a.yaml', 'kind: CapabilityContract\n'));
  assert.equal((await station.reconcile()).state, 'partial');
  ops.commit(repo.grant('b', { contract: 'nosuch' }));
  assert.equal((await station.reconcile()).state, 'stalled');
});

test("a broken manifest that has another plugin's id does not read as the removal of its own", async (t) => {
  const { repo, station, ops, bot } = await withBuilder(t);
  bot.commit(repo.manifest('c', '2', { colour: 'red' }));
  ops.commit(repo.edit('plugins/a.yaml', { id: 'c', colour: 'red' }));
  assert.deepEqual((await station.reconcile()).brief, ['a rejected 1', 'b ready 1', 'c rejected 1', 'd ready 1']);
  ops.commit(repo.edit('plugins/b.yaml', { id: 'c', colour: 'red' }));
  assert.deepEqual([(await station.reconcile()).state, await station.answer('b.version')], ['stalled', '1']);
});

test("a builder's invalid second manifest for its plugin, in another file, stops only that plugin", async (t) => {
  const { repo, station, bot } = await withBuilder(t);
  bot.commit(repo.write('plugins/copy.yaml', `${repo.read('plugins/c.yaml')}colour: red\n`));
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1', 'b ready 1', 'c rejected 1', 'd ready 1']);
});
