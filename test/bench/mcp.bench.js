// One read_text_file of the official filesystem server, by the official client: through `station mcp`, and directly.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { create } from 'tar';
import { pinsOf } from '../servers/runtime-server.js';
import { cli, MAIN } from '../support/cli.js';
import { environment } from '../support/environment.js';
import { processesWith } from '../support/native.js';
import { Repo } from '../support/repo.js';
import { eventually } from '../support/story.js';

const TOP = fileURLToPath(new URL('../..', import.meta.url));
const PACKAGE = 'node_modules/@modelcontextprotocol/server-filesystem';
const TEXT = 'a line of a small source file\n'.repeat(32);

/** The installed package and all that it depends on, so that both sides run the same bytes. */
function pack(file) {
  const { packages } = JSON.parse(readFileSync(join(TOP, 'package-lock.json'), 'utf8'));
  const find = (from, name) => {
    const path = join(from, 'node_modules', name);
    return path in packages || from === '.' ? path : find(join(from, '..'), name);
  };
  const needed = new Set([PACKAGE]);
  for (const path of needed) for (const name in packages[path].dependencies) needed.add(find(path, name));
  const roots = [...needed].filter(
    (path) =>
      !needed.has(path.replace(/\/node_modules\/(@[^/]+\/)?[^/]+$/, '')) || path.lastIndexOf('node_modules') === 0,
  );
  create({ cwd: TOP, file, gzip: true, sync: true, filter: (_, stats) => !stats.isSymbolicLink() }, roots);
  return readFileSync(file);
}

async function reader(...args) {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }));
  const { name } = (await client.listTools()).tools.find((tool) => tool.name.endsWith('read_text_file'));
  const read = async () => {
    const { content } = await client.callTool({ name, arguments: { path: '0/0.txt' } });
    assert.equal(content[0].text, TEXT);
  };
  return { read, close: () => client.close() };
}

export async function* rows() {
  const top = mkdtempSync(join(tmpdir(), 'station-bench-'));
  const home = join(top, 'home');
  const code = pack(join(top, 'server.tar.gz'));
  const run = { command: 'node', args: [`\${artifact}/${PACKAGE}/dist/index.js`, '${workspace}'], env: {} };
  const pins = await pinsOf('fs', code, run);
  const repo = new Repo(join(top, 'config')).minimal();
  environment(repo.plugin('fs', '1', { runtime: 'mcp-stdio', code, run, ...pins }), ['fs']).commit('root');
  for (const words of [['follow', repo.directory, '--name', 'bench'], ['reconcile']]) {
    const { code: exit, stdout, stderr } = await cli(words, { home });
    assert.equal(exit, 0, stdout + stderr);
  }

  for (const count of [10, 1000, 10_000]) {
    const workspace = join(top, String(count));
    for (let file = 0; file < count; file++) {
      const folder = join(workspace, String(Math.floor(file / 100)));
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${file}.txt`), file === 0 ? TEXT : `${file}${TEXT}`);
    }
    const ours = await reader(MAIN, 'mcp', 'e', '--home', home, '--workspace', workspace);
    const peer = await reader(join(TOP, PACKAGE, 'dist/index.js'), workspace);
    const row = count === 10 ? { rounds: 301, most: 3 } : { rounds: 15 };
    yield { name: `MCP read, ${count} files`, ours: ours.read, peer: peer.read, peer_name: 'direct', ...row };
    await Promise.all([ours.close(), peer.close()]);
  }
  // The owner that `station mcp` started ends by itself once it is idle.
  await eventually(() => processesWith(home).length === 0);
  rmSync(top, { recursive: true });
}
