// R6 and R11: who judges what.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { story, TestStation } from '../support/story.js';

const LENIENT = { config: { forbid: 'nothing' } };

test('R6: a commit that weakens its own judge is refused, and the two commits that it names land', async (t) => {
  const { repo, station } = await story(t);
  repo.verifier('judge', LENIENT).manifest('a', '2-bad');
  const refused = (await station.land()).of('a');
  assert.deepEqual([refused.state, refused.version, refused.problem.code], ['rejected', '1', 'self_judged']);
  assert.match(refused.reason, /two commits: first the judges, then the plugin/);

  repo.write('README.md', 'time passes');
  assert.deepEqual((await station.land()).brief, ['a rejected 1']);

  repo.revert('HEAD~');
  repo.verifier('judge', LENIENT).commit();
  repo.manifest('a', '2-bad').commit();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 2-bad']);
});

test('R6: a commit that changes both lands if both sets of judges pass it', async (t) => {
  const { repo, station } = await story(t);
  repo
    .verifier('other')
    .contract('standard', ['other'])
    .remove('verifiers/judge.yaml', 'verifiers/judge.js')
    .manifest('a', '2');
  assert.deepEqual((await station.land()).brief, ['a ready 2']);
  assert.deepEqual(station.verified, ['a 2: other', 'a 2: judge']);
});

test('R6: a new plugin that brings its own contract also faces the default one, unless its grant came first', async (t) => {
  const { repo, station } = await story(t, (root) => root.verifier('lax', LENIENT).contract('lax', ['lax']));
  repo.manifest('a', '1-bad').grant('a', { contract: 'lax' }).commit();
  repo.grant('b', { contract: 'lax' }).commit();
  repo.manifest('b', '1-bad').commit();
  assert.deepEqual((await station.reconcile()).brief, ['a rejected null', 'b ready 1-bad']);
});

test('R6: an invalid commit cannot launder a change of judges, and the root is exempt', async (t) => {
  const { repo, station } = await story(t);
  repo.verifier('judge', LENIENT).manifest('a', '2-bad').write('plugins/broken.yaml', 'kind: [').commit();
  repo.remove('plugins/broken.yaml');
  assert.equal((await station.land()).of('a').problem.code, 'self_judged');

  const newcomer = await TestStation.following(t, repo, { name: 'new' });
  assert.deepEqual((await newcomer.reconcile()).brief, ['a ready 2-bad']);
});

test('R6: an upgrade cannot rewrite the regression case that it breaks', async (t) => {
  const expecting = (output) => [{ name: 'version', command: 'a.version', expect: { output } }];
  const { repo, station, first } = await story(t, (root) => root.standard().plugin('a').suite('a', expecting('1')));
  assert.deepEqual(first.brief, ['a ready 1']);
  repo.manifest('a', '2').suite('a', expecting('2'));
  const { problem, checks } = (await station.land()).of('a');
  assert.deepEqual([problem.code, checks.map(({ verifier }) => verifier)], ['self_judged', ['regression']]);
});

test('R11: new judges judge old plugins, and one that fails keeps serving, degraded', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a', '1-old').plugin('b'));
  repo.verifier('judge', { config: { forbid: 'old' } });
  const pass = await station.land();
  assert.deepEqual([pass.brief, pass.of('b').generation], [['a degraded 1-old', 'b ready 1'], 1]);
  assert.deepEqual(station.verified.toSorted(), ['a 1-old: judge', 'b 1: judge']);
  assert.equal(await station.answer('a.version'), '1-old');

  await station.reconcile();
  repo.revert();
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1-old', 'b ready 1']);
  assert.equal(station.verified.length, 2, 'neither the idle pass nor the revert ran a verifier');
});

test('R11: a grant that names a stricter contract degrades its plugin', async (t) => {
  const { repo, station } = await story(t, (root) => root.standard().plugin('a'));
  repo.grant('a', { contract: 'strict' });
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('a').checks.map(({ verifier }) => verifier)],
    [['a degraded 1'], ['build', 'provenance', 'regression']],
  );
});

test('a verifier that depends on a claim sits only when the claim is made', async (t) => {
  const claimed = { id: 'speed', version: '1', when_claimed: 'performance' };
  const { repo, station } = await story(t, (root) => root.verifier('speed').contract('standard', ['judge', claimed]));
  repo.plugin('a').plugin('b', '1', { claims: ['performance'] });
  await station.land();
  assert.deepEqual(station.verified.toSorted(), ['a 1: judge', 'b 1: judge', 'b 1: speed']);
});

test('K7: a verifier has no workspace, and what it probes leaves no trace in the station', async (t) => {
  const body = `host.call('probe', { do: 'install', subject: 'candidate' });
    const probed = host.call('probe', { do: 'invoke', command: 'a.do', input: [['read', 'seed'], ['write', 'made', 'x']], files: { seed: 's' } });
    const attempts = [() => host.list(''), () => host.write('f', 'x'), () => host.call('other', {})];
    const codes = attempts.map((attempt) => { try { return attempt(); } catch (error) { return error.code; } });
    return { checks: [{ id: 'saw', required: true, verdict: 'rejected', evidence: { codes, files: probed.files } }] };`;
  const { station, first } = await story(t, (root) => root.verifier('judge', { body }).plugin('a'));
  assert.deepEqual(first.of('a').checks[0].evidence, {
    codes: ['capability_denied', 'capability_denied', 'service_unknown'],
    files: { made: 'x', seed: 's' },
  });
  const { allocations, records } = station.owner.station;
  assert.deepEqual([allocations.open('default').list(''), records.latest(10, null)], [[], []]);
});

test('a verifier that was edited and not pinned again degrades the plugins that it judges', async (t) => {
  const { repo, station } = await story(t);
  repo.write('verifiers/judge.js', `${repo.read('verifiers/judge.js')}// stricter`);
  const { state, problem } = (await station.land()).of('a');
  assert.deepEqual([state, problem.code, problem.file], ['degraded', 'digest_mismatch', 'verifiers/judge.yaml']);
  repo.revert();
  assert.deepEqual(
    (await station.reconcile()).changes.map(({ summary }) => summary),
    ['a is ready again at 1'],
  );
});

test("a verifier that lists its contracts must support the contract's proposal schema", async (t) => {
  const { repo, station } = await story(t);
  const supporting = (...proposal_schemas) => [{ contract: 'standard', proposal_schemas }];
  const cases = [
    [undefined, 'ready'],
    [['standard'], 'degraded'],
    [supporting('tool/v1'), 'degraded'],
    [['other', ...supporting('tool/v1', 'tool/v2')], 'ready'],
  ];
  repo.contract('standard', ['judge'], { proposal_schema: 'tool/v2' });
  for (const [supports, expected] of cases) {
    repo.verifier('judge', { supports });
    const { state, problem } = (await station.land()).of('a');
    assert.equal(state, expected);
    if (problem)
      assert.equal(
        problem.message,
        'the verifier judge does not support the contract standard with the proposal schema tool/v2',
      );
  }
});
