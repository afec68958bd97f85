// Environments from commit to station.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { validate } from '../../dist/host/repo/authoring/validate.js';
import { cli } from '../support/cli.js';
import { environment, factory, toolAnswer, toolNames } from '../support/environment.js';
import { sshKey } from '../support/signing.js';
import { story } from '../support/story.js';

const two = (repo) => environment(repo.plugin('a').plugin('b'), ['a', 'b']);
const GATE = { tool_gates: [{ command: 'f.act' }] };

test('each way of breaking an environment has its code and names its plugin, in validate and at the gate alike', async (t) => {
  const { repo, station } = await story(t, (root) => environment(factory(factory(root.plugin('a'), 'f'), 'g'), ['a']));
  const faults = {
    selection_unknown: ['typo', () => environment(repo, ['a', 'typo'])],
    selection_repeated: ['a', () => environment(repo, ['a', 'a'])],
    config_invalid: ['f', () => environment(repo, ['a', 'f'], { config: { f: { refuse: true } } })],
    dependency_missing: ['n', () => environment(repo.plugin('n', '1', { requires: ['g'] }), ['a', 'n'])],
    dependency_cycle: [
      'n',
      () =>
        environment(repo.plugin('n', '1', { requires: ['m'] }).plugin('m', '1', { requires: ['n'] }), ['a', 'n', 'm']),
    ],
    contribution_invalid: [
      'f',
      () => environment(repo, ['a', 'f'], { config: { f: { tools: [{ command: 'a.do' }] } } }),
    ],
    bound_exceeded: ['f', () => environment(factory(repo, 'f', { bound: {} }), ['a', 'f'], { config: { f: GATE } })],
    intercept_not_granted: ['f', () => environment(repo.grant('f'), ['a', 'f'], { config: { f: GATE } })],
    command_not_granted: [
      'f',
      () =>
        environment(repo.grant('f', { intercepts: true, commands: ['f.version'] }), ['a', 'f'], {
          config: { f: GATE },
        }),
    ],
    tool_repeated: [
      'f',
      () => environment(repo, ['a', 'f'], { config: { f: { tools: [{ command: 'f.act', name: 'a_do' }] } } }),
    ],
    action_repeated: [
      'g',
      () => environment(repo, ['a', 'f', 'g'], { config: { f: { action_kinds: ['k'] }, g: { action_kinds: ['k'] } } }),
    ],
  };
  for (const [code, [plugin, spoil]] of Object.entries(faults)) {
    spoil();
    const [checked] = (await validate(repo.directory)).problems;
    const pass = await station.land();
    const found = [...pass.plugins, ...pass.environments]
      .map(({ problem }) => problem)
      .find((problem) => problem && problem.code !== 'proposal_refused');
    assert.deepEqual(
      [found, found.code, found.file, pass.environments[0].plugins],
      [checked, code, 'environments/e.yaml', ['a']],
    );
    assert.match(found.message, new RegExp(`\\b${String(plugin)}\\b`));
    repo.revert();
    assert.equal((await station.reconcile()).state, 'ready');
  }
});

test('a first list of tools hides the others at once, and still has to resolve', async (t) => {
  const { repo, station } = await story(t, two);
  repo.edit('environments/e.yaml', { tools: ['a.version', 'a.typo'] });
  const { environments } = await station.land();
  assert.deepEqual([environments[0].problem.code, await toolNames(station)], ['tool_unknown', ['a.version']]);
  repo.edit('environments/e.yaml', { tools: ['a.version', 'b.version'] });
  assert.deepEqual([(await station.land()).state, await toolNames(station)], ['ready', ['a.version', 'b.version']]);
});

test('a change to a plugin alone cannot break an environment either', async (t) => {
  const { repo, station } = await story(t, two);
  repo.remove('plugins/b.yaml');
  assert.deepEqual(
    [(await station.land()).of('b').problem.code, await toolAnswer(station, 'b.version')],
    ['selection_unknown', '1'],
  );
  environment(repo, ['a']);
  assert.deepEqual([(await station.land()).brief, await toolNames(station)], [['a ready 1'], ['a.do', 'a.version']]);
});

test('R5: a changed environment links its plugins, and one that stays as it is does not', async (t) => {
  const { repo, station } = await story(t, two);
  repo.manifest('a', '2-bad').commit();
  repo.manifest('b', '2');
  assert.deepEqual((await station.land()).brief, ['a rejected 1', 'b ready 2']);
  repo.manifest('b', '3').commit();
  environment(repo, ['b', 'a']);
  const pass = await station.land();
  assert.deepEqual([pass.brief, pass.environments[0].state], [['a rejected 1', 'b rejected 2'], 'rejected']);
});

test('R4: tools go at once, even from an invalid commit, while its tool gates stay', async (t) => {
  const body = `return { decision: input.tool === 'a.do' ? 'block' : 'allow' };`;
  const { repo, station } = await story(t, (root) =>
    environment(factory(two(root), 'f', { body }), ['a', 'b', 'f'], { config: { f: GATE } }),
  );
  environment(repo.write('plugins/broken.yaml', 'kind: ['), ['a']);
  await station.land();
  assert.deepEqual(
    [await toolNames(station), await toolAnswer(station, 'b.version'), await toolAnswer(station, 'a.do', [])],
    [['a.do', 'a.version'], 'tool_unknown', 'tool_blocked'],
  );
  environment(repo, ['a', 'b'], { tools: ['a.version', 'b.version'] });
  await station.land();
  assert.deepEqual(await toolNames(station), ['a.version']);
  repo.remove('environments');
  await station.land();
  assert.deepEqual(await toolNames(station), []);
});

test('R4: and from behind a hold', async (t) => {
  const ops = sshKey(t);
  const { repo, station } = await story(t, (root) =>
    two(root).edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key: ops.key }] }),
  );
  repo.commit();
  ops.commit(environment(repo, ['a']));
  for (let poll = 0; poll < 2; poll++)
    assert.deepEqual(
      [(await station.reconcile()).codes, await toolNames(station)],
      [['commit_unsigned'], ['a.do', 'a.version']],
    );
});

test('E5: a failed refresh keeps the last valid environment, with the generations that it described', async (t) => {
  const { repo, station } = await story(t, two);
  assert.equal(await toolAnswer(station, 'a_version'), '1');
  repo.manifest('a', '2');
  await station.land();
  const { environments } = station.owner.station;
  const fault = t.mock.method(environments, 'lookup', () => ({
    member: () => Promise.reject(new Error('cannot refresh')),
  }));
  assert.deepEqual(
    [await toolAnswer(station, 'a.version'), await toolAnswer(station, 'a.version'), fault.mock.callCount()],
    ['1', '1', 1],
  );
  fault.mock.restore();
  repo.manifest('a', '3');
  await station.land();
  assert.equal(await toolAnswer(station, 'a.version'), '3');
});

test('`resolve` has no route and no capabilities', async (t) => {
  const { station, first } = await story(t, (repo) =>
    environment(factory(repo, 'f').plugin('nosy', '1', { commands: ['resolve'], prelude: `host.list('');` }), ['nosy']),
  );
  assert.match(first.of('nosy').reason, /describe and resolve have no capabilities/);
  assert.deepEqual([first.of('f').state, await station.answer('resolve')], ['ready', 'command_unknown']);
});

test('verify runs the same resolver, and the plan shows who gains a hook or a secret', async (t) => {
  const { repo } = await story(t, (root) => factory(two(root), 'f').grant('f'));
  const review = (command) => cli([command, '--base', 'HEAD'], { cwd: repo.directory });
  environment(repo, ['a', 'f'], { config: { f: GATE } });
  const broken = await review('verify');
  assert.deepEqual([broken.code, broken.stdout.includes('intercept_not_granted')], [1, true]);
  repo.grant('f', { intercepts: true });
  assert.equal((await review('verify')).code, 0);
  repo.grant('f', { intercepts: true, secrets: { TOKEN: { env: 'REAL' } } });
  const { stdout } = await review('plan');
  for (const line of [/gains.*hooks and tool gates/, /gains.*secret.*TOKEN/, /environment e/])
    assert.match(stdout, line);
});
