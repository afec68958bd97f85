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

test("the log finds a user's actions by their e-mail address in any case", async (t) => {
  const { station } = await story(t, () => {});
  await perform(station.owner, 'suspend', { why: null }, contextOf({ via: 'user', name: 'ada@example.com' }));
  const actionsBy = async (caller) => (await run(station, 'log', '--caller', caller)).entries.map(({ lever }) => lever);
  assert.deepEqual(
    [await actionsBy('user:Ada@example.com'), await actionsBy('user:Bob@example.com')],
    [['suspend'], []],
  );
});

test('only an e-mail address names its user in any case', () => {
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
