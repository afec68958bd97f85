import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttp } from 'node:http';
import { createServer as createHttps } from 'node:https';
import { test } from 'node:test';
import { proxyNetwork } from '../../dist/adapters/services/proxy.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { certificateFor } from '../support/certificate.js';
import { loopbackNames } from '../support/names.js';
import { python, yard } from './driver.js';
import { atEnd } from '../support/story.js';
import { withVariables } from '../support/variables.js';

const curl = (...rest) => ['/usr/bin/env', 'curl', '-sS', '--max-time', '10', ...rest];
const node = (code) => [process.execPath, '-e', code];

/** A TLS host and two plain ones on loopback. The station trusts the certificate, which shares a file with its key. */
async function hosts(t) {
  const place = yard(t);
  const { key, cert } = certificateFor(place.root, 'api.test', 'other.test', 'a.wild.test');
  const bundle = place.file('bundle.pem', key + cert);
  withVariables(t, { NODE_EXTRA_CA_CERTS: bundle });
  const host = async (server) => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    atEnd(t, () => server.close());
    const seen = { port: server.address().port, connections: 0, requests: 0 };
    server
      .on('connection', () => seen.connections++)
      .on('request', (_, answer) => (seen.requests++, answer.end('hello')));
    return seen;
  };
  const [tls, plain, unlisted] = [
    await host(createHttps({ key, cert })),
    await host(createHttp()),
    await host(createHttp()),
  ];
  const [lookedUp, refused] = [loopbackNames(t), []];
  const reaching = async (listed, argv, allow_private = true) => {
    const network = proxyNetwork({
      proxies: () => new Map([['out', { hosts: listed, allow_private }]]),
      refused: (target, { code }) => refused.push(`${target}: ${code}`),
      open: () => ({ carried() {}, closed: (failure) => failure && refused.push(failure.message) }),
    });
    return place.confined(argv, { network });
  };
  return { ...place, bundle, tls, plain, unlisted, lookedUp, refused, reaching };
}

test('Node, Python and curl reach listed hosts by name, with no proxy, and under a private authority', async (t) => {
  const { reaching, confined, tls, plain, refused } = await hosts(t);
  const listed = [`api.test:${tls.port}`, `*.wild.test:${plain.port}`, `localhost:${plain.port}`];
  const urls = [
    `https://api.test:${tls.port}/`,
    `http://a.wild.test:${plain.port}/`,
    `http://localhost:${plain.port}/`,
  ];
  const clients = [
    curl(...urls),
    python(
      `import urllib.request as r\nfor url in ${JSON.stringify(urls)}: print(r.urlopen(url).read().decode(), end='')`,
    ),
    node(
      `(async () => { for (const url of ${JSON.stringify(urls)}) process.stdout.write(await (await fetch(url)).text()); })()`,
    ),
  ];
  for (const client of clients) {
    const { out, errors } = await reaching(listed, client);
    assert.equal(out, 'hello'.repeat(3), errors);
  }
  assert.deepEqual(refused, []);
  assert.notEqual((await confined(clients[0])).code, 0);
});

test('a resolver that speaks DNS itself gets addresses and service records', async (t) => {
  const { reaching } = await hosts(t);
  const code = `Promise.all([dns.promises.resolve4('api.test'), dns.promises.resolveSrv('_db._tcp.wild.test')])
    .then(([[address], [{ name }]]) => console.log(address, name))`;
  assert.equal((await reaching(['api.test', '*.wild.test'], node(code))).out, '127.0.0.1 db.wild.test');
});

test('an unlisted name, address or port hears nothing, and an unlisted name is not looked up', async (t) => {
  const { reaching, plain, unlisted, lookedUp, refused } = await hosts(t);
  const attempts = [
    ['other.test', plain.port],
    ['wild.test', plain.port],
    ['127.0.0.1', plain.port],
    ['::ffff:127.0.0.1', plain.port],
    ['api.test', unlisted.port],
  ];
  const client = python(`import socket
for target in ${JSON.stringify(attempts)}:
    try:
        with socket.create_connection(tuple(target)) as s: s.sendall(b'GET / HTTP/1.0\\r\\n\\r\\n'); s.recv(1); print('reached')
    except OSError as error: print(type(error).__name__)`);
  const { out } = await reaching([`api.test:${plain.port}`, `*.wild.test:${plain.port}`], client);
  assert.deepEqual(out.split('\n'), ['gaierror', 'gaierror', ...Array(3).fill('PermissionError')]);
  assert.deepEqual([plain.connections, unlisted.connections, lookedUp], [0, 0, ['api.test']]);
  assert.deepEqual(
    [...new Set(refused)],
    ['DNS other.test', 'DNS wild.test', `CONNECT localhost:${plain.port}`, `CONNECT api.test:${unlisted.port}`].map(
      (target) => `${target}: capability_denied`,
    ),
  );

  const control = await reaching([`*:${plain.port}`, `api.test:${unlisted.port}`], client);
  assert.deepEqual([control.out, plain.connections, unlisted.connections], [Array(5).fill('reached').join('\n'), 4, 1]);
});

test('no wildcard leads to a private address, unless its Service allows that', async (t) => {
  const { reaching, plain, refused } = await hosts(t);
  const client = curl(
    ...['a.wild.test', 'localhost', '127.0.0.1', '2130706433'].map((host) => `http://${host}:${plain.port}/`),
  );
  await reaching([`*:${plain.port}`], client, false);
  assert.equal(plain.connections, 0);
  assert.ok(refused.length >= 4 && refused.every((one) => one.endsWith('address_private')), String(refused));
  assert.equal((await reaching([`*:${plain.port}`], client)).out, 'hello'.repeat(4));
});

test('a listed address cannot be asked for an unlisted name that shares it', async (t) => {
  const { reaching, tls, refused } = await hosts(t);
  const client = curl('--connect-to', `other.test:${tls.port}:api.test:${tls.port}`, `https://other.test:${tls.port}/`);
  assert.notEqual((await reaching([`api.test:${tls.port}`], client)).code, 0);
  assert.deepEqual([tls.requests, refused.length], [0, 1]);
  assert.match(refused[0], /refused other\.test/);
  assert.equal((await reaching([`api.test:${tls.port}`, `other.test:${tls.port}`], client)).out, 'hello');
});

test('no datagram leaves, not even a DNS query, and a name with a NUL in it is not looked up', async (t) => {
  const { reaching, free, lookedUp, refused } = await hosts(t);
  const server = createSocket('udp4');
  await once(server.bind(0, '127.0.0.2'), 'listening');
  atEnd(t, () => server.close());
  const heard = [];
  server.on('message', (message) => heard.push(message));
  const { port } = server.address();
  const client = python(`from socket import *
s = socket(AF_INET, SOCK_DGRAM); s.settimeout(0.3)
s.sendto(b'\\0\\1\\1\\0\\0\\1' + bytes(6) + b'\\5evil\\0\\4wild\\4test\\0\\0\\1\\0\\1', ('127.0.0.2', ${port}))
try: print('code', s.recv(512)[3] & 15)
except OSError: pass
try: s.connect(('127.0.0.2', ${port}))
except OSError as error: print(error.strerror)`);
  assert.equal((await reaching([`127.0.0.2:${port}`, '*.wild.test'], client)).out, 'code 3\nNetwork is unreachable');
  assert.deepEqual([heard, lookedUp, refused], [[], [], [`UDP 127.0.0.2:${port}: capability_denied`]]);
  await free(client);
  assert.equal(heard.length, 1);
});

test('only TCP and UDP sockets are given, only so many, and none can listen', async (t) => {
  const { reaching, free } = await hosts(t);
  const attempts = ['socket(AF_UNIX)', 'socket(AF_NETLINK, SOCK_RAW)', 'socket().listen()'];
  const trying = python(`from socket import *
for line in ${JSON.stringify(attempts)}:
    try: exec(line); print('works')
    except PermissionError: print('refused')
held = [socket() for _ in range(${LIMITS.process_sockets - 1})]
print('many'); held += [socket(), socket()]`);
  const { out, errors } = await reaching([], trying);
  assert.equal(out, 'refused\nrefused\nrefused\nmany');
  assert.match(errors, /Too many open files/);
  assert.deepEqual(await free(trying).then((end) => [end.out, end.code]), ['works\nworks\nworks\nmany', 0]);
});

test('certificates are readable with a network only, and a key in their file never', async (t) => {
  const { reaching, confined, free, bundle } = await hosts(t);
  const { out } = await reaching([], ['/bin/cat', bundle]);
  assert.deepEqual([out.includes('CERTIFICATE'), out.includes('PRIVATE KEY')], [true, false]);
  assert.match((await free(['/bin/cat', bundle])).out, /PRIVATE KEY/);
  assert.equal((await confined(['/bin/cat', bundle])).code, 1);
});
