// K2 to K4: what an invocation is bound to, what its broker allows, and how it may end.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli, start } from '../support/cli.js';
import { patient, pausedCall } from '../support/paused.js';
import { eventually, scratch, story } from '../support/story.js';

test('K2: the record binds the call and lists its effects, the denied one too', async (t) => {
  const { station, first } = await story(t);
  const input = [
    ['write', 'f', 'héllo'],
    ['read', 'f'],
    ['list', ''],
    ['call', 'http', {}],
  ];
  const { id } = await station.call('a.do', input);
  const {
    effects,
    error,
    started_at: _started,
    ended_at: _ended,
    fuel: _fuel,
    ...bound
  } = station.owner.station.records.get(id);
  const { sha256, commit } = first.of('a');
  const identity = {
    plugin: 'a',
    generation: 1,
    sha256,
    policy_revision: 1,
    allocation: 'default',
    commit,
    caller: 'cli:test',
  };
  assert.deepEqual(bound, { id, state: 'failed', command: 'a.do', ...identity, input, output: null });
  assert.equal(error.code, 'capability_denied');
  assert.deepEqual(
    effects.map(({ kind, target, bytes, outcome }) => `${kind} ${target} ${bytes} ${outcome}`),
    ['write f 6 done', 'read f 6 done', 'list  1 done', 'call http 0 capability_denied'],
  );
});

test('K2: replacing and then removing a plugin does not disturb its running call', async (t) => {
  const { repo, station } = await story(t, patient);
  const { ended, go } = await pausedCall(station, [['write', 'after', 'x']]);
  repo.manifest('a', '2');
  await station.land();
  assert.equal(await station.answer('a.version'), '2');
  repo.remove('plugins/a.yaml');
  await station.land();
  go();
  const { state, generation, output } = await ended;
  assert.deepEqual([state, generation, output], ['succeeded', 1, [null, '1', null]]);
});

test('K3: after a grant is narrowed, the next effect of a running call is denied', async (t) => {
  const { repo, station } = await story(t, patient);
  const { ended, go } = await pausedCall(station, [['write', 'after', 'x']]);
  repo.edit('grants/a.yaml', { capabilities: ['workspace-read'] });
  await station.land();
  go();
  assert.equal((await ended).error.code, 'capability_denied');
  assert.deepEqual(station.owner.station.allocations.open('default').list(''), ['go', 'started']);
});

test('K3: a capability must be requested as well as granted', async (t) => {
  const { station } = await story(t, (repo) => repo.plugin('a', '1', { capabilities: ['workspace-read'] }));
  assert.deepEqual(
    [await station.answer('a.do', [['list', '']]), await station.answer('a.do', [['write', 'f', '']])],
    [[[]], 'capability_denied'],
  );
});

test('K3: the call and byte budgets hold to the unit, and cannot be caught', async (t) => {
  const prelude = `if (command === 'a.version') { for (let i = 0; i < 50; i++) try { host.list(''); } catch {} }`;
  const { station } = await story(t, (repo) =>
    repo.manifest('a', '1', { prelude }).grant('a', { limits: { host_calls: 2, bytes: 10 } }),
  );
  const write = (size) => ['write', 'f', 'x'.repeat(size)];
  assert.deepEqual(await station.answer('a.do', [write(5), write(5)]), [null, null]);
  assert.equal(await station.answer('a.do', [write(5), write(6)]), 'budget_exhausted');
  assert.equal(await station.answer('a.do', [write(0), write(0), write(0)]), 'budget_exhausted');
  assert.equal(await station.answer('a.version'), 'budget_exhausted');
});

test('K4: a failure or a cancel ends that call alone, and its edits stay', async (t) => {
  const { station } = await story(t, patient);
  assert.equal(
    await station.answer('a.do', [
      ['write', 'before', 'kept'],
      ['throw', 'boom'],
    ]),
    'plugin_error',
  );
  const cancel = new AbortController();
  const { ended } = await pausedCall(station, [], { signal: cancel.signal });
  cancel.abort();
  assert.equal((await ended).state, 'cancelled');
  assert.deepEqual(await station.answer('a.do', [['list', '']]), [['before', 'started']]);
});

test('K4: after kill -9, a call that was running reads interrupted, with the effects that it made', async (t) => {
  const { station } = await story(t, patient);
  await station.stop();
  const home = station.home.directory;
  const { child, done } = start(['invoke', 'a.do', '--input', '[["write","started",""],["until","never"]]'], { home });
  const running = await eventually(async () =>
    (await cli(['log', '--json'], { home })).json.entries.find(({ state }) => state === 'running'),
  );
  await eventually(async () => (await cli(['log', running.id, '--json'], { home })).json.effects.length > 0);
  child.kill('SIGKILL');
  await done;
  // Each command must notice by itself, so one of them gets a copy.
  const copy = join(scratch(t), 'home');
  cpSync(home, copy, { recursive: true, filter: (path) => !path.endsWith('/control') });
  const exported = await cli(['audit', '--export', '--state', 'interrupted'], { home: copy });
  assert.equal(JSON.parse(exported.stdout).id, running.id);
  assert.equal((await cli(['log', running.id, '--json'], { home })).json.state, 'interrupted');
  assert.deepEqual(await station.answer('a.do', [['list', '']]), [['started']]);
  const { state, effects } = station.owner.station.records.get(running.id);
  assert.deepEqual([state, effects[0].target], ['interrupted', 'started']);
});

test('input that is too large or too deep, and an unknown allocation, are refused before anything is recorded', async (t) => {
  const { station } = await story(t);
  const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));
  assert.equal(await station.answer('a.version', 'x'.repeat(LIMITS.input_bytes - 1)), 'input_invalid');
  assert.equal(await station.answer('a.version', nested(LIMITS.nesting_depth + 1)), 'input_invalid');
  assert.equal(await station.answer('a.version', {}, { allocation: 'other' }), 'allocation_unknown');
  assert.deepEqual(station.owner.station.records.latest(10, null), []);
  assert.equal(await station.answer('a.version', 'x'.repeat(LIMITS.input_bytes - 2)), '1');
  assert.equal(await station.answer('a.version', nested(LIMITS.nesting_depth)), '1');
});
