// Popular MCP servers, each unmodified. docs/reference/tested-servers.md lists them.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { proxyNetwork } from '../../dist/adapters/services/proxy.js';
import { yard } from '../sandbox/driver.js';
import { loopbackNames } from '../support/names.js';
import { atEnd, eventually, scratch } from '../support/story.js';
import { added, mockApi, textOf } from './compared.js';
import { pythonIndex } from './python-index.js';
import { freePort, startServer } from './server.js';

const official = (name, version = '2026.8.31') => `npm:@modelcontextprotocol/server-${name}@${version}`;

test('server-filesystem reads a large text and a large image', async (t) => {
  const workspace = scratch(t);
  writeFileSync(join(workspace, 'large.txt'), 'A line of text.\n'.repeat(140_000));
  writeFileSync(join(workspace, 'large.png'), Buffer.alloc(1_700_000, 7));
  const { same } = await added(t, [official('filesystem'), '--capability', 'workspace-write', '--', '${workspace}'], {
    workspace,
  });
  assert.equal(textOf(await same(({ call }) => call('read_text_file', { path: 'large.txt' }))).length, 2_240_000);
  assert.equal((await same(({ call }) => call('read_media_file', { path: 'large.png' }))).content[0].type, 'image');
});

test('server-memory', async (t) => {
  const { same } = await added(t, [official('memory'), '--env', 'MEMORY_FILE_PATH=${state}/memory.jsonl']);
  const entities = [{ name: 'Depot', entityType: 'place', observations: ['opens at six'] }];
  await same(({ call }) => call('create_entities', { entities }));
  assert.match(textOf(await same(({ call }) => call('read_graph'))), /opens at six/);
});

test('server-sequential-thinking', async (t) => {
  const { same } = await added(t, [official('sequential-thinking')]);
  const thought = { thought: 'One.', nextThoughtNeeded: true, thoughtNumber: 1, totalThoughts: 2 };
  await same(({ call }) => call('sequentialthinking', thought));
  assert.match(textOf(await same(({ call }) => call('sequentialthinking', thought))), /"thoughtHistoryLength": 2/);
});

/** PostgreSQL refuses to run as root. */
async function postgres(t, password) {
  const [top, port] = [scratch(t), await freePort()];
  const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};
  if (user.uid) chownSync(top, user.uid, user.gid);
  writeFileSync(join(top, 'password'), password);
  execFileSync('initdb', ['-D', 'data', '-U', 'app', '-A', 'scram-sha-256', '--pwfile', 'password', '--no-sync'], {
    cwd: top,
    ...user,
  });
  execFileSync('postgres', ['--single', '-D', 'data', 'postgres'], {
    cwd: top,
    ...user,
    stdio: 'pipe',
    input: "CREATE TABLE trains AS SELECT 'Night' AS name\n",
  });
  const server = spawn('postgres', ['-D', 'data', '-p', String(port), '-h', '127.0.0.1', '-k', top], {
    cwd: top,
    ...user,
  });
  atEnd(t, () => (server.kill('SIGINT'), once(server, 'exit')));
  let log = '';
  server.stderr.on('data', (text) => (log += text));
  await eventually(() => log.includes('ready to accept connections'));
  return `localhost:${port}`;
}

test('server-postgres makes two calls on one pool', async (t) => {
  const host = await postgres(t, 'a-long-password');
  const secrets = { DATABASE_URL: `postgresql://app:a-long-password@${host}/postgres` };
  const words = [
    official('postgres', '0.6.2'),
    '--secret',
    'DATABASE_URL',
    '--host',
    host,
    '--',
    '${secret:DATABASE_URL}',
  ];
  const { governed, same, effects } = await added(t, words, { secrets });
  const backend = async () => textOf(await governed.call('query', { sql: 'SELECT pg_backend_pid()' }));
  assert.equal(await backend(), await backend());
  assert.deepEqual(
    effects().toSorted(),
    [' (kept open)', ''].map((remark) => `postgres-private-hosts CONNECT ${host}${remark}: done`),
  );
  assert.match(textOf(await same(({ call }) => call('query', { sql: 'SELECT * FROM trains' }))), /Night/);
  const [{ uri }] = (await same(({ client }) => client.listResources())).resources;
  assert.match((await same(({ client }) => client.readResource({ uri }))).contents[0].text, /column_name/);
});

const PYTHON_SERVER = `import os, sys, httpx
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("depot", instructions="Ask about trains.", port=int(os.environ.get("PORT", 0)))

@server.tool()
async def timetable(url: str, ctx: Context) -> dict[str, int]:
    await ctx.info("asking")
    async with httpx.AsyncClient() as client:
        return (await client.get(url)).json()

@server.prompt()
def plan(city: str) -> str:
    return f"Plan a trip to {city}."

@server.resource("depot://line/{number}")
def line(number: str) -> str:
    return f"Line {number}"

server.run(*sys.argv[1:2])
`;

test('a Python server on the official SDK, in the sandbox and as a remote server', async (t) => {
  const [api, folder] = [await mockApi(t, { trains: 3 }), join(scratch(t), 'depot')];
  const lib = join(process.env.STATION_PYTHON_SDK, 'lib');
  const packages = join(
    lib,
    readdirSync(lib).findLast((name) => /^python3\.\d\d$/.test(name)),
    'site-packages',
  );
  cpSync(packages, join(folder, 'site-packages'), {
    recursive: true,
    dereference: true,
    filter: (path) => !/^(__pycache__|pip|setuptools)$/.test(basename(path)),
  });
  writeFileSync(join(folder, 'server.py'), PYTHON_SERVER);
  const remote = async (transport, path) => {
    const [port, python] = [await freePort(), join(process.env.STATION_PYTHON_SDK, 'bin/python')];
    await startServer(t, 'env', [`PORT=${port}`, python, join(folder, 'server.py'), transport], /running on/);
    return [`http://127.0.0.1:${port}/${path}`];
  };
  const local = [folder, '--command', 'server.py', '--host', api.host];
  for (const words of [local, await remote('streamable-http', 'mcp'), await remote('sse', 'sse')]) {
    const { same } = await added(t, words);
    const { structuredContent } = await same(({ call }) => call('timetable', { url: `http://${api.host}/` }));
    assert.deepEqual(structuredContent, { trains: 3 });
    await same(({ client, prefix }) => client.getPrompt({ name: `${prefix}plan`, arguments: { city: 'Oslo' } }));
    assert.equal(
      (await same(({ client }) => client.readResource({ uri: 'depot://line/7' }))).contents[0].text,
      'Line 7',
    );
  }
});

test('a package from a Python index is added, bumped by pin, and never built from source', async (t) => {
  const index = await pythonIndex(t);
  index.publish('depot-helper', '1.0');
  index.publish('Depot_Tools', '1.0', { requires: 'depot-helper', script: 'depot-tools' });
  const { same, plugin, station, repo } = await added(t, ['pypi:depot-tools'], { env: index.env });
  assert.equal(plugin.package, 'pypi:depot-tools@1.0');
  assert.equal(textOf(await same(({ call }) => call('version'))), '1.0');
  assert.deepEqual((await station('add', 'pypi:depot-tools@1.0', '--json')).written, []);

  index.publish('Depot_Tools', '1.1', { script: 'depot-tools' });
  repo.edit(`plugins/${plugin.id}.yaml`, { package: 'pypi:depot-tools@1.1' });
  assert.equal((await station('pin', '--json')).bumps[0].plugin.version, '1.1');
  await station('validate');

  // An archive outside `artifacts/` may be shared, so a bump writes another.
  repo.write('shared.tar.gz', readFileSync(join(repo.directory, plugin.artifact))).remove(plugin.artifact);
  repo.edit(`plugins/${plugin.id}.yaml`, { package: 'pypi:depot-tools@1.0', artifact: 'shared.tar.gz' });
  const moved = (await station('pin', '--json')).pins.filter(({ changed }) => changed);
  assert.deepEqual(
    moved.map(({ path }) => path),
    [plugin.artifact],
  );

  index.publish('depot-wrapper', '2.0', { requires: 'depot-tools', script: 'depot-wrapper' });
  const { run } = (await station('add', 'pypi:depot-wrapper', '--id', plugin.id, '--json')).plugin;
  assert.match(JSON.stringify(run), /depot-wrapper/);
  index.publish('depot-other', '3.0', { script: 'depot-other' });
  repo.edit(`plugins/${plugin.id}.yaml`, { package: 'pypi:depot-other@3.0' });
  assert.match(JSON.stringify((await station('pin', '--json')).bumps[0].plugin.run), /depot-other/);

  repo.edit(`plugins/${plugin.id}.yaml`, { commands: ['renamed.version'] });
  await assert.rejects(station('validate'), /station add plugin:ID/);
  await station('add', `plugin:${plugin.id}`);
  await station('validate');

  const mark = index.publishSource('from-source', '1.0');
  await assert.rejects(station('add', 'pypi:from-source'), /dependency_refused/);
  assert.ok(!existsSync(mark));
  await assert.rejects(
    promisify(execFile)('uv', ['pip', 'install', '--target', scratch(t), 'from-source'], {
      env: { ...process.env, ...index.env },
    }),
  );
  assert.ok(existsSync(mark));

  const config = join(scratch(t), 'mcp.json');
  writeFileSync(
    config,
    JSON.stringify({ servers: { again: { command: 'uvx', args: ['--from', 'depot-tools==1.0', 'depot-tools'] } } }),
  );
  assert.equal((await station('import', config, '--json')).added[0].plugin.package, 'pypi:depot-tools@1.0');
});

/** Its `io.Copy` tries `splice`, which the sandbox refuses. */
const GO_CLIENT = `package main
import ("io"; "net"; "os")
func main() {
	server, err := net.Dial("tcp", os.Args[1])
	if err != nil { panic(err) }
	io.WriteString(server, "GET / HTTP/1.0\\r\\nHost: " + os.Args[1] + "\\r\\n\\r\\n")
	io.Copy(os.Stdout, server)
}`;

test("a Go program, with Go's own resolver, copies the answer of a listed name, and reaches no other", async (t) => {
  const [{ confined, file, work }, api] = [yard(t), await mockApi(t, 'reached')];
  execFileSync('go', ['build', '-o', join(work, 'client'), file('main.go', GO_CLIENT)], {
    env: { ...process.env, GOTOOLCHAIN: 'local', CGO_ENABLED: '0' },
  });
  loopbackNames(t);
  const host = api.host.replace('localhost', 'api.test');
  const network = () =>
    proxyNetwork({
      proxies: () => new Map([['out', { hosts: [host], allow_private: true }]]),
      refused() {},
      open: () => ({ carried() {}, closed() {} }),
    });
  const get = (name) => confined([join(work, 'client'), name], { network: network() });
  assert.equal((await get(host)).out.split('\r\n\r\n')[1], '"reached"');
  assert.match((await get(`other.${host}`)).errors, /no such host/);
});
