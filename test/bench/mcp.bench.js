// Reading and writing one file with the official filesystem server, by the official client: through `station mcp`, and directly.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { pinsOf } from '../servers/runtime-server.js';
import { cli, MAIN } from '../support/cli.js';
import { processesWith } from '../support/native.js';
import { Repo } from '../support/repo.js';
import { eventually } from '../support/story.js';
import { FILESYSTEM, packFilesystemServer, TOP } from './filesystem-server.js';

const TEXT = 'a line of a small source file\n'.repeat(32);

const MODES = { live: { mode: 'live' }, copy: undefined };
const [FEW, MANY] = [10, 20_000];

let writes = 0;

/** Each write has new contents, so that each is a change to keep. */
async function connect(...args) {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }));
  const { tools } = await client.listTools();
  const call = async (ending, input) => {
    const { name } = tools.find((tool) => tool.name.endsWith(ending));
    return (await client.callTool({ name, arguments: input })).content[0].text;
  };
  return {
    read: async () => assert.equal(await call('read_text_file', { path: '0/0.txt' }), TEXT),
    write: async () =>
      assert.match(await call('write_file', { path: '0/1.txt', content: `${writes++}${TEXT}` }), /^Success/),
    close: () => client.close(),
  };
}

function folderOf(path, count) {
  for (let file = 0; file < count; file++) {
    const folder = join(path, String(Math.floor(file / 100)));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${file}.txt`), file === 0 ? TEXT : `${file}${TEXT}`);
  }
  return path;
}

export async function* rows() {
  const top = mkdtempSync(join(tmpdir(), 'station-bench-'));
  const home = join(top, 'home');
  const code = packFilesystemServer(join(top, 'server.tar.gz'));
  const run = { command: 'node', args: [`\${artifact}/${FILESYSTEM}/dist/index.js`, '${workspace}'], env: {} };
  const pins = await pinsOf('fs', code, run);
  const repo = new Repo(join(top, 'config')).minimal();
  repo.plugin('fs', '1', { runtime: 'mcp-stdio', code, run, ...pins });
  for (const [id, workspace] of Object.entries(MODES))
    repo.document(`environments/${id}.yaml`, 'Environment', { id, plugins: ['fs'], workspace });
  repo.commit('root');
  for (const words of [['follow', repo.directory, '--name', 'bench'], ['reconcile']]) {
    const { code: exit, stdout, stderr } = await cli(words, { home });
    assert.equal(exit, 0, stdout + stderr);
  }

  const [few, many] = [FEW, MANY].map((count) => folderOf(join(top, String(count)), count));
  const through = (mode, folder) => connect(MAIN, 'mcp', mode, '--home', home, '--workspace', folder);
  const direct = await connect(join(TOP, FILESYSTEM, 'dist/index.js'), folderOf(join(top, 'direct'), FEW));
  for (const mode of Object.keys(MODES)) {
    const [small, large] = [await through(mode, few), await through(mode, many)];
    for (const work of ['read', 'write'])
      yield {
        name: `MCP ${work}, ${mode}`,
        ours: small[work],
        peer: direct[work],
        peer_name: 'direct',
        rounds: 301,
        most: 3,
      };
    // The two sides are to differ in size alone, so the large one is warmed up as the small one has been.
    for (let round = 0; round < 301; round++) await large.read().then(large.write);
    for (const work of ['read', 'write']) {
      const sides = { ours: large[work], peer: small[work], peer_name: `${FEW} files` };
      yield { name: `MCP ${work}, ${mode}, ${MANY} files`, ...sides, rounds: 301, most: 1.3 };
    }
    if (mode === 'live') {
      const [ours, peer] = [many, few].map(
        (folder) => () => through(mode, folder).then((one) => one.read().then(one.close)),
      );
      yield {
        name: `MCP connect and first read, live, ${MANY} files`,
        ours,
        peer,
        peer_name: `${FEW} files`,
        rounds: 9,
        most: 1.3,
      };
    }
    await Promise.all([small.close(), large.close()]);
  }
  await direct.close();
  // The owner that `station mcp` started ends by itself once it is idle.
  await eventually(() => processesWith(home).length === 0);
  rmSync(top, { recursive: true });
}
