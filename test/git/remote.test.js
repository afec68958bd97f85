import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { parseRemote } from '../../dist/adapters/git/remote.js';
import { nextAfter } from '../../dist/schemas/errors.js';
import { certificateFor } from '../support/certificate.js';
import { httpProxy, PROXY_PASSWORD, useProxyVariables } from '../support/http-proxy.js';
import { filesBelow, newRepo, textAt } from './repo.js';
import { withLimits } from '../support/limits.js';
import { withVariables } from '../support/variables.js';

const TOKEN = 'tok-3f9a77c1';
const fails = (code, message) => (error) => {
  assert.equal(error.code, code);
  if (message) assert.match(error.message, message);
  assert.ok(!inspect(error).includes(TOKEN));
  return true;
};

test('an address has one spelling', () => {
  assert.equal(parseRemote('repos/../config/'), resolve('config'));
  assert.equal(parseRemote('./a:b'), resolve('a:b'));
  assert.equal(parseRemote('file:///srv/my%20config/'), '/srv/my config');
  assert.equal(
    parseRemote(' HTTPS://Git.Example.com:443/team/config.git/\n'),
    'https://git.example.com/team/config.git',
  );
});

test('an address that cannot be followed is wrong usage, and is never repeated', () => {
  for (const [address, code] of [
    [`https://me:${TOKEN}@example.com/config`, 'remote_has_credentials'],
    [`https://ghp_${TOKEN}@example.com/config`, 'remote_has_credentials'],
    [`https://${'3f9a77c1'.repeat(5)}@example.com/config`, 'remote_has_credentials'],
    [`https://me:${TOKEN}/x@example.com/config`, 'remote_invalid'],
    [`https://example.com/config?private_token=${TOKEN}`, 'remote_invalid'],
    [`ftp://me:${TOKEN}@example.com/config`, 'remote_invalid'],
    [`me:${TOKEN}@example.com/config`, 'remote_invalid'],
    [`ssh://me:${TOKEN}@example.com/config`, 'remote_has_credentials'],
    ...[
      '-v@host:config',
      'ssh://-v/config',
      'git@-v:config',
      'git@host:-v',
      'git@ho$t:config',
      'ssh://host',
      'ext::config',
      'ssh://host/a%0Ab',
      'ssh://host/%',
    ].map((address) => [address, 'remote_invalid']),
    ['file://host/config', 'remote_invalid'],
    ['', 'remote_invalid'],
  ]) {
    assert.throws(
      () => parseRemote(address),
      (error) => fails(code)(error) && nextAfter(error.problem) === 'usage',
    );
  }
});

test('a bare repo, a linked worktree and a clone with alternates can each be followed', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one' });
  repo.git('clone', '--bare', '.', '../bare');
  repo.git('worktree', 'add', '../linked');
  repo.git('clone', '--shared', '.', '../shared');
  for (const name of ['bare', 'linked', 'shared']) {
    const source = repo.source({ url: join(repo.root, name), mirror: join(repo.mirror, name) });
    assert.equal(await textAt(source, await source.fetch(), 'a'), 'one');
    assert.equal(await source.fetch(), head);
  }
});

test("git's variables in the environment do not change what is read", async (t) => {
  const [repo, other] = [newRepo(t), newRepo(t)];
  const head = repo.commit({ a: 'one' });
  other.commit({ a: 'other' });
  const variables = {
    GIT_DIR: join(other.dir, '.git'),
    GIT_OBJECT_DIRECTORY: join(other.dir, '.git/objects'),
    GIT_NAMESPACE: 'elsewhere',
  };
  withVariables(t, variables);
  assert.equal(await repo.source().fetch(), head);
});

test('a remote whose HEAD dangles can be followed', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one' });
  repo.git('symbolic-ref', 'HEAD', 'refs/heads/master');
  const { url } = await repo.serve();
  assert.equal(await repo.source().fetch(), head);
  assert.equal(await repo.source({ url, mirror: join(repo.root, 'second') }).fetch(), head);
});

test('a path that is no repo, a shallow clone and a SHA-256 repo each say so', async (t) => {
  const repo = newRepo(t);
  repo.commit();
  repo.commit();
  repo.git('clone', '--depth=1', `file://${repo.dir}`, '../shallow');
  const sha256 = newRepo(t, '--object-format=sha256');
  sha256.commit();
  const fetch = (url) => repo.source({ url }).fetch();
  await assert.rejects(fetch(join(repo.root, 'nothing')), fails('remote_unreachable', /git repository/));
  await assert.rejects(fetch(join(repo.root, 'shallow')), fails('remote_unsupported', /shallow/));
  await assert.rejects(fetch(sha256.dir), fails('remote_unsupported', /SHA-256/));
});

test('a missing branch names those that exist', async (t) => {
  const repo = newRepo(t);
  const server = await repo.serve();
  for (const url of [repo.dir, server.url]) {
    await assert.rejects(repo.source({ url }).fetch(), fails('branch_missing', /no commits yet/));
  }
  repo.commit();
  repo.git('branch', 'prod-eu');
  repo.git('tag', 'prod');
  for (const url of [repo.dir, server.url]) {
    await assert.rejects(
      repo.source({ url, branch: 'prod' }).fetch(),
      fails('branch_missing', /no branch prod; it has main, prod-eu$/),
    );
  }
});

test('only the right token opens a private repo, and it is not kept on disk', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one' });
  const { url } = await repo.serve({ token: TOKEN });
  await assert.rejects(repo.source({ url }).fetch(), fails('credentials_refused', /none was given/));
  await assert.rejects(repo.source({ url, token: `${TOKEN}x` }).fetch(), fails('credentials_refused', /refused/));
  assert.equal(await repo.source({ url, token: TOKEN }).fetch(), head);
  assert.ok(filesBelow(repo.mirror).every((file) => !readFileSync(file).includes(TOKEN)));
});

test('an outage is reported, and the mirror still serves what it has', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit({ a: 'one' });
  const server = await repo.serve();
  await repo.source({ url: server.url }).fetch();
  await assert.rejects(repo.source({ url: `${server.url}-x` }).fetch(), fails('remote_unreachable', /404/));
  const source = repo.source({ url: server.url });
  server.down(true);
  await assert.rejects(source.fetch(), fails('remote_unreachable', /503/));
  await server.close();
  await assert.rejects(source.fetch(), fails('remote_unreachable', /cannot reach/));
  assert.equal(await textAt(source, head, 'a'), 'one');
});

test('an answer that is not git is refused without repeating the token', async (t) => {
  const repo = newRepo(t);
  const gitType = 'application/x-git-upload-pack-advertisement';
  for (const [type, body] of [
    ['text/html', `Sign in, ${TOKEN}`],
    [gitType, `Sign in, ${TOKEN}`],
    [gitType, `0010${TOKEN}`],
  ]) {
    const intercept = (_request, response) => response.writeHead(200, { 'content-type': type }).end(body);
    const { url } = await repo.serve({ intercept });
    await assert.rejects(repo.source({ url, token: TOKEN }).fetch(), fails('remote_unreachable'));
  }
});

test('a redirect is followed within its origin, and never to another', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit();
  const other = await repo.serve();
  const targets = { moved: '/config', away: other.url, loop: '/loop' };
  const intercept = (request, response) => {
    const [, name, rest] = /^\/(\w+)(\/info\/refs.*)/.exec(request.url) ?? [];
    return targets[name] && response.writeHead(301, { location: targets[name] + rest }).end();
  };
  const { origin } = await repo.serve({ token: TOKEN, intercept });
  const fetch = (name) => repo.source({ url: `${origin}/${name}`, token: TOKEN }).fetch();
  assert.equal(await fetch('moved'), head);
  await assert.rejects(fetch('away'), fails('remote_unreachable', /another origin/));
  assert.deepEqual(other.requests, []);
  await assert.rejects(fetch('loop'), fails('remote_unreachable', /too many redirects/));
});

test('a server that falls silent is given up', async (t) => {
  const repo = newRepo(t);
  repo.commit();
  const headers = { 'content-type': 'application/x-git-upload-pack-advertisement' };
  withLimits(t, { git_idle_ms: 100 });
  for (const intercept of [() => true, (_request, response) => response.writeHead(200, headers).write('00')]) {
    const { url } = await repo.serve({ intercept });
    await assert.rejects(repo.source({ url }).fetch(), fails('remote_unreachable', /no answer for/));
  }
});

test('a list of branches that is one byte too long is refused', async (t) => {
  const repo = newRepo(t);
  repo.commit();
  const { url } = await repo.serve();
  const listed = repo.git('ls-remote', '--heads', '.').length + 1;
  withLimits(t, { git_output_bytes: listed });
  await repo.source({ url }).fetch();
  repo.git('branch', '-m', 'main2');
  await assert.rejects(repo.source({ url }).fetch(), fails('remote_unreachable', /more than \d+ bytes/));
});

test('the user name in an address is sent with the token', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit();
  const { url } = await repo.serve({ token: TOKEN, user: 'gitlab+deploy-token-7' });
  await assert.rejects(repo.source({ url, token: TOKEN }).fetch(), (error) => /USER@HOST/.test(error.problem.hint));
  const named = parseRemote(url.replace('//', '//gitlab%2Bdeploy-token-7@'));
  assert.equal(await repo.source({ url: named, token: TOKEN }).fetch(), head);
});

test("no token shows in a command line, and the machine's git config and hooks play no part", async (t) => {
  const [repo, other] = [newRepo(t), newRepo(t)];
  const head = repo.commit({ a: 'one' });
  const forged = other.commit({ a: 'other' });
  const commandLines = [];
  const intercept = () => void commandLines.push(execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' }));
  const { url } = await repo.serve({ token: TOKEN, intercept });
  const [hooks, config, marker] = ['hooks', '.gitconfig', 'hook-ran'].map((name) => join(repo.root, name));
  mkdirSync(hooks);
  writeFileSync(join(hooks, 'reference-transaction'), `#!/bin/sh\ntouch ${marker}\n`, { mode: 0o755 });
  writeFileSync(
    config,
    `[core]\nhooksPath = ${hooks}\n[url "${other.dir}"]\ninsteadOf = ${url}\ninsteadOf = ${repo.dir}\n`,
  );
  withVariables(t, { HOME: repo.root, GIT_CONFIG_GLOBAL: config, GIT_CONFIG_PARAMETERS: `'include.path'='${config}'` });
  for (const address of [url, repo.dir]) {
    const source = repo.source({ url: address, token: TOKEN, mirror: join(repo.mirror, String(address.length)) });
    assert.deepEqual([await source.fetch(), await textAt(source, head, 'a')], [head, 'one']);
  }
  assert.equal(existsSync(marker), false);
  const secret = new RegExp(`${TOKEN}|${btoa(`x-access-token:${TOKEN}`)}`);
  assert.ok(commandLines.every((lines) => lines.includes('git-remote-http') && !secret.test(lines)));

  execFileSync('git', ['clone', '--quiet', url, join(repo.root, 'control')]);
  assert.deepEqual([repo.git('-C', '../control', 'rev-parse', 'HEAD'), existsSync(marker)], [forged, true]);
});

test('an authority that Node is told to trust counts for git too', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit();
  const tls = certificateFor(repo.root, 'localhost');
  const { url } = await repo.serve({ tls });
  await assert.rejects(repo.source({ url }).fetch(), fails('remote_unreachable', /certificate/));
  withVariables(t, { NODE_EXTRA_CA_CERTS: tls.file });
  assert.equal(await repo.source({ url }).fetch(), head);
});

test('git goes through the proxy, whose password no message quotes', async (t) => {
  const repo = newRepo(t);
  const head = repo.commit();
  const tls = certificateFor(repo.root, 'git.example.test');
  const { port } = new URL((await repo.serve({ tls, token: TOKEN })).url);
  const proxy = await httpProxy(t, { 'git.example.test:443': port });
  withVariables(t, { NODE_EXTRA_CA_CERTS: tls.file });
  const fetch = () => repo.source({ url: 'https://git.example.test/config', token: TOKEN }).fetch();
  useProxyVariables(t, proxy.env);
  assert.equal(await fetch(), head);
  assert.deepEqual(new Set(proxy.seen), new Set(['CONNECT git.example.test:443']));
  process.env.HTTPS_PROXY = proxy.url.replace('operator', 'nobody');
  const { message } = await fetch().catch((error) => error);
  assert.ok(/407/.test(message) && !message.includes(PROXY_PASSWORD.slice(-4)), message);
});
