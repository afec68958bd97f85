import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { httpService } from '../../dist/adapters/services/http.js';
import { SECRET, secretFile, serve } from './http-server.js';

/** `ask` gives the answer, or the code of the error. */
async function api(t, handle, fields = {}) {
  const server = await serve(t, handle);
  const credential = { from: { file: secretFile(t) }, header: 'Authorization' };
  const http = { origin: server.origin, methods: ['GET', 'POST', 'DELETE'], paths: ['/a/**'], credential, ...fields };
  const ask = (request, context) =>
    httpService()
      .call(http, request, {
        name: 'api',
        signal: new AbortController().signal,
        max_bytes: 1e6,
        checkSettings: (check) => check(http),
        ...context,
      })
      .catch((error) => error.code);
  return { ...server, http, ask };
}

test('a request arrives as it was written, with the credential', async (t) => {
  const { ask, seen } = await api(t, (_, response) => response.writeHead(404, { 'X-Tag': ['1', '2'] }).end('né'));
  const query = { q: 'a&b', n: [1, true] };
  const answer = await ask({ method: 'delete', path: '/a/é x%21', query, headers: { 'X-Id': '7' }, json: ['é'] });
  assert.deepEqual([answer.status, answer.headers['x-tag'], answer.body], [404, '1, 2', 'né']);
  const [{ method, url, headers, body }] = seen;
  assert.deepEqual([method, url, body], ['DELETE', '/a/%C3%A9%20x%21?q=a%26b&n=1&n=true', '["é"]']);
  assert.deepEqual(
    [headers.authorization, headers['x-id'], headers['content-type']],
    [`Bearer ${SECRET}`, '7', 'application/json'],
  );
});

test('only paths that plainly match are sent', async (t) => {
  const { ask, seen } = await api(t, undefined, { paths: ['/a/**', '/b/*/c', '/p/x%2Fy'] });
  const odd = String.raw`.. . %2e%2E .%2e %252e%252e ..; ;x ..%20 ．． %c0%ae%c0%ae %u002e x%2fy x%5Cy x\y x%00 x%3f x%23`;
  const denied = odd.split(' ').flatMap((segment) => [`/a/${segment}/z`, `/b/${segment}/c`]);
  denied.push('/', '/ab', '/A', '//a', '/a//z', '/b//c', '/b/x/y/c', '/b/x/c/', '/p/x/y', '/a/\r\nx', '/a/.\t.');
  for (const path of denied) assert.equal(await ask({ path }), 'request_denied', path);
  assert.deepEqual(seen, []);
  const allowed = ['/a', '/a/', '/a/x/.y/z..z', '/b/x;v=1/c', '/p/x%2Fy'];
  for (const path of allowed) await ask({ path });
  assert.deepEqual(
    seen.map(({ url }) => url),
    allowed,
  );
});

test('methods, and the headers that could stand in for a rule, are held to the Service', async (t) => {
  const { ask, seen, http } = await api(t);
  http.credential.header = 'X-Key';
  const names =
    'x-KEY Authorization Host Cookie X-HTTP-Method-Override X-Original-URL Content-Length Transfer-Encoding Range';
  for (const name of names.split(' '))
    assert.equal(await ask({ path: '/a', headers: { [name]: '1' } }), 'request_denied', name);
  assert.equal(await ask({ method: 'PUT', path: '/a' }), 'request_denied');
  assert.equal(await ask({ path: '/a', query: { _method: 'PUT' } }), 'request_denied');
  await ask({ path: '/a', query: { method: 'x' }, headers: { 'X-Other': '1' } });
  assert.deepEqual(
    seen.map(({ headers }) => headers['x-key']),
    [SECRET],
  );
});

test('a malformed request is refused', async (t) => {
  const { ask, seen, origin } = await api(t);
  const fields = [
    ...[`${origin}/a`, 'a', '/a?x', '/a/\ud800', `/a/${'x'.repeat(20_000)}`, 1].map((path) => ({ path })),
    ...[{ a: 'x\r\nb: y' }, { X_Key: 'x' }, { a: 1 }, []].map((headers) => ({ headers })),
    ...[{ body: {} }, { body: '', json: 1 }].map((more) => ({ method: 'POST', ...more })),
    { url: '/a' },
    { method: 1 },
    { body: 'x' },
    { query: { a: null } },
  ];
  for (const request of [null, [], {}, ...fields.map((more) => ({ path: '/a', ...more }))])
    assert.equal(await ask(request), 'request_invalid', JSON.stringify(request));
  assert.deepEqual(seen, []);
});

test('each redirect is checked like a request, and never leaves the origin', async (t) => {
  const other = await serve(t);
  const { ask, seen, http } = await api(t, ({ url }, response) => {
    const query = new URLSearchParams(url.split('?')[1]);
    if (query.has('to')) response.writeHead(Number(query.get('status')), { location: query.get('to') });
    if (url === '/a/loop') response.writeHead(302, { location: url });
    response.end('here');
  });
  const via = (to, status = 307) => ask({ method: 'POST', path: '/a', query: { to, status }, body: 'x' });
  const last = () => [seen.at(-1).method, seen.at(-1).url, seen.at(-1).body];
  await via('/a/b');
  assert.deepEqual(last(), ['POST', '/a/b', 'x']);
  await via(`${http.origin}/a/c`, 303);
  assert.deepEqual(last(), ['GET', '/a/c', '']);
  for (const to of [`${other.origin}/a`, `${other.origin.slice(5)}/a`, '/b', '/a/../b', '/a/..%2fb', 'http://'])
    assert.equal(await via(to), 'redirect_refused', to);
  assert.equal(await ask({ path: '/a/loop' }), 'redirect_refused');
  http.methods = ['POST'];
  assert.equal(await via('/a/b', 302), 'redirect_refused');
  assert.deepEqual([other.seen, seen.filter(({ url }) => !url.startsWith('/a'))], [[], []]);
});

test('an echo of the secret is scrubbed, in any usual encoding', async (t) => {
  const encode = (text, as) => Buffer.from(text).toString(as);
  const echoes = [
    SECRET,
    SECRET.toUpperCase(),
    encodeURIComponent(SECRET),
    encodeURIComponent(encodeURIComponent(SECRET)),
    JSON.stringify(SECRET).replace('/', '\\/').replace('&', '\\u0026'),
    SECRET.replace('&', '&amp;').replace('"', '&#34;').replaceAll('>', '&gt;'),
    encode(SECRET, 'hex'),
    encode(SECRET, 'hex').replace(/../g, '%$&'),
    Buffer.from(SECRET, 'utf16le').toString(),
    ...['', 'a', 'ab'].flatMap((before) => ['base64', 'base64url'].map((as) => encode(`${before}${SECRET}!`, as))),
  ];
  const { ask, http } = await api(t, (_, response) =>
    response
      .writeHead(200, { 'x-echo': SECRET, 'set-cookie': 'session=1', 'content-encoding': 'gzip' })
      .end(gzipSync(echoes.join('\n'))),
  );
  const { headers, body } = await ask({ path: '/a' });
  for (const line of body.split('\n')) assert.match(line, /^.{0,4}\[secret\].{0,4}$/s);
  assert.deepEqual([headers['x-echo'], headers['set-cookie']], ['[secret]', undefined]);

  writeFileSync(http.credential.from.file, 'another-token/'.repeat(580));
  assert.equal((await ask({ path: '/a' })).body, echoes.join('\n'));

  http.credential.prefix = 'Basic ';
  writeFileSync(http.credential.from.file, encode(`me:${SECRET}`, 'base64'));
  assert.equal((await ask({ path: '/a' })).headers['x-echo'], '[secret]');
});

test('an answer is bounded, also once it is decompressed, and must be text', async (t) => {
  const { ask } = await api(t, ({ url }, response) => {
    if (url === '/a/gzip') response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(5000)));
    else response.end(url === '/a/binary' ? Buffer.of(255) : 'x'.repeat(5000));
  });
  for (const path of ['/a/plain', '/a/gzip']) {
    assert.equal((await ask({ path }, { max_bytes: 5000 })).body.length, 5000);
    assert.equal(await ask({ path }, { max_bytes: 4999 }), 'answer_too_large');
  }
  assert.equal(await ask({ path: '/a/binary' }), 'answer_not_text');
});

test('an answer that breaks off is an error, and an abort ends one that stalls', async (t) => {
  const stop = new AbortController();
  const { ask } = await api(t, ({ url }, response) => {
    if (url === '/a/upgrade') return response.writeHead(101, { connection: 'upgrade', upgrade: 'x' }).end();
    response.write('part', () => (url === '/a/cut' ? response.destroy() : stop.abort({ code: 'cancelled' })));
  });
  for (const path of ['/a/cut', '/a/upgrade']) assert.equal(await ask({ path }), 'service_unreachable');
  assert.equal(await ask({ path: '/a/stall' }, { signal: stop.signal }), 'cancelled');
});

test('a credential that is unfit, or would travel in the clear, makes the service unavailable', async (t) => {
  const why = async (origin, content) => {
    const credential = { from: { file: secretFile(t, content) }, header: 'Authorization' };
    return (await httpService().unavailable({ origin, credential }))?.code;
  };
  for (const origin of ['https://api.invalid', 'http://localhost', 'http://[::1]'])
    assert.equal(await why(origin, '\ufefftoken\r\n'), undefined);
  for (const origin of ['http://api.invalid', 'http://127.0.0.1.invalid'])
    assert.equal(await why(origin), 'credential_exposed');
  assert.equal(await why('https://api.invalid', 'two\nlines'), 'secret_invalid');
  assert.equal(await why('https://api.invalid', '\n'), 'secret_missing');
});
