// E4 and E5 in a run: hooks, state, guards and refresh.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { factory, UNBOUND } from '../support/environment.js';
import { failing, untilHealthChanges } from '../support/health.js';
import { agent, calls, run, script } from '../support/run.js';
import { story } from '../support/story.js';

const hooking = (id, points, more) => ({ hooks: points.map((point) => ({ point, command: `${id}.act` })), ...more });

test('all five hook points run in dependency order, and the kernel commits state and actions', async (t) => {
  const body = (id) =>
    `const n = (input.state.n ?? 0) + 1; return { state: { n }, actions: [{ kind: '${id}.saw', data: input.point + ' ' + n }] };`;
  const config = Object.fromEntries(
    ['f', 'g'].map((id) => [id, hooking(id, UNBOUND.hooks, { state_keys: ['n'], action_kinds: [`${id}.saw`] })]),
  );
  const { station } = await story(t, (repo) =>
    agent(
      factory(factory(repo.plugin('a'), 'f', { body: body('f'), requires: ['g'] }), 'g', { body: body('g') }),
      ['a', 'f', 'g'],
      { config },
    ),
  );
  script(station, calls(['a_version', {}]), 'done');
  const actions = (await run(station)).of('action').map(({ plugin, data }) => `${plugin} ${data}`);
  assert.deepEqual(
    actions.slice(0, 10),
    UNBOUND.hooks.flatMap((point, index) => [`g ${point} ${index + 1}`, `f ${point} ${index + 1}`]),
  );
});

test('a reaction with anything undeclared is dropped whole, and notes never come between a call and its result', async (t) => {
  const body = `return input.point === 'step-start' ? { notes: ['dropped'], state: { stray: 1 } } : { notes: [input.point] };`;
  const { station } = await story(t, (repo) =>
    agent(factory(repo.plugin('a'), 'f', { body }), ['a', 'f'], {
      config: { f: hooking('f', ['step-start', 'after-tool']) },
    }),
  );
  const requests = script(station, calls(['a_version', {}], ['a_version', {}]), 'done');
  const { state, of } = await run(station);
  assert.deepEqual([state, of('hook_failed')[0].error.code, of('state')], ['completed', 'bound_exceeded', []]);
  assert.deepEqual(
    requests[1].messages.slice(2).map(({ role, text }) => `${role} ${text}`),
    ['tool 1', 'tool 1', 'user [f] after-tool', 'user [f] after-tool'],
  );
});

test('a before-inference hook has its say once, however often the model is asked', async (t) => {
  const { station } = await story(t, (repo) =>
    agent(factory(repo, 'f', { body: `return { notes: ['mind'] };` }), ['f'], {
      config: { f: hooking('f', ['before-inference']) },
    }),
  );
  const requests = script(station, () => Promise.reject(new Error('down')), 'done');
  const { of } = await run(station, { resume: (await run(station)).id });
  assert.deepEqual([of('note').length, requests.length, requests[1]], [1, 2, requests[0]]);
});

test('a guard is asked only at a natural end, and steers under the step cap', async (t) => {
  const body = `if (input.text === 'crash') throw new Error('boom'); return input.text === 'proof' ? { decision: 'complete' } : { decision: 'steer', message: 'show proof' };`;
  const { station } = await story(t, (repo) =>
    agent(factory(repo.plugin('a'), 'f', { body }), ['a', 'f'], {
      agent: { max_steps: 4 },
      config: { f: { guards: [{ command: 'f.act' }] } },
    }),
  );
  script(station, { ...calls(['a_version', {}]), text: 'crash' }, 'trust me', { text: 'pro', truncated: true }, 'of');
  const steered = await run(station);
  assert.deepEqual(
    [steered.state, steered.output, steered.of('turn_started').map(({ message }) => message)],
    ['completed', 'proof', ['the task', 'show proof']],
  );
  for (const [text, state] of [
    ['trust me', 'step_cap'],
    ['crash', 'guard_failed'],
  ]) {
    script(station, text);
    assert.equal((await run(station)).state, state);
  }
});

test("an upgrade reaches a run at the next step, and a step's calls go to the generation that was described", async (t) => {
  const { repo, station } = await story(t, (root) => agent(root.plugin('a'), ['a']));
  const upgrade = () => (repo.manifest('a', '2'), station.land().then(() => calls(['a_version', {}])));
  script(station, upgrade, calls(['a_version', {}]), 'done');
  assert.deepEqual(
    (await run(station)).of('tool_result').map(({ output }) => output),
    ['1', '2'],
  );
});

test('a live version refreshes the tools, and one that fails keeps the last valid set until it changes again', async (t) => {
  const code = `export const describe = () => ({ api_version: 1, commands: [{ name: 'resolve' }, { name: 'f.act' }, { name: 'f.version' }] });
    export function invoke(command, input) {
      if (command === 'f.act') return { live_version: ['', 'f.one', 'stray', 'stray', 'f.two', 'f.two'][input.step] };
      if (command === 'f.version') return 'ok';
      return { hooks: [{ point: 'step-end', command: 'f.act' }], tools: [{ command: 'f.version', name: input.$live_version ?? 'f.zero' }] };
    }`;
  const { station } = await story(t, (repo) =>
    agent(factory(repo, 'f', { code, bound: { tools: { namespace: 'f' }, hooks: ['step-end'] } }), ['f']),
  );
  const requests = script(station, ...Array.from({ length: 4 }, () => calls(['any', {}])), 'done');
  const { of } = await run(station);
  assert.deepEqual(
    requests.map(({ tools }) => tools[0].name),
    ['f_zero', 'f_one', 'f_one', 'f_one', 'f_two'],
  );
  assert.deepEqual(
    of('refresh_failed').map(({ error }) => error.code),
    ['bound_exceeded'],
  );
});

const GUARDED = { config: { g: { guards: [{ command: 'g.act' }] } } };

test('an environment is degraded while a grant leaves out its guard', async (t) => {
  const { repo, station, first } = await story(t, (root) => agent(factory(root, 'g'), ['g'], GUARDED));
  repo.grant('g', { intercepts: true, commands: ['g.version'] });
  const [{ state, problem }] = (await station.land()).environments;
  assert.deepEqual([first.state, state, problem.code], ['ready', 'degraded', 'command_not_granted']);
});

test('no run goes on without a guard because the plugin that it requires was rolled back', async (t) => {
  const { repo, station } = await story(t, (root) => agent(root, []));
  repo.plugin('a', '1', { health: failing('a') });
  await station.land();
  const guard = { body: `return { decision: 'complete' };`, requires: ['a'], bound: { guards: UNBOUND.guards } };
  agent(factory(repo, 'g', guard), ['a', 'g'], GUARDED);
  assert.equal((await station.land()).state, 'ready');
  await untilHealthChanges(t, station);
  script(station, 'done');
  assert.equal((await run(station)).error.code, 'dependency_missing');
});
