// R7 to R10 and K1: the gate, and what it remembers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pluginCode } from '../support/repo.js';
import { story } from '../support/story.js';

const check = (verdict, required = true) => `{ id: 'c', required: ${required}, verdict: '${verdict}' }`;

test('R7: a verifier that crashes, hangs, returns junk or has no required check lets nothing land', async (t) => {
  const bodies = {
    crashes: `throw new Error('boom');`,
    spins: 'for (;;);',
    junk: `return 'passed';`,
    empty: 'return { checks: [] };',
    optional: `return { checks: [${check('passed', false)}] };`,
    unfinished: `return { checks: [${check('passed')}, ${check('not_run', false)}] };`,
    stamps: `return { verdict: 'passed', checks: [${check('error')}] };`,
    control: `return { checks: [${check('passed')}, ${check('rejected', false)}] };`,
  };
  const { first } = await story(t, (repo) => {
    for (const [id, body] of Object.entries(bodies)) {
      repo
        .verifier(id, { body, limits: { fuel: 50_000_000 } })
        .contract(id, [id])
        .manifest(id, '1')
        .grant(id, { contract: id });
    }
  });
  for (const { id, state, problem } of first.plugins) {
    assert.deepEqual(
      [id, state, problem?.code],
      id === 'control' ? [id, 'ready', undefined] : [id, 'waiting', 'verifier_failed'],
    );
  }
  assert.equal(first.plugins.length, 8);
});

test('R7: a station that changes during verification refuses the proposal, then verifies it again', async (t) => {
  const { repo, station } = await story(t);
  const { registry } = station.owner.station;
  station.onVerify = () => registry.revise({ ...registry.currentGrant('a'), capabilities: [] }, 'meanwhile');
  repo.manifest('a', '2');
  const refused = await station.land();
  assert.deepEqual([refused.brief, refused.of('a').problem.code], [['a waiting 1'], 'snapshot_changed']);
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2']);
  assert.deepEqual(station.verified, ['a 2: judge', 'a 2: judge']);
});

test('R7: a verifier whose bytes differ from its pin judges nothing', async (t) => {
  const { repo, station } = await story(t);
  repo.write('verifiers/judge.js', `${repo.read('verifiers/judge.js')}// tampered`).manifest('a', '2');
  const { state, problem } = (await station.land()).of('a');
  assert.deepEqual(
    [state, problem.code, problem.file, station.verified],
    ['rejected', 'digest_mismatch', 'verifiers/judge.yaml', []],
  );
});

test('K1: admission names what is wrong, and each fault stops only its own plugin', async (t) => {
  const { first } = await story(t, (repo) => {
    repo.plugin('fine');
    repo.manifest('grant_missing', '1');
    repo.manifest('grant_too_narrow', '1').grant('grant_too_narrow', { capabilities: ['workspace-read'] });
    repo.plugin('runtime_unsupported', '1', { runtime: 'dotnet' });
    repo.plugin('digest_mismatch', '1', { sha256: 'f'.repeat(64) });
    repo.plugin('commands_differ', '1', { commands: ['one'], code: pluginCode('1', ['one', 'hidden']) });
    repo.plugin('description_invalid', '1', {
      code: pluginCode('1', ['two']).replace('api_version: 1', 'api_version: 2'),
      commands: ['two'],
    });
    repo.plugin('artifact_invalid', '1', { code: 'not javascript at all' });
    repo.plugin('target_kind_unlisted', '1', { target_kind: 'daemon' });
    repo.verifier('picky', { supports: ['standard'] }).contract('other', ['picky']);
    repo.manifest('contract_unsupported', '1').grant('contract_unsupported', { contract: 'other' });
  });
  assert.equal(first.plugins.length, 10);
  for (const { id, state, problem } of first.plugins) {
    assert.deepEqual(
      [state, problem?.code, problem?.file],
      id === 'fine' ? ['ready', undefined, undefined] : ['rejected', id, `plugins/${id}.yaml`],
    );
  }
});

test('an artifact that is a Git LFS pointer, or whose line ends were converted, is refused with that cause', async (t) => {
  const { first } = await story(t, (repo) => {
    repo.plugin('crlf').write('artifacts/crlf.js', repo.read('artifacts/crlf.js').replaceAll('\n', '\r\n'));
    repo
      .plugin('lfs')
      .write(
        'artifacts/lfs.js',
        `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 300\n`,
      );
  });
  assert.match(first.of('crlf').reason, /line end/);
  assert.match(first.of('lfs').reason, /LFS/);
});

test('new bytes without a new pin do not run, and status says so until they are pinned', async (t) => {
  const { repo, station } = await story(t);
  repo.write('artifacts/a.js', pluginCode('2', ['a.version', 'a.do']));
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('a').problem.code, await station.answer('a.version')],
    [['a degraded 1'], 'digest_mismatch', '1'],
  );
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).brief, ['a ready 2']);
});

test('R8 and R9: a failed smoke test and twenty polls are one attempt, one rollback and one status commit', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  const smoke = {
    command: 'a.do',
    input: [
      ['write', 'smoke', 'x'],
      ['throw', 'on fire'],
    ],
  };
  repo.manifest('a', '2', { smoke }).manifest('b', '2');
  assert.match((await station.land()).of('a').reason, /^smoke_failed: .*on fire/);
  for (let poll = 0; poll < 20; poll++)
    assert.deepEqual((await station.reconcile()).brief, ['a rejected 1', 'b rejected 1']);

  const { records, allocations } = station.owner.station;
  assert.deepEqual(
    records.latest(10, null).map(({ caller }) => caller),
    ['gate'],
  );
  assert.deepEqual(
    [station.verified.length, station.statusLog().length, allocations.open('default').list('')],
    [2, 2, []],
  );
  assert.deepEqual([await station.answer('a.version'), await station.answer('b.version')], ['1', '1']);
});

test('R8: the smoke test runs under the proposed grant', async (t) => {
  const { repo, station } = await story(t, (root) =>
    root.manifest('a', '1', { capabilities: [] }).grant('a', { capabilities: [] }),
  );
  repo.plugin('a', '2', { smoke: { command: 'a.do', input: [['write', 'f', 'x']] } });
  assert.deepEqual((await station.land()).brief, ['a ready 2']);
});

test('R9: a rejection stands through unrelated commits and restarts, until `retry`', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2-bad');
  await station.land();
  await station.stop();
  repo.plugin('b');
  assert.deepEqual((await station.land()).brief, ['a rejected 1', 'b ready 1']);
  assert.deepEqual(station.verified, ['a 2-bad: judge', 'b 1: judge']);

  await station.pass('retry', { plugin: 'b' });
  assert.equal(station.verified.length, 2);
  assert.deepEqual((await station.pass('retry', { plugin: 'a' })).brief, ['a rejected 1', 'b ready 1']);
  assert.deepEqual(station.verified.slice(2), ['a 2-bad: judge']);
  await assert.rejects(station.pass('retry', { plugin: 'typo' }), { code: 'plugin_unknown' });
});

test('R9: what could not be decided waits, is tried on each pass, and is reported once', async (t) => {
  const { repo, station } = await story(t, (root) =>
    root.verifier('flaky', { body: 'throw new Error("down");' }).contract('flaky', ['flaky']),
  );
  repo.manifest('a', '1').grant('a', { contract: 'flaky' }).commit();
  repo.plugin('b').remove('artifacts/b.js');
  await station.land();
  const again = await station.reconcile();
  assert.deepEqual(
    [again.brief, again.of('b').problem.code],
    [['a waiting null', 'b waiting null'], 'artifact_missing'],
  );
  assert.deepEqual(
    [station.verified.filter((run) => run.endsWith('flaky')).length, station.statusLog().length],
    [2, 2],
  );
  repo.plugin('b');
  assert.equal((await station.land()).of('b').state, 'ready');
});

test('R9: a pass that is cancelled leaves no verdict behind', async (t) => {
  const { repo, station } = await story(t);
  const cancel = new AbortController();
  station.onVerify = () => cancel.abort();
  repo.manifest('a', '2').commit();
  await station.ask('reconcile', {}, cancel.signal);
  assert.equal(await station.answer('a.version'), '1');
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2']);
});

test('R10: a revert is a rollback from stored bytes and reports, and undoes no workspace edit', async (t) => {
  const smoke = { command: 'a.version' };
  const { repo, station } = await story(t, (root) => root.plugin('a', '1', { smoke }));
  repo.manifest('a', '2');
  await station.land();
  await station.answer('a.do', [['write', 'f', 'by 2']]);
  repo.revert();
  repo.remove('artifacts/a.js');
  const pass = await station.land();
  assert.deepEqual([pass.brief, pass.changes[0].summary], [['a ready 1'], 'a rolled back from 2 to 1 (generation 3)']);
  assert.deepEqual(station.verified, ['a 2: judge']);
  assert.equal(station.owner.station.records.latest(1, null)[0].caller, 'gate', 'the smoke test still ran');
  assert.deepEqual([await station.answer('a.version'), await station.answer('a.do', [['read', 'f']])], ['1', ['by 2']]);
});

test('R10: going back under other judges is no rollback', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a', '1-old'));
  const upgrade = repo.manifest('a', '2').commit();
  repo.verifier('judge', { config: { forbid: 'old' } });
  await station.land();
  repo.revert(upgrade);
  assert.deepEqual((await station.reconcile()).brief, ['a rejected 2']);
});
