// Adding, importing, pinning, reviewing and promoting remote servers, and signing in from a terminal.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { ask } from '../../dist/host/commands/station/options.js';
import { remoteId } from '../../dist/host/repo/authoring/add-remote.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { certificateFor } from '../support/certificate.js';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';
import { Browser, provider } from './provider.js';
import { inRepo, remotePlugin, remoteServer, signingIn, valueOf } from './remote-server.js';
import { linkIn } from './team.js';

const KEY = 'a-key-that-is-long-enough';
const standard = (repo) => repo.standard();
const whoami = async (home) => {
  const { output, error } = (await cli(['invoke', 'r.whoami', '--json'], { home })).json;
  return error?.code ?? valueOf(output).user;
};

test('an id comes from the address', () => {
  const addresses = [
    'https://mcp.linear.app/mcp',
    'https://api.githubcopilot.com/mcp/',
    'http://127.0.0.1:1/v1/notes/sse',
    'http://localhost/mcp',
  ];
  assert.deepEqual(addresses.map(remoteId), ['linear', 'githubcopilot', 'notes', 'remote']);
});

test('add pins a server with a key, verify needs no network, and pin sends the key only when told to', async (t) => {
  const remote = await remoteServer(t, { kind: 'sse', keys: { [KEY]: 'team' } });
  const { repo } = await story(t, standard);
  const env = { R_KEY: KEY };
  const add = (...more) => inRepo(repo, ['add', remote.url, '--mcp', '--id', 'r', ...more], env);
  assert.match((await add()).stderr, /server_unauthorized.*OAuth cannot be used.*\n.*give --secret NAME/);
  assert.match((await add('--secret', 'UNSET')).stderr, /the variable UNSET is not set/);
  assert.match((await add('--header', `X-Api-Key: ${KEY}`)).stderr, /holds a credential, which is no text for git/);
  const inAddress = await inRepo(repo, ['add', `${remote.url}?api_key=${KEY}`, '--mcp']);
  assert.deepEqual([inAddress.stderr.includes('secret_in_repo'), inAddress.stderr.includes(KEY)], [true, false]);
  remote.tools[0].description = `Uses ${KEY}`;
  assert.match((await add('--secret', 'R_KEY')).stderr, /quotes its credential/);
  assert.equal(repo.git('status', '--short'), '');

  remote.tools[0].description = 'Plain';
  assert.match((await add('--secret', 'R_KEY')).stdout, /it gives the address http.*, the secret in \$R_KEY\./);
  assert.deepEqual(parse(repo.read('grants/r.yaml')).remote, {
    url: remote.url,
    headers: { Authorization: 'Bearer ${secret:R_KEY}' },
  });
  assert.equal(parse(repo.read('plugins/r.yaml')).transport, 'sse');
  assert.match((await inRepo(repo, ['add', 'plugin:r'], env)).stdout, /Nothing changed/);

  remote.heard.length = 0;
  remote.tools[0].description = 'Other';
  const verified = await inRepo(repo, ['verify', '--base', 'HEAD'], env);
  assert.equal(verified.code, 0, verified.stderr);
  assert.match(
    verified.stdout,
    /gains +plugin r: remote address: none → http.*satisfies provenance.*described from its pins/s,
  );
  assert.match(
    (await inRepo(repo, ['pin'], env)).stdout,
    /keeps the pins that it has: it needs its credentials; give --sign-in/,
  );
  assert.deepEqual(remote.heard, []);
  assert.match((await inRepo(repo, ['pin', '--sign-in'], env)).stdout, /Pinned what r now says of itself/);
});

test('a server with OAuth is added, signed in to from a terminal, and gets no token once its address has changed', async (t) => {
  const issuer = await provider(t);
  const [remote, moved] = [await remoteServer(t, issuer), await remoteServer(t, issuer)];
  const { repo, station } = await story(t, standard);
  const [cwd, home] = [repo.directory, station.home.directory];
  const added = await signingIn(
    ['add', remote.url, '--id', 'r', '--environment', 'e'],
    { cwd },
    new Browser('operator'),
  );
  assert.match(added.stdout, /each caller's own OAuth sign-in at http/, added.stderr);
  assert.deepEqual(parse(repo.read('grants/r.yaml')).remote.oauth, {
    issuer: issuer.issuer,
    account: 'per-caller',
    scopes: ['tools'],
  });
  const land = async () => {
    assert.match((await station.land()).brief[0], /^r ready/);
    await station.stop();
  };
  await land();
  assert.equal(await whoami(home), 'sign_in_required');
  assert.equal(
    (await signingIn(['login', 'r'], { home }, new Browser('ada'))).stdout,
    "Signed in to r, for this home's own user.\n",
  );
  assert.equal(await whoami(home), 'ada');
  const [file] = readdirSync(join(home, 'credentials'));
  assert.equal(statSync(join(home, 'credentials', file)).mode & 0o777, 0o600);

  const [backup, restored] = ['backup', 'restored'].map((name) => join(scratch(t), name));
  await cli(['backup', backup], { home });
  await cli(['backup', '--restore', backup], { home: restored });
  assert.equal(await whoami(restored), 'sign_in_required');

  await signingIn(['add', moved.url, '--id', 'r'], { cwd }, new Browser('operator'));
  moved.heard.length = 0;
  await land();
  assert.deepEqual(
    [await whoami(home), moved.heard.filter(({ authorization }) => authorization)],
    ['sign_in_required', []],
  );
  const gc = async (...more) => (await cli(['gc', '--json', ...more], { home })).json.removed.credentials?.count;
  assert.deepEqual([await gc(), await gc('--keep-days', '0', '--dry-run')], [undefined, 1]);
  repo.revert();
  await land();
  assert.deepEqual([await gc('--keep-days', '0'), await whoami(home)], [undefined, 'ada']);

  repo.edit('grants/r.yaml', {
    remote: { url: remote.url, oauth: { issuer: issuer.issuer, account: 'shared', scopes: ['tools'] } },
  });
  repo.commit();
  const daemon = await serve(t, station);
  const bot = await overHttp(t, await tokenFor(daemon, 'bot'));
  const becomes = (state) => eventually(async () => (await daemon.run('status')).plugins[0].state === state, state);
  assert.match(
    await bot.text('r_whoami'),
    /the shared account has not signed in. An operator must run `station login r`/,
  );
  await becomes('degraded');
  assert.match((await signingIn(['login', 'r'], { home }, new Browser('team'))).stdout, /for all callers/);
  await becomes('ready');
  assert.match((await cli(['login', 'r', '--caller', 'token:bot'], { home })).stderr, /one account for all callers/);
  // The grant can become shared after `login` has asked what it needs.
  const flow = await ask({ home }, 'login_begin', { plugin: 'r', redirect_uri: 'http://127.0.0.1:9/' });
  const { url: back } = await new Browser('bot').open(flow.url, { until: 'http://127.0.0.1:9/' });
  await assert.rejects(
    ask({ home }, 'login_finish', { plugin: 'r', caller: 'token:bot', flow, answer: new URL(back).search }),
    /one account for all callers/,
  );
  assert.deepEqual([valueOf(await bot.call('r_whoami')).user, await gc('--keep-days', '0')], ['team', 1]);
  await daemon.run('logout', 'r');
  await becomes('degraded');
  assert.equal(await whoami(home), 'sign_in_required');
});

test('a registered client signs in with its secret, from a browser on another machine', async (t) => {
  const redirect = 'http://127.0.0.1:7437/callback';
  // A Basic header must have these characters encoded.
  const [client_id, secret] = ['urn:ours', `${KEY}+/%41=`];
  const client = {
    client_id,
    client_secret: secret,
    redirect_uris: [redirect],
    grant_types: ['authorization_code', 'refresh_token'],
  };
  const issuer = await provider(t, { clients: [client], token_s: 1 });
  const remote = await remoteServer(t, issuer);
  const oauth = { issuer: issuer.issuer, scopes: ['tools'], client_id, client_secret: { env: 'OURS' } };
  const { station, first } = await story(t, (repo) => remotePlugin(repo, remote.url, { remote: { oauth } }));
  await station.stop();
  const options = { home: station.home.directory, env: { OURS: secret } };
  assert.match(first.of('r').reason, /^secret_missing: .*OURS/);
  assert.equal((await cli(['reconcile'], options)).code, 0);
  const paste = async (address) => `${(await new Browser('ada').open(address, { until: redirect })).url}\n`;
  const login = await signingIn(['login', 'r'], options, { paste });
  assert.equal(login.code, 0, login.stderr);
  issuer.token_s = 3600;
  const wrong = await cli(['invoke', 'r.whoami'], { ...options, env: { OURS: 'wrong' } });
  assert.match(wrong.stderr, /refused the refresh of a token with invalid_client\n.*client_secret/);
  assert.match((await cli(['invoke', 'r.whoami'], options)).stdout, /ada/);
});

test('a certificate is checked even if Node is told not to, and the error says how to trust its authority', async (t) => {
  const tls = certificateFor(scratch(t), 'localhost');
  let requests = 0;
  const server = createServer(tls, (_request, response) => response.writeHead(500).end(String(++requests)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const { repo } = await story(t);
  const add = (env) => inRepo(repo, ['add', `https://localhost:${server.address().port}/mcp`, '--mcp'], env);
  assert.match((await add({ NODE_TLS_REJECT_UNAUTHORIZED: '0' })).stderr, /self.signed.*NODE_EXTRA_CA_CERTS/);
  assert.equal(requests, 0);
  await add({ NODE_EXTRA_CA_CERTS: tls.file });
  assert.ok(requests > 0);
});

test('discovery is refused wherever it points beyond the grant', async (t) => {
  const [issuer, other] = [await provider(t), await remoteServer(t)];
  const remote = await remoteServer(t, issuer);
  const oauth = { issuer: issuer.issuer, scopes: ['tools'] };
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url, { remote: { oauth } }));
  const begin = () => station.ask('login_begin', { plugin: 'r', redirect_uri: 'http://127.0.0.1:9/' });
  assert.ok((await begin()).url.startsWith(issuer.issuer));
  for (const [change, message] of [
    [{ metadata_url: `${other.origin}/metadata` }, /the server points to http/],
    [{ metadata: { authorization_servers: [other.origin] } }, /no longer names the issuer/],
    [{ metadata: { resource: other.url } }, /asks for a token for another address/],
    [
      {
        intercept: ({ url }, response) =>
          url.includes('well-known') && response.writeHead(302, { location: other.url }).end(),
      },
      /redirects to/,
    ],
  ]) {
    Object.assign(remote, change);
    await assert.rejects(begin(), { code: 'address_refused', message });
    Object.assign(remote, { metadata_url: undefined, metadata: {}, intercept: undefined });
  }

  remote.intercept = ({ url }, response) => url.includes('well-known') && response.writeHead(429).end();
  await assert.rejects(begin(), { code: 'server_unreachable', message: /too many requests/ });

  // This server is its own issuer, with a token endpoint elsewhere.
  const metadata = {
    issuer: remote.origin,
    response_types_supported: ['code'],
    authorization_endpoint: `${remote.origin}/a`,
    token_endpoint: `${other.origin}/t`,
  };
  remote.metadata = { authorization_servers: [remote.origin] };
  remote.intercept = ({ url }, response) =>
    url.includes('oauth-authorization-server') && response.end(JSON.stringify(metadata));
  const own = { issuer: remote.origin, client_id: 'ours' };
  remotePlugin(repo, remote.url, { remote: { oauth: own } });
  await station.land();
  await assert.rejects(begin(), { code: 'address_refused', message: /has an endpoint at/ });
  remotePlugin(repo, remote.url, { remote: { oauth: { ...own, origins: [other.origin] } } });
  await station.land();
  const flow = await begin();
  remotePlugin(repo, remote.url, { remote: { oauth: own } });
  await station.land();
  await assert.rejects(
    station.ask('login_finish', { plugin: 'r', flow, answer: `code=1&state=${flow.state}` }),
    /has changed during the sign-in/,
  );
  assert.deepEqual(other.heard, []);
});

test('each caller gives their own key, by a link or at a terminal, and is asked again if the server refuses it', async (t) => {
  const keys = { [KEY]: 'operator', 'the-key-of-one': 'one', 'the-key-of-two': 'two' };
  const remote = await remoteServer(t, { keys });
  const { repo, station } = await story(t, standard);
  const words = [
    'add',
    remote.url,
    '--id',
    'r',
    '--environment',
    'e',
    '--secret',
    'KEY',
    '--credentials',
    'per-caller',
  ];
  assert.match((await inRepo(repo, words, { KEY })).stdout, /each caller's own KEY/);
  repo.commit();
  const daemon = await serve(t, station, { env: { KEY } });
  const config = await tokenFor(daemon, 'one');
  const [one, two] = [await overHttp(t, config), await overHttp(t, await tokenFor(daemon, 'two'))];
  const give = async (key) =>
    new Browser('', { token: config.headers.Authorization, KEY: key }).open(linkIn(await one.text('r_whoami')));
  await give('a-wrong-key');
  assert.match(await one.text('r_whoami'), /got no credential that it accepts\. Open this link/);
  await give('the-key-of-one');
  const login = (caller, input) => cli(['login', 'r', '--caller', caller], { home: station.home.directory, input });
  assert.match((await login('user:ada', 'key\n')).stderr, /a user signs in through the link/);
  assert.match((await login('token:two', '\n')).stderr, /KEY must be one line/);
  assert.equal((await login('token:two', 'the-key-of-two\r\n')).code, 0);
  assert.deepEqual(
    [valueOf(await one.call('r_whoami')), valueOf(await two.call('r_whoami')).user],
    [{ user: 'one', token: '[secret]' }, 'two'],
  );
  assert.equal(await whoami(station.home.directory), 'sign_in_required');

  // A server may show one account other tools. No pass uses that account to look again.
  remote.tools[0].description = 'Other';
  remote.sessions.clear();
  assert.match(await one.text('r_whoami'), /tools_differ/);
  assert.equal((await daemon.run('reconcile')).plugins[0].state, 'degraded');
  remote.tools[0].description = 'Plain';
  remote.heard.length = 0;
  assert.equal((await daemon.run('reconcile')).plugins[0].state, 'degraded');
  assert.ok(!JSON.stringify(remote.heard).includes('key-of'));
  assert.equal(valueOf(await one.call('r_whoami')).user, 'one');
  assert.equal((await daemon.run('reconcile')).plugins[0].state, 'ready');
});

test('what a caller saw counts for a day, and a credential that nothing asks for is kept from then on', async (t) => {
  const remote = await remoteServer(t, { keys: { [KEY]: 'me' } });
  const grant = { secrets: { KEY: { per_caller: true } }, remote: { headers: { 'X-Api-Key': '${secret:KEY}' } } };
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url, grant));
  await station.ask('login_secrets', { plugin: 'r', values: [{ name: 'KEY', value: KEY }] });
  remote.tools.pop();
  await station.answer('r.whoami');
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() + LIMITS.remote_finding_ms - 60_000 });
  assert.deepEqual((await station.reconcile()).brief, ['r degraded 1']);
  t.mock.timers.tick(60_001);
  assert.deepEqual((await station.reconcile()).brief, ['r ready 1']);

  repo.remove('plugins/r.yaml');
  await station.land();
  const collected = async () => (await station.ask('gc', { dry_run: false, keep_days: 1 })).removed.credentials?.count;
  assert.equal(await collected(), undefined);
  t.mock.timers.tick(86_400_000);
  assert.equal(await collected(), 1);
});

test('import takes remote servers in the forms of several clients, and keeps their keys out', async (t) => {
  const remote = await remoteServer(t, { keys: { [KEY]: 'team' } });
  const needsSignIn = await remoteServer(t, await provider(t));
  const { url } = remote;
  const mcpServers = {
    plain: { type: 'http', url, headers: { Authorization: `Bearer ${KEY}`, 'X-Toolsets': 'issues' } },
    referred: { serverUrl: url, headers: { 'X-Api-Key': '${env:THE_KEY}' } },
    codex: { url, bearer_token_env_var: 'THE_KEY', disabled_tools: ['hang'] },
    bridged: {
      command: 'npx',
      args: ['mcp-remote', url, '--header', 'Authorization:${AUTH}'],
      env: { AUTH: `Bearer ${KEY}` },
    },
    keyed: { url: `${url}/s/a1b2c3d4e5f6` },
    oauth: { url: needsSignIn.url },
  };
  const { repo, station } = await story(t, standard);
  const file = join(scratch(t), 'mcp.json');
  writeFileSync(file, JSON.stringify({ mcpServers }));
  const { code, stdout } = await inRepo(repo, ['import', file], { THE_KEY: KEY });
  assert.equal(code, 0, stdout);
  assert.match(
    stdout,
    /Left out keyed: its address holds.*Left out oauth: it needs a sign-in.*PLAIN_TOKEN.*Added 4 of 6/s,
  );
  assert.deepEqual(parse(repo.read('grants/plain.yaml')).remote.headers, {
    Authorization: 'Bearer ${secret:PLAIN_TOKEN}',
    'X-Toolsets': 'issues',
  });
  assert.ok(!parse(repo.read('grants/codex.yaml')).commands.includes('codex.hang'));
  repo.commit();
  assert.ok(!(stdout + repo.git('log', '-p')).includes(KEY));
  await station.stop();
  const env = { THE_KEY: KEY, PLAIN_TOKEN: KEY, BRIDGED_TOKEN: KEY };
  assert.equal((await cli(['reconcile'], { home: station.home.directory, env })).code, 0);
});

test('promote copies a remote server, and says that the other stage lacks its address', async (t) => {
  const remote = await remoteServer(t);
  const { repo } = await story(t, (root) => remotePlugin(root, remote.url));
  for (const stage of ['one', 'two'])
    for (const path of ['station.yaml', 'contracts', 'verifiers', 'grants', ...(stage === 'one' ? ['plugins'] : [])])
      cpSync(join(repo.directory, path), join(repo.directory, stage, path), { recursive: true });
  repo.edit('two/grants/r.yaml', { remote: undefined });
  const promote = async () => (await inRepo(repo, ['promote', 'r', '--from', 'one', '--to', 'two', '--json'])).json;
  assert.deepEqual((await promote()).grant_lacks, [`address ${remote.url}`]);
  remote.tools[0].description = 'Other';
  await inRepo(repo, ['add', 'plugin:r', '--dir', 'one', '--version', '2']);
  await promote();
  assert.equal(parse(repo.read('two/plugins/r.yaml')).tools[0].description, 'Other');
});
