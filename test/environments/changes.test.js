// Tool calls while the plugins of their environment change.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { environment, factory, toolAnswer } from '../support/environment.js';
import { patient, pausedCall } from '../support/paused.js';
import { eventually, story } from '../support/story.js';

const cold = (repo) => patient(repo.contract('standard', ['judge'], { install_strategy: 'cold-replace' }));
const GATED = { config: { g: { tool_gates: [{ command: 'g.act' }] } } };

test('a hook that loses intercepts sees no more calls, and they go on, after a restart too', async (t) => {
  const config = { h: { hooks: [{ point: 'after-tool', command: 'h.act' }] } };
  const { repo, station } = await story(t, (root) =>
    environment(factory(root.plugin('a'), 'h'), ['a', 'h'], { config }),
  );
  const hookCalls = () => station.owner.station.records.latest(9, 'h').length;
  assert.deepEqual([await toolAnswer(station, 'a.version'), hookCalls()], ['1', 1]);
  repo.grant('h', { intercepts: false });
  await station.land();
  assert.deepEqual([await toolAnswer(station, 'a.version'), hookCalls()], ['1', 1]);
  await station.stop();
  const [{ state, problem }] = (await station.reconcile()).environments;
  assert.deepEqual([state, problem.code], ['degraded', 'intercept_not_granted']);
  assert.deepEqual([await toolAnswer(station, 'a.version'), hookCalls()], ['1', 1]);
  repo.revert();
  assert.equal((await station.reconcile()).state, 'ready');
});

test('a tool gate that loses its command blocks, and its environment is degraded', async (t) => {
  const body = `return { decision: 'allow' };`;
  const { repo, station } = await story(t, (root) =>
    environment(factory(root.plugin('a'), 'g', { body }), ['a', 'g'], GATED),
  );
  const afterGranting = async (command) => {
    repo.grant('g', { intercepts: true, commands: [command] });
    const [{ state, problem }] = (await station.land()).environments;
    return [state, problem?.code, await toolAnswer(station, 'a.version')];
  };
  assert.deepEqual(await afterGranting('g.version'), ['degraded', 'command_not_granted', 'tool_blocked']);
  assert.deepEqual(await afterGranting('g.act'), ['ready', undefined, '1']);
});

test('narrowed tool gates hide no other fault of a proposal, and each can be mended alone', async (t) => {
  const config = { ...GATED.config, h: { tool_gates: [{ command: 'h.act' }] } };
  const { repo, station } = await story(t, (root) =>
    environment(factory(factory(root.plugin('a'), 'g'), 'h'), ['g', 'h', 'a'], { config, tools: ['a.do'] }),
  );
  repo.grant('g', { intercepts: true, commands: ['g.version'] }).grant('h', { intercepts: false });
  await station.land();
  repo.manifest('a', '2', { commands: ['a.version'] });
  assert.equal((await station.land()).of('a').problem.code, 'tool_unknown');
  repo.revert();
  for (const [id, state] of [
    ['h', 'degraded'],
    ['g', 'ready'],
  ]) {
    repo.grant(id, { intercepts: true });
    const pass = await station.land();
    assert.deepEqual([pass.of(id).state, pass.environments[0].state], ['ready', state]);
  }
});

test('a tool gate that loses intercepts blocks, even when the commit is invalid', async (t) => {
  const body = `return { decision: 'allow' };`;
  const { repo, station } = await story(t, (root) =>
    environment(factory(root.plugin('a'), 'g', { body }), ['a', 'g'], GATED),
  );
  assert.equal(await toolAnswer(station, 'a.version'), '1');
  repo.grant('g', { intercepts: false }).write('plugins/broken.yaml', 'kind: [');
  await station.land();
  assert.equal(await toolAnswer(station, 'a.version'), 'tool_blocked');
});

for (const [expected, change] of Object.entries({
  2: () => {},
  tool_blocked: (repo) => environment(repo, ['a', 'g'], GATED),
})) {
  test(`a tool call that queues during a cold replacement meets what has landed: ${expected}`, async (t) => {
    const body = `return { decision: 'block' };`;
    const { repo, station } = await story(t, (root) => environment(factory(cold(root), 'g', { body }), ['a']));
    const running = await pausedCall(station, []);
    change(repo.manifest('a', '2'));
    const pass = station.land();
    await eventually(() => station.owner.station.leases.pause('a') !== undefined);
    const queued = toolAnswer(station, 'a.version');
    await new Promise(setImmediate);
    running.go();
    await pass;
    assert.equal(await queued, expected);
  });
}

test('after a cold replacement, a caller that resolved its tools before it runs the new bytes', async (t) => {
  const { repo, station } = await story(t, (root) => environment(cold(root), ['a']));
  const live = await station.owner.station.environments.current('e');
  repo.manifest('a', '2');
  await station.land();
  assert.equal(await toolAnswer(station, 'a.version', {}, { live }), '2');
});

test('a call that is approved after a replacement runs the new bytes', async (t) => {
  const body = `return { decision: 'wait' };`;
  const { repo, station } = await story(t, (root) =>
    environment(factory(root.plugin('a'), 'g', { body }), ['a', 'g'], GATED),
  );
  const answer = toolAnswer(station, 'a.version');
  const { id } = await eventually(() => station.owner.station.approvals.list()[0]);
  repo.manifest('a', '2');
  await station.land();
  station.owner.station.approvals.decide(id, null);
  assert.equal(await answer, '2');
});
