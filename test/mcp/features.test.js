// What passes between an MCP server and a client besides a tool's call: prompts, resources, logs and the server's own requests.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { readHome } from '../../dist/host/home/home.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { pinsOf, RUN, serverArchive } from '../servers/runtime-server.js';
import { sdkPlugin } from '../servers/sdk-plugin.js';
import { served } from '../support/daemon.js';
import { environment, factory } from '../support/environment.js';
import { eventually, story } from '../support/story.js';
import { overHttp, overStdio, run, tokenFor, VERSIONS, withoutOwnerAtEnd } from './client.js';

const SETUP = `const name = process.env.NAME;
  Object.assign(hello, { instructions: 'Use ' + name, capabilities: { tools: {}, prompts: {}, logging: {}, resources: { subscribe: true } } });
  Object.assign(tools[0], { title: 'Run', annotations: { readOnlyHint: true, odd: 1 } });
  tools[1].outputSchema = { type: 'object' };
  Object.assign(handlers, {
    'prompts/list': () => ({ result: { prompts: [{ name: 'greet', description: 'Greets', arguments: [{ name: 'who', required: true }] }] } }),
    'prompts/get': (asked) => ({ result: { messages: [{ role: 'user', content: { type: 'text', text: 'Hi ' + asked.arguments.who } }] } }),
    'resources/list': ({ cursor }) => ({ result: { resources: [{ name, uri: cursor ? 'shared://x' : name + '://own' }], nextCursor: cursor ? undefined : '2' } }),
    'resources/templates/list': () => ({ error: { code: -32601, message: 'no' } }),
    'resources/read': ({ uri }) => ({ result: { contents: [{ uri, text: name }] } }),
    'resources/subscribe': () => ({ result: {} }),
    'logging/setLevel': () => ({ result: {} }),
  });`;
const CAPABILITIES = ['elicitation', 'sampling', 'workspace-write'];
const code = serverArchive();
const pins = await pinsOf('s', code, { ...RUN, env: { SETUP, NAME: 's' } });

function server(repo, id, grant = {}) {
  const commands = pins.commands.map((command) => command.replace(/^s/, id));
  const own = {
    commands,
    server: { ...pins.server, instructions: `Use ${id}` },
    run: { ...RUN, env: { SETUP, NAME: id } },
  };
  return repo
    .manifest(id, '1', { runtime: 'mcp-stdio', code, capabilities: CAPABILITIES, ...pins, ...own })
    .grant(id, { capabilities: CAPABILITIES, ...grant });
}

const rows = (station, sql) => readHome(station.home, (store) => store.values(sql));
const valueIn = async (connection, source, options) =>
  JSON.parse(await connection.text('s_run', { code: source }, options));

test('among several servers, a rate or a tool gate that refuses a list is not taken for the lack of a resource', async (t) => {
  const config = { g: { tool_gates: [{ command: 'g.act' }] } };
  const { repo, daemon } = await served(t, (root) =>
    environment(
      factory(server(server(root, 's'), 'two'), 'g', { body: `return { decision: 'block' };` }),
      ['s', 'two', 'g'],
      { config },
    ),
  );
  const { client } = await overHttp(t, await tokenFor(daemon, 'one'));
  assert.deepEqual((await client.listResources()).resources, []);
  await assert.rejects(client.readResource({ uri: 'two://own' }), /the list of \w+ could not be read.*tool_blocked/);
  await daemon.passed(environment(repo, ['s', 'two'], { calls_per_minute: 7 }).commit());
  const other = (await overHttp(t, await tokenFor(daemon, 'other'))).client;
  assert.equal((await other.listResources()).resources.length, 4);
  await assert.rejects(other.listResources(undefined, { cacheMode: 'bypass' }), /rate_limited/);
});

test('prompts and resources are pinned, granted, gated and recorded like tools, and reach only the server that claims them', async (t) => {
  const body = `return { decision: input.input.uri === 's://own' || input.input.who === 'foe' ? 'block' : 'allow' };`;
  const gate = { tool_gates: [{ command: 'g.act' }] };
  const { repo, station, daemon } = await served(t, (root) =>
    environment(factory(server(server(root, 's'), 'two'), 'g', { body }), ['s', 'two', 'g'], { config: { g: gate } }),
  );
  const connection = await overHttp(t, await tokenFor(daemon, 'one'));
  const { client, seen } = connection;
  const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  assert.deepEqual(Object.keys(tools), ['s_no_op', 's_run', 'two_no_op', 'two_run']);
  assert.deepEqual(
    [tools.s_run.title, tools.s_run.annotations, tools.s_no_op.outputSchema],
    ['Run', { readOnlyHint: true }, { type: 'object' }],
  );
  assert.match(client.getInstructions(), /plugin s, .*\n\nUse s\n\nThe plugin two, .*\n\nUse two$/);
  await assert.rejects(connection.call('s.resources.read', { uri: 's://own' }), { code: -32_602 });

  const greet = (who) => client.getPrompt({ name: 's_greet', arguments: { who } });
  assert.deepEqual((await client.listPrompts()).prompts[0], { ...pins.server.prompts[0], name: 's_greet' });
  assert.equal((await greet('friend')).messages[0].content.text, 'Hi friend');
  await assert.rejects(greet('foe'), /tool_blocked/);

  const read = async (uri) => (await client.readResource({ uri })).contents[0].text;
  const uris = (await client.listResources()).resources.map(({ uri }) => uri);
  assert.deepEqual(uris, ['s://own', 'station:s/shared://x', 'two://own', 'station:two/shared://x']);
  assert.deepEqual([await read('two://own'), await read(uris[1]), await read(uris[3])], ['two', 's', 'two']);
  await assert.rejects(read('s://own'), /tool_blocked/);
  await assert.rejects(read('shared://x'), /several servers claim/);
  await assert.rejects(read('s://linked'), { code: -32_602 });
  await connection.call('s_run', {
    code: "answer({ result: { content: [{ type: 'resource_link', name: 'x', uri: 's://linked' }] } })",
  });
  assert.equal(await read('s://linked'), 's');
  assert.deepEqual(
    rows(
      station,
      "SELECT command || ' ' || input FROM invocations WHERE (command GLOB '*.resources.read' OR command GLOB '*.prompts.*') AND state != 'blocked' ORDER BY rowid",
    ),
    [
      's.prompts.greet {"who":"friend"}',
      ...['two two://own', 's shared://x', 'two shared://x', 's s://linked'].map((one) =>
        one.replace(/ (.*)/, '.resources.read {"uri":"$1"}'),
      ),
    ],
  );

  repo.grant('s', { capabilities: CAPABILITIES, commands: ['s.run'] }).commit();
  await eventually(() =>
    ['prompts', 'resources'].every((list) => seen.notifications.some(({ method }) => method.includes(list))),
  );
  assert.deepEqual(
    (await client.listPrompts()).prompts.map(({ name }) => name),
    ['two_greet'],
  );
  await assert.rejects(greet('friend'), { code: -32_602 });
  assert.deepEqual(
    (await client.listResources()).resources.map(({ name }) => name),
    ['two', 'two'],
  );

  await daemon.passed(factory(repo, 'g', { version: '2', body: "return { decision: 'wait' };" }).commit());
  await assert.rejects(client.listResources(), /wait for approval, which a list cannot/);
});

for (const version of VERSIONS) {
  test(`a server asks a client of ${version} only as its grant allows, and its clock stops meanwhile`, async (t) => {
    const limits = { timeout_ms: 2000 };
    const { repo, station } = await story(t, (root) => environment(server(root, 's', { limits }), ['s']));
    withoutOwnerAtEnd(t, station);
    const asked = [];
    const handlers = {
      'elicitation/create': async ({ params }) => (
        await sleep(Number(params.message)),
        { action: 'accept', content: {} }
      ),
      'sampling/createMessage': ({ params }) => (
        asked.push(params),
        { role: 'assistant', model: 'm', content: { type: 'text', text: 'Yes' } }
      ),
    };
    const connection = await overStdio(t, station, { version, handlers });
    const elicit = (wait) =>
      `return ask('elicitation/create', { message: '${wait}', requestedSchema: { type: 'object', properties: {} } })`;
    const sample = "return ask('sampling/createMessage', { messages: [], maxTokens: 9, includeContext: 'allServers' })";
    assert.equal((await valueIn(connection, elicit(version === VERSIONS[0] ? 2100 : 0))).result.action, 'accept');
    assert.equal((await valueIn(connection, sample)).result.content.text, 'Yes');
    assert.deepEqual(asked, [{ messages: [], maxTokens: 9 }]);

    repo.grant('s', { capabilities: ['elicitation', 'workspace-write'], limits }).commit();
    await run(station, 'reconcile');
    assert.match((await valueIn(connection, sample)).error.message, /does not give sampling/);
    assert.equal(asked.length, 1);
    assert.deepEqual(
      rows(
        station,
        "SELECT target || ': ' || outcome FROM effects ORDER BY (SELECT rowid FROM invocations WHERE id = invocation)",
      ),
      [
        'client elicitation/create: done',
        'client sampling/createMessage: done',
        'client sampling/createMessage: capability_denied',
      ],
    );
    const unable = await overStdio(t, station, { version });
    assert.match((await valueIn(unable, elicit(0))).error.message, /does not take elicitation/);
  });
}

test('a subscription ends with the command that made it', async (t) => {
  const { repo, daemon } = await served(t, (root) => environment(server(root, 's'), ['s']));
  const connection = await overHttp(t, await tokenFor(daemon, 'one'));
  await connection.client.subscribeResource({ uri: 's://own' });
  const source = `send({ method: 'notifications/resources/updated', params: { uri: 's://own' } });
    return heard.some(({ method }) => method === 'resources/subscribe')`;
  const inNewProcess = async () => {
    await connection.call('s_run', { code: 'process.exit(1)' });
    const renewed = await valueIn(connection, source);
    return [renewed, connection.seen.notifications.filter(({ method }) => method.endsWith('/updated')).length];
  };
  assert.deepEqual(await inNewProcess(), [true, 1]);
  await daemon.passed(repo.edit('grants/s.yaml', { commands: ['s.run'] }).commit());
  assert.deepEqual(await inNewProcess(), [false, 1]);
});

for (const version of VERSIONS)
  test(`in ${version}, a client learns the address to which a server sends its user`, async (t) => {
    const { daemon } = await served(t, (root) => environment(server(root, 's'), ['s']));
    const connection = await overHttp(t, await tokenFor(daemon, 'one'), version);
    const elicitations = [{ mode: 'url', elicitationId: '1', url: 'https://a.invalid/go', message: 'Sign in' }];
    const error = { code: -32042, message: 'a sign-in is needed', data: { elicitations } };
    await connection.call('s_run', { code: `handlers['tools/call'] = () => ({ error: ${JSON.stringify(error)} })` });
    const told = await connection.call('s_run', { code: '' }).catch(({ data }) => data);
    assert.match(JSON.stringify(told), /https:\/\/a\.invalid\/go/);
  });

test("a server's progress, logs, roots and cancellation pass, and a client's level and subscriptions outlast the process", async (t) => {
  const { station, daemon } = await served(t, (root) => environment(server(root, 's'), ['s']));
  const connection = await overHttp(t, await tokenFor(daemon, 'one'));
  const { client, seen, call } = connection;
  await client.setLoggingLevel('warning');
  await client.subscribeResource({ uri: 's://own' });
  assert.equal((await call('s_run', { code: 'process.exit(1)' })).isError, true);

  const progress = [];
  const source = `const tell = (method, params) => send({ method: 'notifications/' + method, params });
    for (const level of ['info', 'error']) tell('message', { level, data: level });
    for (const uri of ['s://own', 's://other']) tell('resources/updated', { uri });
    tell('progress', { progressToken: params._meta.progressToken, progress: 1, total: 2 });
    return [heard.map(({ method }) => method).slice(-3), (await ask('roots/list')).result.roots[0].uri === 'file://' + process.cwd()]`;
  const told = await valueIn(connection, source, { onprogress: (step) => progress.push(step) });
  assert.deepEqual(told, [['logging/setLevel', 'resources/subscribe', 'tools/call'], true]);
  assert.deepEqual(progress, [{ progress: 1, total: 2 }]);
  assert.deepEqual(
    seen.notifications.map(({ params }) => params),
    [{ level: 'error', logger: 's', data: 'error' }, { uri: 's://own' }],
  );

  const cancel = new AbortController();
  const waits = `handlers['notifications/cancelled'] = () => (fs.writeFileSync('told', ''), {});
    send({ method: 'notifications/progress', params: { progressToken: params._meta.progressToken, progress: 1 } });
    await new Promise(() => {})`;
  await assert.rejects(call('s_run', { code: waits }, { signal: cancel.signal, onprogress: () => cancel.abort() }));
  await eventually(() => rows(station, "SELECT 1 FROM invocations WHERE state = 'cancelled'").length > 0);
  assert.deepEqual(rows(station, "SELECT target FROM effects WHERE kind = 'write'"), ['told']);
});

test('a server that speaks only 2026-07-28 is served to a client of either protocol', async (t) => {
  const { daemon } = await served(t, async (root) => environment(await sdkPlugin(root, 'modern'), ['test']));
  const token = await tokenFor(daemon, 'one', '--allocation', 'default');
  for (const version of VERSIONS) {
    const { text } = await overHttp(t, token, version, {
      'elicitation/create': () => ({ action: 'accept', content: { name: version } }),
    });
    assert.equal(await text('test_input_required_result_elicitation'), `Hello, ${version}!`);
    assert.match(await text('test_roots'), /"uri":"file:/);
  }
});

test('without a daemon, an owner that was held up for longer than its idle time keeps its servers', async (t) => {
  const { station } = await story(t, (root) => environment(server(root, 's'), ['s']));
  withoutOwnerAtEnd(t, station);
  const connection = await overStdio(t, station);
  const [pid, owner] = await valueIn(connection, 'return [process.pid, process.ppid]');
  process.kill(owner, 'SIGSTOP');
  await sleep(LIMITS.background_idle_ms + 100);
  process.kill(owner, 'SIGCONT');
  await sleep(300);
  assert.equal(await valueIn(connection, 'return process.pid'), pid);
});

const ELICIT = "return ask('elicitation/create', { message: '', requestedSchema: { type: 'object', properties: {} } })";

test('a call that waits for a client, or for approval, ends when that client hangs up', async (t) => {
  const body = "return { decision: input.input.wait ? 'wait' : 'allow' };";
  const config = { g: { tool_gates: [{ command: 'g.act' }] } };
  const { station, daemon } = await served(t, (root) =>
    environment(factory(server(root, 's'), 'g', { body }), ['s', 'g'], { config }),
  );
  let asked = false;
  const handlers = { 'elicitation/create': () => new Promise(() => (asked = true)) };
  const { client, call } = await overHttp(t, await tokenFor(daemon, 'one'), VERSIONS[0], handlers);
  const calls = Promise.allSettled([call('s_run', { code: ELICIT }), call('s_run', { wait: true })]);
  const waiting = async () => (await daemon.run('approvals')).waiting.length;
  const states = () => rows(station, "SELECT state FROM invocations WHERE command = 's.run'").join();
  await eventually(async () => asked && (await waiting()) === 1);
  assert.equal(states(), 'running');
  await client.close();
  await calls;
  await eventually(async () => states() === 'cancelled,cancelled' && (await waiting()) === 0);
});

test('a client of 2026-07-28 learns how a call ended while it was answering', async (t) => {
  const { station, daemon } = await served(t, (root) => environment(server(root, 's'), ['s']));
  const revoking = async () => {
    await daemon.run('revoke', 's');
    await eventually(() => rows(station, "SELECT id FROM invocations WHERE state = 'running'").length === 0);
    return { action: 'accept', content: {} };
  };
  const { text } = await overHttp(t, await tokenFor(daemon, 'one'), VERSIONS[1], { 'elicitation/create': revoking });
  assert.match(await text('s_run', { code: ELICIT }), /^error\[plugin_revoked\]/);
});
