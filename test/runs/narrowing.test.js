// What a commit takes away from a run that is under way.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StationError } from '../../dist/schemas/errors.js';
import { agent, calls, run, script } from '../support/run.js';
import { sshKey } from '../support/signing.js';
import { story } from '../support/story.js';

const plain = (repo) => agent(repo.plugin('a'), ['a']);
const invalid = (repo) => repo.write('plugins/broken.yaml', 'kind: [');
const withModels = (repo, ...models) =>
  repo.edit('services/llm.yaml', { model: { base_url: 'http://127.0.0.1:1/v1', models } });

const withoutAgent = (repo) => repo.edit('environments/e.yaml', { agent: undefined });

/** Each has a change, and the state that a run is in after it. */
const CASES = {
  'a commit that takes nothing': [invalid, 'completed'],
  'the removal of another model': [(repo) => invalid(withModels(repo, 'large')), 'completed'],
  'the removal of the first model': [(repo) => invalid(withModels(repo, 'small')), 'completed'],
  'the removal of all its models, in an invalid commit': [(repo) => invalid(withModels(repo, 'new')), 'paused'],
  'the deletion of its Service alone': [(repo) => repo.remove('services/llm.yaml'), 'paused'],
  'the removal of its agent, in an invalid commit': [(repo) => invalid(withoutAgent(repo)), 'paused'],
  'the removal of its agent': [withoutAgent, 'paused'],
  'the removal of its environment': [(repo) => repo.remove('environments/e.yaml'), 'paused'],
};

for (const [name, [change, state]] of Object.entries(CASES))
  test(`a run goes on or pauses after ${name}, and a revert lets it go on`, async (t) => {
    const { repo, station } = await story(t, plain);
    const first = async () => (change(repo), await station.land(), calls(['a_version', {}]));
    const requests = script(station, first, 'done');
    const result = await run(station);
    assert.deepEqual([result.state, requests.length], [state, state === 'paused' ? 1 : 2]);
    repo.revert();
    await station.reconcile();
    assert.equal((await run(station, state === 'paused' ? { resume: result.id } : {})).state, 'completed');
  });

test("an operator's removal of a model holds behind a held commit", async (t) => {
  const ops = sshKey(t);
  const signers = [{ name: 'ops', role: 'operator', key: ops.key }];
  const { repo, station } = await story(t, (root) => plain(root).edit('station.yaml', { signers }));
  script(station, 'done');
  await station.land('unsigned');
  assert.equal((await run(station)).state, 'completed');
  repo.write('services/llm.yaml', 'kind: [').commit();
  ops.commit(agent(repo, ['a'], { model: { models: ['new'] } }));
  for (let pass = 0; pass < 2; pass++) {
    await station.reconcile();
    assert.equal((await run(station)).error.code, 'agent_missing');
  }
});

test('a run asks only the models that are left, and follows a change that lands within a step', async (t) => {
  const { repo, station } = await story(t, plain);
  const offered = [];
  script(station, 'done');
  const { model } = station.owner.station.services;
  const { call } = model;
  model.call = (settings, ...rest) => (offered.push(settings.models), call(settings, ...rest));
  invalid(withModels(repo, 'small'));
  await station.land();
  await run(station);
  withModels(repo, 'new').remove('plugins/broken.yaml').commit();
  const { invoker } = station.owner.station;
  const begin = invoker.begin.bind(invoker);
  t.mock.method(invoker, 'begin', async (request, member) => {
    if (request.input.phase === 'started') await station.reconcile();
    return begin(request, member);
  });
  assert.deepEqual([(await run(station)).state, offered], ['completed', [['small'], ['new']]]);
});

const outage = () => Promise.reject(new StationError('service_unavailable', 'it is down'));

test('a run keeps no conversation if any call of it was made under keep_data: false', async (t) => {
  for (const keep_data of [true, false]) {
    const { repo, station } = await story(t, (root) => plain(root).grant('a', { keep_data }));
    script(station, calls(['a_version', {}]), outage, 'done');
    const { id } = await run(station);
    repo.grant('a');
    await station.land();
    assert.equal((await run(station, { resume: id })).of('tool_result').length, keep_data ? 1 : 0);
  }
});

test('a paused run stays so while its allocation is gone', async (t) => {
  const { station } = await story(t, plain);
  await station.ask('allocation_create', { name: 'z' });
  script(station, outage, 'done');
  const { id } = await run(station, { allocation: 'z' });
  await station.ask('allocation_remove', { name: 'z', force: false });
  await assert.rejects(run(station, { resume: id }), { code: 'allocation_unknown' });
  await station.ask('allocation_create', { name: 'z' });
  assert.equal((await run(station, { resume: id })).state, 'completed');
});
