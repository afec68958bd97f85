// A team on one daemon: each caller uses three servers over HTTP, with the official client, one call after the other.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { pinsOf } from '../servers/runtime-server.js';
import { cli, start } from '../support/cli.js';
import { processesWith } from '../support/native.js';
import { Repo } from '../support/repo.js';
import { eventually } from '../support/story.js';
import { FILESYSTEM, packFilesystemServer } from './filesystem-server.js';

const SERVERS = ['one', 'two', 'three'];
const [FEW, MANY] = [10, 50];
const CALLS = 900;
/** Long enough to take in the collections that V8 makes once, up to a minute after the last call. */
const IDLE_MS = 90_000;

/** In milliseconds, over all threads of these processes. */
function processorTime(pids) {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13),
  );
  return (1000 * ticks.reduce((sum, one) => sum + Number(one), 0)) / Number(execFileSync('getconf', ['CLK_TCK']));
}

/** The same number of calls on both sides, so the ratio of their times is the inverse of that of their calls a second. */
function work(clients) {
  return Promise.all(
    clients.map(async (client) => {
      for (let call = 0; call < CALLS / clients.length; call++) await use(client, SERVERS[call % SERVERS.length]);
    }),
  );
}

async function use(client, server) {
  const { content } = await client.callTool({ name: `${server}_list_directory`, arguments: { path: '.' } });
  assert.equal(content[0].text, '');
}

export async function* rows() {
  const top = mkdtempSync(join(tmpdir(), 'station-bench-'));
  const home = join(top, 'home');
  const code = packFilesystemServer(join(top, 'server.tar.gz'));
  const run = {
    command: 'node',
    args: [`\${artifact}/${FILESYSTEM}/dist/index.js`, '${workspace}'],
    env: { STATE: '${state}' },
  };
  const repo = new Repo(join(top, 'config')).minimal();
  for (const id of SERVERS) repo.plugin(id, '1', { runtime: 'mcp-stdio', code, run, ...(await pinsOf(id, code, run)) });
  repo.document('environments/e.yaml', 'Environment', { id: 'e', plugins: SERVERS }).commit('root');
  for (const words of [['follow', repo.directory, '--name', 'bench'], ['reconcile']])
    assert.equal((await cli(words, { home })).code, 0);
  const daemon = start(['serve', '--listen', '0'], { home });
  const { address } = JSON.parse(await eventually(() => /^.*\n/.exec(daemon.seen.stdout)?.[0]));

  const clients = [];
  for (let caller = 0; caller < MANY; caller++) {
    const { json } = await cli(['mcp-token', 'create', `caller-${caller}`, 'e', '--url', address, '--json'], { home });
    const { url, headers } = json.config.mcpServers.e;
    const client = new Client({ name: 'bench', version: '1' });
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
    for (const server of SERVERS) await use(client, server);
    clients.push(client);
  }
  const sides = { ours: () => work(clients), peer: () => work(clients.slice(0, FEW)), peer_name: `${FEW} callers` };
  yield { name: `${CALLS} calls by ${MANY} callers on three servers`, ...sides, rounds: 7, most: 1.42 };

  const pids = [daemon.child.pid, ...processesWith(join(home, 'cache', 'servers'))];
  assert.equal(pids.length, 1 + MANY * SERVERS.length);
  const before = processorTime(pids);
  await sleep(IDLE_MS);
  const figure = (processorTime(pids) - before) / (IDLE_MS / 1000);
  yield { name: `Processor time of ${MANY} idle callers and their servers`, figure, unit: 'ms a second', most: 20 };

  await Promise.all(clients.map((client) => client.close()));
  daemon.child.kill();
  await daemon.done;
  rmSync(top, { recursive: true });
}
