// A real MCP server, added by one command and landed, beside the same files run directly.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { extract } from 'tar';
import { parse } from 'yaml';
import { homeAt, readHome } from '../../dist/host/home/home.js';
import { PROCESS_ENV } from '../../dist/adapters/sandbox/environment.js';
import { withoutOwnerAtEnd } from '../mcp/client.js';
import { cli, MAIN } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { atEnd, scratch } from '../support/story.js';

/** An API on loopback that gives every request the same JSON. `heard` has each request's path and credential. With a `certificate` it speaks TLS. */
export async function mockApi(t, body, certificate) {
  const heard = [];
  const server = certificate ? createTlsServer(certificate) : createServer();
  server.on('request', ({ url, headers }, response) => {
    heard.push([url, headers.authorization]);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());
  return { heard, host: `localhost:${server.address().port}` };
}

const overStdio = (server) => new StdioClientTransport({ ...server, stderr: 'ignore' });

/** It accepts every elicitation, answers every request for its model alike, and keeps what it is told in `heard`. */
async function connected(t, transport, prefix, hasRoots = true) {
  const capabilities = { sampling: {}, elicitation: { form: {}, url: {} }, ...(hasRoots && { roots: {} }) };
  const [client, heard] = [new Client({ name: 'check', version: '1' }, { capabilities }), []];
  client.setRequestHandler('elicitation/create', ({ params }) => ({
    action: 'accept',
    ...(params.mode !== 'url' && { content: { name: 'A' } }),
  }));
  client.setRequestHandler('sampling/createMessage', () => ({
    role: 'assistant',
    model: 'none',
    content: { type: 'text', text: 'An answer.' },
  }));
  if (hasRoots) client.setRequestHandler('roots/list', () => ({ roots: [] }));
  client.fallbackNotificationHandler = async (notification) => heard.push(notification);
  atEnd(t, () => client.close());
  await client.connect(transport);
  const call = (name, input = {}, options) => client.callTool({ name: prefix + name, arguments: input }, options);
  const unprefixed = (items) =>
    items
      .map(({ name, ...rest }) => ({ ...rest, name: name.slice(prefix.length) }))
      .sort((a, b) => a.name.localeCompare(b.name));
  return { client, heard, call, prefix, unprefixed };
}

/**
 * `words` follow `station add`. `secrets` are variables of the station, and `env` those of its commands. `workspace` is a folder for
 * both sides, and `authority` the file of a certificate that both trust.
 */
export async function added(t, words, { secrets = {}, workspace, env, authority } = {}) {
  const top = scratch(t);
  const [repo, home] = [new Repo(join(top, 'config')), join(top, 'home')];
  const station = async (...more) => {
    const { code, stdout, stderr, json } = await cli(more, { cwd: repo.directory, home, env: { ...secrets, ...env } });
    assert.equal(code, 0, stdout + stderr);
    return json;
  };
  await station('init', '.');
  const { plugin } = await station('add', '--environment', 'e', '--json', ...words);
  repo.commit();
  await station('follow', '.', '--name', 'check');
  await station('reconcile');
  withoutOwnerAtEnd(t, { home: homeAt(home) });
  const serving = { ...secrets, ...(authority && { NODE_EXTRA_CA_CERTS: authority }) };
  const args = [MAIN, 'mcp', 'e', '--home', home, ...(workspace ? ['--workspace', workspace] : [])];
  const governed = await connected(t, overStdio({ command: process.execPath, args, env: serving }), `${plugin.id}_`);
  const effects = () =>
    readHome(homeAt(home), (store) =>
      store.values("SELECT target || ': ' || outcome FROM effects WHERE kind = 'call'"),
    );

  async function direct() {
    const Transport = plugin.transport === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport;
    if (plugin.url) return connected(t, new Transport(new URL(plugin.url)), '', false);
    // Run directly, a server would reach whatever the station has refused it.
    assert.deepEqual(
      effects().filter((effect) => !effect.endsWith(': done')),
      [],
    );
    const folders = { artifact: join(top, 'artifact'), state: join(top, 'state'), workspace: workspace ?? top };
    for (const name of ['artifact', 'state']) mkdirSync(folders[name]);
    extract({ file: join(repo.directory, plugin.artifact), cwd: folders.artifact, sync: true });
    const fill = (text) =>
      text.replace(/\$\{(secret:)?(\w+)\}/g, (_, secret, name) => (secret ? secrets : folders)[name]);
    const { run } = parse(readFileSync(join(repo.directory, `plugins/${plugin.id}.yaml`), 'utf8'));
    const variables = {
      PATH: PROCESS_ENV.PATH,
      ...Object.fromEntries(Object.entries(run.env).map(([name, text]) => [name, fill(text)])),
      ...serving,
    };
    return connected(
      t,
      overStdio({ command: run.command, args: run.args.map(fill), env: variables, cwd: folders.workspace }),
      '',
    );
  }

  /** Runs `work` on the governed side, then on the direct one, and gives what both gave. */
  let other;
  async function same(work) {
    const ours = await work(governed);
    assert.deepEqual(ours, await work((other ??= await direct())));
    return ours;
  }
  return { governed, same, effects, plugin, station, repo };
}

export const textOf = ({ content, isError }) => (
  assert.ok(!isError, content[0]?.text),
  content.map(({ text }) => text).join('\n')
);
