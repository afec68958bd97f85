// Callers in git: what `plan` shows of them, how they are lost, and the tokens of machines.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { undo } from '../../dist/reconciler/health/undo.js';
import { admits } from '../../dist/schemas/callers.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { tools } from '../mcp/tools.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { sshKey } from '../support/signing.js';
import { eventually, story } from '../support/story.js';
import { inRepo } from './remote-server.js';
import { knock, withIdentity } from './team.js';

const IDP = { issuer: 'https://login.example' };
const CALLERS = { users: ['ada'], groups: ['eng', 'ops'] };
const arrange = (repo) => environment(withIdentity(repo.plugin('a'), IDP), ['a'], { callers: CALLERS });
const USERS = { ada: [], bob: ['eng'], cy: ['ops'], dee: ['sales'] };
const admitted = ({ owner }) =>
  Object.keys(USERS)
    .filter((name) => admits(owner.station.environments.get('e'), { name, groups: USERS[name] }))
    .join(' ');

test('plan shows who gains or loses an environment', async (t) => {
  const { repo } = await story(t, arrange);
  const authority = async () => {
    const { stdout } = await inRepo(repo, ['plan', '--base', 'HEAD']);
    repo.git('checkout', '.');
    return stdout
      .split('\n')
      .filter((line) => /^ +(gains|loses|changes) /.test(line))
      .map((line) => line.trim().replace(/ +/g, ' '));
  };
  repo
    .edit('environments/e.yaml', { callers: { groups: ['sales', 'ops', 'eng'] }, calls_per_minute: 60 })
    .grant('a', { state: 'shared', processes: 2 });
  assert.deepEqual(await authority(), [
    'gains plugin a: processes for one caller: 1 → 2',
    'gains plugin a: one state for all callers (state: shared)',
    'gains environment e: calls by everyone in the group sales',
    'loses environment e: calls by the user ada',
    'loses environment e: calls a minute for each caller: none → 60',
  ]);
  withIdentity(repo, { issuer: 'https://other.example' });
  const moved = await authority();
  assert.deepEqual(
    [moved.length, moved[1], moved[4]],
    [
      7,
      'gains environment e: calls by the user ada of https://other.example',
      'loses environment e: calls by the user ada of https://login.example',
    ],
  );
  repo.remove('environments/e.yaml');
  assert.equal((await authority()).filter((line) => line.startsWith('loses environment e: calls by')).length, 3);
  repo.edit('station.yaml', { identity: undefined });
  assert.match((await inRepo(repo, ['validate'])).stderr, /e has callers, but station.yaml names no identity provider/);
});

test('a loss never waits, and a gain always does', async (t) => {
  for (const [change, left, later] of [
    [(repo) => repo.edit('environments/e.yaml', { callers: { groups: ['eng', 'sales'] } }), 'bob', 'bob dee'],
    [(repo) => repo.edit('environments/e.yaml', { callers: null }), '', ''],
    [(repo) => withIdentity(repo, { issuer: 'https://other.example' }), '', 'ada bob cy'],
    [(repo) => withIdentity(repo, IDP, { user_claim: 'email' }), '', 'ada bob cy'],
    [(repo) => withIdentity(repo, IDP, { client_id: 'ours' }), 'ada bob cy', 'ada bob cy'],
    [(repo) => repo.write('station.yaml', '{'), 'ada bob cy', 'ada bob cy'],
  ]) {
    const { repo, station } = await story(t, arrange);
    await station.ask('suspend', { why: null });
    change(repo);
    await station.land();
    assert.equal(admitted(station), left, String(change));
    await station.ask('resume', { why: null });
    await station.reconcile();
    assert.equal(admitted(station), later, String(change));
  }
});

test("an operator's commit behind a held one takes callers away, and the held one gives none", async (t) => {
  const key = sshKey(t);
  const signers = [{ name: 'operator', role: 'operator', key: key.key }];
  const { repo, station } = await story(t, (root) => arrange(root).edit('station.yaml', { signers }));
  repo.edit('environments/e.yaml', { callers: { ...CALLERS, groups: ['eng', 'ops', 'sales'] } }).commit('unsigned');
  repo.edit('environments/e.yaml', { callers: { ...CALLERS, groups: ['eng', 'sales'] } }).commit('drop ops', key.file);
  await station.reconcile();
  assert.equal(admitted(station), 'ada bob');
  repo.edit('station.yaml', { identity: undefined }).commit('drop all', key.file);
  await station.reconcile();
  assert.equal(admitted(station), '');
});

test('a held commit that breaks a file does not keep an operator from taking callers away in it', async (t) => {
  const key = sshKey(t);
  const signers = [{ name: 'operator', role: 'operator', key: key.key }];
  const { repo, station } = await story(t, (root) => arrange(root).edit('station.yaml', { signers }));
  const settings = repo.read('station.yaml');
  repo.write('environments/e.yaml', '{').commit('unsigned');
  environment(repo, ['a'], { callers: { groups: ['eng'] } }).commit('drop ada and ops', key.file);
  await station.reconcile();
  assert.equal(admitted(station), 'bob');
  repo.write('station.yaml', '{').commit('unsigned');
  repo.write('station.yaml', settings).edit('station.yaml', { identity: undefined }).commit('drop all', key.file);
  await station.reconcile();
  assert.equal(admitted(station), '');
});

test('a health rollback takes back the callers that its proposal added, and brings back none that it removed', async (t) => {
  const { repo, station } = await story(t, arrange);
  repo
    .manifest('a', '2', { health: { command: 'a.version' } })
    .edit('environments/e.yaml', { callers: { groups: ['eng', 'sales'] } });
  await station.land();
  assert.equal(admitted(station), 'bob dee');
  assert.ok(await undo(station.owner.station, station.owner.ledger, 'a', 0, 'it is ill'));
  assert.equal(admitted(station), 'bob');
});

test('a token can expire, which ends its calls, and git hears of it without its secret', async (t) => {
  const { repo, daemon } = await served(t, tools);
  const lasting = await tokenFor(daemon, 'lasting', '--expires', '90d', '--reason', 'for CI');
  const brief = await tokenFor(daemon, 'brief', '--expires', '3s');
  const secretOf = ({ headers }) => headers.Authorization.split(' ')[1];
  (await overHttp(t, brief)).call('a_echo', { decision: 'wait' }).catch(() => {});
  await eventually(async () => (await daemon.run('log', '--state', 'cancelled')).entries.length === 1);
  assert.match((await knock(daemon, secretOf(brief))).text, /^the token expired at/);
  assert.equal((await knock(daemon, secretOf(lasting))).status, 200);
  assert.equal((await daemon.run('mcp-token', 'create', 'late', 'e', '--expires', '2020-01-01')).error.code, 'usage');

  assert.equal((await daemon.run('mcp-token', 'create', 'lasting', 'e')).error.code, 'token_exists');
  assert.equal((await knock(daemon, secretOf(await tokenFor(daemon, 'brief')))).status, 200);
  await daemon.run('mcp-token', 'revoke', 'brief');
  const history = () => repo.git('log', '-p', 'status/edge');
  await eventually(() => history().includes('revoked the token brief'));
  assert.match(history(), /made the token lasting \(for e, until 20\S+\): for CI/);
  assert.ok(![lasting, brief].some((config) => history().includes(secretOf(config))) && !history().includes('late ('));
});
