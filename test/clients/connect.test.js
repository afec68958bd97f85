import assert from 'node:assert/strict';
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseConfig } from '../../dist/host/clients/config-file.js';
import { connect } from '../../dist/host/clients/connect.js';
import { overStdio, withoutOwnerAtEnd } from '../mcp/client.js';
import { testServer } from '../servers/runtime-server.js';
import { cli } from '../support/cli.js';
import { environment } from '../support/environment.js';
import { scratch, story } from '../support/story.js';

const server = (...more) => ({
  command: '/bin/node',
  args: ['/a "b"/host/cli/main.js', 'mcp', 'e', ...more],
  variables: ['KEY'],
});
const jsonWith = (table) =>
  `{\r\n\t// Ours\r\n\t"${table}": {\r\n\t\t"other": { "command": "x" }, // kept\r\n\t},\r\n\t"theme": "dark"\r\n}\r\n`;
const TOML = '# Ours\ntheme = "dark"\n\n[mcp_servers.other]\ncommand = "x" # kept';

test("each client's config gains the entry in its own format, and keeps all else", async (t) => {
  for (const [client, table, passing] of [
    ['claude', 'mcpServers', { env: { KEY: '${KEY:-}' } }],
    ['claude-desktop', 'mcpServers', {}],
    ['cursor', 'mcpServers', { env: { KEY: '${env:KEY}' } }],
    ['vscode', 'servers', { type: 'stdio', env: { KEY: '${env:KEY}' } }],
    ['codex', 'mcp_servers', { env_vars: ['KEY'] }],
  ]) {
    const [folder, extension] = [scratch(t), client === 'codex' ? 'toml' : 'json'];
    const [real, file, fresh] = ['real', 'link', 'new/file'].map((name) => join(folder, `${name}.${extension}`));
    writeFileSync(real, client === 'codex' ? TOML : jsonWith(table));
    chmodSync(real, 0o600);
    symlinkSync(real, file);
    const configIn = (path) => JSON.parse(JSON.stringify(parseConfig(path, readFileSync(path, 'utf8'))));
    const expected = ({ command, args }) => ({ command, args, ...passing });

    assert.deepEqual((await connect(client, 'e', server(), file)).others, ['other']);
    assert.equal((await connect(client, 'e', server(), file)).changed, false);
    await connect(client, 'e', server('--workspace', '/w'), file);
    assert.deepEqual(configIn(file), {
      theme: 'dark',
      [table]: { other: { command: 'x' }, e: expected(server('--workspace', '/w')) },
    });
    assert.match(readFileSync(file, 'utf8'), /Ours.*kept/s);
    assert.deepEqual([lstatSync(file).isSymbolicLink(), statSync(real).mode & 0o777], [true, 0o600]);
    await connect(client, 'e', server(), fresh);
    assert.deepEqual(configIn(fresh), { [table]: { e: expected(server()) } });
  }
});

test('a link to a file that is not there yet stays a link', async (t) => {
  const [real, link] = ['real.json', 'link.json'].map((name) => join(scratch(t), name));
  symlinkSync(real, link);
  await connect('cursor', 'e', server(), link);
  assert.ok(lstatSync(link).isSymbolicLink());
  assert.match(readFileSync(real, 'utf8'), /mcpServers/);
});

test('a file that is broken, has another server of that name, or cannot be edited safely is left as it is', async (t) => {
  for (const [client, name, text, message] of [
    ['cursor', 'a.json', '{ "mcpServers": ', /not JSON/],
    [
      'cursor',
      'b.json',
      '{ "mcpServers": { "e": { "command": "node", "args": ["main.js", "mcp"] } } }',
      /another server named e/,
    ],
    ['codex', 'c.toml', 'mcp_servers = { other = { command = "x" } }', /cannot be edited safely/],
  ]) {
    const file = join(scratch(t), name);
    writeFileSync(file, text);
    await assert.rejects(connect(client, 'e', server(), file), { message });
    assert.equal(readFileSync(file, 'utf8'), text);
  }
});

test('the entry that the command writes works, and names the variables of the secrets', async (t) => {
  process.env.CONNECT_KEY = 'a-key';
  const { station } = await story(t, (root) =>
    environment(testServer(root).grant('s', { secrets: { KEY: { env: 'CONNECT_KEY' } } }), ['s']),
  );
  await station.stop();
  withoutOwnerAtEnd(t, station);
  const options = { home: station.home.directory, cwd: scratch(t) };
  assert.match((await cli(['connect', 'cursor', 'absent'], options)).stderr, /environment_unknown/);
  assert.match(
    (await cli(['connect', 'cursor', 'e', '--workspace', '.'], options)).stdout,
    /has 2 tools.*secrets are in CONNECT_KEY/s,
  );
  const { e } = JSON.parse(readFileSync(join(options.cwd, '.cursor/mcp.json'), 'utf8')).mcpServers;
  assert.deepEqual(e.env, { CONNECT_KEY: '${env:CONNECT_KEY}' });
  const { text } = await overStdio(t, station, { config: { ...e, env: { CONNECT_KEY: 'another' } } });
  assert.equal(await text('s_run', { code: 'return process.env.KEY.length' }), '7');
});
