import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { test } from 'node:test';
import { readHome } from '../../dist/host/home/home.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { eventually } from '../support/story.js';
import { overHttp, tokenFor, VERSIONS } from './client.js';
import { tools } from './tools.js';

const rows = (station, sql) => readHome(station.home, (store) => store.values(sql));
const privates = (station) => rows(station, "SELECT name FROM allocations WHERE name LIKE 'mcp-%'");
const lastState = (station) =>
  rows(station, "SELECT state FROM invocations WHERE command = 'a.spin' ORDER BY rowid").at(-1);

test("a caller hears of an upgrade that changes only a tool's schema", async (t) => {
  const summing = (repo, type) => {
    const code = `export const describe = () => ({ api_version: 1, commands: [{ name: 'a.sum', input_schema: { type: '${type}' } }] });
export const invoke = () => 0;`;
    return repo.manifest('a', type, { code, commands: ['a.sum'] });
  };
  const { repo, daemon } = await served(t, (root) => environment(summing(root, 'number').grant('a'), ['a']));
  const { client, seen } = await overHttp(t, await tokenFor(daemon, 'one'));
  const offered = async () => (await client.listTools()).tools[0].inputSchema.properties.input.type;
  assert.deepEqual([await offered(), seen.changes], ['number', 0]);
  summing(repo, 'array').commit();
  await eventually(() => seen.changes);
  assert.equal(await offered(), 'array');
});

for (const version of VERSIONS) {
  test(`a caller of ${version} works apart from others, cancels, hears of changes and is revoked`, async (t) => {
    const { repo, station, daemon } = await served(t, tools);
    const one = await overHttp(t, await tokenFor(daemon, 'one'), version);
    const two = await overHttp(t, await tokenFor(daemon, 'two'), version);
    assert.equal(one.client.getNegotiatedProtocolVersion(), version);
    await one.call('a_write', { path: 'x', text: 'mine' });
    assert.equal(await one.text('a_read', { path: 'x' }), 'mine');
    assert.notEqual(await two.text('a_read', { path: 'x' }), 'mine');
    assert.deepEqual(rows(station, "SELECT caller FROM invocations WHERE command = 'a.write'"), ['token:one']);

    const spare = privates(station).find((name) => !one.client.getInstructions().includes(name));
    await daemon.run('allocation', 'remove', spare);
    assert.equal(await two.text('a_echo'), '{}');

    const cancel = new AbortController();
    const cancelled = assert.rejects(one.call('a_spin', {}, { signal: cancel.signal }));
    await eventually(() => lastState(station) === 'running');
    cancel.abort();
    await cancelled;
    await eventually(() => lastState(station) === 'cancelled');

    repo.edit('environments/e.yaml', { tools: ['a.echo'] }).commit();
    await eventually(() => one.seen.changes && two.seen.changes);
    assert.deepEqual(await one.names(), ['a_echo']);

    let told;
    one.call('a_echo', { decision: 'wait' }, { onprogress: () => (told = true) }).catch(() => {});
    await eventually(() => told);
    await daemon.run('mcp-token', 'revoke', 'one');
    assert.deepEqual((await daemon.run('approvals')).waiting, []);
    await assert.rejects(one.call('a_echo'));
    assert.equal(await two.text('a_echo'), '{}');

    const { allocation } = await daemon.logged(({ msg }) => msg === 'allocation kept');
    assert.equal(privates(station).length, 2);
    daemon.child.kill('SIGTERM');
    assert.equal((await daemon.done).code, 0);
    assert.deepEqual(privates(station), [allocation]);
  });
}

test('only a token of the environment gets in, under its own names and within bounds', async (t) => {
  const arrange = (repo) => {
    tools(repo);
    repo.document('environments/f.yaml', 'Environment', { id: 'f', plugins: ['a'] });
  };
  const { station, daemon } = await served(t, arrange, { limits: { mcp_sessions: 2, mcp_body_bytes: 2000 } });
  const { headers } = await tokenFor(daemon, 'one', '--url', 'https://station.example');
  const params = { protocolVersion: VERSIONS[0], capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const post = async (more = {}, message = { method: 'initialize', params }, environment = 'e') => {
    const kinds = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const sent = request(`${daemon.address}/mcp/${environment}`, {
      method: 'POST',
      headers: { ...kinds, ...headers, ...more },
    });
    const [response] = await once(sent.end(JSON.stringify({ jsonrpc: '2.0', id: 1, ...message })), 'response');
    await once(response.resume(), 'end');
    return response;
  };
  const status = async (...asked) => (await post(...asked)).statusCode;
  const first = { 'mcp-session-id': (await post()).headers['mcp-session-id'] };
  const ping = { method: 'ping' };
  assert.equal(await status(first, ping), 200);
  assert.equal(await status({ ...first, ...(await tokenFor(daemon, 'two')).headers }, ping), 404);
  assert.equal(await status({ Authorization: '' }), 401);
  assert.equal(await status({ Authorization: `${headers.Authorization}x` }), 401);
  assert.equal(await status({}, undefined, 'f'), 401);
  assert.equal(await status({ host: 'other.example' }), 403);
  assert.equal(await status({ origin: 'https://other.example' }), 403);
  assert.equal(await status(first, { ...ping, params: { pad: 'x'.repeat(2000) } }), 413);
  assert.equal(await status({ host: 'station.example', origin: 'https://station.example' }), 200);
  assert.equal(await status(), 200);
  assert.equal(await status(first, ping), 404);

  assert.equal((await daemon.run('mcp-token', 'create', 'one', 'e')).error.code, 'token_exists');
  assert.equal((await daemon.run('mcp-token', 'revoke', 'nobody')).error.code, 'token_unknown');
  const listed = await daemon.run('mcp-token', 'list');
  assert.deepEqual(
    listed.tokens.map(({ name }) => name),
    ['one', 'two'],
  );
  const kept = ['', '-wal'].map((end) => readFileSync(station.home.database + end, 'latin1')).join('');
  assert.ok(kept.includes('station.example'));
  assert.ok(!(kept + daemon.seen.stdout + JSON.stringify(listed)).includes(headers.Authorization.split(' ')[1]));
});
