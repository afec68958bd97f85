import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPublic } from '../../dist/adapters/services/proxy-address.js';
import { proxyService } from '../../dist/adapters/services/proxy.js';
import { StationError } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';

async function listen(t, accept) {
  const server = createServer((socket) => accept(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return server.address().port;
}

/** A proxy in front of an echo server. */
async function setUp(t, { allow_private = true, listed = true } = {}) {
  const [heard, asked, records, revoke] = [[], [], [], new AbortController()];
  const port = await listen(t, (socket) => heard.push(socket.pipe(socket)));
  const authorize = async (target) => {
    asked.push(target);
    if (!listed) throw new StationError('request_denied', 'not listed');
    const settings = { hosts: [target], allow_private };
    return { settings, signal: revoke.signal, done: (...record) => records.push(record) };
  };
  const proxy = await listen(t, (socket) => proxyService().serve(socket, authorize));
  const send = (bytes) => {
    const client = connect(proxy, '127.0.0.1');
    t.after(() => client.destroy());
    client.write(bytes);
    return client;
  };
  const recorded = async () => {
    do await sleep(10);
    while (records.length === 0);
    return records;
  };
  const open = (host, early = '') => send(`CONNECT ${host}:${port} HTTP/1.1\r\nHost: x\r\n\r\n${early}`);
  return { port, heard, asked, revoke, send, open, recorded };
}

async function echoed(client, ending) {
  let taken = '';
  client.on('data', (chunk) => (taken += chunk));
  while (!taken.endsWith(ending)) await once(client, 'data');
  return taken;
}

test('a tunnel carries bytes sent with the request, and is recorded once', async (t) => {
  const { open, port, asked, recorded } = await setUp(t);
  const client = open('LocalHost', 'ping');
  assert.match(await echoed(client, 'ping'), /^HTTP\/1.1 200 /);
  await echoed(client.end('last'), 'last');
  assert.deepEqual(await recorded(), [[16, 'done']]);
  assert.deepEqual(asked, [`localhost:${port}`]);
});

test('loopback is refused without allow_private, however it is spelt', async (t) => {
  for (const host of ['localhost', '127.0.0.1', '2130706433', '[::ffff:127.0.0.1]']) {
    const { open, heard, recorded } = await setUp(t, { allow_private: false });
    assert.match(await text(open(host)), /^HTTP\/1.1 403 .*address_private\n$/s, host);
    assert.deepEqual([await recorded(), heard], [[[0, 'address_private']], []]);
  }
  await echoed((await setUp(t)).open('127.0.0.1', 'ping'), 'ping');
});

test('an unlisted host hears nothing', async (t) => {
  const { open, heard } = await setUp(t, { listed: false });
  assert.match(await text(open('localhost')), /^HTTP\/1.1 403 .*request_denied\n$/s);
  assert.deepEqual(heard, []);
});

test('an abort closes both ends of an open tunnel', async (t) => {
  const { open, heard, revoke, recorded } = await setUp(t);
  const client = open('localhost', 'ping');
  await echoed(client, 'ping');
  revoke.abort(new StationError('request_denied', 'revoked'));
  await Promise.all([once(client, 'close'), once(heard[0], 'close')]);
  assert.deepEqual(await recorded(), [[8, 'request_denied']]);
});

test('what is not one bounded CONNECT is refused before the broker is asked', async (t) => {
  const { send, asked } = await setUp(t, { listed: false });
  const targets = ['localhost:0', 'localhost:65536', 'a@localhost:1', 'localhost:1/path', ''];
  for (const request of [
    'GET http://localhost/ HTTP/1.1\r\n\r\n',
    '\x16\x03\x01',
    `CONNECT localhost:1 HTTP/1.1\r\nX: ${'x'.repeat(LIMITS.proxy_request_bytes)}\r\n\r\n`,
    ...targets.map((target) => `CONNECT ${target} HTTP/1.1\r\n\r\n`),
  ])
    assert.match(await text(send(request)), /^HTTP\/1.1 400 /);
  await text(send('CONNECT localhost HTTP/1.0\r\n\r\n'));
  assert.deepEqual(asked, ['localhost:443']);
});

test('addresses are classed without connecting to them', () => {
  const special = `0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.1 172.16.0.0 172.31.255.255 192.168.1.1 198.19.0.1
    224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 64:ff9b:1::1 2001::1
    2002:a00:1:: fc00::1 fd12::1 fe80::1 fec0::1 ff02::1 nonsense`;
  const routed = '1.2.3.4 100.128.0.0 172.15.255.255 172.32.0.0 ::ffff:1.2.3.4 64:ff9b::102:304 2600::1';
  assert.deepEqual(special.split(/\s+/).filter(isPublic), []);
  assert.deepEqual(routed.split(' ').filter(isPublic), routed.split(' '));
});

test('a proxy takes no host call', async () => {
  await assert.rejects(
    proxyService().call({}, {}, { name: 'web' }),
    ({ problem }) => problem.code === 'request_invalid',
  );
});
