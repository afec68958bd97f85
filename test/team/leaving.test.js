// Deleting what the station holds for a caller, by the steps of the guide.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { contextOf } from '../../dist/host/owner/context.js';
import { perform } from '../../dist/host/owner/operations/operations.js';
import { holderOf, isNamed } from '../../dist/schemas/callers.js';
import { overHttp, run, tokenFor } from '../mcp/client.js';
import { testServer } from '../servers/runtime-server.js';
import { cli } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { scratch, story } from '../support/story.js';
import { provider } from './provider.js';
import { withIdentity } from './team.js';

test("a user's state and files can be found and deleted, and the others keep theirs", async (t) => {
  const idp = await provider(t);
  const { repo, station, daemon } = await served(t, (root) => {
    testServer(withIdentity(root, idp, { user_claim: 'email' })).grant('s');
    environment(root, ['s'], { callers: { users: ['Ada@example.com', 'bob@example.com'] } });
  });
  const url = `${daemon.address}/mcp/e`;
  const configOf = async (email) => ({
    url,
    headers: { Authorization: `Bearer ${await idp.sign({ aud: url, email })}` },
  });
  const texts = [];
  for (const config of [
    await configOf('Ada@example.com'),
    await configOf('bob@example.com'),
    await tokenFor(daemon, 'bot'),
  ]) {
    const text = randomUUID();
    texts.push(text);
    const code = `for (const folder of [process.env.STATE, process.argv[2]]) fs.writeFileSync(folder + '/note', '${text}'.repeat(200))`;
    await (await overHttp(t, config)).call('s_run', { code });
  }
  const home = station.home.directory;
  const callersIn = async (where) =>
    (await cli(['allocation', 'list', '--json'], { home: where })).json.allocations
      .map(({ caller }) => String(caller))
      .sort();
  assert.deepEqual(await callersIn(home), ['null', 'token:bot', 'user:ada@example.com', 'user:bob@example.com']);

  const callsBy = async (caller) => (await daemon.run('log', '--caller', caller)).entries.map((entry) => entry.caller);
  assert.deepEqual(await callsBy('user:Ada@example.com'), ['user:ada@example.com']);
  assert.deepEqual([await callsBy('token:bot'), await callsBy('token:Bot')], [['token:bot'], []]);

  await daemon.passed(repo.edit('environments/e.yaml', { callers: { users: ['bob@example.com'] } }).commit());
  const { cleared } = await daemon.run('state', 'clear', '--caller', 'user:Ada@example.com');
  assert.deepEqual(
    cleared.map(({ caller }) => caller),
    ['user:ada@example.com'],
  );
  assert.match((await cli(['log'], { home })).stdout, / ran state clear for one caller\n/);
  const [, name] = /^(\S+) .* user:ada@example.com /m.exec((await cli(['allocation', 'list'], { home })).stdout);
  assert.equal((await daemon.run('allocation', 'remove', name, '--force')).removed, true);
  await daemon.run('gc', '--keep-days', '0');
  const stored = readFileSync(station.home.database);
  assert.deepEqual(
    texts.map((text) => stored.includes(text)),
    [false, true, true],
  );

  const [backup, restored] = ['backup', 'home'].map((part) => join(scratch(t), part));
  await daemon.run('backup', backup);
  await cli(['backup', '--restore', backup], { home: restored });
  assert.deepEqual(await callersIn(restored), ['null', 'token:bot', 'user:bob@example.com']);
});

test('a private allocation without a caller gets one when that caller connects again', async (t) => {
  const { owner } = (await story(t, (root) => environment(root, []))).station;
  const connect = async (name) => {
    const request = { name: 'mcp-older', environment: 'e' };
    await perform(owner, 'allocation_connect', request, contextOf({ via: 'token', name }));
    return owner.station.allocations.get('mcp-older').caller;
  };
  assert.equal((await owner.station.allocations.create('mcp-older')).caller, null);
  assert.deepEqual([await connect('bot'), await connect('other')], ['token:bot', 'token:bot']);
});

for (const [user_claim, recorded, other] of [
  ['email', 'ada@example.com', 'bob@example.com'],
  ['sub', 'Ada@example.com', 'ada@example.com'],
])
  test(`with the claim ${user_claim}, the log and the export take Ada@example.com for ${recorded} alone`, async (t) => {
    const { station } = await story(t, (root) => {
      withIdentity(root, { issuer: 'https://id.invalid' }, { user_claim }).plugin('p');
      environment(root, ['p']).edit('station.yaml', { ui: { operate: { users: [recorded] } } });
    });
    for (const name of [recorded, other]) {
      const context = contextOf({ via: 'user', name });
      for (const action of ['suspend', 'resume']) await perform(station.owner, action, { why: null }, context);
      await perform(station.owner, 'invoke', { command: 'p.version', input: {}, allocation: 'default' }, context);
    }
    const user = `user:${recorded}`;
    for (const given of ['user:Ada@example.com', 'Ada@example.com']) {
      const { entries } = await run(station, 'log', '--caller', given);
      assert.deepEqual(
        entries.map(({ by, caller }) => by ?? caller),
        [user, user, user],
      );
      const { stdout } = await cli(['audit', '--export', '--caller', given], { home: station.home.directory });
      assert.equal(JSON.parse(stdout).caller, user);
    }
  });

test('only an e-mail address names its user with other capitals', () => {
  const userBy = (user_claim) => holderOf('user:ada', { issuer: 'https://id.invalid', user_claim });
  assert.deepEqual(
    ['user:ada', 'ada', 'user:Ada', 'token:ada'].map((given) => [
      isNamed(userBy('email'), given),
      isNamed(userBy('sub'), given),
    ]),
    [
      [true, true],
      [true, true],
      [true, false],
      [false, false],
    ],
  );
});
