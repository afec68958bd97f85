// What station.yaml lets each user do on the web page, and how that changes.
import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { homeAt } from '../../dist/host/home/home.js';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { sshKey } from '../support/signing.js';
import { scratch } from '../support/story.js';
import { provider } from '../team/provider.js';
import { withIdentity } from '../team/team.js';
import { folderWith, ROLES, teamStation } from './setup.js';

const NEEDS = {
  view: 'overview activity plugins plugin usage history commits copies copy fleet',
  approve: 'decide',
  operate: 'revoke restore suspend resume cancel retry undo apply_copy drop_copy draw_view check_view act_in_view',
};
const rolesOf = async (session) => (await session('pulse')).roles ?? 'signed out';

test('each request needs its role', async (t) => {
  const { signIn, anonymous } = await teamStation(t);
  const has = { caller: [], viewer: ['view'], approver: ['view', 'approve'], operator: ['view', 'operate'] };
  for (const [user, roles] of Object.entries(has)) {
    const session = await signIn(user);
    assert.deepEqual(await rolesOf(session), roles);
    for (const [role, names] of Object.entries(NEEDS))
      for (const name of names.split(' '))
        assert.equal((await session(name)) === 'role_missing', !roles.includes(role), `${user} ${name}`);
  }
  for (const name of `${Object.values(NEEDS).join(' ')} pulse calls call waiting_call`.split(' '))
    assert.equal(await anonymous(name), 'session_missing', name);
});

test("a caller sees their own calls, and nothing of anyone else's or of the environment's config", async (t) => {
  const { signIn, use, waiting } = await teamStation(t);
  const [caller, viewer] = [await signIn('caller'), await signIn('viewer')];
  const own = await use('user:caller', 'a.version');
  const ownWait = await waiting('user:caller');
  const { versions } = await caller('pulse');
  const others = [];
  for (const other of ['user:viewer', 'token:caller', 'user:user:caller', 'library:user:caller'])
    others.push(await use(other, 'a.version'));
  const otherWait = await waiting('user:viewer');

  assert.deepEqual(
    (await caller('calls')).rows.map(({ id }) => id),
    [own.invocation],
  );
  assert.deepEqual((await caller('calls', { caller: 'user:viewer' })).rows, []);
  const pulse = await caller('pulse');
  assert.deepEqual([pulse.waiting, pulse.versions], [[ownWait.id], versions]);
  assert.equal(await caller('waiting_call', { id: otherWait.id }), null);
  assert.equal((await viewer('waiting_call', { id: ownWait.id })).caller, 'user:caller');

  const [gate] = (await viewer('call', { id: own.invocation })).steps;
  assert.deepEqual(
    (await caller('call', { id: own.invocation })).steps.map(({ outcome, invocation }) => [outcome, invocation]),
    [['allow', undefined]],
  );
  for (const id of [gate.invocation, ...others.map(({ invocation }) => invocation)]) {
    assert.equal(await caller('call', { id }), 'invocation_unknown');
    assert.equal((await viewer('call', { id })).id, id);
  }
});

test('a caller sees which files their call changed, and not what those held', async (t) => {
  const { signIn, use } = await teamStation(t);
  const folder = folderWith(t, { 'pay.txt': 'confidential' });
  const { invocation: id } = await use('user:caller', 'a.do', { effects: [['write', 'pay.txt', '']] }, { folder });
  const seenBy = async (user) => JSON.stringify((await (await signIn(user))('call', { id })).changes);
  assert.match(await seenBy('viewer'), /confidential/);
  assert.match(await seenBy('caller'), /pay.txt/);
  assert.doesNotMatch(await seenBy('caller'), /confidential/);
});

test('nobody approves their own call unless git says that they may, and each decision names who made it', async (t) => {
  const { repo, station, land, signIn, waiting } = await teamStation(t);
  const approver = await signIn('approver');
  const decide = (decision, { id }) => approver('decide', { decision, id, why: 'looked at it' });
  const [theirs, own, unwanted] = [
    await waiting('user:caller'),
    await waiting('user:approver'),
    await waiting('user:approver'),
  ];
  assert.equal(await decide('approve', own), 'role_missing');
  await decide('approve', theirs);
  const { steps } = await approver('call', { id: (await theirs.outcome).invocation });
  assert.deepEqual(
    steps.map(({ outcome }) => outcome),
    ['wait', 'approved', 'already approved'],
  );
  await decide('deny', unwanted);
  assert.equal((await unwanted.outcome).error.message, 'user:approver denied the call: looked at it');

  repo.edit('station.yaml', { ui: { ...ROLES, approve_own: { users: ['approver', 'viewer'] } } });
  await land();
  assert.equal(
    await (
      await signIn('viewer')
    )('decide', { decision: 'approve', id: own.id, why: null }),
    'role_missing',
  );
  await decide('approve', own);
  assert.equal((await own.outcome).output, '1');
  await land();
  assert.match(
    repo.git('log', '--format=%B', `status/${station.name}`),
    /user:approver ran approve \S+ \(a.version in e, by user:caller, call [\da-f-]{36}\): looked at it/,
  );
});

test('a role is lost at once in an invalid commit or a suspension, is gained only when its commit applies, and survives a restart', async (t) => {
  const world = await teamStation(t);
  const { repo, station, land, ask, signIn } = world;
  const [viewer, operator, caller] = [await signIn('viewer'), await signIn('operator'), await signIn('caller')];
  const all = () => Promise.all([viewer, operator, caller].map(rolesOf));
  repo.edit('station.yaml', { ui: { ...ROLES, view: { users: ['caller'] } } }).write('grants/broken.yaml', 'kind: [');
  assert.equal((await land()).state, 'stalled');
  assert.deepEqual(await all(), [[], ['view', 'operate'], []]);

  const written = repo.read('station.yaml');
  repo.remove('grants/broken.yaml').write('station.yaml', 'kind: [');
  await land();
  assert.deepEqual(await all(), [[], ['view', 'operate'], []]);

  await ask('suspend', { why: null });
  repo.write('station.yaml', written).edit('station.yaml', { ui: { view: { users: ['caller'] } } });
  await land();
  assert.deepEqual(await all(), [[], [], []]);
  assert.match(station.statusFile('README.md'), /roles of the web page waits/);
  await ask('resume', { why: null });
  assert.deepEqual((await ask('reconcile')).ui, { roles: { view: { users: ['caller'], groups: [] } }, waiting: false });
  assert.match(station.statusFile('README.md'), /The role view on the web page: `the user caller`\.\n\n/);
  assert.deepEqual(await all(), [[], [], ['view']]);

  world.daemon.child.kill();
  await world.daemon.done;
  repo.write('station.yaml', 'kind: [').commit();
  await serve(t, station, { poll_ms: 0, words: ['--listen', new URL(world.daemon.address).port] });
  assert.equal(await rolesOf(caller), 'signed out');
  assert.deepEqual(await rolesOf(await signIn('caller')), ['view']);
});

test('a restored station has the roles and calls of its backup, no session, and loses a role that git has since removed', async (t) => {
  const { repo, station, daemon, signIn, use } = await teamStation(t);
  const [before, { invocation }] = [await signIn('viewer'), await use('user:caller', 'a.version')];
  const [backup, home] = ['backup', 'restored'].map((name) => join(scratch(t), name));
  await daemon.run('backup', backup);
  daemon.child.kill();
  await daemon.done;
  repo.edit('station.yaml', { ui: { operate: ROLES.operate } }).commit();
  renameSync(repo.directory, `${repo.directory}.away`);

  assert.equal((await cli(['backup', '--restore', backup], { home })).code, 0);
  station.home = homeAt(home);
  const restored = await serve(t, station, { poll_ms: 0, words: ['--listen', new URL(daemon.address).port] });
  const [viewer, caller] = [await signIn('viewer'), await signIn('caller')];
  assert.deepEqual([await rolesOf(before), await rolesOf(viewer)], ['signed out', ['view']]);
  assert.equal((await caller('calls')).rows[0].id, invocation);

  renameSync(`${repo.directory}.away`, repo.directory);
  await restored.run('reconcile');
  assert.deepEqual(await rolesOf(viewer), []);
});

test("behind a held commit, an operator's commit takes a role away, and neither gives one", async (t) => {
  const { key, file } = sshKey(t);
  const { repo, land, ask, signIn } = await teamStation(t, (root) =>
    root.edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key }] }),
  );
  const sessions = [await signIn('viewer'), await signIn('operator'), await signIn('caller')];
  const all = () => Promise.all(sessions.map(rolesOf));
  repo.edit('station.yaml', { ui: { operate: { users: ['operator', 'caller'] }, view: ROLES.view } });
  await land('unsigned');
  assert.deepEqual(await all(), [['view'], ['view', 'operate'], []]);
  repo.edit('station.yaml', { ui: { operate: { users: ['caller'] }, view: ROLES.view } });
  await land('signed', file);
  await ask('reconcile');
  assert.deepEqual(await all(), [['view'], [], []]);
});

test("under another provider, sessions end, and the same name has none of the earlier person's calls", async (t) => {
  const { repo, land, signIn, use } = await teamStation(t);
  const before = await signIn('caller');
  const old = await use('user:caller', 'a.version');
  assert.equal((await before('calls')).rows.length, 1);
  withIdentity(repo, await provider(t));
  await land();
  assert.equal(await rolesOf(before), 'signed out');
  const [after, fresh] = [await signIn('caller'), await use('user:caller', 'a.version')];
  assert.deepEqual(
    (await after('calls', { since: new Date(0).toISOString() })).rows.map(({ id }) => id),
    [fresh.invocation],
  );
  assert.equal(await after('call', { id: old.invocation }), 'invocation_unknown');
});

test('a session on the page outlasts a change of the audience, even in a suspension', async (t) => {
  const { repo, land, ask, signIn } = await teamStation(t);
  const { identity } = parse(repo.read('station.yaml'));
  const audience = (name) => (repo.edit('station.yaml', { identity: { ...identity, audience: name } }), land());
  await audience('one');
  const operator = await signIn('operator');
  await ask('suspend', { why: null });
  await audience('two');
  assert.deepEqual(await rolesOf(operator), ['view', 'operate']);
});

test('station plan shows who gains and loses a role, and what becomes of a view', async (t) => {
  const { repo } = await teamStation(t);
  repo.edit('station.yaml', {
    ui: { approve: ROLES.approve, operate: { groups: ['everyone'] }, approve_own: { users: ['approver'] } },
  });
  repo.edit('plugins/board.yaml', { view: { command: 'board.view', actions: ['board.do', 'board.echo'] } });
  const { json } = await cli(['plan', repo.directory, '--base', 'HEAD', '--json']);
  assert.deepEqual(
    json.authority.map(({ effect, text }) => `${effect} ${text}`),
    [
      'gains approval of their own calls by the user approver',
      'gains operator actions on the web page by everyone in the group everyone',
      'loses viewing of the web page, with every call, by the user viewer',
      'loses operator actions on the web page by the user operator',
    ],
  );
  assert.match((await cli(['plan', repo.directory, '--base', 'HEAD'])).stdout, /view\.actions.*board\.do/);
});
