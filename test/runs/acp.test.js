// The example provider plugin, against a confined agent that is built on the protocol's own SDK.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { randomUUID } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { atEnd, eventually, scratch, story } from '../support/story.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const AGENT = here('acp-agent.js');

async function provider(t, more = {}) {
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
  assert.deepEqual(await does(['write', 'a/b.txt', 'x'], ['read', 'a/b.txt']), ['capability_denied', '1\n2\n3\n']);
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
    [['terminal'], '"Method not found"'],
    [['disk', AGENT], '//'],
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

test('a cancel ends the agent, and a crash says why without the secret', async (t) => {
  const { call, mark } = await provider(t);
  const stop = new AbortController();
  const hanging = call([['hang']], { signal: stop.signal });
  await eventually(() => isRunning(mark));
  stop.abort();
  assert.deepEqual([(await hanging).error.code, isRunning(mark)], ['cancelled', false]);
  assert.match((await call([['crash']])).error.message, /exited with 3: lost \[secret\]/);
});

test('a plugin waits for an agent that is not installed', async (t) => {
  const { first } = await provider(t, { command: ['no-such-agent'] });
  assert.equal(first.of('acp-provider').state, 'waiting');
  assert.match(JSON.stringify(first), /no-such-agent is not a program/);
});
