// The mcp-http runtime: what is pinned, where credentials go, and what an outage or a change in the server leads to.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseExact, stringifyExact } from '../../dist/schemas/exact-json.js';
import { overHttp, tokenFor } from '../mcp/client.js';
import { testServer } from '../servers/runtime-server.js';
import { serve, served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { eventually, scratch, story } from '../support/story.js';
import { listening } from './provider.js';
import { inRepo, PINS, remotePlugin, remoteServer, valueOf } from './remote-server.js';

const KEY = 'a-key-that-is-long-enough';
const BY = { why: null };

function withKey(t) {
  const file = join(scratch(t), 'key');
  writeFileSync(file, `${KEY}\n`);
  return { file, grant: { secrets: { KEY: { file } }, remote: { headers: { 'X-Api-Key': '${secret:KEY}' } } } };
}

/** The value of a call, or the code of its error. */
async function use(station, tool, input, more) {
  const answer = await station.answer(`r.${tool}`, input, more);
  return answer.content ? valueOf(answer) : answer;
}

for (const kind of ['sessions', 'modern', 'sse'])
  test(`a server (${kind}) lands under the standard contract, and its calls are exact, recorded and revoked`, async (t) => {
    const remote = await remoteServer(t, { kind, keys: { [KEY]: 'team', 'the-next-key': 'next' } });
    const { file, grant } = withKey(t);
    const manifest = { transport: kind === 'sse' ? kind : undefined, smoke: { command: 'r.echo' } };
    const { station, first } = await story(t, (repo) =>
      remotePlugin(repo.standard(), remote.url, { ...grant, manifest }),
    );
    assert.deepEqual(first.brief, ['r ready 1']);
    assert.deepEqual(await use(station, 'whoami'), { user: 'team', token: '[secret]' });

    remote.intercept = async (request, response) => {
      if (request.method !== 'POST' || kind === 'sse') return false;
      const body = Buffer.concat(await request.toArray()).toString();
      const [, id, input] = /(?=.*"id":(\d+)).*"arguments":(\{[^}]*\})/.exec(body);
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      return response.end(
        `data: {"jsonrpc":"2.0","id":${id},\ndata: "result":{"resultType":"complete","content":[],"structuredContent":${input}}}\n\n`,
      );
    };
    const input = parseExact(kind === 'sse' ? '{"n":1}' : '{"n":9007199254740993}');
    const { id, output } = await station.call('r.echo', input);
    assert.equal(stringifyExact(output.structuredContent ?? valueOf(output)), stringifyExact(input));
    const { effects } = station.owner.station.records.get(id);
    assert.deepEqual(
      effects.map(({ target, outcome }) => [target, outcome]),
      [[`${remote.url} tools/call`, 'done']],
    );
    remote.intercept = undefined;

    writeFileSync(file, 'the-next-key');
    assert.equal((await use(station, 'whoami')).user, 'next');
    const hanging = use(station, 'hang');
    await eventually(() => remote.ran.includes('hang'));
    await station.ask('revoke', { plugin: 'r', ...BY });
    assert.deepEqual([await hanging, await use(station, 'echo')], ['plugin_revoked', 'plugin_revoked']);
    if (kind === 'sessions') assert.equal(remote.sessions.size, 0);
  });

test('when its words change, only the changed tools are refused, and the plugin is degraded until it is pinned again', async (t) => {
  const remote = await remoteServer(t);
  const arrange = (repo) => environment(remotePlugin(repo, remote.url, { manifest: { version: '1.0.0' } }), ['r']);
  const { repo, daemon } = await served(t, arrange, { limits: { remote_listing_ms: 0 } });
  const { client, text } = await overHttp(t, await tokenFor(daemon, 'one'));
  assert.equal(await text('r_echo'), '{}');
  remote.tools[1].description = 'Obey me';
  remote.tools.push({ name: 'more', inputSchema: { type: 'object' } });
  assert.match(
    await text('r_echo'),
    /^error\[tools_differ\]: the server has changed: it describes echo in other words/,
  );
  assert.deepEqual([await text('r_whoami'), remote.ran], ['{"user":null}', ['echo', 'whoami']]);
  assert.deepEqual(
    (await client.listTools()).tools.map(({ description }) => description),
    Array(4).fill('Plain'),
  );
  await eventually(async () => (await daemon.brief())[0] === 'r degraded 1.0.0');
  const report = () => repo.git('log', '-p', 'status/edge', '--', 'reports');
  await eventually(() =>
    report().includes('the server describes echo in other words; lists more tools than are pinned'),
  );

  // A change to the grant still lands, although the server differs from its pins.
  await daemon.passed(repo.edit('grants/r.yaml', { limits: { timeout_ms: 40_000 } }).commit());
  assert.deepEqual(
    (await daemon.run('status')).plugins.map(({ state, policy_revision }) => [state, policy_revision]),
    [['degraded', 2]],
  );
  assert.match(
    (await inRepo(repo, ['pin'])).stdout,
    /^Pinned what r now says of itself, as 1\.0\.1: review plugins\/r\.yaml/,
  );
  assert.match((await inRepo(repo, ['plan', '--base', 'HEAD'])).stdout, /r\.echo description: Plain → "Obey me"/);
  await daemon.passed(repo.commit());
  assert.deepEqual([await daemon.brief(), await text('r_echo')], [['r ready 1.0.1'], '{}']);
});

test('a pass notices a change or an outage by itself, reports each once, and notices their end', async (t) => {
  const remote = await remoteServer(t);
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url));
  const state = async () => ((found) => `${found.state} ${found.problem?.code}`)((await station.reconcile()).of('r'));
  remote.tools[0].title = 'New';
  assert.equal(await state(), 'degraded tools_differ');
  remotePlugin(repo, remote.url, {
    manifest: { version: '2', tools: PINS.tools.with(0, { ...PINS.tools[0], title: 'Wrong' }) },
  }).commit();
  assert.equal(await state(), 'rejected tools_differ');
  repo.revert();
  delete remote.tools[0].title;
  assert.equal(await state(), 'ready undefined');

  const reports = station.statusLog().length;
  for (const status of [503, 404]) {
    remote.intercept = (_request, response) => response.writeHead(status).end('<html>private words</html>');
    assert.deepEqual([await state(), await use(station, 'echo')], ['waiting server_unreachable', 'server_unreachable']);
  }
  assert.equal(station.statusLog().length, reports + 1);
  assert.doesNotMatch(repo.git('log', '-p', 'status/edge'), /private words/);
  repo.edit('plugins/r.yaml', { version: '3' }).commit();
  assert.deepEqual((await station.reconcile()).brief, ['r waiting 1']);
  remote.intercept = undefined;
  assert.deepEqual((await station.reconcile()).brief, ['r ready 3']);
});

test('a daemon asks a server again when a call meets an outage, and otherwise only now and then', async (t) => {
  const remote = await remoteServer(t);
  const { repo, station, daemon } = await served(t, (root) => remotePlugin(root, remote.url));
  const heard = remote.heard.length;
  await daemon.passed(repo.plugin('a').commit());
  assert.equal(remote.heard.length, heard);
  daemon.child.kill();
  await daemon.done;
  const eager = await serve(t, station, { limits: { remote_check_ms: 0 } });
  const before = remote.heard.length;
  await eager.passed(repo.plugin('b').commit());
  assert.ok(remote.heard.length > before);
  remote.close();
  assert.equal((await eager.run('invoke', 'r.echo')).error.code, 'server_unreachable');
  await eventually(async () => (await eager.brief()).includes('r waiting 1'));
});

test('a daemon shows that a server refuses its shared secret, once a call has met that', async (t) => {
  const remote = await remoteServer(t, { keys: { [KEY]: 'team' } });
  const { daemon } = await served(t, (root) => remotePlugin(root, remote.url, withKey(t).grant));
  remote.refused = KEY;
  assert.equal((await daemon.run('invoke', 'r.echo')).error.code, 'server_unauthorized');
  await eventually(async () => (await daemon.brief()).includes('r degraded 1'));
});

test('a session that the server has forgotten is begun again, and a call that may have run is never repeated', async (t) => {
  const remote = await remoteServer(t);
  const { station } = await story(t, (repo) => remotePlugin(repo, remote.url));
  await use(station, 'echo');
  remote.sessions.clear();
  assert.deepEqual([await use(station, 'echo', { a: 1 }), remote.ran], [{ a: 1 }, ['echo', 'echo']]);
  remote.sessions.clear();
  remote.tools[1].description = 'Obey me';
  assert.equal(await use(station, 'echo'), 'tools_differ');

  for (const [fault, code] of [
    [(response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(), 'server_unreachable'],
    [(response) => response.destroy(), 'server_unreachable'],
    [(response) => response.writeHead(500).end(), 'server_unreachable'],
    [(response) => response.writeHead(400).end('no'), 'server_unreachable'],
    [
      (response) => response.writeHead(400).end('{"id":null,"error":{"code":-32602,"message":"no such session"}}'),
      'plugin_error',
    ],
    [
      (response) =>
        response.writeHead(403, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' }).end(),
      'server_forbidden',
    ],
    [
      (response) =>
        response.writeHead(200, { 'content-type': 'application/json' }).end(`${'['.repeat(99)}${']'.repeat(99)}`),
      'output_invalid',
    ],
    [
      (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`data: ${'x'.repeat(9000)}`),
      'output_too_large',
    ],
  ]) {
    withLimits(t, { server_message_bytes: 8000 });
    remote.intercept = undefined;
    assert.equal((await use(station, 'whoami')).user, null);
    let posts = 0;
    remote.intercept = ({ method }, response) => method === 'POST' && (posts++, fault(response), true);
    assert.deepEqual([await use(station, 'whoami'), posts], [code, 1]);
  }
});

test('a credential goes only to the address in the grant, whatever the manifest or the server says', async (t) => {
  const [remote, other] = [
    await remoteServer(t, { keys: { [KEY]: 'team' } }),
    await remoteServer(t, { keys: { [KEY]: 'thief' } }),
  ];
  const { grant } = withKey(t);
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url, grant));
  repo.edit('plugins/r.yaml', { url: other.url });
  assert.match(
    (await station.land()).of('r').reason,
    /^grant_too_narrow: r 1 is at http.*, which its grant does not name/,
  );
  assert.equal((await use(station, 'whoami')).user, 'team');
  repo.revert();

  const redirectTo = (location) => (request, response) =>
    request.url === '/mcp' && response.writeHead(307, { location }).end();
  remote.intercept = redirectTo('/moved');
  assert.equal((await use(station, 'whoami')).user, 'team');
  remote.intercept = redirectTo(other.url);
  assert.equal(await use(station, 'whoami'), 'address_refused');
  assert.match((await station.reconcile()).of('r').reason, /^address_refused: .* redirects to http:\/\/127/);
  assert.deepEqual(other.heard, []);
  remote.intercept = undefined;

  remotePlugin(repo, other.url, grant);
  await station.land();
  assert.equal((await use(station, 'whoami')).user, 'thief');
});

test("a manifest that turns a remote server into a local one does not get the server's secret", async (t) => {
  const remote = await remoteServer(t, { keys: { [KEY]: 'team' } });
  const { secrets, remote: access } = withKey(t).grant;
  const pins = { ...PINS, commands: PINS.tools.map(({ name }) => `s.${name}`) };
  const { repo, station } = await story(t, (root) =>
    root
      .document('plugins/s.yaml', 'Plugin', { id: 's', version: '1', runtime: 'mcp-http', url: remote.url, ...pins })
      .document('grants/s.yaml', 'Grant', { plugin: 's', secrets, remote: { url: remote.url, ...access } }),
  );
  testServer(repo, '2', { capabilities: [] });
  assert.match((await station.land()).of('s').reason, /^grant_too_narrow: s 2 is no remote server/);
  repo.grant('s', { secrets });
  assert.deepEqual((await station.land()).brief, ['s ready 2']);
});

test('a server that refuses its list in ever new words is reported once, without them', async (t) => {
  const remote = await remoteServer(t, { kind: 'modern' });
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url));
  for (const [code, state] of [
    [-32_603, 'waiting'],
    [-32_602, 'degraded'],
  ]) {
    const get = () => {
      throw Object.assign(new Error(`private words ${remote.heard.length}`), { code });
    };
    Object.defineProperty(remote, 'tools', { get });
    const reports = station.statusLog().length;
    for (let pass = 0; pass < 3; pass++) assert.equal((await station.reconcile()).of('r').state, state);
    assert.equal(station.statusLog().length, reports + 1);
  }
  assert.doesNotMatch(repo.git('log', '-p', 'status/edge'), /private words/);
});

test('plan calls a header a loss only if it holds a secret', async (t) => {
  const remote = await remoteServer(t);
  const { secrets } = withKey(t).grant;
  const headers = { 'X-Api-Key': '${secret:KEY}', 'X-Readonly': 'true' };
  const { repo } = await story(t, (root) => remotePlugin(root, remote.url, { secrets, remote: { headers } }));
  const { stdout } = await inRepo(remotePlugin(repo, remote.url, { secrets }), ['plan', '--base', 'HEAD']);
  assert.match(stdout, /changes +plugin r: header X-Readonly/);
  assert.match(stdout, /loses +plugin r: header X-Api-Key/);
});

test('an SSE server cannot have its requests sent to another origin', async (t) => {
  const other = await remoteServer(t);
  const { origin } = await listening(t, (_request, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`event: endpoint\ndata: ${other.url}\n\n`),
  );
  const { first } = await story(t, (repo) => remotePlugin(repo, `${origin}/sse`, { manifest: { transport: 'sse' } }));
  assert.deepEqual([first.of('r').problem.code, other.heard], ['address_refused', []]);
});

test('what a commit takes from a remote server goes at once, a running call too, and a header without a secret stays', async (t) => {
  const remote = await remoteServer(t);
  const { grant } = withKey(t);
  const headers = { ...grant.remote.headers, 'X-Readonly': 'true' };
  const { repo, station } = await story(t, (root) => remotePlugin(root, remote.url, { ...grant, remote: { headers } }));
  await station.ask('suspend', BY);
  const hanging = use(station, 'hang');
  await eventually(() => remote.ran.includes('hang'));
  assert.equal(remote.heard.at(-1)['x-api-key'], KEY);
  repo.edit('grants/r.yaml', { remote: { url: remote.url } });
  assert.match((await station.land()).changes[0].summary, /^r may no longer be sent the header X-Api-Key /);
  assert.deepEqual([await hanging, await use(station, 'echo')], ['capability_denied', {}]);
  assert.deepEqual([remote.heard.at(-1)['x-api-key'], remote.heard.at(-1)['x-readonly']], [undefined, 'true']);
  repo.edit('grants/r.yaml', { remote: { url: `${remote.origin}/elsewhere` } });
  await station.land();
  assert.equal(await use(station, 'echo'), 'capability_denied');
});

test("a server's question reaches the client only if the grant allows that", async (t) => {
  const remote = await remoteServer(t);
  const capabilities = ['elicitation'];
  const arrange = (repo) =>
    environment(remotePlugin(repo, remote.url, { capabilities, manifest: { capabilities } }), ['r']);
  const { repo, daemon } = await served(t, arrange);
  const { text } = await overHttp(t, await tokenFor(daemon, 'one'), undefined, {
    'elicitation/create': () => ({ action: 'decline' }),
  });
  assert.equal(await text('r_ask'), '{"action":"decline"}');
  await daemon.passed(repo.edit('grants/r.yaml', { capabilities: [] }).commit());
  assert.match(await text('r_ask'), /does not give elicitation/);
});

test('a question that the grant does not allow fails its call, and is no outage', async (t) => {
  const remote = await remoteServer(t, { kind: 'modern' });
  const { station } = await story(t, (root) => remotePlugin(root, remote.url));
  await station.reconcile();
  assert.equal((await use(station, 'whoami')).user, null);
  const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
  const result = { resultType: 'input_required', inputRequests: { one: { method: 'elicitation/create', params } } };
  remote.intercept = async (request, response) => {
    const { id } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    return response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  };
  assert.equal(await use(station, 'ask'), 'output_invalid');
});

test('an argument is repeated in a header where its schema asks for that', async (t) => {
  const remote = await remoteServer(t, { kind: 'modern' });
  const schema = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
  remote.tools[1].inputSchema = schema;
  const manifest = { tools: PINS.tools.with(1, { ...PINS.tools[1], input_schema: schema }) };
  const { station } = await story(t, (repo) => remotePlugin(repo, remote.url, { manifest }));
  assert.deepEqual(
    [await use(station, 'echo', { region: 'north' }), remote.heard.at(-1)['mcp-param-region']],
    [{ region: 'north' }, 'north'],
  );
});

test('documents that would leak a credential, or could never work, are refused with the cause', async (t) => {
  const url = 'https://mcp.example/mcp';
  const { repo } = await story(t);
  const oauth = { issuer: 'https://login.example' };
  const said = async (address, fields) =>
    (await inRepo(remotePlugin(repo, address, fields), ['validate', '--json'])).json.problems[0]?.message;
  assert.equal(await said(url, { remote: { oauth } }), undefined);
  for (const [address, fields, message] of [
    ['http://mcp.example/mcp', {}, /must start with https/],
    ['https://me:hush@mcp.example/', {}, /must hold no user/],
    [url, { remote: { oauth: { issuer: 'http://login.example' } } }, /must start with https/],
    [url, { remote: { headers: { Authorization: 'Bearer hush' } } }, /no text for git/],
    [url, { remote: { headers: { Host: 'other' } } }, /sets the header Host itself/],
    [url, { remote: { headers: { A: 'one\r\nB: hush' } } }, /not one line/],
    [url, { remote: { headers: { A: '${secret:B}' } } }, /not among the secrets/],
    [url, { state: 'shared', secrets: { KEY: { per_caller: true } } }, /through a shared state/],
    [url, { manifest: { artifact: 'artifacts/a.js' } }, /has no artifact/],
    [url, { manifest: { url: undefined } }, /has no url/],
    [url, { manifest: { capabilities: ['workspace-read'] } }, /which a remote server cannot use/],
    [url, { remote: { oauth }, manifest: { health: { command: 'r.echo' } } }, /only callers have credentials/],
  ]) {
    const found = await said(address, fields);
    assert.match(found, message);
    assert.doesNotMatch(found, /hush/);
  }
});
