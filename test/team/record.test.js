// Who called what, and who allowed it: in the log, the export and traces.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { overHttp, tokenFor } from '../mcp/client.js';
import { tools } from '../mcp/tools.js';
import { cli } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { useTool } from '../support/environment.js';
import { eventually, story } from '../support/story.js';
import { listening } from './provider.js';
import { remotePlugin, remoteServer } from './remote-server.js';

test('one tool call is one entry, with its tool gates, approver and hooks, and the log and the export filter alike', async (t) => {
  const { repo, station } = await story(t, (root) => (tools(root), root.plugin('b')));
  const decide =
    (decision) =>
    ({ id }) =>
      void station.ask('decide', { decision, id, why: 'checked' });
  await useTool(station, 'a.echo', {}, { caller: 'user:ada' });
  await useTool(station, 'a.echo', { decision: 'block', note: 'private' }, { caller: 'user:bob' });
  const middle = await eventually(
    (
      (began) => () =>
        Date.now() > began && new Date().toISOString()
    )(Date.now()),
  );
  await useTool(station, 'a.echo', { decision: 'wait' }, { caller: 'user:ada', onWait: decide('approve') });
  await useTool(station, 'a.echo', { decision: 'wait' }, { caller: 'token:bob', onWait: decide('deny') });
  await station.call('b.version');

  const run = (...words) => cli(words, { home: station.home.directory });
  const exported = async (...words) =>
    (await run('audit', '--export', ...words)).stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const all = [
    'user:ada succeeded',
    'user:bob blocked',
    'user:ada succeeded',
    'token:bob blocked',
    'cli:test succeeded',
  ];
  for (const [words, indexes] of [
    [[], [0, 1, 2, 3, 4]],
    [['--caller', 'user:bob'], [1]],
    [
      ['--caller', 'bob'],
      [1, 3],
    ],
    [
      ['--plugin', 'w'],
      [0, 1, 2, 3],
    ],
    [['--plugin', 'b', '--since', '1h'], [4]],
    [['--state', 'blocked', '--since', middle], [3]],
    [
      ['--until', middle],
      [0, 1],
    ],
  ]) {
    const [{ json }, lines] = await Promise.all([run('log', '--json', ...words), exported(...words)]);
    for (const entries of [json.entries.filter(({ kind }) => kind === 'invocation'), lines])
      assert.deepEqual(
        entries.map(({ caller, state }) => `${caller} ${state}`),
        indexes.map((index) => all[index]),
        words.join(' '),
      );
  }
  assert.match((await run('log', '--since', 'yesterday')).stderr, /--since needs a time/);

  const [, blocked, approved] = await exported();
  assert.deepEqual(
    [blocked.input.note, blocked.tool_gates[0].invocation.output, blocked.effects],
    ['private', { decision: 'block' }, []],
  );
  assert.deepEqual(
    approved.approvals.map(({ gate, decision, by }) => [gate, decision, by]),
    [['w', 'approve', 'test']],
  );
  const shown = (await run('log', '--caller', 'ada', '--since', middle)).stdout.replace(/, id \S+|\d{4}-\S+Z/g, '');
  assert.deepEqual(shown.trim().split(/\n +/), [
    'invocation  succeeded  a.echo (a generation 1) by user:ada in e',
    'tool gate w: wait',
    'approved by test at : checked',
    'tool gate w: wait',
    'hook w: succeeded',
  ]);
  assert.match((await run('audit', '--invocation', approved.id)).stdout, /approved by test/);
  assert.match((await run('audit', '--invocation', blocked.id)).stdout, /^ +tool_blocked: /m);

  repo.grant('a', { keep_data: false });
  await station.land();
  await useTool(station, 'a.echo', { decision: 'block', note: 'unkept' }, { caller: 'user:cy' });
  assert.doesNotMatch(JSON.stringify(await exported('--caller', 'cy')), /unkept/);
  await station.ask('gc', { dry_run: false, keep_days: 0 });
  assert.deepEqual(await exported(), []);
});

async function collector(t) {
  const bodies = [];
  const { origin } = await listening(t, async (request, response) => {
    bodies.push({
      path: request.url,
      type: request.headers['content-type'],
      text: Buffer.concat(await request.toArray()).toString(),
    });
    response.end();
  });
  return { bodies, origin };
}

test("calls and passes are traces in MCP's conventions, under the client's own, and hold no input or output", async (t) => {
  const [{ bodies, origin }, remote] = [await collector(t), await remoteServer(t)];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' };
  const arrange = (repo) => (
    tools(repo),
    remotePlugin(repo, remote.url).edit('environments/e.yaml', { plugins: ['a', 'w', 'r'] })
  );
  const { daemon } = await served(t, arrange, { env });
  const { client, call } = await overHttp(t, await tokenFor(daemon, 'one'));
  const [traceId, parentId] = ['a'.repeat(32), 'b'.repeat(16)];
  await client.callTool({
    name: 'r_echo',
    arguments: { marked: 'private' },
    _meta: { traceparent: `00-${traceId}-${parentId}-01` },
  });
  await call('a_fail');
  await call('a_echo', { decision: 'block' });
  daemon.child.kill();
  await daemon.done;

  const spans = bodies.flatMap(({ text }) => JSON.parse(text).resourceSpans[0].scopeSpans[0].spans);
  const attributesOf = (name) =>
    Object.fromEntries(
      spans.find((span) => span.name === name).attributes.map(({ key, value }) => [key, Object.values(value)[0]]),
    );
  const [top, ...below] = spans.filter((span) => span.traceId === traceId);
  assert.deepEqual([top.name, top.kind, top.parentSpanId], ['tools/call r_echo', 2, parentId]);
  assert.deepEqual(
    below.map(({ name, kind, parentSpanId }) => [name, kind, parentSpanId]),
    [
      ['invoke w.act', 1, top.spanId],
      ['tools/call echo', 3, top.spanId],
      ['invoke w.act', 1, top.spanId],
    ],
  );
  assert.deepEqual(attributesOf('tools/call r_echo'), {
    'mcp.method.name': 'tools/call',
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'r_echo',
    'jsonrpc.request.id': '1',
    'mcp.protocol.version': '2025-11-25',
    'network.transport': 'tcp',
    'station.environment': 'e',
    'station.caller': 'token:one',
  });
  assert.deepEqual(
    ['a_fail', 'a_echo'].map((name) => attributesOf(`tools/call ${name}`)['error.type']),
    ['tool_error', 'tool_blocked'],
  );
  assert.equal(attributesOf('reconcile')['station.state'], 'ready');
  assert.doesNotMatch(JSON.stringify(bodies), /private|it broke/);
});

test('a command sends its traces before it exits, and works although the collector is down', async (t) => {
  const { bodies, origin } = await collector(t);
  const { station } = await story(t);
  await station.stop();
  const invoke = (env) => cli(['invoke', 'a.version'], { home: station.home.directory, env });
  assert.equal((await invoke({ OTEL_EXPORTER_OTLP_ENDPOINT: origin })).code, 0);
  assert.deepEqual(
    bodies.map(({ path, type, text }) => [path, type, text.includes('invoke a.version')]),
    [['/v1/traces', 'application/x-protobuf', true]],
  );
  const { origin: silent } = await listening(t, () => {});
  assert.equal((await invoke({ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: silent })).code, 0);
  assert.match(
    (await invoke({ OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })).stderr,
    /http\/protobuf or http\/json/,
  );
});
