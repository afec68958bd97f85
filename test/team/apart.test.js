// One caller's state, secrets and load are not another's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { perform } from '../../dist/host/owner/operations/operations.js';
import { isNamed } from '../../dist/schemas/callers.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { Semaphore } from '../../dist/schemas/semaphore.js';
import { Shares } from '../../dist/schemas/shares.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { tools } from '../mcp/tools.js';
import { RUN, serving, testServer } from '../servers/runtime-server.js';
import { served } from '../support/daemon.js';
import { environment, toolAnswer } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { eventually, story } from '../support/story.js';
import { Browser } from './provider.js';
import { remotePlugin, remoteServer, valueOf } from './remote-server.js';
import { linkIn } from './team.js';

const COUNT = `const file = process.env.STATE + '/n';
  const n = 1 + (fs.existsSync(file) ? Number(fs.readFileSync(file)) : 0);
  fs.writeFileSync(file, String(n)); return n`;
const HANG = 'await new Promise(() => {})';
const STATELESS = { run: { ...RUN, env: {} }, capabilities: [] };
const BY = { why: null };
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

/** Runs code in the server `s`, as `VIA:NAME`. */
async function runAs({ owner }, caller, code, signal = new AbortController().signal) {
  const [via, name] = caller.split(':');
  const request = { command: 's.run', input: { code }, allocation: 'default' };
  const { output, error } = await perform(owner, 'invoke', request, { asker: { via, name }, signal, emit() {} });
  return error?.code ?? valueOf(output);
}

test('each caller has their own state and process, unless the grant shares the state, and that ends at once', async (t) => {
  const { repo, station } = await serving(t);
  const counts = async (...callers) => {
    const found = [];
    for (const caller of callers) found.push(await runAs(station, caller, COUNT));
    return found;
  };
  assert.deepEqual(
    await counts('cli:root', 'mcp:root', 'library:billing', 'token:a', 'user:a', 'token:a'),
    [1, 2, 3, 1, 1, 2],
  );
  await runAs(station, 'token:a', 'kept.mine = 1');
  assert.deepEqual(
    await Promise.all(['token:a', 'token:b'].map((caller) => runAs(station, caller, 'return kept.mine'))),
    [1, null],
  );

  repo.grant('s', { state: 'shared' });
  await station.land();
  assert.deepEqual(await counts('token:a', 'user:a', 'cli:root'), [4, 5, 6]);
  const hanging = runAs(station, 'token:a', HANG);
  await eventually(() => station.owner.station.leases.all().length === 1);
  await station.ask('suspend', BY);
  repo.grant('s');
  assert.match((await station.land()).changes[0].summary, /^s may no longer share its state between callers/);
  assert.deepEqual([await hanging, await counts('token:a')], ['capability_denied', [3]]);

  const listed = async () => (await station.ask('state_list')).map(({ caller, files }) => `${caller} ${files}`);
  assert.deepEqual(await listed(), ['local 1', 'token:a 1', 'user:a 1']);
  await assert.rejects(station.ask('state_clear', { caller: 'a' }), /names both a token and a user/);
  await station.ask('state_clear', { plugin: 's', caller: 'token:a' });
  assert.deepEqual(
    [await listed(), await counts('token:a', 'user:a')],
    [
      ['local 1', 'user:a 1'],
      [1, 2],
    ],
  );
});

test('an upgrade keeps the state, and another package under the same id gets none', async (t) => {
  const { repo, station, run } = await serving(t, (root) =>
    testServer(root, '1', { package: 'npm:@a/notes@1.0.0' }).grant('s'),
  );
  const after = async (version, fields) => {
    testServer(repo, version, fields);
    assert.equal((await station.land()).of('s').version, version);
    return run(COUNT);
  };
  assert.equal(await run(COUNT), 1);
  assert.equal(await after('2', { package: 'npm:@a/notes@2.0.0' }), 2);
  assert.equal(await after('3', { package: 'npm:@b/notes@2.0.0' }), 1);
  assert.equal(await after('4', { package: 'npm:@a/notes@3.0.0' }), 3);

  // Without a package, only a removal tells another server from an upgrade.
  assert.deepEqual([await after('5'), await after('6')], [1, 2]);
  const remove = () => (repo.remove('plugins/s.yaml'), station.land());
  await remove();
  repo.revert();
  await station.reconcile();
  assert.equal(await run(COUNT), 3);
  await remove();
  assert.equal(await after('7'), 1);
});

test("a local server gets each caller's own secret, and a smoke test gets nobody's", async (t) => {
  const secrets = { KEY: { per_caller: true } };
  const smoke = {
    command: 's.run',
    input: { code: "if (process.env.KEY !== 'stationmaster-placeholder') throw new Error()" },
  };
  const arrange = (root) => environment(testServer(root, '1', { smoke }).grant('s', { secrets }), ['s']);
  const { repo, daemon } = await served(t, arrange);
  const callers = [];
  for (const name of ['one', 'two']) {
    const config = await tokenFor(daemon, name);
    const { call, text } = await overHttp(t, config);
    const give = (link, KEY) => new Browser('', { token: config.headers.Authorization, KEY }).open(linkIn(link));
    await give(await text('s_run'), `the-key-of-${name}`);
    callers.push({
      call,
      give,
      end: () => text('s_run', { code: 'return process.env.KEY.slice(-3) + process.env.KEY' }),
    });
  }
  const ends = () => Promise.all(callers.map(({ end }) => end()));
  assert.deepEqual(await ends(), ['"one[secret]"', '"two[secret]"']);
  const { content } = await callers[0].call('s_run', { code: 'throw new Error()' });
  await callers[0].give(content.at(-1).text, 'another-key-new');
  await daemon.passed(testServer(repo, '2', { smoke }).commit());
  assert.deepEqual(await ends(), ['"new[secret]"', '"two[secret]"']);
  await daemon.passed(testServer(repo, '3', { package: 'npm:other@1.0.0' }).commit());
  assert.match((await ends())[0], /^error\[sign_in_required\]/);
});

test("while one caller has 100 calls hanging, another's call completes", async (t) => {
  const remote = await remoteServer(t);
  const { daemon } = await served(t, (repo) => {
    tools(repo);
    const limits = { timeout_ms: 600_000, fuel: 1e15, host_calls: 1e6 };
    remotePlugin(testServer(repo).grant('s', { limits }).grant('a', { limits }), remote.url, { limits });
    repo.edit('environments/e.yaml', { plugins: ['a', 'w', 's', 'r'] });
  });
  const other = await overHttp(t, await tokenFor(daemon, 'other'));
  for (const [index, [hang, input, quick]] of [
    ['s_run', { code: HANG }, 's_run'],
    ['r_hang', {}, 'r_echo'],
    ['a_spin', {}, 'a_echo'],
  ].entries()) {
    const greedy = await overHttp(t, await tokenFor(daemon, `greedy-${index}`));
    let ended = 0;
    const hanging = times(100, () =>
      greedy
        .call(hang, input, { timeout: 600_000 })
        .catch(() => {})
        .then(() => ended++),
    );
    await eventually(async () => (await daemon.metric('invocations_in_flight')) === 100);
    assert.equal((await other.call(quick, { code: '' })).isError, undefined);
    assert.equal(ended, 0);
    await daemon.run('mcp-token', 'revoke', `greedy-${index}`);
    await greedy.client.close();
    await Promise.all(hanging);
    await eventually(async () => (await daemon.metric('invocations_in_flight')) === 0);
  }
});

test('a free place goes to the caller who holds the fewest, and only a reserved one to a caller who holds none', async () => {
  const order = async (reserved) => {
    const [places, started, ends] = [new Semaphore(2, reserved), [], []];
    for (const caller of 'aaaabbc')
      places.run(() => new Promise((end) => (started.push(caller), ends.push(end))), undefined, { caller });
    await turn();
    started.push('|');
    for (const end of ends) await (end(), turn());
    return started.join('');
  };
  assert.deepEqual(
    [await order(0), await order(1), await order(LIMITS.reserved_places)],
    ['aa|bcaba', 'aab|caba', 'aabc|aba'],
  );
});

test('a caller who has filled a queue shuts nobody out, and the queue stays bounded', () => {
  const shares = new Shares();
  const fill = (caller) => times(100, () => shares.take(caller, 64)).filter(Boolean);
  const [first, second] = [fill('a'), fill('b')];
  assert.deepEqual([first.length, second.length], [64, 2]);
  times(100, fill);
  assert.equal(shares.total, 192);
  for (const release of first) release();
  assert.equal(fill('a').length, 2);
});

test('calls to one process take turns, and a grant can allow several', async (t) => {
  const { repo, station, run } = await serving(t, (root) => testServer(root, '1', STATELESS).grant('s'));
  const slow =
    'if (kept.busy) throw new Error(); kept.busy = 1; await new Promise((end) => setTimeout(end, 50)); kept.busy = 0; return kept.life';
  const lives = async () => new Set(await Promise.all(times(6, () => run(slow))));
  assert.equal((await lives()).size, 1);
  repo.grant('s', { processes: 3 });
  await station.land();
  assert.deepEqual(
    [...(await lives())].map((life) => typeof life),
    ['number', 'number', 'number'],
  );
  await station.ask('suspend', BY);
  repo.grant('s', { processes: 2 });
  await station.land();
  assert.equal((await lives()).size, 2);
});

test('memory bounds how many servers stay, and one caller cannot fill it for the others', async (t) => {
  const { station, processes } = await serving(t, (root) =>
    testServer(root, '1', STATELESS).grant('s', { processes: 8 }),
  );
  const life = (caller) => runAs(station, `token:${caller}`, 'return kept.life');
  const lives = await Promise.all(times(20, life));
  assert.deepEqual([await Promise.all(times(20, life)), processes().length], [lives, 20]);

  // There is room for two servers that are starting, and a third for a caller who has none busy.
  const machine = station.owner.station.ports.servers.machineBytes();
  withLimits(t, { starting_server_bytes: machine / 10, resident_memory_share: 0.2, reserved_memory_share: 0.3 });
  await station.owner.station.serverPool.endIdle('s');
  t.mock.method(station.owner.station.ports.servers, 'machineBytes', () => machine);
  const { ServerProcess } = await import('../../dist/station/invoke/server-process.js');
  t.mock.method(ServerProcess.prototype, 'memoryBytes', () => Math.floor(machine / 10));
  const stop = new AbortController();
  const hanging = times(6, () => runAs(station, 'token:greedy', HANG, stop.signal));
  await eventually(() => processes().length === 2);
  assert.equal(typeof (await life('other')), 'number');
  assert.equal(processes().length, 3);
  stop.abort();
  await Promise.all(hanging);
  await life('third');
  await life('fourth');
  await eventually(() => processes().length === 2);
});

test("an environment's rate holds for each caller, is lowered at once, and records the first refusal of a flood", async (t) => {
  const { repo, station } = await story(t, (root) => environment(root.plugin('a'), ['a'], { calls_per_minute: 3 }));
  const calls = (caller, count) => Promise.all(times(count, () => toolAnswer(station, 'a.version', {}, { caller })));
  assert.deepEqual(
    [await calls('user:a', 5), await calls('user:b', 1)],
    [['1', '1', '1', 'rate_limited', 'rate_limited'], ['1']],
  );
  assert.equal(station.owner.station.records.latest(99, 'a').filter(({ state }) => state === 'blocked').length, 1);
  await station.ask('suspend', BY);
  repo.edit('environments/e.yaml', { calls_per_minute: 1 });
  await station.land();
  repo.edit('environments/e.yaml', { calls_per_minute: undefined });
  await station.land();
  assert.deepEqual(await calls('user:b', 1), ['rate_limited']);
  const later = performance.now() + 60_000;
  t.mock.method(performance, 'now', () => later);
  assert.deepEqual(await calls('user:a', 2), ['1', 'rate_limited']);
});

test("`local` names the home's own user, and no token or user of that name", () => {
  const named = (given) =>
    ['local', 'token:local', 'user:local'].filter((caller) => isNamed({ caller, realm: '' }, given));
  assert.deepEqual(['local', 'token:local', 'user:local'].map(named), [['local'], ['token:local'], ['user:local']]);
});

test("logout refuses a name under which it would delete both a token's and a user's credentials", async (t) => {
  const { station } = await story(t, (repo) => testServer(repo).grant('s', { secrets: { KEY: { per_caller: true } } }));
  const { credentials, registry } = station.owner.station;
  for (const caller of ['token:sam', 'user:sam'])
    credentials.saveSecrets(registry.serving('s'), { caller, realm: '' }, new Map([['KEY', 'made-up']]));
  const logout = async (caller) => (await station.ask('logout', { caller })).map((login) => login.caller);
  await assert.rejects(logout('sam'), /names both a token and a user/);
  assert.deepEqual([await logout('token:sam'), await logout('sam')], [['token:sam'], ['user:sam']]);
});
