// E4: tool gates, approvals and after-tool hooks.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { passNotification } from '../../dist/host/serve/daemon/notify.js';
import { cli } from '../support/cli.js';
import { environment, factory, toolAnswer, useTool } from '../support/environment.js';
import { describing } from '../support/native.js';
import { EXAMPLE } from '../support/repo.js';
import { eventually, story } from '../support/story.js';

const BY = { why: null };
const waiting = (station) => eventually(async () => (await station.ask('approvals'))[0]);

/** The gates f and g each rule as the call's input tells them to. */
function gates(repo) {
  for (const id of ['f', 'g'])
    factory(repo, id, {
      body: `if (input.input.${id} === 'crash') throw new Error('boom'); return { decision: input.input.${id}, output: '${id} says' };`,
    });
  return environment(repo.plugin('a'), ['a', 'f', 'g'], {
    config: { f: { tool_gates: [{ command: 'f.act' }] }, g: { tool_gates: [{ command: 'g.act' }] } },
  });
}

test('each decision beats those before it, whichever gate gives it, and a gate that fails blocks', async (t) => {
  const { station } = await story(t, gates);
  const rows = [
    ['allow', 'allow', '1'],
    ['allow', 'result', 'g says'],
    ['result', 'wait', 'approval_denied'],
    ['wait', 'allow', 'approval_denied'],
    ['wait', 'block', 'tool_blocked'],
    ['block', 'result', 'tool_blocked'],
    ['allow', 'crash', 'tool_blocked'],
    ['junk', 'allow', 'tool_blocked'],
  ];
  const onWait = ({ id }) => void station.ask('decide', { decision: 'deny', id, ...BY });
  for (const [f, g, expected] of rows)
    assert.equal(await toolAnswer(station, 'a.version', { f, g }, { onWait }), expected, `${f} ${g}`);
  const states = station.owner.station.records.latest(99, 'a').map(({ state }) => state);
  assert.deepEqual(states.reverse(), ['succeeded', 'answered', ...Array(6).fill('blocked')]);
  await station.ask('revoke', { plugin: 'f', ...BY });
  assert.equal(await toolAnswer(station, 'a.version', { f: 'allow', g: 'allow' }), 'tool_blocked');
});

test('an approval lets one call on, is recorded without its input, and widens nothing', async (t) => {
  const { repo, station } = await story(t, gates);
  const input = { f: 'wait', g: 'allow', note: 'private-input' };
  const approved = toolAnswer(station, 'a.version', input);
  const { id, gate, input: shown } = await waiting(station);
  const approve = (length) => station.ask('decide', { decision: 'approve', id: id.slice(0, length), ...BY });
  await assert.rejects(approve(7), { code: 'approval_unknown' });
  assert.deepEqual(await approve(8), { id });
  assert.deepEqual([await approved, gate, shown], ['1', 'f', input]);
  await assert.rejects(station.ask('decide', { decision: 'approve', id, ...BY }), { code: 'approval_unknown' });

  const late = toolAnswer(station, 'a.version', input);
  const second = await waiting(station);
  repo.edit('environments/e.yaml', { tools: ['a.do'] });
  await station.land();
  await station.ask('decide', { decision: 'approve', id: second.id, ...BY });
  assert.equal(await late, 'tool_unknown');
  const told = repo.git('log', '-p', 'status/edge');
  assert.deepEqual([told.includes(`test ran approve ${id}`), told.includes('private-input')], [true, false]);

  const cancel = new AbortController();
  assert.equal(
    await toolAnswer(station, 'a.do', input, { signal: cancel.signal, onWait: () => cancel.abort() }),
    'cancelled',
  );
  assert.deepEqual(await station.ask('approvals'), []);
});

test('an operator can cancel a call that waits for approval, which then never runs', async (t) => {
  const { repo, station } = await story(t, gates);
  const answer = toolAnswer(station, 'a.version', { f: 'wait', g: 'allow', note: 'private-input' });
  const { id } = await waiting(station);
  assert.deepEqual(await station.ask('cancel', { id: id.slice(0, 8), ...BY }), { id });
  assert.deepEqual([await answer, await station.ask('approvals')], ['cancelled', []]);
  const [{ id: recorded, state, error }] = station.owner.station.records.latest(9, 'a');
  assert.deepEqual([state, error.message.startsWith('test cancelled it')], ['cancelled', true]);
  await station.reconcile();
  const told = repo.git('log', '-p', 'status/edge');
  assert.match(told, new RegExp(`test ran cancel ${id} \\(a.version in e, .*, call ${recorded}\\)`));
  assert.ok(!told.includes('private-input'));
});

test('each status says that an environment is blocked for as long as its tool gate is revoked', async (t) => {
  const { repo, station } = await story(t, gates);
  const shown = async () => {
    const notification = passNotification(await station.reconcile());
    const { stdout } = await cli(['status'], { home: station.home.directory });
    const [ready] = /\d(?=\/4)/.exec((await cli(['fleet', repo.directory])).stdout);
    return [
      /^e +(\w+)/m.exec(stdout)[1],
      /0 of 1 environment ready.*its tool gate g is revoked/s.test(stdout),
      /`e` is (\w+)/.exec(station.statusFile('README.md'))[1],
      JSON.parse(station.statusFile('status.json')).environments[0].blocked_by,
      ready,
      notification.includes('the environment e blocks every call while g is revoked'),
    ];
  };
  const [OPEN, BLOCKED] = [
    ['ready', false, 'ready', undefined, '3', false],
    ['blocked', true, 'blocked', ['g'], '1', true],
  ];
  await station.ask('revoke', { plugin: 'a', ...BY });
  assert.deepEqual(await shown(), OPEN);
  await station.ask('revoke', { plugin: 'g', ...BY });
  assert.deepEqual(await shown(), BLOCKED);
  await station.ask('restore', { plugin: 'g', ...BY });
  assert.deepEqual(await shown(), OPEN);

  repo.edit('grants/g.yaml', { disabled: true }).commit();
  assert.deepEqual(await shown(), BLOCKED);
  repo.edit('grants/g.yaml', { disabled: false }).edit('plugins/g.yaml', { version: '2-bad' });
  assert.equal((await station.land()).of('g').state, 'rejected');
  assert.deepEqual(await shown(), BLOCKED);
  repo.edit('environments/e.yaml', { tools: ['no.such'] }).commit();
  assert.deepEqual(await shown(), ['rejected', true, 'rejected', ['g'], '1', true]);
});

test('an approval does not answer a block that came while the call waited', async (t) => {
  const { station } = await story(t, gates);
  const call = toolAnswer(station, 'a.version', { f: 'wait', g: 'allow' });
  const { id } = await waiting(station);
  await station.ask('revoke', { plugin: 'g', ...BY });
  await station.ask('decide', { decision: 'approve', id, ...BY });
  assert.equal(await call, 'tool_blocked');
});

test('an approval does not answer a tool gate that came while the call waited', async (t) => {
  const onlyF = { plugins: ['a', 'f'], config: { f: { tool_gates: [{ command: 'f.act' }] } } };
  const { repo, station } = await story(t, (root) => gates(root).edit('environments/e.yaml', onlyF));
  const asked = [];
  const onWait = async ({ id, gate }) => {
    if (asked.push(gate) === 1) {
      gates(repo);
      await station.land();
    }
    await station.ask('decide', { decision: 'approve', id, ...BY });
  };
  const call = () => toolAnswer(station, 'a.version', { f: 'wait', g: 'wait' }, { onWait });
  assert.deepEqual([await call(), asked], ['1', ['f', 'g']]);
  // One approval answers all the gates that asked for it.
  assert.deepEqual([await call(), asked], ['1', ['f', 'g', 'f']]);
});

test('an approval does not answer a second tool gate of the same plugin', async (t) => {
  const body = `return { decision: 'wait', reason: command };`;
  const withGates = (repo, ...commands) =>
    environment(repo, ['a', 'g'], { config: { g: { tool_gates: commands.map((command) => ({ command })) } } });
  const { repo, station } = await story(t, (root) =>
    withGates(factory(root.plugin('a'), 'g', { body, commands: ['resolve', 'g.act', 'g.second.act'] }), 'g.act'),
  );
  const asked = [];
  const onWait = async ({ id, reason }) => {
    asked.push(reason);
    withGates(repo, 'g.act', 'g.second.act');
    await station.land();
    await station.ask('decide', { decision: 'approve', id, ...BY });
  };
  assert.deepEqual([await toolAnswer(station, 'a.version', {}, { onWait }), asked], ['1', ['g.act', 'g.second.act']]);
});

test("an approval does not answer another plugin that has taken over the tool gate's command", async (t) => {
  const gate = (repo, id) =>
    environment(
      factory(repo, id, { body: `return { decision: 'wait' };`, commands: ['resolve', 'x.act'] }),
      ['a', id],
      {
        config: { [id]: { tool_gates: [{ command: 'x.act' }] } },
      },
    );
  const { repo, station } = await story(t, (root) => gate(root.plugin('a'), 'g'));
  const asked = [];
  const onWait = async (call) => {
    if (asked.push(call.gate) === 1) gate(repo.remove('plugins/g.yaml', 'grants/g.yaml'), 'h');
    await station.land();
    await station.ask('decide', { decision: 'approve', id: call.id, ...BY });
  };
  assert.deepEqual([await toolAnswer(station, 'a.version', {}, { onWait }), asked], ['1', ['g', 'h']]);
});

test('the example gate protects paths however they are spelt, and the example hook reads results', async (t) => {
  const { station, first } = await story(t, (repo) => {
    cpSync(EXAMPLE, repo.remove('verifiers').directory, { recursive: true });
    for (const name of ['protect-paths', 'spot-secrets'])
      cpSync(join(EXAMPLE, '../plugins', name), repo.directory, { recursive: true });
    environment(repo, ['workspace-report', 'protect-paths', 'spot-secrets'], {
      config: { 'protect-paths': { block: ['.github/', 'conf/prod.yml'] } },
    });
  });
  assert.equal(first.state, 'ready');
  for (const path of ['.github/ci.yml', './x/../.GitHub//ci.yml'])
    assert.equal(await toolAnswer(station, 'workspace.note', { path, text: '' }), 'tool_blocked');
  const move = (source) => toolAnswer(station, 'workspace.note', { path: 'a', text: '', source });
  assert.equal(await move('conf'), 'tool_blocked');
  assert.notEqual(await move('conf/other.yml'), 'tool_blocked');
  const byUri = (uri) => toolAnswer(station, 'workspace.note', { path: 'a', text: '', uri });
  assert.equal(await byUri('file:///w/conf/%70rod.yml?%ff'), 'tool_blocked');
  assert.notEqual(await byUri('file:///w/conf/%ff.yml'), 'tool_blocked');
  const written = await useTool(station, 'workspace.note', {
    path: '.github-notes',
    text: '-----BEGIN PRIVATE KEY-----',
  });
  const read = await useTool(station, 'workspace.read', { path: '.github-notes' });
  assert.deepEqual([written.error, written.hooks[0].reaction.notes], [null, []]);
  assert.match(read.hooks[0].reaction.notes[0], /workspace.read seems to hold a private key/);
});

test('a native process can be a tool gate, and a hook that fails stops nothing', async (t) => {
  const code = `#!/bin/sh
case "$1 $2" in
  'describe ') echo '${describing('resolve', 'n.gate', 'n.hook')}' ;;
  'invoke resolve') echo '{"output": {"tool_gates": [{"command": "n.gate"}], "hooks": [{"point": "after-tool", "command": "n.hook"}]}}' ;;
  'invoke n.gate') if grep -q forbidden; then word=block; else word=allow; fi; echo "{\\"output\\": {\\"decision\\": \\"$word\\"}}" ;;
  *) exit 1 ;;
esac`;
  const fields = { runtime: 'native-process', code, commands: ['resolve', 'n.gate', 'n.hook'] };
  const { station } = await story(t, (repo) => environment(factory(repo.plugin('a'), 'n', fields), ['a', 'n']));
  const { output, hooks } = await useTool(station, 'a.version');
  assert.deepEqual(
    [output, hooks[0].error.code, await toolAnswer(station, 'a.version', 'forbidden')],
    ['1', 'plugin_trapped', 'tool_blocked'],
  );
});

test('a hook whose answer has the wrong shape is recorded as failed, with that answer', async (t) => {
  const config = { h: { hooks: [{ point: 'after-tool', command: 'h.act' }] } };
  const { station } = await story(t, (repo) =>
    environment(factory(repo.plugin('a'), 'h', { body: 'return input.input;' }), ['a', 'h'], { config }),
  );
  const { records } = station.owner.station;
  const recordAfter = async (answer) => {
    assert.equal(await toolAnswer(station, 'a.version', answer), '1');
    const { state, error, output } = records.get(records.latest(1, 'h')[0].id);
    return [state, error?.code, output];
  };
  assert.deepEqual(await recordAfter({ notes: 'one' }), ['failed', 'output_invalid', { notes: 'one' }]);
  assert.deepEqual(await recordAfter({ notes: ['one'] }), ['succeeded', undefined, { notes: ['one'] }]);
});

test('a call that is cancelled in its first tool gate is recorded', async (t) => {
  const { station } = await story(t, gates);
  await useTool(station, 'a.version', {}, { signal: AbortSignal.abort() });
  assert.deepEqual(
    station.owner.station.records.latest(9, 'a').map(({ state }) => state),
    ['cancelled'],
  );
});

test("a revoked tool gate's log lists the calls that it blocks", async (t) => {
  const { station } = await story(t, gates);
  await station.ask('revoke', { plugin: 'g', ...BY });
  for (const f of ['allow', 'block']) await toolAnswer(station, 'a.version', { f });
  const { json } = await cli(['log', '--plugin', 'g', '--json'], { home: station.home.directory });
  assert.deepEqual(
    json.entries.filter(({ command }) => command).map(({ state }) => state),
    ['blocked'],
  );
});
