// R5: what lands together, and what counts as a change.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withLimits } from '../support/limits.js';
import { parse } from 'yaml';
import { story } from '../support/story.js';

const three = (repo) => repo.plugin('a').plugin('b').plugin('c');

test('a commit lands whole or not at all, blocks no stranger, and lands with its fix', async (t) => {
  const { repo, station } = await story(t, three);
  repo.manifest('a', '2-bad').manifest('b', '2').commit();
  repo.manifest('c', '2').commit();
  const pass = await station.reconcile();
  assert.deepEqual(pass.brief, ['a rejected 1', 'b rejected 1', 'c ready 2']);
  assert.deepEqual([pass.state, pass.of('b').problem.code], ['partial', 'proposal_refused']);
  assert.equal(await station.answer('b.version'), '1');

  repo.manifest('a', '3');
  assert.deepEqual((await station.land()).brief, ['a ready 3', 'b ready 2', 'c ready 2']);
});

test('links are transitive, outlive a restart, and end when the refused change is withdrawn', async (t) => {
  const { repo, station } = await story(t, three);
  repo.manifest('a', '2-bad').manifest('b', '2');
  await station.land();
  await station.stop();
  repo.manifest('b', '3').manifest('c', '2');
  assert.deepEqual((await station.land()).brief, ['a rejected 1', 'b rejected 1', 'c rejected 1']);
  repo.manifest('a', '1');
  assert.deepEqual((await station.land()).brief, ['a ready 1', 'b ready 3', 'c ready 2']);
});

test('the root links nothing, but `requires` does', async (t) => {
  const { first } = await story(t, (repo) =>
    repo
      .plugin('a', '1-bad')
      .plugin('b')
      .plugin('c', '1', { requires: ['a'] }),
  );
  assert.deepEqual(first.brief, ['a rejected null', 'b ready 1', 'c rejected null']);
});

test('commits made while the config was invalid stay strangers', async (t) => {
  const { repo, station } = await story(t, three);
  repo.write('plugins/broken.yaml', 'kind: [').manifest('a', '2-bad').manifest('b', '2').commit();
  repo.manifest('c', '2');
  await station.land();
  repo.remove('plugins/broken.yaml');
  assert.deepEqual((await station.land()).brief, ['a rejected 1', 'b rejected 1', 'c ready 2']);
});

test('proposals start oldest first', async (t) => {
  withLimits(t, { proposals_at_once: 1 });
  const { repo, station } = await story(t, three);
  for (const id of ['c', 'a', 'b']) repo.manifest(id, '2').commit();
  assert.deepEqual(
    (await station.reconcile()).changes.map(({ plugin }) => plugin),
    ['c', 'a', 'b'],
  );
});

test('a command has one owner, and changes hands in whichever order the commits came', async (t) => {
  const { repo, station } = await story(t, (root) =>
    root.plugin('a', '1', { commands: ['a.version', 'shared'] }).plugin('b'),
  );
  repo.manifest('b', '2', { commands: ['shared'] });
  const { problem } = (await station.land()).of('b');
  assert.deepEqual(
    [problem.code, problem.file, await station.answer('shared')],
    ['command_taken', 'plugins/b.yaml', '1'],
  );
  repo.manifest('a', '3');
  assert.deepEqual((await station.land()).brief, ['a ready 3', 'b ready 2']);
  assert.equal(await station.answer('shared'), '2');
});

test('the last plugin is deleted and the deletion reverted: it comes back to untouched files', async (t) => {
  const { repo, station } = await story(t);
  await station.answer('a.do', [['write', 'kept', 'still here']]);
  repo.remove('plugins', 'grants', 'artifacts');
  const removed = await station.land();
  assert.deepEqual([removed.state, removed.brief, await station.answer('a.version')], ['ready', [], 'command_unknown']);
  repo.revert();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1']);
  assert.deepEqual([await station.answer('a.do', [['read', 'kept']]), station.verified], [['still here'], []]);
});

test('a renamed and reformatted document is an empty plan', async (t) => {
  const { repo, station } = await story(t);
  const manifest = parse(repo.read('plugins/a.yaml'));
  const respelled = {
    ...manifest,
    sha256: `sha256:${manifest.sha256.toUpperCase()}`,
    commands: manifest.commands.toReversed(),
    target_kind: 'tool',
  };
  repo
    .remove('plugins/a.yaml')
    .write('plugins/team/A.JSON', `\uFEFF${JSON.stringify(respelled, null, '\t').replaceAll('\n', '\r\n')}`);
  const pass = await station.land();
  assert.deepEqual([pass.state, pass.changes, pass.of('a').generation, station.verified], ['ready', [], 1, []]);
});

test('when only a digest changes, the grant stays as it was', async (t) => {
  const { repo, station, first } = await story(t);
  repo.manifest('a', '1', { prelude: '// rebuilt' });
  const after = (await station.land()).of('a');
  assert.deepEqual([after.generation, after.policy_revision, after.granted], [2, 1, first.of('a').granted]);
  assert.notEqual(after.sha256, first.of('a').sha256);
});

test('a command changes hands in one pass even when its taker is tied to an older commit', async (t) => {
  const { repo, station } = await story(t, (root) =>
    three(root).manifest('a', '1', { commands: ['a.version', 'shared'] }),
  );
  repo.manifest('c', '2').commit();
  repo.manifest('a', '2').commit();
  repo.manifest('c', '3').manifest('b', '2', { commands: ['shared'] });
  assert.deepEqual((await station.land()).brief, ['a ready 2', 'b ready 2', 'c ready 3']);
});

test('a disabled plugin meets no requirement', async (t) => {
  const { repo, station } = await story(t);
  repo.grant('a', { disabled: true }).plugin('b', '1', { requires: ['a'] });
  assert.equal((await station.land()).of('b').problem.code, 'requirement_unmet');
  repo.grant('a');
  assert.deepEqual((await station.land()).brief, ['a ready 1', 'b ready 1']);
});

test('a plugin is degraded while git stops one that it requires, but a local revocation holds up no fix', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b', '1', { requires: ['a'] }));
  repo.grant('a', { disabled: true });
  const { state, problem } = (await station.land()).of('b');
  assert.deepEqual([state, problem.code, await station.answer('b.version')], ['degraded', 'requirement_unmet', '1']);
  repo.revert();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1', 'b ready 1']);

  await station.ask('revoke', { plugin: 'a', why: null });
  repo.manifest('b', '2', { requires: ['a'] });
  assert.deepEqual((await station.land()).brief, ['a revoked 1', 'b ready 2']);
});
