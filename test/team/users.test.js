// Users of an identity provider: signing in to the station, and through it to a remote server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { examine } from '../../dist/host/upkeep/doctor.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { eventually, scratch, story } from '../support/story.js';
import { Browser, provider } from './provider.js';
import { remotePlugin, remoteServer, valueOf } from './remote-server.js';
import { asUser, knock, linkIn, withIdentity } from './team.js';

const GROUPS = { ada: ['eng'], bob: ['ops'], eve: ['sales'] };

async function team(t, options) {
  const [idp, issuer] = [await provider(t, { groups: GROUPS }), await provider(t)];
  const remote = await remoteServer(t, { issuer: issuer.issuer });
  const arrange = (repo) => {
    remotePlugin(withIdentity(repo, idp), remote.url, {
      remote: { oauth: { issuer: issuer.issuer, scopes: ['tools'] } },
    });
    environment(repo, ['r'], { callers: { groups: ['eng', 'ops'] } });
  };
  return { idp, issuer, remote, ...(await served(t, arrange, options)) };
}

test('each user signs in, and calls a remote server with their own token, until a commit removes their group', async (t) => {
  const { idp, issuer, remote, repo, station, daemon } = await team(t);
  const browsers = { ada: new Browser('ada'), bob: new Browser('bob') };
  const [ada, bob] = [await asUser(t, daemon, browsers.ada), await asUser(t, daemon, browsers.bob, 'auto')];
  await assert.rejects(asUser(t, daemon, new Browser('eve')), /neither eve nor a group of theirs/);

  const asked = await ada.use('r_whoami');
  assert.match(asked, /^error\[sign_in_required\]: r needs a sign-in: user:ada has not signed in\. Open this link/);
  assert.match((await browsers.ada.open(linkIn(asked))).text, /Signed in to r/);
  assert.deepEqual(await ada.use('r_whoami'), { user: 'ada', token: '[secret]' });
  await browsers.bob.open(linkIn(await bob.use('r_whoami')));
  assert.deepEqual(
    (await Promise.all([bob, ada, bob].map(({ use }) => use('r_whoami')))).map(({ user }) => user),
    ['bob', 'ada', 'bob'],
  );
  assert.ok(
    remote.heard.every(({ authorization = '' }) => ![ada, bob].some(({ token }) => authorization.includes(token))),
  );

  // Another file is invalid, so the commit can only narrow.
  const hanging = [ada, bob].map(({ use }) => use('r_hang').catch(() => 'ended'));
  await eventually(() => remote.ran.filter((name) => name === 'hang').length === 2);
  repo
    .edit('environments/e.yaml', { callers: { groups: ['ops'] } })
    .write('plugins/broken.yaml', '{')
    .commit();
  const statesOf = async (caller) => (await daemon.run('log', '--caller', caller)).entries.map(({ state }) => state);
  await eventually(async () => (await statesOf('ada')).at(-1) === 'cancelled');
  assert.match(await hanging[0], /^error\[cancelled\]: user:ada may no longer call e/);
  await assert.rejects(ada.use('r_whoami'), /neither ada nor/);
  assert.equal((await statesOf('user:bob')).at(-1), 'running');
  await eventually(
    () =>
      station.statusFile('README.md').includes('broken') &&
      repo.git('log', 'status/edge').includes('no longer admits the group eng'),
  );

  repo.edit('environments/e.yaml', { callers: { groups: ['eng'] } }).remove('plugins/broken.yaml');
  await daemon.passed(repo.commit());
  assert.match(await hanging[1], /^error\[cancelled\]: user:bob may no longer call e/);
  assert.deepEqual((await daemon.run('status')).environments[0].callers, { users: [], groups: ['eng'] });
  await eventually(() => repo.git('log', 'status/edge').includes('now admits the group eng'));
  await assert.rejects(ada.use('r_whoami'), /the session has ended/);
  assert.equal((await (await asUser(t, daemon, browsers.ada)).use('r_whoami')).user, 'ada');
  await Promise.all([ada.client.close(), bob.client.close()]);

  const backup = join(scratch(t), 'backup');
  await daemon.run('backup', backup);
  const { database, directory } = station.home;
  const everything = [
    ...[backup, database, `${database}-wal`].map((file) => readFileSync(file, 'latin1')),
    daemon.seen.stdout + daemon.seen.stderr,
    execFileSync('git', ['cat-file', '--batch-all-objects', '--batch'], { cwd: repo.directory, encoding: 'latin1' }),
  ].join('');
  assert.deepEqual(
    [...idp.issued, ...issuer.issued].filter((token) => everything.includes(token)),
    [],
  );
  const held = readdirSync(join(directory, 'credentials')).map((name) =>
    readFileSync(join(directory, 'credentials', name), 'utf8'),
  );
  assert.equal(issuer.issued.filter((token) => held.join('').includes(token)).length, 4);
});

test("under another identity provider or none, a user's credential is no longer in use", async (t) => {
  const { repo, daemon } = await team(t);
  const browser = new Browser('ada');
  const ada = await asUser(t, daemon, browser);
  await browser.open(linkIn(await ada.use('r_whoami')));
  await ada.client.close();
  const inUse = async () => (await daemon.run('logins')).logins.map(({ in_use }) => in_use);
  await daemon.passed(withIdentity(repo, await provider(t)).commit());
  assert.deepEqual(await inUse(), [false]);
  await daemon.passed(repo.revert());
  assert.deepEqual(await inUse(), [true]);
  repo.edit('station.yaml', { identity: undefined });
  await daemon.passed(repo.commit());
  assert.deepEqual(await inUse(), [false]);
});

test('doctor finds an issuer that is not spelt as the provider spells it', async (t) => {
  const idp = await provider(t);
  const { repo, station } = await story(t, (root) => environment(withIdentity(root.plugin('a'), idp), ['a']));
  const found = async () => (await examine(station.home)).find(({ name }) => name === 'identity');
  assert.equal((await found()).state, 'ok');
  withIdentity(repo, { issuer: `${idp.issuer}/` });
  await station.land();
  assert.equal((await found()).detail, `the provider calls itself ${idp.issuer}, and not ${idp.issuer}/`);
});

test('only a current token that the issuer has signed for this environment gets in', async (t) => {
  const { idp, repo, daemon } = await team(t);
  const good = { sub: 'ada', groups: ['eng'], aud: `${daemon.address}/mcp/e` };
  const whole = { ...good, iss: idp.issuer, exp: Math.floor(Date.now() / 1000) + 600 };
  const said = async (token, id) => {
    const { status, text } = await knock(daemon, await token, id);
    return status === 200 ? 'admitted' : `${status} ${text.trim()}`;
  };
  assert.equal(await said(idp.sign(good)), 'admitted');
  const otherAudience = `401 the token is for another audience than ${daemon.address}/mcp/e`;
  const unsigned = '401 the token is no JWT that the issuer has signed';
  for (const [token, answer] of [
    [idp.sign({ ...good, aud: 'https://other.example/mcp/e' }), otherAudience],
    [idp.sign({ ...good, aud: `${daemon.address}/mcp/f` }), otherAudience],
    [idp.sign({ ...good, aud: undefined }), otherAudience],
    [idp.sign({ ...good, iss: 'https://other.example' }), `401 the token is from another issuer than ${idp.issuer}`],
    [idp.sign({ ...good, exp: Math.floor(Date.now() / 1000) - 1 }), '401 the token has expired'],
    [idp.sign({ ...good, exp: 1 }), '401 the token has expired'],
    [idp.sign({ ...good, exp: undefined }), '401 the token has no valid exp'],
    [new UnsecuredJWT(whole).encode(), unsigned],
    [new SignJWT(whole).setProtectedHeader({ alg: 'HS256', kid: 'one' }).sign(Buffer.alloc(32)), unsigned],
    [idp.sign(good, (await generateKeyPair('RS256')).privateKey), unsigned],
    ['opaque', unsigned],
    [idp.sign({ ...good, sub: 'ada\nroot' }), '401 the token names no verified user in its claim sub'],
    [
      idp.sign({ ...good, groups: ['Eng', 'engineers'] }),
      '403 neither ada nor a group of theirs is among the callers of e',
    ],
  ])
    assert.equal(await said(token), answer);

  // An environment that names nobody admits nobody, and reads like one that does not exist.
  await daemon.passed(repo.document('environments/f.yaml', 'Environment', { id: 'f', plugins: ['r'] }).commit());
  for (const id of ['f', 'absent']) {
    assert.match(await said(idp.sign({ ...good, aud: `${daemon.address}/mcp/${id}` }), id), /^403 neither ada/);
    assert.equal(
      (await knock(daemon, '', id)).headers.get('www-authenticate'),
      `Bearer resource_metadata="${daemon.address}/.well-known/oauth-protected-resource/mcp/${id}", scope="tools"`,
    );
  }

  withIdentity(repo, idp, { audience: 'api://station', user_claim: 'email', groups_claim: 'realm.roles' });
  await daemon.passed(
    repo.edit('environments/e.yaml', { callers: { users: ['Ada@example.com'], groups: ['eng'] } }).commit(),
  );
  const byMail = { aud: 'api://station', email: 'ada@Example.com' };
  assert.equal(await said(idp.sign(byMail)), 'admitted');
  assert.match(await said(idp.sign({ ...byMail, email_verified: false })), /^401 the token names no verified user/);
  assert.match(await said(idp.sign({ ...byMail, email: 'bob@example.com' })), /^403/);
  assert.equal(await said(idp.sign({ ...byMail, email: 'bob@example.com', realm: { roles: ['eng'] } })), 'admitted');

  await daemon.passed(repo.edit('station.yaml', { identity: undefined }).write('plugins/broken.yaml', '{').commit());
  assert.match(await said(idp.sign(byMail)), /^401 this needs a token/);
});

test('a provider that is down is no reason to sign in again, and tokens of the station still work', async (t) => {
  const { idp, daemon } = await team(t);
  const token = await idp.sign({ sub: 'ada', groups: ['eng'], aud: `${daemon.address}/mcp/e` });
  idp.close();
  assert.equal((await knock(daemon, token)).status, 503);
  assert.equal((await (await overHttp(t, await tokenFor(daemon, 'bot'))).names()).length, 4);
});

test('a sign-in link works only for the caller that got it, in one browser, and once', async (t) => {
  const { issuer, repo, daemon } = await team(t);
  const [ofAda, ofBob] = [new Browser('ada'), new Browser('bob')];
  const ada = await asUser(t, daemon, ofAda);
  const link = linkIn(await ada.use('r_whoami'));
  const refusal = async (opened) => {
    const { status, text } = await opened;
    assert.deepEqual((await daemon.run('logins')).logins, []);
    return `${status} ${/<p>([^.]*)/.exec(text)[1]}`;
  };
  assert.equal(await refusal(ofBob.open(link)), '403 this link was made for another user');
  // Ada shows who she is, and sends on the address at which the server's issuer would ask for consent.
  const { url: atIssuer } = await ofAda.open(link, { until: issuer.issuer });
  assert.equal(await refusal(ofBob.open(atIssuer)), '403 this sign-in was begun in another browser');
  const { url: back } = await ofAda.open(link, { until: `${daemon.address}/sign-in/server` });
  back.searchParams.set('iss', 'https://other.example');
  assert.match(await refusal(ofAda.open(back)), /^403 http:/);

  const config = await tokenFor(daemon, 'bot');
  const bot = await overHttp(t, config);
  const botLink = linkIn(await bot.text('r_whoami'));
  const other = (await tokenFor(daemon, 'other')).headers.Authorization;
  assert.equal(
    await refusal(new Browser('bob', { token: other }).open(botLink)),
    '403 this link was made for another token',
  );

  assert.equal((await new Browser('robot', { token: config.headers.Authorization }).open(botLink)).status, 200);
  assert.equal((await ofAda.open(link)).status, 200);
  assert.deepEqual([(await ada.use('r_whoami')).user, valueOf(await bot.call('r_whoami')).user], ['ada', 'robot']);
  assert.equal((await ofAda.open(link)).status, 404);

  await daemon.run('mcp-token', 'revoke', 'bot');
  assert.equal((await daemon.run('logout', 'r', '--caller', 'ada')).removed.length, 1);
  const again = linkIn(await ada.use('r_whoami'));
  await daemon.passed(repo.edit('environments/e.yaml', { callers: undefined }).commit());
  assert.equal(await refusal(ofAda.open(again)), '403 user:ada may no longer call e');
});

test('a token is refreshed once however many calls need it, and a sign-in that has ended is asked for again', async (t) => {
  const { issuer, remote, repo, daemon } = await team(t, { limits: { oauth_refresh_ms: 100_000 } });
  await daemon.passed(repo.edit('grants/r.yaml', { processes: 4 }).commit());
  const browser = new Browser('ada');
  const ada = await asUser(t, daemon, browser);
  issuer.token_s = 50;
  await browser.open(linkIn(await ada.use('r_whoami')));
  issuer.token_s = 3600;
  const users = () => Promise.all([1, 2, 3, 4].map(async () => (await ada.use('r_whoami')).user));
  assert.deepEqual(await users(), ['ada', 'ada', 'ada', 'ada']);
  assert.deepEqual(issuer.grants, ['authorization_code', 'refresh_token']);

  remote.refused = issuer.issued.at(-2);
  assert.deepEqual(await users(), ['ada', 'ada', 'ada', 'ada']);
  assert.equal(issuer.grants.length, 3);

  remote.refused = issuer.issued.at(-2);
  issuer.revoked.add('ada');
  assert.match(await ada.use('r_whoami'), /the sign-in of user:ada has ended\. Open this link/);
  assert.deepEqual((await daemon.run('logins')).logins, []);
});
