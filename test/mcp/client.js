// The official client, connected to a real `station mcp` or daemon.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { lockHome } from '../../dist/host/owner/lock.js';
import { cli, MAIN } from '../support/cli.js';
import { atEnd } from '../support/story.js';

export const VERSIONS = ['2025-11-25', '2026-07-28'];

export const run = async (station, ...words) =>
  (await cli([...words, '--json'], { home: station.home.directory })).json;

/** `changes` counts the list changes that it has heard of. `handlers` answer a server's requests, by method. */
async function connect(t, version, transport, handlers = {}) {
  const seen = { changes: 0, stderr: '', notifications: [] };
  const client = new Client(
    { name: 'test', version: '1' },
    {
      capabilities: Object.fromEntries(Object.keys(handlers).map((method) => [method.split('/')[0], {}])),
      versionNegotiation: { mode: version === VERSIONS[0] ? 'legacy' : { pin: version } },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => seen.changes++ } },
    },
  );
  for (const [method, handler] of Object.entries(handlers)) client.setRequestHandler(method, handler);
  client.fallbackNotificationHandler = async (notification) => seen.notifications.push(notification);
  transport.stderr?.on('data', (text) => (seen.stderr += text));
  atEnd(t, () => client.close());
  await client.connect(transport);
  const call = (name, input = {}, options) => client.callTool({ name, arguments: input }, options);
  return {
    client,
    transport,
    seen,
    call,
    text: async (...asked) => (await call(...asked)).content[0].text,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}

/** Starts the server as `config` says, or else with `words`. */
export async function overStdio(t, station, { version = VERSIONS[0], words = [], config, handlers } = {}) {
  await station.stop();
  const args = [MAIN, 'mcp', 'e', '--home', station.home.directory, ...words];
  const server = config ?? { command: process.execPath, args };
  return connect(t, version, new StdioClientTransport({ ...server, cwd: '/', stderr: 'pipe' }), handlers);
}

/** Sends away the background owner before the home is deleted. */
export function withoutOwnerAtEnd(t, station) {
  atEnd(t, async () => (await lockHome(station.home, () => {})).release());
}

export function overHttp(t, { url, headers }, version = VERSIONS[0], handlers = {}) {
  return connect(t, version, new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }), handlers);
}

/** The client config of a new token for the environment `e`. */
export async function tokenFor(daemon, name, ...words) {
  return (await daemon.run('mcp-token', 'create', name, 'e', '--url', daemon.address, ...words)).config.mcpServers.e;
}
