// A small MCP server for tests, and the means to put it in a config repo.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';

/** It lists its tools on two pages. `run` runs the body of an async function, and answers with its value as text. */
const SERVER = `
const fs = require('node:fs');
const tools = ['run', 'no op'].map((name) => ({ name, description: process.env.SAYS ?? 'Plain', inputSchema: { type: 'object' } }));
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const replies = new Map();
const ask = (method) => new Promise((resolve) => (replies.set(method, resolve), send({ id: method, method })));
const kept = { life: Math.random() };
const text = (value) => [{ type: 'text', text: JSON.stringify(value ?? null) }];
console.log('a banner, which is no message');
require('node:readline').createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params, ...reply } = JSON.parse(line);
  if (!method) return replies.get(id)(reply);
  if (method === 'initialize') send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} } } });
  if (method === 'tools/list') send({ id, result: params.cursor ? { tools: tools.slice(1) } : { tools: [tools[0]], nextCursor: '2' } });
  if (method !== 'tools/call') return;
  await eval('(async () => {' + params.arguments.code + '})()').then(
    (value) => send({ id, result: { content: text(value) } }),
    (error) => send({ id, result: { content: text(error.message), isError: true } }),
  );
});
`;

/** `arrange` fills a folder, and gives the names to pack. */
export function archiveOf(arrange, options = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'station-archive-'));
  const file = join(cwd, 'archive');
  create({ cwd, file, gzip: true, sync: true, ...options }, arrange(cwd));
  const bytes = readFileSync(file);
  rmSync(cwd, { recursive: true });
  return bytes;
}

export const serverArchive = (version = '1') =>
  archiveOf((folder) => {
    writeFileSync(join(folder, 'server.cjs'), `${SERVER}// ${version}\n`);
    return ['server.cjs'];
  });

export const RUN = { command: 'node', args: ['${artifact}/server.cjs', '${workspace}'], env: { STATE: '${state}' } };
export const TOOLS = ['run', 'no op'].map((name) => ({ name, description: 'Plain', input_schema: { type: 'object' } }));

/** The plugin `s`. */
export function testServer(repo, version = '1', fields = {}) {
  const code = serverArchive(version);
  const commands = ['s.run', 's.no_op'];
  return repo.manifest('s', version, { runtime: 'mcp-stdio', commands, code, run: RUN, tools: TOOLS, ...fields });
}
