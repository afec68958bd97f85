import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { proxyService } from '../../dist/adapters/services/proxy.js';
import { StationError } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { python, yard } from './driver.js';

const curl = (...rest) => ['/usr/bin/env', 'curl', '-sS', '--max-time', '10', ...rest];

/** Two TLS hosts on loopback, of which the proxy lists one. */
async function hosts(t) {
  const place = yard(t);
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(place.root, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext';
  execFileSync('openssl', [...request.split(' '), 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  });
  const before = process.env.NODE_EXTRA_CA_CERTS;
  process.env.NODE_EXTRA_CA_CERTS = cert;
  t.after(() => (before ? (process.env.NODE_EXTRA_CA_CERTS = before) : delete process.env.NODE_EXTRA_CA_CERTS));
  const host = async () => {
    const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_, answer) =>
      answer.end('hello'),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close());
    const { port } = server.address();
    const seen = { port, url: `https://localhost:${port}/`, heard: 0 };
    server.on('connection', () => seen.heard++);
    return seen;
  };
  const [listed, unlisted] = [await host(), await host()];
  const settings = { hosts: [`localhost:${listed.port}`], allow_private: true };
  const authorize = async (target) => {
    if (!settings.hosts.includes(target)) throw new StationError('request_denied', 'not listed');
    return { settings, signal: new AbortController().signal, done() {} };
  };
  const connect = (socket) => proxyService().serve(socket, authorize);
  return { ...place, key, cert, listed, unlisted, proxied: (argv) => place.confined(argv, { connect }) };
}

test('curl, Python and Node reach a listed TLS host', async (t) => {
  const { proxied, confined, cert, listed } = await hosts(t);
  const clients = [
    curl('--cacert', cert, listed.url),
    python(`import ssl, urllib.request as r
print(r.urlopen('${listed.url}', context=ssl.create_default_context(cafile='${cert}')).read().decode())`),
    [
      process.execPath,
      '-e',
      `http.request(process.env.HTTPS_PROXY, { method: 'CONNECT', path: 'localhost:${listed.port}' }).on('connect', (_, socket) => {
        assert.equal(socket.address().family, 'IPv4');
        const createConnection = () => tls.connect({ socket, servername: 'localhost' });
        https.get('${listed.url}', { createConnection }, (answer) => answer.pipe(process.stdout));
      }).end()`,
    ],
  ];
  for (const client of clients) {
    const { out, errors } = await proxied(client);
    assert.equal(out, 'hello', errors);
    assert.notEqual((await confined(client)).code, 0);
  }
  assert.equal(listed.heard, clients.length);
});

test('an unlisted listener hears nothing, even from a client that ignores the proxy', async (t) => {
  const { proxied, free, cert, unlisted } = await hosts(t);
  assert.match((await proxied(curl('--cacert', cert, unlisted.url))).errors, /403/);
  const direct = curl('--noproxy', '*', '--cacert', cert, unlisted.url);
  assert.notEqual((await proxied(direct)).code, 0);
  assert.equal(unlisted.heard, 0);
  assert.equal((await free(direct)).out, 'hello');
  assert.equal(unlisted.heard, 1);
});

test('only TCP sockets are given, and only so many', async (t) => {
  const { confined, free } = yard(t);
  const given = [];
  const connect = (socket) => given.push(socket);
  for (const kind of ['AF_INET, SOCK_DGRAM', 'AF_UNIX, SOCK_STREAM']) {
    const open = python(`from socket import *; socket(${kind})`);
    assert.match((await confined(open, { connect })).errors, /PermissionError/);
    assert.equal((await free(open)).code, 0);
  }
  const many = (count) => python(`from socket import *; held = [socket() for _ in range(${count})]`);
  assert.match((await confined(many(1))).errors, /PermissionError/);
  assert.equal((await confined(many(LIMITS.process_sockets), { connect })).code, 0);
  assert.equal(given.filter((socket) => socket.destroyed).length, LIMITS.process_sockets);
  assert.match((await confined(many(LIMITS.process_sockets + 1), { connect })).errors, /Too many open files/);
});

test('certificates are readable with a proxy only, and the key beside them never', async (t) => {
  const { proxied, confined, cert, key } = await hosts(t);
  const system = python("import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'] > 0)");
  assert.deepEqual([(await proxied(system)).out, (await confined(system)).out], ['True', 'False']);
  assert.equal((await proxied(['/bin/cat', cert])).code, 0);
  assert.equal((await confined(['/bin/cat', cert])).code, 1);
  assert.equal((await proxied(['/bin/cat', key])).code, 1);
});
