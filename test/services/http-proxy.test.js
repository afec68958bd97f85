// HTTPS_PROXY, HTTP_PROXY and NO_PROXY. The hosts here exist only for the proxy, which leads them to loopback.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import dns from 'node:dns/promises';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer as createSecureServer } from 'node:https';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { fetchOnce, proxyFor } from '../../dist/adapters/network.js';
import { httpService } from '../../dist/adapters/services/http.js';
import { proxyNetwork } from '../../dist/adapters/services/proxy.js';
import { Notifier } from '../../dist/host/serve/daemon/notify.js';
import { certificateFor } from '../support/certificate.js';
import { httpProxy, PROXY_LOGIN, useProxyVariables } from '../support/http-proxy.js';
import { listener } from '../support/listener.js';
import { atEnd, eventually, scratch } from '../support/story.js';
import { secretFile, serve } from './http-server.js';

async function listening(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  return server.address().port;
}

const portOf = (address) => Number(address.split(':').at(-1));
const context = { signal: new AbortController().signal, max_bytes: 1e6, checkSettings() {} };

test('the variables choose a proxy as they do in Go', (t) => {
  const no_proxy =
    'Foo.example, .below.example,*.star.example,port.example:8443,10.0.0.0/8,192.0.2.1,[fd00::1]:443,fc00::/16,1.1.1.1/x';
  useProxyVariables(t, { https_proxy: 'secure.example:3128', HTTP_PROXY: 'http://plain.example', no_proxy });
  const through = (host) => proxyFor(new URL(`https://${host}`))?.href;
  const direct = `localhost 127.0.0.2 [::1] foo.example a.foo.example a.below.example a.star.example port.example:8443
    10.9.9.9 192.0.2.1 [fd00::1] [fc00::7]`;
  const proxied = 'notfoo.example below.example star.example port.example 11.0.0.1 192.0.2.2 [fd00::1]:1 1.1.1.1';
  assert.deepEqual(direct.split(/\s+/).filter(through), []);
  for (const host of proxied.split(' ')) assert.equal(through(host), 'http://secure.example:3128/', host);
  assert.equal(proxyFor(new URL('http://a.example')).host, 'plain.example');
  assert.equal(proxyFor(new URL('ssh://a.example')), undefined);
  process.env.NO_PROXY = '*';
  assert.equal(through('a.example'), undefined);
});

test('a malformed proxy is an error that does not quote it, and is not passed over', (t) => {
  for (const HTTPS_PROXY of [
    'socks5://me:4711@p.example',
    'http://me:4711/x@p.example',
    'http://me:4711#x@p',
    'me:4711@',
  ]) {
    useProxyVariables(t, { HTTPS_PROXY });
    assert.throws(
      () => proxyFor(new URL('https://a.example')),
      ({ code, message }) => code === 'proxy_invalid' && !message.includes('4711'),
    );
  }
});

test('forges, downloads, registries and services go through the proxy, and Docker Hub gets its login', async (t) => {
  const folder = scratch(t);
  const tls = certificateFor(folder, 'localhost', 'api.example', 'registry-1.docker.io', 'auth.docker.io');
  const auths = {
    'https://index.docker.io/v1/access-token': { auth: btoa('me:jwt') },
    'https://index.docker.io/v1/': { auth: btoa('me:hunter2') },
  };
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ auths }));
  const answer = ({ url, headers: { host, authorization, ...rest } }, response) => {
    assert.equal(rest['proxy-authorization'], undefined);
    if (url === '/v1/chat/completions')
      return response.end(`data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}\n\n`);
    if (host === 'auth.docker.io')
      return response.writeHead(authorization === `Basic ${btoa('me:hunter2')}` ? 200 : 401).end('{"token":"t"}');
    if (!url.startsWith('/v2/')) return response.end('"ok"');
    if (authorization === 'Bearer t') return response.end(url.split('/blobs')[0]);
    const challenge = 'Bearer realm="https://auth.docker.io/token",service="registry.docker.io"';
    return response.writeHead(401, { 'www-authenticate': challenge }).end();
  };
  const port = await listening(t, createSecureServer(tls, answer));
  const hosts = ['api.example', 'other.example', 'registry-1.docker.io', 'auth.docker.io'];
  const { env } = await httpProxy(t, Object.fromEntries(hosts.map((host) => [`${host}:443`, port])), tls);
  const { stdout } = await promisify(execFile)(process.execPath, [join(import.meta.dirname, 'through-proxy.js')], {
    env: { ...env, NODE_EXTRA_CA_CERTS: tls.file, DOCKER_CONFIG: folder },
  });
  const { misnamed, ...results } = JSON.parse(stdout);
  assert.match(misnamed, /does not match certificate/);
  assert.deepEqual(results, {
    forge: 'ok',
    download: '"ok"',
    http: '"ok"',
    model: 'ok',
    hub: '/v2/team/a',
    hubByIndex: '/v2/library/a',
    otherRegistry: 'https://auth.docker.io/token answered 401',
  });
});

test('plain HTTP is forwarded, loopback is not, and an error page does not show the login to a plugin', async (t) => {
  const server = await serve(t);
  const proxy = await httpProxy(t, { 'api.example:80': portOf(server.origin) });
  useProxyVariables(t, proxy.env);
  const call = (origin) => httpService().call({ origin }, { method: 'DELETE', path: '/a', body: 'é' }, context);
  assert.deepEqual([(await call('http://api.example')).body, (await call(server.origin)).body], ['ok', 'ok']);
  const report = { station: 'edge', state: 'ready', problems: [], changes: [], plugins: [], environments: [] };
  const file = secretFile(t, 'http://api.example/hook');
  assert.equal(await new Promise((resolve) => new Notifier({ file }, resolve).notify(report)), 'sent');
  assert.deepEqual(proxy.seen, ['DELETE http://api.example/a', 'POST http://api.example/hook']);
  assert.deepEqual([server.seen[0].headers.host, server.seen[0].body], ['api.example', 'é']);

  const page = await fetchOnce(new URL('http://denied.example'), { headers: {}, signal: context.signal });
  assert.ok((await page.text()).includes(PROXY_LOGIN));
  assert.match((await call('http://denied.example')).body, /Basic \[secret\]/);
});

for (const ending of ['aborted', 'cancelled'])
  test(`a stream that is ${ending} leaves no connection to the proxy`, async (t) => {
    const api = await serve(t, (_, response) => response.write('data: one\n\n'));
    const { env, sockets } = await httpProxy(t, { 'events.example:80': portOf(api.origin) });
    useProxyVariables(t, env);
    const abort = new AbortController();
    const { body } = await fetchOnce(new URL('http://events.example/'), { headers: {}, signal: abort.signal });
    const reader = body.getReader();
    await reader.read();
    await (ending === 'aborted' ? abort.abort() : reader.cancel());
    await eventually(() => sockets[0].closed);
    // A connection that the ending has caused would have been accepted before this one.
    await fetchOnce(new URL('http://other.example/'), { headers: {}, signal: context.signal });
    assert.equal(sockets.length, 2);
  });

test('a misdirected request is repeated on a new connection', async (t) => {
  const statuses = [421, 200];
  const api = await serve(t, (_, response) => response.writeHead(statuses.shift()).end());
  useProxyVariables(t, (await httpProxy(t, { 'api.example:80': portOf(api.origin) })).env);
  assert.equal((await fetchOnce(new URL('http://api.example/'), { headers: {}, signal: context.signal })).status, 200);
});

test('a proxy that refuses, hangs up or stays silent fails the request once, without its password', async (t) => {
  const [proxy, silent] = [await httpProxy(t, {}), await listener(t, { silent: true })];
  let hangUps = 0;
  const rude = await listening(
    t,
    createServer((socket) => socket.once('data', () => (hangUps++, socket.end()))),
  );
  const failure = (host, origin, signal = context.signal) => {
    useProxyVariables(t, { HTTPS_PROXY: `me:wrong-4711@${host}`, HTTP_PROXY: `me:wrong-4711@${host}` });
    return httpService()
      .call({ origin }, { path: '/' }, { ...context, signal })
      .catch(({ message }) => message);
  };
  const { host } = new URL(proxy.url);
  for (const origin of ['https://api.example', 'http://api.example'])
    assert.equal(await failure(host, origin), `no answer from ${origin}: the proxy ${host} answered 407`);
  const fetching = fetchOnce(new URL('http://api.example'), { headers: {}, signal: context.signal });
  await assert.rejects(fetching, ({ cause }) => cause.message === `the proxy ${host} answered 407`);
  assert.match(await failure(`127.0.0.1:${rude}`, 'https://api.example'), /the proxy [\d.:]+ gave no answer/);
  assert.equal(hangUps, 1);

  const stop = new AbortController();
  const waiting = failure(silent.host, 'https://api.example', stop.signal);
  await eventually(() => silent.sockets.length > 0);
  stop.abort(new Error('cancelled'));
  assert.equal(await waiting, 'cancelled');
  await once(silent.sockets[0].resume(), 'close');
});

/** A process's network, on a machine that can resolve only `names`. Gives what a connection to a name and port yields. */
async function processNetwork(t, service, names, routes) {
  const proxy = await httpProxy(t, routes);
  useProxyVariables(t, proxy.env);
  t.mock.method(dns, 'lookup', async (name) => {
    if (!names[name]) throw new Error('ENOTFOUND');
    return [{ address: names[name] }];
  });
  let refusal;
  const network = proxyNetwork({
    proxies: () => new Map([['s', service]]),
    refused: (_target, { code }) => (refusal = code),
    open: () => ({ carried() {}, closed: (failure) => (refusal = failure?.message) }),
  });
  const server = createServer();
  const near = await listening(t, server);
  async function reach(name, port = 443) {
    const [address] = /^[\d.]+$/.test(name) ? [name] : ((await network.lookup(name, 'A')) ?? []);
    if (!address) return refusal;
    const client = connect(near, '127.0.0.1').on('error', () => {});
    const [socket] = await once(server, 'connection');
    if (!network.connect({ address, port }, socket)) socket.destroy();
    client.write('hello');
    const [received] = await Promise.all([client.toArray().catch(() => []), once(socket, 'close')]);
    return received.join('') || refusal;
  }
  return { reach, seen: proxy.seen, network };
}

test("a process's connections go through the proxy, which gets no name that could lead to a private address unreviewed", async (t) => {
  const port = portOf((await listener(t)).host);
  const hosts = ['api.example', 'known.example', 'inside.example', 'db.internal', '0x7f.1', 'denied.example', '*'];
  const names = { 'known.example': '1.2.3.4', 'chosen.example': '1.2.3.5', 'inside.example': '10.0.0.1' };
  const routes = { 'api.example:443': port, 'known.example:443': port, '1.2.3.5:443': port };
  const service = { hosts, allow_private: false };
  const { reach, seen, network } = await processNetwork(t, service, names, routes);
  const expected = {
    'api.example': 'ok',
    'known.example': 'ok',
    'chosen.example': 'ok',
    'inside.example': 'address_private',
    '10.0.0.1': 'address_private',
    '198.18.7.7': 'address_private',
    'unknown.example': 'service_unreachable',
    'db.internal': 'service_unreachable',
    '0x7f.1': 'service_unreachable',
  };
  for (const [name, result] of Object.entries(expected)) assert.equal(await reach(name), result, name);
  assert.deepEqual(seen, ['CONNECT api.example:443', 'CONNECT known.example:443', 'CONNECT 1.2.3.5:443']);
  assert.match(await reach('denied.example'), /could not be reached: the proxy [\d.:]+ answered 403$/);

  const [address] = await network.lookup('api.example', 'A');
  service.hosts = ['*'];
  assert.equal(network.connect({ address, port: 443 }), false);
});

test('with allow_private the proxy gets any listed name, and an exempt host is reached directly', async (t) => {
  const port = portOf((await listener(t)).host);
  const service = { hosts: ['*.internal', `near.example:${port}`], allow_private: true };
  const { reach, seen } = await processNetwork(
    t,
    service,
    { 'near.example': '127.0.0.1' },
    { 'db.internal:443': port },
  );
  assert.deepEqual([await reach('db.internal'), await reach('near.example', port)], ['ok', 'ok']);
  process.env.NO_PROXY = '.internal';
  assert.equal(await reach('other.internal'), 'service_unreachable');
  assert.deepEqual(seen, ['CONNECT db.internal:443']);
});
