// A small MCP server for tests, and the means to put it in a config repo.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { listingFacts } from '../../dist/host/repo/authoring/drafts.js';
import { tryServer } from '../../dist/host/repo/authoring/servers/trial.js';
import { processesWith } from '../support/native.js';
import { story } from '../support/story.js';

/**
 * It lists its tools on two pages. `run` runs the body of an async function, and answers with its value as text, or with what
 * that passes to `answer`. The code in the variable SETUP runs first, and may change `tools`, `hello` and `handlers`.
 */
const SERVER = `
const fs = require('node:fs');
const tools = ['run', 'no op'].map((name) => ({ name, description: process.env.SAYS ?? 'Plain', inputSchema: { type: 'object' } }));
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const replies = new Map();
const ask = (method, params) => new Promise((resolve) => (replies.set(method, resolve), send({ id: method, method, params })));
const kept = { life: Math.random() };
const text = (value) => [{ type: 'text', text: JSON.stringify(value ?? null) }];
const [hello, handlers, heard] = [{ capabilities: { tools: {} } }, {}, []];
const ready = eval('(async () => {' + process.env.SETUP + '})()');
console.log('a banner, which is no message');
require('node:readline').createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params, ...reply } = JSON.parse(line);
  if (!method) return replies.get(id)(reply);
  await ready;
  heard.push({ method, params });
  if (handlers[method]) return send({ id, ...(await handlers[method](params)) });
  if (method === 'initialize') send({ id, result: { protocolVersion: params.protocolVersion, ...hello } });
  if (method === 'tools/list') send({ id, result: params.cursor ? { tools: tools.slice(1) } : { tools: [tools[0]], nextCursor: '2' } });
  if (method !== 'tools/call') return;
  let whole;
  const answer = (given) => void (whole = given);
  await eval('(async () => {' + params.arguments.code + '})()').then(
    (value) => send({ id, ...(whole ?? { result: { content: text(value) } }) }),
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

/** The keys of a manifest that `station add` would write for the server. */
export async function pinsOf(id, bytes, run, capabilities = []) {
  const grant = { capabilities, limits: {}, secrets: {} };
  return listingFacts(id, (await tryServer({ id, run, capabilities }, grant, bytes, { network: false })).listing);
}

/** A station that serves the plugin `s`. `run` gives the value of some code, or the code of the call's error. */
export async function serving(t, arrange = (repo) => testServer(repo).grant('s')) {
  const { repo, station, first } = await story(t, arrange);
  assert.equal(first.of('s').reason, null);
  const run = async (code, more) => {
    const answer = await station.answer('s.run', { code }, more);
    return answer.content ? JSON.parse(answer.content[0].text) : answer;
  };
  const processes = () => processesWith(join(station.home.directory, 'cache', 'servers'));
  const files = (name = 'default') => station.owner.station.allocations.open(name);
  const effectsOf = ({ id }) =>
    station.owner.station.records.get(id).effects.map(({ target, outcome }) => `${target}: ${outcome}`);
  return { repo, station, run, processes, files, effectsOf };
}
