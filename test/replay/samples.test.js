// Which calls are kept as samples, and when they go.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Collector } from '../../dist/host/serve/daemon/collector.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { isWanted, surplus } from '../../dist/station/samples/selection.js';
import { RUN, testServer } from '../servers/runtime-server.js';
import { withLimits } from '../support/limits.js';
import { story } from '../support/story.js';
import { CAPABILITIES, release, replaying, script } from './setup.js';

const onDisk = ({ home: { database } }, text) =>
  [database, `${database}-wal`].some((file) => existsSync(file) && readFileSync(file).includes(text));

test('no sample is kept without a contract that uses it, or under a grant that keeps no inputs', async (t) => {
  const { station: plain } = await story(t);
  await plain.call('a.version');
  assert.deepEqual(plain.owner.station.samples.of('a'), []);

  for (const keep_data of [true, false]) {
    const answer = randomUUID();
    const { station, samples } = await script(
      t,
      `return host.call('api', { path: '/v1/a' }).status;`,
      { keep_data },
      answer,
    );
    assert.equal(await station.answer('a.run'), 200);
    assert.deepEqual([samples.of('a').length, onDisk(station, answer)], [Number(keep_data), keep_data]);
  }
});

test("samples and findings go with their calls' data", async (t) => {
  const answer = randomUUID();
  const body = `const { body } = host.call('api', { path: '/v1/a' });`;
  const { repo, station, samples, judged } = await script(t, `${body} return 1;`, {}, answer);
  const { id } = await station.call('a.run');
  release(repo, '2', `${body} return body;`).edit('station.yaml', { retention: { data_days: 30 } });
  await judged();
  const afterCollection = async (days) => {
    const at = new Date(Date.now() - days * 86_400_000).toISOString();
    station.owner.station.store.run('UPDATE invocations SET started_at = ?, ended_at = ? WHERE id = ?', at, at, id);
    await new Collector(station.owner, () => {}).collectIfDue();
    return [samples.of('a').length, samples.findings('a').length, onDisk(station, answer)];
  };
  assert.deepEqual(await afterCollection(29), [1, 1, true]);
  assert.deepEqual(await afterCollection(31), [0, 0, false]);
});

test("a server's sample holds its state, and goes when that state is cleared", async (t) => {
  const { repo, station, samples, judged, inGit } = await replaying(t, (config) => testServer(config).grant('s'));
  const file = `process.env.STATE + '/kept'`;
  await station.call('s.run', { code: `return fs.readdirSync(process.argv[2])` });
  await station.call('s.run', { code: `fs.writeFileSync(${file}, 'one')` });
  await station.call('s.run', { code: `return fs.readFileSync(${file}, 'utf8')` });
  testServer(repo, '2');
  assert.equal((await judged()).version, '2');
  assert.match(inGit(), /3 of 3 calls replayed in full/);
  await station.ask('state_clear', { plugin: 's' });
  assert.equal(samples.of('s').length, 2);
});

test('the samples of the calls in an allocation go when it is removed by force', async (t) => {
  const { station, samples } = await script(t, 'return 1;');
  for (const name of ['ended', 'discarded']) {
    await station.ask('allocation_create', { name });
    await station.call('a.run', { name }, { allocation: name });
  }
  await station.ask('allocation_remove', { name: 'ended', force: false });
  const [discarded, ended] = samples.of('a');
  await station.ask('allocation_remove', { name: 'discarded', force: true });
  assert.deepEqual([samples.of('a'), samples.get(discarded.invocation)], [[ended], undefined]);
});

test('what a server does just after its answer is seen', async (t) => {
  withLimits(t, { replay_settle_ms: 500, replay_linger_ms: 0 });
  const late = `handlers['tools/call'] = () => {
    setTimeout(() => fetch('https://late.invalid/').catch(() => {}), 30);
    return { result: { content: text(null) } };
  }`;
  const { repo, station, judged } = await replaying(t, (config) => testServer(config).grant('s'));
  await station.call('s.run', { code: '' });
  testServer(repo, '2', { run: { ...RUN, env: { SETUP: late } } });
  assert.deepEqual(
    (await judged()).findings.map(({ name }) => name),
    ['late.invalid'],
  );
});

test("a sample names only so many of a workspace's files", async (t) => {
  withLimits(t, { sample_surroundings: 2, sample_names: 4 });
  const { station, samples } = await replaying(t, (repo) =>
    testServer(repo).grant('s', { capabilities: CAPABILITIES.slice(0, 2) }),
  );
  const files = station.owner.station.allocations.open('default');
  for (const name of 'abcde') files.write(name, Buffer.from(name));
  const sampleOf = async (code) => samples.get((await station.call('s.run', { code })).id);
  assert.equal((await sampleOf('')).files.length, 2);
  assert.equal(
    await sampleOf(`for (const name of 'abcde') fs.readFileSync(process.argv[2] + '/' + name)`),
    'too_large',
  );
});

const sample = (fields, age_ms = 0) => ({
  command: 'a',
  shape: 'usual',
  input_hash: randomUUID(),
  failed: 0,
  size: 1,
  taken_at: new Date(Date.now() - age_ms).toISOString(),
  ...fields,
});
const many = (length, fields) => Array.from({ length }, (_, at) => sample(fields(at)));

test('each bound on samples drops the oldest of the commonest kind, and keeps a rare one', () => {
  const bounds = [
    [LIMITS.samples_of_input, () => ({ input_hash: 'same' })],
    [LIMITS.samples_of_shape, () => ({})],
    [LIMITS.samples_of_command, (at) => ({ shape: at % 7 })],
    [LIMITS.samples_of_plugin, (at) => ({ command: at % 60 })],
    [4, () => ({ size: LIMITS.samples_bytes / 4 })],
  ];
  for (const [most, fields] of bounds) {
    assert.deepEqual(surplus(many(most, fields)), []);
    const samples = many(most + 1, fields);
    assert.deepEqual(surplus(samples), [samples.at(-1)]);
    const rare = sample({ command: 'rare' });
    assert.ok(!surplus([...samples, rare]).includes(rare));
  }
});

test('once a command has enough samples, a new one is taken only now and then, and sooner for a new shape', () => {
  const kept = (age_ms) => Array.from({ length: LIMITS.samples_of_command }, () => sample({}, age_ms));
  const wanted = (age_ms) => ['usual', 'new'].map((shape) => isWanted(sample({ shape }), kept(age_ms)));
  assert.equal(isWanted(sample({}), [sample({})]), true);
  assert.deepEqual(wanted(-LIMITS.sample_new_shape_ms / 2), [false, false]);
  assert.deepEqual(wanted(LIMITS.sample_new_shape_ms), [false, true]);
  assert.deepEqual(wanted(LIMITS.sample_refresh_ms), [true, true]);
});
