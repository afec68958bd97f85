// An http Service, as an MCP server meets it through its ordinary network calls.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { SECRET, secretFile, serve } from '../services/http-server.js';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { eventually, scratch, story } from '../support/story.js';
import { serverCode } from './packaging-registry.js';
import { fill, tool } from './packaging-setup.js';
import { RUN, serving, testServer } from './runtime-server.js';
import { withVariables } from '../support/variables.js';

const PLACEHOLDER = 'stationmaster-placeholder';
const BEARER = { authorization: `Bearer ${PLACEHOLDER}` };

/** Grants the plugin `s` these http Services, by id. */
function granted(repo, services, fields = {}, version = '1') {
  const capabilities = ['service-call'];
  for (const [id, http] of Object.entries(services))
    repo.document(`services/${id}.yaml`, 'Service', { id, http: { paths: ['/**'], ...http } });
  return testServer(repo, version, { capabilities, ...fields }).grant('s', {
    capabilities,
    services: Object.keys(services),
  });
}

const tokenFrom = (t, more) => ({ from: { file: secretFile(t) }, variable: 'TOKEN', ...more });

/** Code that makes a request, and gives all of its answer. */
const fetching = (url, init = {}) => `const got = await fetch('${url}', ${JSON.stringify(init)});
  return { status: got.status, headers: Object.fromEntries(got.headers), body: await got.text() };`;

test('the secret is in no variable, file or answer that the server can read', async (t) => {
  let rest;
  const api = await serve(t, ({ url, headers: { authorization } }, response) => {
    const echo = `you sent ${authorization}.`;
    if (url === '/header') response.writeHead(200, { 'x-echo': echo, 'set-cookie': 'session=1', authorization }).end();
    else if (url === '/gzip') response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(echo));
    else if (url === '/empty') response.writeHead(200, { 'content-encoding': 'gzip' }).end();
    else if (url === '/brotli') response.writeHead(200, { 'content-encoding': 'br' }).end(echo);
    else if (url === '/json') response.end(JSON.stringify(echo));
    else if (url === '/split') {
      response.write(`first\n${echo.slice(0, -9)}`);
      rest = () => response.end(echo.slice(-9));
    } else if (url === '/rest') response.end(rest() && '');
    else response.end(echo);
  });
  withVariables(t, { HTTP_SERVICE_TOKEN: SECRET });
  const file = secretFile(t);
  const run = { ...RUN, args: [...RUN.args, '${secret:TOKEN}'] };
  const s = await serving(t, (repo) =>
    granted(
      repo,
      {
        api: { origin: api.origin, credential: { from: { env: 'HTTP_SERVICE_TOKEN' }, variable: 'TOKEN' } },
        filed: { origin: 'https://filed.test', credential: { from: { file }, variable: 'FILED' } },
      },
      { run },
    ),
  );
  const get = (path) => s.run(fetching(api.origin + path, { headers: BEARER }));
  const SCRUBBED = 'you sent Bearer [secret].';

  assert.equal((await get('/body')).body, SCRUBBED);
  assert.equal((await get('/gzip')).body, SCRUBBED);
  assert.equal((await get('/json')).body, JSON.stringify(SCRUBBED));
  const { headers } = await get('/header');
  assert.deepEqual([headers['x-echo'], headers['set-cookie'], headers.authorization], [SCRUBBED, undefined, undefined]);
  const [empty, brotli] = [await get('/empty'), await get('/brotli')];
  assert.deepEqual([empty.status, empty.body], [200, '']);
  assert.deepEqual([brotli.status, JSON.parse(brotli.body).code], [502, 'answer_not_text']);
  const split = await s.run(`let all = '';
    for await (const chunk of (await fetch('${api.origin}/split')).body) {
      if (!all) await fetch('${api.origin}/rest');
      all += Buffer.from(chunk);
    }
    return all;`);
  assert.equal(split, `first\n${SCRUBBED}`);
  assert.deepEqual([...new Set(api.seen.map((one) => one.headers.authorization))], [`Bearer ${SECRET}`]);

  const seen =
    await s.run(`const read = (path) => { try { return fs.readFileSync(path, 'latin1'); } catch (error) { return error.code; } };
    const within = (folder) => fs.readdirSync(folder, { recursive: true }).map((name) => folder + '/' + name);
    const paths = [
      '/proc/self/environ', '/proc/self/cmdline', ...Object.values(process.env),
      ...[process.env.HOME, process.env.STATE, process.argv[2], __dirname].flatMap(within),
    ];
    return { env: process.env, args: process.argv, files: paths.map(read), filed: read(${JSON.stringify(file)}) };`);
  assert.deepEqual([seen.env.TOKEN, seen.env.FILED, seen.args[3]], [PLACEHOLDER, PLACEHOLDER, PLACEHOLDER]);
  assert.match(seen.filed, /^(EACCES|ENOENT)$/);
  assert.ok(seen.files.some((text) => text.includes('BEGIN CERTIFICATE')));
  for (const text of [...Object.values(seen.env), ...seen.args, ...seen.files])
    assert.ok(!text.includes(SECRET) && !text.includes('PRIVATE KEY'));
});

test('the placeholder is swapped only in the declared header, and only for its origin', async (t) => {
  const api = await serve(t, ({ url }, response) => response.writeHead(url === '/private' ? 401 : 200).end());
  const [keyed, open] = [await serve(t), await serve(t)];
  const { run, station } = await serving(t, (repo) =>
    granted(repo, {
      api: { origin: api.origin, methods: ['GET', 'POST'], credential: tokenFrom(t) },
      keyed: { origin: keyed.origin, credential: tokenFrom(t, { variable: 'KEY', header: 'X-Key', prefix: 'k=' }) },
      open: { origin: open.origin },
    }),
  );
  const heard = async ({ origin, seen }, init, path = '/') => {
    assert.equal((await run(fetching(origin + path, init))).status, 200);
    return seen.at(-1);
  };
  const signedAs = async (authorization) => (await heard(api, { headers: { authorization } })).headers.authorization;

  const init = { method: 'POST', headers: { ...BEARER, 'x-other': PLACEHOLDER }, body: PLACEHOLDER };
  const { url, headers, body } = await heard(api, init, `/?key=${PLACEHOLDER}`);
  assert.deepEqual(
    [headers.authorization, headers['x-other'], url, body],
    [`Bearer ${SECRET}`, PLACEHOLDER, `/?key=${PLACEHOLDER}`, PLACEHOLDER],
  );
  assert.equal(await signedAs(`token ${PLACEHOLDER}`), `token ${SECRET}`);
  assert.equal(await signedAs(`Basic ${btoa(`api:${PLACEHOLDER}`)}`), `Basic ${btoa(`api:${SECRET}`)}`);
  assert.equal(await signedAs('Bearer another-account'), `Bearer ${SECRET}`);

  assert.equal((await heard(open, { headers: BEARER })).headers.authorization, BEARER.authorization);
  assert.equal((await heard(keyed, { headers: { 'x-key': PLACEHOLDER } })).headers['x-key'], `k=${SECRET}`);
  const refused = await run(fetching(keyed.origin, { headers: BEARER }));
  assert.deepEqual([refused.status, keyed.seen.length], [403, 1]);
  assert.match(refused.body, /only the host may set the header authorization/);

  const code = `throw new Error((await fetch('${api.origin}/private', { headers: { 'x-token': process.env.TOKEN } })).status)`;
  const { error } = await station.call('s.run', { code });
  assert.match(error.hint, /set credential\.header to x-token in the Service api/);
});

test('each request is held to the methods and paths, and is an effect of its call', async (t) => {
  const api = await serve(t, ({ url }, response) =>
    url === '/notes/moved' ? response.writeHead(302, { location: '/admin' }).end() : response.end('ok'),
  );
  const { station, effectsOf } = await serving(t, (repo) =>
    granted(repo, { api: { origin: api.origin, methods: ['GET', 'PUT'], paths: ['/notes/*'] } }),
  );
  const requests = [
    ['GET', '/notes/1?q=private'],
    ['PUT', '/notes/2'],
    ['DELETE', '/notes/1'],
    ['GET', '/admin'],
    ['GET', '/notes/..%2Fadmin'],
    ['GET', '/notes/moved'],
  ];
  const call = await station.call('s.run', {
    code: `const statuses = [];
      for (const [method, path] of ${JSON.stringify(requests)}) {
        const got = await fetch('${api.origin}' + path, { method });
        statuses.push((await got.text(), got.status));
      }
      return statuses;`,
  });
  assert.deepEqual(JSON.parse(call.output.content[0].text), [200, 200, 403, 403, 403, 403]);
  assert.deepEqual(
    api.seen.map(({ method, url }) => [method, url]),
    [requests[0], requests[1], requests[5]],
  );
  assert.deepEqual(effectsOf(call), [
    'api GET /notes/1: done',
    'api PUT /notes/2: done',
    'api DELETE /notes/1: request_denied',
    'api GET /admin: request_denied',
    'api GET /notes/..%2Fadmin: request_denied',
    'api GET /notes/moved: done',
    'api GET /admin: request_denied',
  ]);
});

test('events reach the server before their answer ends, and a stream that it drops is closed', async (t) => {
  const api = await serve(t, (_, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: one\n\n'),
  );
  const { run } = await serving(t, (repo) => granted(repo, { api: { origin: api.origin, credential: tokenFrom(t) } }));
  const first = await run(`kept.events = (await fetch('${api.origin}/events')).body.getReader();
    return String(Buffer.from((await kept.events.read()).value));`);
  assert.deepEqual([first, api.seen[0].closed], ['data: one\n\n', false]);
  await run('await kept.events.cancel()');
  await eventually(async () => (await run('return 1'), api.seen[0].closed));
});

test("an answer's head reaches the server before its body, byte for byte", async (t) => {
  const name = Buffer.from('résumé').toString('latin1');
  const api = await serve(t, (_, response) => response.writeHead(200, { 'x-name': name }).write(Buffer.alloc(0)));
  const { run } = await serving(t, (repo) => granted(repo, { api: { origin: api.origin } }));
  assert.equal(await run(`return (await fetch('${api.origin}/file')).headers.get('x-name')`), name);
});

test('so does the file name in an answer to HEAD', async (t) => {
  const name = Buffer.from('attachment; filename="日本.pdf"').toString('latin1');
  const head = `HTTP/1.1 200 OK\r\ncontent-length: 5\r\ncontent-disposition: ${name}\r\n\r\n`;
  const api = await serve(t, (_, { socket }) => socket.end(head, 'latin1'));
  const { run } = await serving(t, (repo) => granted(repo, { api: { origin: api.origin, methods: ['HEAD'] } }));
  const { headers } = await run(fetching(`${api.origin}/file`, { method: 'HEAD' }));
  assert.deepEqual([headers['content-disposition'], headers['content-length']], [name, '5']);
});

test('a Service narrows for single tools, at once, and plan shows it', async (t) => {
  const api = await serve(t, ({ url }, response) => url !== '/notes/hang' && response.end('ok'));
  const http = { origin: api.origin, methods: ['GET', 'POST'] };
  const narrow = { methods: ['GET'], paths: ['/notes/*'] };
  const { repo, station, run } = await serving(t, (root) =>
    granted(root, { api: { ...http, commands: { 's.no_op': narrow } } }),
  );
  const post = fetching(`${api.origin}/notes/1`, { method: 'POST' });
  const postAs = async (command) => JSON.parse((await station.answer(command, { code: post })).content[0].text).status;
  assert.deepEqual([await postAs('s.run'), await postAs('s.no_op')], [200, 403]);

  const hanging = run(fetching(`${api.origin}/notes/hang`, { method: 'POST' }));
  await eventually(() => api.seen.length === 2);
  // The new version is rejected, so only what the commit takes away can apply.
  granted(repo, { api: { ...http, commands: { 's.run': narrow } } }, {}, 'bad');
  const { stdout } = await cli(['plan', '--base', 'main'], { cwd: repo.directory });
  assert.match(stdout, /loses +service api \(held by s\): in s\.run, the method POST/);
  assert.match(stdout, /gains +service api \(held by s\): in s\.no_op, the method POST/);
  assert.equal((await station.land()).of('s').version, '1');
  assert.equal(await hanging, 'capability_denied');
  assert.deepEqual([await postAs('s.run'), await postAs('s.no_op')], [403, 403]);
  const statusAt = async (path) => (await run(fetching(api.origin + path))).status;
  assert.deepEqual([await statusAt('/notes/1'), await statusAt('/other')], [200, 403]);

  granted(repo, { api: { ...http, commands: { 's.run': narrow } } }, {}, '2');
  await station.land();
  assert.deepEqual([await postAs('s.run'), await postAs('s.no_op')], [403, 200]);

  granted(repo, { api: { ...http, commands: { 's.run': { methods: ['DELETE'] } } } }, {}, '2');
  const [{ message }] = (await station.land()).problems;
  assert.match(message, /s\.run is given DELETE, which is not among the methods of the Service/);
  granted(repo, { api: { ...http, commands: { 's.run': { paths: ['/a%2Fb'] } } } }, {}, '2');
  assert.match((await station.land()).problems[0].message, /s\.run is given \/a%2Fb, which is not among the paths/);
});

test('a proxy gets the host of a dropped http Service only when that change has landed', async (t) => {
  const api = await serve(t);
  const proxy = { hosts: [new URL(api.origin).host], allow_private: true };
  const write = (root, services, version) =>
    granted(root, { api: { origin: api.origin, paths: ['/docs'] } }, {}, version)
      .document('services/net.yaml', 'Service', { id: 'net', proxy })
      .grant('s', { capabilities: ['service-call'], services });
  const { repo, station, run } = await serving(t, (root) => write(root, ['api', 'net'], '1'));
  const arriving = async () => {
    const earlier = api.seen.length;
    for (const path of ['/docs', '/admin']) await run(fetching(api.origin + path));
    return api.seen.slice(earlier).map(({ url }) => url);
  };
  assert.deepEqual(await arriving(), ['/docs']);

  // The new version is rejected, so only what the commit takes away can apply.
  write(repo, ['net'], 'bad');
  const { stdout } = await cli(['plan', '--base', 'main'], { cwd: repo.directory });
  assert.match(stdout, /gains +plugin s: unchecked connections to http:\/\/127[\d.:]+, through the proxy Service net/);
  assert.equal((await station.land()).of('s').version, '1');
  assert.deepEqual(await arriving(), []);

  write(repo, ['net'], '1');
  await station.land();
  assert.deepEqual(await arriving(), ['/docs', '/admin']);
});

test('a server that calls its API as it starts is admitted without the credential', async (t) => {
  const api = await serve(t);
  const SETUP = `await fetch('${api.origin}/hello', { headers: { authorization: 'Bearer ' + process.env.TOKEN } })`;
  const { run } = await serving(t, (repo) =>
    granted(repo, { api: { origin: api.origin, credential: tokenFrom(t) } }, { run: { ...RUN, env: { SETUP } } }),
  );
  const heard = () => api.seen.map(({ headers }) => headers.authorization);
  assert.deepEqual(heard(), [BEARER.authorization]);
  await run('return 1');
  assert.deepEqual(heard(), [BEARER.authorization, `Bearer ${SECRET}`]);
});

test('regression cases give a server its answers, over TLS', async (t) => {
  const code = `const got = await fetch('https://api.test/notes');
    return [got.status, got.headers.get('content-type'), await got.text()].join(' ');`;
  const answered = (name, answers, text) => ({
    name,
    command: 's.run',
    input: { code },
    services: { api: answers },
    expect: { output: { content: [{ type: 'text', text: JSON.stringify(text) }] } },
  });
  const cases = [
    answered('body', [{ status: 404, headers: { 'Content-Type': 'text/plain' }, body: 'no' }], '404 text/plain no'),
    answered('json', [{ json: { id: 1 } }], '200 application/json {"id":1}'),
    answered('base64', [{ base64: btoa('bytes') }], '200  bytes'),
  ];
  const { repo, station, first } = await story(t, (root) =>
    granted(root, { api: { origin: 'https://api.test', credential: tokenFrom(t) } })
      .standard()
      .remove('verifiers/judge.yaml', 'verifiers/judge.js')
      .contract('standard', [{ id: 'regression', version: '1.0.0' }])
      .suite('s', cases),
  );
  assert.deepEqual(first.brief, ['s ready 1']);

  repo.suite('s', [answered('json', [{ json: { id: 2 } }], '200 application/json {"id":1}')]);
  assert.equal((await station.land()).of('s').problem.code, 'verifier_rejected');
});

test('add --header takes a secret from the server, and a later add does not give it back', async (t) => {
  const top = fill(scratch(t), { 'm.cjs': serverCode([tool('send', 'Sends.')]) });
  const repo = new Repo(join(top, 'config')).minimal();
  const station = (...words) => cli(words, { cwd: repo.directory });
  const add = (...words) => station('add', join(top, 'm.cjs'), '--mcp', '--secret', 'KEY', ...words);
  const header = ['--header', 'X-Key: ${secret:KEY}'];
  const grant = () => parse(repo.read('grants/m.yaml'));

  assert.match((await add('--host', 'files.test')).stdout, /The server itself holds KEY/);
  assert.deepEqual(grant().secrets, { KEY: { env: 'KEY' } });
  assert.equal((await add('--host', 'api.test', ...header)).code, 0);
  const { origin, credential } = parse(repo.read('services/m-api.yaml')).http;
  assert.deepEqual(
    [origin, credential, grant().secrets],
    ['https://api.test', { from: { env: 'KEY' }, header: 'X-Key', variable: 'KEY' }, {}],
  );

  const again = await add('--host', 'api.test');
  assert.match(again.stdout, /Nothing changed/);
  assert.doesNotMatch(again.stdout, /itself holds/);
  for (const [words, message] of [
    [['--host', '*.api.test', ...header], /exactly one --host/],
    [['--host', 'api.test', '--header', 'X-Key: ${secret:OTHER}'], /a secret that --secret names/],
    [['--host', 'api.test', '--header', header[1].replace(/^[^:]+/, 'Host')], /cannot carry a credential/],
    [['--host', 'other.test', ...header], /already holds another Service/],
    [['--credentials', 'per-caller'], /for all callers alike/],
  ])
    assert.match((await add(...words)).stderr, message);
  assert.equal((await station('validate')).code, 0);
});
