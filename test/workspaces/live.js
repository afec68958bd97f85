// A station whose environment `e` is live, with the server `s` and the JavaScript plugin `a`, and a folder to work in.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { archiveOf } from '../servers/runtime-server.js';
import { environment } from '../support/environment.js';
import { atEnd, scratch, story } from '../support/story.js';

const SERVER = fileURLToPath(new URL('server.py', import.meta.url));
const ARCHIVE = archiveOf((folder) => (cpSync(SERVER, join(folder, 'server.py')), ['server.py']));

export const LIVE = { mode: 'live' };

export function pythonServer(repo, fields = {}) {
  const input_schema = { type: 'object' };
  const tools = [
    { name: 'run', input_schema },
    { name: 'look', input_schema, annotations: { readOnlyHint: true } },
  ];
  const run = { command: 'python3', args: ['${artifact}/server.py'], env: {} };
  return repo.manifest('s', '1', {
    runtime: 'mcp-stdio',
    commands: ['s.run', 's.look'],
    code: ARCHIVE,
    run,
    tools,
    ...fields,
  });
}

export function fill(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/** Every entry below the folder, with its mode and contents. */
export function treeOf(folder, prefix = '') {
  return Object.fromEntries(
    readdirSync(join(folder, prefix)).flatMap((name) => {
      const [path, whole] = [prefix + name, join(folder, prefix + name)];
      const stats = lstatSync(whole);
      if (stats.isSymbolicLink()) return [[path, `link ${readlinkSync(whole)}`]];
      const mode = (stats.mode & 0o7777).toString(8);
      if (stats.isFile()) return [[path, `${mode} ${readFileSync(whole, 'latin1')}`]];
      return [[path, `folder ${mode}`], ...Object.entries(treeOf(folder, `${path}/`))];
    }),
  );
}

/** The request by which an MCP client of `e` calls a tool. */
export function toolCall(folder, tool, input) {
  const place = { environment: 'e', allocation: 'private', is_private: true, folder };
  return { ...place, method: 'tools/call', tool, input, features: [], subscriptions: [] };
}

/** The same server, run directly in `cwd`. The result runs some code, and gives its `out`. */
export function directly(t, cwd) {
  const child = spawn('python3', [SERVER], { cwd, stdio: ['pipe', 'pipe', 'inherit'] });
  const [lines, exited] = [createInterface({ input: child.stdout }), once(child, 'exit')];
  atEnd(t, () => (child.kill(), exited));
  return async (code) => {
    child.stdin.write(`${JSON.stringify({ id: 1, method: 'tools/call', params: { arguments: { code } } })}\n`);
    const [line] = await once(lines, 'line');
    return JSON.parse(JSON.parse(line).result.content[0].text);
  };
}

export async function liveStory(t, { files = {}, workspace = LIVE, arrange = () => {} } = {}) {
  const { repo, station, first } = await story(t, (root) => {
    environment(pythonServer(root).grant('s').plugin('a'), ['s', 'a'], { workspace: workspace ?? undefined });
    return arrange(root);
  });
  assert.equal(first.state, 'ready');
  const live = {
    repo,
    station,
    folder: fill(realpathSync(scratch(t)), files),
    effectsCaller: 'test',
    at: (path) => join(live.folder, path),
    text: (path) => readFileSync(live.at(path), 'utf8'),
    /** The whole outcome. `live.last` is then the id of its invocation. */
    async call(tool, input, signal) {
      const outcome = await station.ask('tools_call', toolCall(live.folder, tool, input), signal);
      live.last = outcome.invocation;
      return outcome;
    },
    /** The `out` of some Python, or the code of whatever ended the call. */
    async run(code, tool = 's.run') {
      const { output, error } = await live.call(tool, { code });
      return output?.content ? JSON.parse(output.content[0].text) : error.code;
    },
    /** The value of each Python expression, or its errno's name. */
    attempts: (expressions, tool) => live.run(`out = [attempt(code) for code in ${JSON.stringify(expressions)}]`, tool),
    /** The answers of the JavaScript plugin's effects, or the code of the first that failed. */
    async effects(...effects) {
      const { ended } = await (
        await station.own()
      ).station.invoker.begin({
        command: 'a.do',
        input: effects,
        allocation: 'default',
        caller: live.effectsCaller,
        environment: station.owner.station.environments.get('e'),
        folder: live.folder,
      });
      const { id, output, error } = await ended;
      live.last = id;
      return error?.code ?? output;
    },
    record: (id = live.last) =>
      station.owner.station.records
        .get(id)
        .effects.map(({ kind, target, to, outcome }) =>
          [kind, target, to, outcome !== 'done' && outcome].filter(Boolean).join(' '),
        ),
    /** What was refused. */
    async undo(request = { invocation: live.last }) {
      const { folders } = await station.ask('undo', { dry_run: false, force: false, ...request });
      return folders.flatMap(({ refused }) => refused.map(({ path, reason }) => `${path} ${reason}`));
    },
  };
  return live;
}
