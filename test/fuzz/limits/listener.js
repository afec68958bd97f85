// The limits on what clients ask of a station, over HTTP.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { listen } from '../../../dist/host/serve/http.js';
import { McpEndpoint } from '../../../dist/host/serve/mcp/http.js';
import { RelayedCall } from '../../../dist/host/serve/mcp/relayed-call.js';
import { Resources } from '../../../dist/host/serve/mcp/resources.js';
import { McpSession } from '../../../dist/host/serve/mcp/session.js';
import { LIMITS } from '../../../dist/schemas/limits.js';
import { atEnd, eventually } from '../../support/story.js';
import { cutsAt, endsWaitAt, takesUpTo, times, unaborted } from '../edge-tests.js';

const HELLO = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
const serverNamed = (plugin) => ({
  plugin,
  commands: { 'resources/list': 'list', 'resources/subscribe': 'subscribe' },
});
const OWNER_ANSWERS = {
  tools_list: [],
  instructions: {},
  catalog: { prompts: [], servers: [serverNamed('a')] },
  tools_call: { plugin: 'a', output: {}, error: null },
};

function message(id, method, params, size = 0) {
  return JSON.stringify({ jsonrpc: '2.0', id, method, params }).padEnd(size);
}

/** The real listener and MCP endpoint, before an owner that takes any token and has one server. */
async function listening(t) {
  const admit = async (environment, authorization) => {
    const name = authorization.split(' ')[1];
    const placement = { allocation: 'a', workspace: null, url: 'http://localhost' };
    return { key: name, asker: { via: 'token', name }, environment, ...placement, isAllowed: () => true };
  };
  const owner = { events: new EventEmitter(), changes: { listen() {} } };
  const ask = async (operation) => (await sleep(1), OWNER_ANSWERS[operation]);
  const endpoint = new McpEndpoint(
    { owner, ask },
    { admit },
    (_admitted, outcome) => outcome,
    pino({ enabled: false }),
  );
  const serve = t.mock.fn((...asked) => endpoint.serve(...asked));
  const listener = await listen(
    { host: '127.0.0.1', port: 0 },
    new Map(),
    { callers: async () => ({ mcp: serve }) },
    assert.ifError,
  );
  const { url } = listener;
  atEnd(t, () => (listener.close(), endpoint.retire()));

  /** Sends `text` on a new connection, and gives the start of the answer, or '' if the connection is closed. */
  const send = (text) =>
    new Promise((resolve) => {
      const socket = connect(new URL(url).port, '127.0.0.1').setEncoding('utf8');
      socket
        .on('data', resolve)
        .on('close', () => resolve(''))
        .on('error', () => {})
        .write(text);
    });

  async function post(body, more) {
    const kinds = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const headers = { ...kinds, authorization: 'Bearer last', ...more };
    const response = await fetch(`${url}/mcp/e`, { method: 'POST', headers, body });
    return { status: response.status, headers: response.headers, text: await response.text() };
  }

  async function session() {
    const id = (await post(message(0, 'initialize', HELLO))).headers.get('mcp-session-id');
    return (body) => post(body, { 'mcp-session-id': id });
  }

  return { serve, send, post, session };
}

/** Whether the last of `count` open requests is served. The others, whose tokens `tokenOf` names, never send their bodies. */
const servesRequests = (tokenOf) => async (count, t) => {
  const { serve, send, post } = await listening(t);
  const head = 'POST /mcp/e HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\nauthorization: Bearer';
  times(count - 1, (n) => send(`${head} ${tokenOf(n)}\r\n\r\n`));
  await eventually(() => serve.mock.callCount() === count - 1);
  return isServed(await post(message(0, 'initialize', HELLO)), 429);
};

function isServed({ status }, refusal) {
  assert.ok([200, refusal].includes(status), `it answered ${status}`);
  return status === 200;
}

async function servesBody(size, t) {
  const post = await (await listening(t)).session();
  return isServed(await post(message(1, 'ping', {}, size)), 413);
}

async function connectionsServed(count, t) {
  const { send } = await listening(t);
  const answers = await Promise.all(times(count, () => send('GET / HTTP/1.1\r\nhost: localhost\r\n\r\n')));
  return answers.filter(Boolean).length;
}

/** They are asked for in one batch, so that each is checked before any has been made. */
async function subscriptionsMade(count, t) {
  const post = await (await listening(t)).session();
  const { text } = await post(
    `[${times(count, (n) => message(n + 1, 'resources/subscribe', { uri: `a:${n}` })).join(',')}]`,
  );
  assert.equal(text.includes('a session may have'), count > LIMITS.mcp_subscriptions);
  assert.match(
    (await post(message(0, 'resources/subscribe', { uri: 'a:0' }))).text,
    /"result"/,
    'a repeat needs no room',
  );
  return text.match(/"result"/g).length;
}

async function idleSession(t) {
  const post = await (await listening(t)).session();
  // Each request counts as activity, so they are far apart.
  return eventually(async () => {
    await sleep(200);
    const { status, text } = await post(message(1, 'ping'));
    return status === 404 && text;
  });
}

async function resourcePagesRead(count) {
  const call = async (_method, _command, { cursor = 1 }) => ({
    output: { resources: [{ name: 'r', uri: `a:${cursor}` }], ...(cursor < count && { nextCursor: cursor + 1 }) },
  });
  const warnings = [];
  const resources = new Resources({ catalog: async () => OWNER_ANSWERS.catalog, call });
  const { length } = await resources.list({ emit: (event) => warnings.push(event) });
  assert.equal(warnings.length, length < count ? 1 : 0);
  return length;
}

async function linksRemembered(count) {
  const catalog = async () => ({ servers: ['a', 'b'].map(serverNamed) });
  const resources = new Resources({ catalog, call: async () => ({ output: {} }) });
  const links = times(count, (n) => ({ uri: `a:${n}` }));
  resources.noteLinks('a', links);
  return fulfilled(links.map(({ uri }) => resources.locate(uri, {})));
}

async function fulfilled(promises) {
  return (await Promise.allSettled(promises)).filter(({ status }) => status === 'fulfilled').length;
}

/** Each call puts a question to its client, and ends before the client has come back. */
async function outcomesCollected(count) {
  const session = new McpSession(async () => {}, {});
  const answer = async (n, state, work) => {
    const mcpReq = { method: 'tools/call', signal: unaborted(), requestState: () => state };
    const incoming = { context: { mcpReq }, params: { n }, modern: true, capabilities: { sampling: {} } };
    return RelayedCall.answer(session, incoming, work);
  };
  const calls = new EventEmitter().setMaxListeners(0);
  const asking = ({ emit }) => (
    emit({ type: 'client_request', key: 'k', method: 'sampling/createMessage' }),
    once(calls, 'end')
  );
  const suspended = await Promise.all(times(count, (n) => answer(n, undefined, asking)));
  calls.emit('end');
  await eventually(() => session.suspended.size === 0);
  return fulfilled(suspended.map(({ requestState }, n) => answer(n, requestState)));
}

export function defineTests() {
  takesUpTo([
    ['mcp_caller_requests', "one token's requests are served", servesRequests(() => 'last')],
    [
      'mcp_requests',
      'the requests of callers who have some are served',
      servesRequests((n) => (n ? `token-${n % 4}` : 'last')),
      8,
    ],
    ['mcp_body_bytes', 'a body is read', servesBody],
  ]);
  cutsAt([
    ['http_connections', 'connections', connectionsServed, 8],
    ['mcp_subscriptions', "a session's subscriptions", subscriptionsMade, 3],
    ['mcp_resource_pages', "the pages of a server's resources", resourcePagesRead],
    ['mcp_resource_links', 'the links in results', linksRemembered, 3],
    ['mcp_uncollected_calls', 'outcomes that a client has yet to collect', outcomesCollected],
  ]);
  endsWaitAt([
    ['http_request_ms', 'the rest of a request', /^HTTP\/1.1 408/, async (t) => (await listening(t)).send('GET /')],
    ['mcp_idle_ms', "a session's next request", /the session has ended/, idleSession],
  ]);
}
