// The example provider plugin, against a confined agent that is built on the protocol's own SDK.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { textFiles } from '../../dist/adapters/services/acp-files.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { environment } from '../support/environment.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';
import { fill, toolCall, treeOf } from '../workspaces/live.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const AGENT = here('acp-agent.js');

async function provider(t, more = {}, workspace) {
  const [file, mark] = [join(scratch(t), 'token'), randomUUID()];
  writeFileSync(file, 'tok-81c2f7d09a');
  const acp = {
    command: [process.execPath, AGENT, mark],
    read: [AGENT, here('../../package.json'), here('../../node_modules')],
    secrets: { TOKEN: { file } },
    ...more,
  };
  const told = await story(t, (repo) => {
    cpSync(here('../../examples/plugins/acp-provider'), repo.directory, { recursive: true });
    repo.standard().remove('verifiers/judge.yaml').edit('services/agent.yaml', { acp });
    environment(repo, ['acp-provider'], { workspace });
  });
  const call = (steps, options) => told.station.call('agent.delegate', { task: JSON.stringify(steps) }, options);
  async function does(...steps) {
    const { output, error } = await call(steps);
    assert.deepEqual([error, output?.finished], [null, true]);
    return JSON.parse(output.text);
  }
  return { ...told, file, mark, call, does };
}

function isRunning(mark) {
  return readdirSync('/proc').some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(mark);
    } catch {
      return false;
    }
  });
}

test("an agent's files are the allocation's, under the plugin's grant", async (t) => {
  const { station, repo, does, file } = await provider(t);
  assert.deepEqual(
    await does(
      ['write', 'a/b.txt', '1\n2\n3\n'],
      ['read', 'a/b.txt', { line: 2, limit: 1 }],
      ['read', 'none'],
      ['read', file],
      ['write', '../out', 'x'],
    ),
    ['ok', '2\n', 'file_missing', 'path_invalid', 'path_invalid'],
  );
  repo.edit('grants/acp-provider.yaml', { capabilities: ['service-call', 'workspace-read'] });
  await station.land();
  assert.deepEqual(await does(['write', 'a/b.txt', 'x'], ['read', 'a/b.txt'], ['save', 'c'], ['disk', 'a/b.txt']), [
    'capability_denied',
    '1\n2\n3\n',
    'EACCES',
    '1\n2\n3\n',
  ]);
});

for (const mode of ['copy', 'live'])
  test(`an agent that uses both the disk and requests sees one workspace, under its rules (${mode})`, async (t) => {
    const { station } = await provider(t, {}, { mode, hide: ['/private'], protect: ['/fixed'] });
    const files = {
      old: 'old',
      fixed: 'fixed',
      private: 'hidden',
      '.gemini/settings.json': '{}',
      '.qwen/settings.json': '{}',
    };
    const folder = fill(realpathSync(scratch(t)), files);
    const before = treeOf(folder);
    const expected = [
      [['list', '/proc/self/cwd'], []],
      [['disk', 'old'], 'old'],
      [['save', 'old', 'by disk'], 'ok'],
      [['write', 'old', 'old'], 'ok'],
      [['save', 'old', 'by disk'], 'ok'],
      [['read', 'old'], 'by disk'],
      [['write', 'new/asked', 'asked'], 'ok'],
      [['disk', 'new/asked'], 'asked'],
      [['save', 'fixed'], 'EACCES'],
      [['write', 'fixed'], 'path_protected'],
      [['read', 'private'], 'path_hidden'],
      [['disk', 'private'], 'EACCES'],
      // Of these settings, only the first are protected from the caller by default.
      [['disk', '.gemini/settings.json'], '{}'],
      [['disk', '.qwen/settings.json'], 'EACCES'],
      [['save', 'replaced'], 'ok'],
      [['write', 'replaced', 'clean'], 'ok'],
      [['save', 'first/leak'], 'ok'],
      [['move', 'first/leak', 'first/moved'], 'ok'],
      [['move', 'first', 'second'], 'ok'],
      [['save', 'named-TOKEN'], 'EACCES'],
      [['link', 'link'], mode === 'live' ? 'ok' : 'EACCES'],
    ];
    const task = JSON.stringify(expected.map(([step]) => step));
    const { output, error, invocation } = await station.ask('tools_call', toolCall(folder, 'agent.delegate', { task }));
    assert.deepEqual(
      error ?? JSON.parse(output.text),
      expected.map(([, result]) => result),
    );
    if (mode === 'copy') await station.ask('allocation_apply', { name: 'private' });
    const changed = Object.entries(treeOf(folder)).filter(
      ([path, now]) => before[path] !== now && !now.startsWith('folder'),
    );
    assert.deepEqual(Object.fromEntries(changed.map(([path, now]) => [path, now.slice(4)])), {
      old: 'by disk',
      'new/asked': 'asked',
      replaced: 'clean',
      'second/moved': 'is [secret]',
    });
    assert.doesNotMatch(station.owner.station.store.values('SELECT bytes FROM contents').join(), /tok-81c2/);
    if (mode === 'copy') return;
    await station.ask('undo', { invocation, dry_run: false, force: false });
    assert.deepEqual(treeOf(folder), before);
  });

test('an agent has only the permissions, disk, variables and hosts that its Service gives', async (t) => {
  const server = createServer((socket) => socket.end('reached'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const { port } = server.address();
  const { does, file } = await provider(t, { permit: ['edit'], env: { GIVEN: 'yes' }, hosts: [`127.0.0.1:${port}`] });
  process.env.AMBIENT = 'yes';
  const expected = [
    [['permit', 'edit'], 'allow_once'],
    [['permit', 'execute'], 'reject_once'],
    [['permit'], 'reject_once'],
    [['announce', 'edit'], 'ok'],
    [['permit'], 'allow_once'],
    [['terminal'], '"Method not found"'],
    [['disk', AGENT], '// An ag'],
    [['disk', file], 'EACCES'],
    [['variable', 'GIVEN'], 'yes'],
    [['variable', 'AMBIENT'], null],
    [['variable', 'TOKEN'], '[secret]'],
    [['write', 'leak'], 'ok'],
    [['read', 'leak', { limit: 1 }], '[secret]'],
    [['tunnel', `localhost:${port}`], 'EACCES'],
    [['tunnel', `127.0.0.1:${port}`], 'EACCES'],
  ];
  assert.deepEqual(
    await does(...expected.map(([step]) => step)),
    expected.map(([, result]) => result),
  );
});

test('a cancel ends the agent and scrubs what it wrote, and a crash says why without the secret', async (t) => {
  const { call, mark, station } = await provider(t);
  const stop = new AbortController();
  const hanging = call([['save', 'leak'], ['save', 'saved'], ['hang']], { signal: stop.signal });
  const work = join(station.home.directory, 'work');
  await eventually(() => existsSync(work) && readdirSync(work).some((copy) => existsSync(join(work, copy, 'saved'))));
  assert.ok(isRunning(mark));
  stop.abort();
  assert.deepEqual([(await hanging).error.code, isRunning(mark)], ['cancelled', false]);
  assert.equal(String(station.owner.station.allocations.open('default').read('leak')), 'is [secret]');
  const { error } = await call([['write', '.env', ''], ['disk', '.env'], ['crash']]);
  assert.match(error.message, /exited with 3: lost \[secret\] \(it may not read \.env, /);
});

test('a request writes a file up to the size limit, and none past it', async (t) => {
  const broker = { lists: { hide: [], protect: [] }, change: (_operation, perform) => perform() };
  const path = scratch(t);
  const files = textFiles({ path, writable: true, broker }, { file() {} });
  await files.write('fits', 'x'.repeat(LIMITS.file_bytes));
  await assert.rejects(files.write('over', 'x'.repeat(LIMITS.file_bytes + 1)), { code: 'file_too_large' });
  assert.deepEqual(readdirSync(path), ['fits']);
});

test('a plugin waits for an agent that is not installed', async (t) => {
  const { first } = await provider(t, { command: ['no-such-agent'] });
  assert.equal(first.of('acp-provider').state, 'waiting');
  assert.match(JSON.stringify(first), /no-such-agent is not a program/);
});
