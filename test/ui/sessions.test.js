// Who gets into the web page.
import assert from 'node:assert/strict';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { IdentityProvider } from '../../dist/adapters/oauth/identity-provider.js';
import { Sessions } from '../../dist/host/serve/ui/sessions.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { eventually, story } from '../support/story.js';
import { Browser, listening, provider } from '../team/provider.js';
import { knock, withIdentity } from '../team/team.js';
import { sessionOf, teamStation, uiStation } from './setup.js';

/** `fetch` would not send another Host. */
const send = ({ address }, path, headers, method = 'GET') =>
  new Promise((resolve) => {
    request(address + path, { method, headers }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, body: await text(response) }),
    ).end(method === 'POST' ? '{}' : undefined);
  });

test('station ui gives a link that works once, and its session ends at a sign-out', async (t) => {
  const { daemon, anonymous } = await uiStation(t);
  const { url } = await daemon.run('ui');
  const [page, secret] = url.split('#/link/');
  assert.equal(page, `${daemon.address}/ui/`);
  assert.equal(await sessionOf(daemon, secret)('pulse'), 'session_missing');
  const session = sessionOf(daemon, await anonymous('open_link', { secret }));
  assert.deepEqual((await session('pulse')).roles, ['view', 'approve', 'approve_own', 'operate']);
  assert.equal(await anonymous('open_link', { secret }), 'session_missing');
  assert.ok(!daemon.seen.stdout.includes(secret));
  await session('sign_out');
  assert.equal(await session('pulse'), 'session_missing');
});

test('station ui says what to do without a daemon, and makes no link that would cross the network in the clear', async (t) => {
  const { station } = await story(t);
  await station.stop();
  const { code, stderr } = await cli(['ui'], { home: station.home.directory });
  assert.equal(code, 1);
  assert.match(stderr, /ui_unavailable[^]*station serve/);

  const linkAt = (url) => new Sessions(undefined, url).link({ via: 'cli', name: 'test' });
  assert.throws(() => linkAt('http://station.invalid:7436/ui/'), { code: 'ui_unavailable' });
  assert.ok(linkAt('https://station.invalid/ui/').url);
});

test('links and sessions expire, and one person has only so many sessions', async (t) => {
  const { byLink, link, anonymous } = await uiStation(t, undefined, {
    limits: { sign_in_ms: 1500, ui_session_ms: 1500, ui_sessions_each: 2 },
  });
  const secret = (await link()).split('/').at(-1);
  const sessions = [await byLink(), await byLink(), await byLink()];
  const answers = await Promise.all(sessions.map((session) => session('pulse')));
  assert.deepEqual(
    answers.map((answer) => answer.station ?? answer),
    ['session_missing', 'edge', 'edge'],
  );
  await sleep(1500);
  await eventually(async () => (await sessions[2]('pulse')) === 'session_missing');
  assert.equal(await anonymous('open_link', { secret }), 'session_missing');
});

test('the shell is public, holds no data, and has a strict policy', async (t) => {
  const { daemon } = await uiStation(t);
  for (const path of ['/ui/', '/ui/app.js', '/ui/app.css', '/ui/icon.svg']) {
    const { status, headers, body } = await send(daemon, path);
    assert.equal(status, 200);
    assert.doesNotMatch(body, /\bedge\b|\bboard\b/);
    assert.match(
      headers['content-security-policy'],
      /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'/,
    );
    assert.doesNotMatch(headers['content-security-policy'], /unsafe|\*|http/);
  }
  assert.equal((await daemon.get('/')).url, `${daemon.address}/ui/`);
  for (const path of ['/ui/%2e%2e/lock.json', '/ui/LICENSE-preact', '/ui/api/'])
    assert.equal((await send(daemon, path)).status, 404, path);
  assert.equal((await send(daemon, '/ui/api/pulse')).status, 405);
});

test('a request under another host name, or from another origin, is refused', async (t) => {
  const { station } = await story(t);
  const daemon = await serve(t, station, { poll_ms: 0, words: ['--url', 'https://station.invalid/below'] });
  assert.match((await daemon.run('ui')).url, /^https:\/\/station\.invalid\/below\/ui\/#/);
  const statusOf = async (headers) => (await send(daemon, '/ui/api/has_provider', headers, 'POST')).status;
  for (const [headers, status] of [
    [{ host: 'station.invalid', origin: 'https://station.invalid' }, 200],
    [{ host: 'station.invalid:443' }, 200],
    [{ host: '127.0.0.1:7436', origin: 'https://station.invalid' }, 200],
    [{ host: 'localhost:9999', origin: 'http://localhost:9999' }, 200],
    [{ host: 'other.invalid' }, 403],
    [{ host: 'localhost.other.invalid', origin: 'http://localhost.other.invalid' }, 403],
    [{ host: 'station.invalid', origin: 'http://station.invalid' }, 403],
    [{ host: 'station.invalid', origin: 'https://other.invalid' }, 403],
    [{ host: 'localhost:9999', origin: 'http://localhost:8888' }, 403],
    [{ host: 'localhost:9999', origin: 'null' }, 403],
  ])
    assert.equal(await statusOf(headers), status, JSON.stringify(headers));
  assert.equal((await send(daemon, '/ui/', { host: 'other.invalid' })).status, 403);
});

test('a malformed or large request gets a clear error', async (t) => {
  const session = await (await uiStation(t, undefined, { limits: { ui_request_bytes: 1000 } })).byLink();
  const search = (length) => session('plugins', { search: 'x'.repeat(length), only_not_ready: false, offset: 0 });
  assert.equal((await search(900)).total, 0);
  assert.equal(await search(1000), 'usage');
  const suspend = (length) => session('suspend', { why: 'x'.repeat(length) });
  assert.deepEqual(
    [await suspend(LIMITS.ui_reason_chars + 1), await suspend(LIMITS.ui_reason_chars)],
    ['usage', undefined],
  );
  for (const [name, fields] of [
    ['constructor'],
    ['accept', { commit: 'abcd', why: null }],
    ['plugin', { id: 7 }],
    ['calls', { since: 'today' }],
    ['commits', { after: null, fallback: null, last: '--all' }],
  ])
    assert.equal(await session(name, fields), 'usage', name);
});

test("neither an MCP token nor a user's access token is a session, and a session is no MCP token", async (t) => {
  const { daemon, identity, link, anonymous } = await teamStation(t, (repo) =>
    repo.edit('environments/e.yaml', { callers: { users: ['operator'] } }),
  );
  const { token } = await daemon.run('mcp-token', 'create', 'bot', 'e');
  for (const secret of [token, await identity.sign({ sub: 'operator', aud: `${daemon.address}/mcp/e` })]) {
    assert.notEqual((await knock(daemon, secret)).status, 401);
    assert.equal(await sessionOf(daemon, secret)('pulse'), 'session_missing');
    assert.equal(await anonymous('open_link', { secret }), 'session_missing');
  }
  const session = await anonymous('open_link', { secret: (await link()).split('/').at(-1) });
  assert.equal((await knock(daemon, session)).status, 401);
});

test('a sign-in ends only in the browser that began it, and only once', async (t) => {
  const { daemon, anonymous } = await teamStation(t);
  const [mine, theirs] = [await anonymous('begin_sign_in'), await anonymous('begin_sign_in')];
  const { url } = await new Browser('operator').open(theirs.url, { until: `${daemon.address}/ui/` });
  const finish = ({ secret }) => anonymous('finish_sign_in', { secret, answer: url.search });
  assert.equal(await finish(mine), 'sign_in_failed');
  assert.equal((await sessionOf(daemon, await finish(theirs))('pulse')).caller, 'user:operator');
  assert.equal(await finish(theirs), 'sign_in_failed');
});

test('a sign-in fails while UserInfo is down, and goes on without it if that only refuses', async (t) => {
  const issuing = await provider(t);
  const identity = new IdentityProvider({ issuer: issuing.issuer, user_claim: 'sub', groups_claim: 'groups' });
  const signIn = async (status) => {
    issuing.user_info_status = status;
    const flow = await identity.beginSignIn('http://127.0.0.1:9/ui/');
    const { url } = await new Browser('ada').open(flow.url, { until: 'http://127.0.0.1:9/' });
    return identity.signedInUser(flow, url.searchParams);
  };
  await assert.rejects(signIn(503), { code: 'server_unreachable' });
  assert.equal((await signIn(401)).name, 'ada');
});

test('a provider that gives each client another sub is refused, since its users could approve their own calls', async (t) => {
  const types = ['pairwise'];
  const { origin: issuer } = await listening(t, (_request, response) => {
    const endpoints = {
      authorization_endpoint: `${issuer}/auth`,
      token_endpoint: `${issuer}/token`,
      jwks_uri: `${issuer}/keys`,
    };
    const supported = {
      response_types_supported: ['code'],
      subject_types_supported: types,
      id_token_signing_alg_values_supported: ['RS256'],
    };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ issuer, ...endpoints, ...supported }));
  });
  const signIn = async (user_claim) => {
    const issuing = new IdentityProvider({ issuer, user_claim, client_id: 'station' });
    return issuing.signedInUser(await issuing.beginSignIn('http://127.0.0.1:9/ui/'), new URLSearchParams());
  };
  await assert.rejects(signIn('sub'), /different sub at each client/);
  await assert.rejects(signIn('email'), /belongs to another sign-in/);
});

test('without an identity provider nobody signs in, and with one no user has a role by default', async (t) => {
  const { repo, land, anonymous, signIn } = await uiStation(t);
  assert.equal(await anonymous('has_provider'), false);
  assert.equal(await anonymous('begin_sign_in'), 'sign_in_failed');
  withIdentity(repo, await provider(t));
  await land();
  assert.equal(await anonymous('has_provider'), true);
  const session = await signIn('operator');
  assert.deepEqual((await session('pulse')).roles, []);
  assert.equal(await session('overview'), 'role_missing');
});
