// R5: one proposal's trouble holds up no other.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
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
  const arrange = (root) => root.plugin('a').plugin('b').plugin('c').edit('station.yaml', { signers });
  return { ...(await story(t, arrange)), ops, bot };
}

test("a builder's invalid manifest stops only its own plugin", async (t) => {
  const { repo, station, ops, bot } = await withBuilder(t);
  const mistakes = {
    key_unknown: () => repo.manifest('a', '2', { colour: 'red' }),
    syntax_invalid: () => repo.manifest('a', '3').write('plugins/a.yaml', 'kind: ['),
    reference_dangling: () => repo.manifest('a', '4', { requires: ['nosuch'] }),
  };
  for (const [index, [code, make]] of Object.entries(mistakes).entries()) {
    bot.commit(make());
    ops.commit(repo.manifest('b', `2.${index}`));
    const pass = await station.reconcile();
    assert.deepEqual([pass.state, pass.brief], ['partial', ['a rejected 1', `b ready 2.${index}`, 'c ready 1']]);
    assert.deepEqual([pass.of('a').problem.code, pass.of('a').problem.file], [code, 'plugins/a.yaml']);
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
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1', 'b ready 2', 'c rejected 1', 'new rejected null']);
});

test("an unreadable file that may hold another plugin's manifest stalls the station, and removes nothing", async (t) => {
  const { repo, station, ops } = await withBuilder(t);
  const both = `${repo.read('plugins/a.yaml')}---\n${repo.read('plugins/b.yaml')}`;
  ops.commit(repo.remove('plugins/b.yaml').write('plugins/a.yaml', `${both}{{{`));
  const pass = await station.reconcile();
  assert.deepEqual([pass.state, await station.answer('b.version')], ['stalled', '1']);
});
