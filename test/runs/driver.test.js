// A run from start to end, whatever its loop and model do.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StationError } from '../../dist/schemas/errors.js';
import { replay } from '../../dist/station/run/state.js';
import { cli } from '../support/cli.js';
import { factory } from '../support/environment.js';
import { patient } from '../support/paused.js';
import { digest, pluginCode } from '../support/repo.js';
import { agent, calls, loop, run, script } from '../support/run.js';
import { eventually, story } from '../support/story.js';

const plain = (repo) => agent(patient(repo), ['a'], { agent: { instructions: 'be brief', max_steps: 4 } });
const SHAPE = /^turn_started (step_started (inference )?(tool_call tool_result )*step_ended )*turn_ended run_ended$/;
const shapeOf = ({ events }) =>
  events
    .map(({ type }) => type)
    .filter((type) => /^(turn_|step_|inference|tool_call|tool_result|run_ended)/.test(type))
    .join(' ');
const outcomes = ({ of }) => of('tool_result').map(({ output, error }) => error?.code ?? output);

test('a run makes tool calls until the model answers, failures are feedback, and its log replays to what the model saw', async (t) => {
  const { station } = await story(t, plain);
  const requests = script(
    station,
    calls(['a_version', ''], ['a_do', [['throw', 'boom']]], ['nope', {}], ['a_do', '{not json']),
    'done',
  );
  const done = await run(station);
  assert.deepEqual(
    [done.state, done.output, done.steps, done.usage],
    ['completed', 'done', 2, { input_tokens: 4, output_tokens: 2 }],
  );
  assert.match(shapeOf(done), SHAPE);
  assert.deepEqual(outcomes(done), ['1', 'plugin_error', 'tool_unknown', 'input_invalid']);
  assert.equal(new Set(done.of('tool_result').map(({ id }) => id)).size, 4, 'the model gave all four one id');
  assert.deepEqual(
    requests[0].tools.map(({ name }) => name),
    ['a_do', 'a_version'],
  );
  assert.deepEqual(replay(done.events).messages.slice(0, -1), requests[1].messages);
  assert.equal(station.owner.station.records.get(done.of('tool_result')[0].invocation).caller, `run:${done.id}`);

  await station.stop();
  assert.match(
    (await cli(['runs', done.id], { home: station.home.directory })).stdout,
    /turn 1: the task.*-> plugin_error.*completed after 2 steps/s,
  );
});

test('however a loop misbehaves, the run ends with a well-formed log', async (t) => {
  const { repo, station } = await story(t, plain);
  const loops = [
    ['loop_failed', `if (view.pending.length) throw new Error('boom')`],
    ['loop_failed', `if (view.phase === 'inferred') return { action: 'infer' }`],
    ['loop_failed', `if (view.pending.length) return { action: 'call_tool', id: 'invented' }`],
    ['loop_failed', `if (view.phase === 'started') return { action: 'infer', model: 'unlisted' }`],
    ['loop_failed', `return 'junk'`],
    ['stopped', `if (view.phase === 'between' && view.step === 1) return { action: 'finish' }`],
    ['step_cap', `if (view.phase !== 'between') return { action: 'end_step' }`],
    ['step_cap', ''],
  ];
  for (const [index, [state, prelude]] of loops.entries()) {
    loop(repo, `${index + 2}`, prelude);
    await station.land();
    script(station, calls(['a_version', {}]));
    const ended = await run(station);
    assert.deepEqual([ended.state, SHAPE.test(shapeOf(ended))], [state, true], prelude);
  }
});

test('a run whose environment does not resolve is recorded with its input, and no request reaches the model', async (t) => {
  const { station } = await story(t, (repo) => plain(repo).grant('guest'));
  const requests = script(station, 'done');
  const added = (id, commands) => {
    const code = pluginCode('guest', commands);
    return [
      {
        manifest: {
          kind: 'Plugin',
          api_version: 1,
          id,
          version: '1',
          runtime: 'javascript',
          artifact: 'x',
          sha256: digest(code),
          commands,
        },
        bytes: btoa(code),
      },
    ];
  };
  const clash = await run(station, { additions: added('guest', ['a.version']) });
  assert.deepEqual(
    [clash.state, clash.error.code, clash.events.map(({ type }) => type), clash.events[0].task],
    ['capability_bound', 'tool_repeated', ['run_started', 'run_ended'], 'the task'],
  );
  for (const id of ['stranger', 'a'])
    await assert.rejects(run(station, { additions: added(id, ['x']) }), { code: 'grant_missing' });
  await station.ask('revoke', { plugin: 'guest', why: null });
  await assert.rejects(run(station, { additions: added('guest', ['guest.version']) }), { code: 'plugin_revoked' });
  await station.ask('restore', { plugin: 'guest', why: null });
  assert.deepEqual(requests, []);

  const takeGrant = () => (
    station.repo.remove('grants/guest.yaml'),
    station.land().then(() => calls(['guest_version', {}]))
  );
  script(station, calls(['guest_version', {}]), takeGrant, 'done');
  assert.deepEqual(outcomes(await run(station, { additions: added('guest', ['guest.version']) })), [
    'guest',
    'tool_unknown',
  ]);
  assert.equal(await station.answer('guest.version'), 'command_unknown');

  station.repo.grant('guest');
  await station.land();
  await station.ask('revoke', { plugin: 'guest', why: null });
  station.repo.manifest('guest', 'guest', { commands: ['guest.version'] });
  await station.land();
  assert.equal(station.owner.station.registry.serving('guest'), undefined);
  await station.ask('restore', { plugin: 'guest', why: null });
  await station.reconcile();
  assert.equal(await station.answer('guest.version'), 'guest');
});

test('an outage pauses a run, which resumes after a restart with nothing lost or done twice', async (t) => {
  const { station } = await story(t, plain);
  script(station, calls(['a_do', [['write', 'f', 'once']]]), () =>
    Promise.reject(new StationError('remote_unreachable', 'down')),
  );
  const paused = await run(station);
  assert.deepEqual([paused.state, paused.error.message], ['paused', 'down']);
  const collected = async () => (await station.ask('gc', { keep_days: 0, dry_run: false })).removed.runs.count;
  assert.equal(await collected(), 0);
  await station.stop();
  await station.own();
  script(station, 'done');
  const done = await run(station, { resume: paused.id });
  assert.deepEqual(
    [done.state, done.events.slice(0, paused.events.length), outcomes(done)],
    ['completed', paused.events, [[null]]],
  );
  assert.match(shapeOf(done), SHAPE);
  await assert.rejects(run(station, { resume: paused.id }), { code: 'run_not_paused' });
  assert.deepEqual([await collected(), station.owner.station.runs.log.events(paused.id)], [1, []]);
});

test('cut off after any event, a run resumes to a whole log, and no tool runs twice', async (t) => {
  const { station } = await story(t, plain);
  const { store, runs, records } = station.owner.station;
  script(station, calls(['a_version', {}]), 'done');
  const whole = await run(station);
  for (let kept = 1; kept < whole.events.length - 1; kept++) {
    store.run(`UPDATE runs SET state = 'running'`);
    store.run('DELETE FROM run_events');
    store.run('DELETE FROM invocations');
    const before = whole.events.slice(0, kept);
    runs.log.append(whole.id, before);
    runs.recover();
    script(station, ...(before.some(({ type }) => type === 'inference') ? [] : [calls(['a_version', {}])]), 'done');
    const resumed = await run(station, { resume: whole.id });
    const started = before.some(({ type }) => type === 'tool_running');
    assert.deepEqual(
      [resumed.state, SHAPE.test(shapeOf(resumed)), records.latest(9, 'a').length],
      ['completed', true, started ? 0 : 1],
      `after ${kept}`,
    );
  }
});

test('a cancel ends the running call and the run, and each call still has one result', async (t) => {
  const { station } = await story(t, plain);
  script(station, calls(['a_do', [['until', 'never']]], ['a_version', {}]));
  const going = run(station);
  await eventually(() => station.owner.station.leases.of(['a']).length > 0);
  const [id] = station.owner.station.runs.log.running();
  const cancel = (length) => station.ask('cancel', { id: id.slice(0, length), why: null });
  await assert.rejects(cancel(7), { message: /give at least 8 characters/ });
  assert.deepEqual(await cancel(8), { id });
  const ended = await going;
  await assert.rejects(cancel(8), { message: `the run ${id} has already ended: it reads cancelled` });
  assert.equal((await cli(['runs', id.slice(0, 8), '--json'], { home: station.home.directory })).json.id, id);
  assert.deepEqual(
    [ended.state, outcomes(ended), SHAPE.test(shapeOf(ended))],
    ['cancelled', ['cancelled', 'tool_skipped'], true],
  );
});

test('a call that waits for approval survives a shutdown, and waits again', async (t) => {
  const { station } = await story(t, (repo) =>
    agent(factory(repo.plugin('a'), 'f', { body: `return { decision: 'wait' };` }), ['a', 'f'], {
      config: { f: { tool_gates: [{ command: 'f.act' }] } },
    }),
  );
  const waiting = () => eventually(async () => (await station.ask('approvals'))[0]);
  script(station, calls(['a_version', {}]), 'done');
  const going = run(station);
  await waiting();
  station.owner.station.runs.pauseAll();
  const { id, state } = await going;
  const resumed = run(station, { resume: id.slice(0, 8) });
  await station.ask('decide', { decision: 'approve', id: (await waiting()).id, why: null });
  assert.deepEqual([state, (await resumed).state, outcomes(await resumed)], ['paused', 'completed', ['1']]);
});
