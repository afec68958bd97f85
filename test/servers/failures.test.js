// A server that fails says why, in words that lead to the remedy.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { adviceOnExit, adviceOnFailure, causeIn } from '../../dist/adapters/runtimes/mcp/diagnosis.js';
import { cli } from '../support/cli.js';
import { RUN, serving, testServer } from './runtime-server.js';

const NODE_TRACE = `/a/index.js:3
    throw new Error('GITHUB_TOKEN is required');
    ^

Error: GITHUB_TOKEN is required
    at main (/a/index.js:3:11)

Node.js v20.19.0
`;
const PYTHON_TRACE = `Traceback (most recent call last):
  File "a.py", line 1, in <module>
ValueError: first

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 3, in <module>
    import numpy
ModuleNotFoundError: No module named 'numpy'
`;

test('the line with the cause is found, and the advice fits it', () => {
  for (const [log, cause, advice] of [
    [NODE_TRACE, 'Error: GITHUB_TOKEN is required', /--secret/],
    [PYTHON_TRACE, "ModuleNotFoundError: No module named 'numpy'", /lacks a file/],
    [
      'starting\n\u001b[31mPlease provide a database URL as a command-line argument\u001b[0m\nbye\n',
      /^Please.*argument$/,
      /after --/,
    ],
    ['VAULT_NAME must be set', /^VAULT_NAME/, /--env/],
    ["Error: EACCES: permission denied, mkdir '/var/x'", /^Error/, /may write only/],
    ['Error: Could not find Chrome (ver. 131)', /^Error/, /browser cannot run/],
    ['one\ntwo\n', 'two', /outside the station/],
    ['SIGSEGV', 'SIGSEGV', /memory_mib/],
  ]) {
    assert.match(causeIn(log), typeof cause === 'string' ? new RegExp(`^${cause}$`) : cause);
    assert.match(adviceOnExit(causeIn(log)), advice);
  }
  assert.match(adviceOnFailure("browserType.launch: Executable doesn't exist at /x"), /browser cannot run/);
  assert.equal(adviceOnFailure('Error: the issue has no browser field'), undefined);
});

test('a crash at admission or in a call keeps its whole log, until gc', async (t) => {
  const { repo, station } = await serving(t);
  const stderr = async () => (await cli(['log', '--stderr', 's'], { home: station.home.directory })).stdout;
  const SETUP = `console.error('first line\\n' + 'noise\\n'.repeat(999) + ${JSON.stringify(NODE_TRACE)}); process.exit(1)`;
  testServer(repo, '2', { run: { ...RUN, env: { SETUP } } });
  const { problem } = (await station.land()).of('s');
  assert.equal(problem.message, 's 2: the server exited with 1: Error: GITHUB_TOKEN is required');
  assert.match(problem.hint, /--secret NAME.*station log --stderr s/);
  assert.match(await stderr(), /^s failed at .*\nfirst line\nnoise\n/);

  await station.call('s.run', { code: "console.error('\\u001b[2Jin a call'); process.exit(2)" });
  assert.match(await stderr(), /\\u001b\[2Jin a call\n$/);
  assert.equal((await station.ask('gc', { dry_run: false, keep_days: 0 })).removed.server_logs.count, 1);
  assert.match(await stderr(), /^No failure/);
});

for (const keep_data of [true, false])
  test(`a crash log is ${keep_data ? 'kept' : 'not kept if the grant stops keeping data during the call'}`, async (t) => {
    const { repo, station, processes } = await serving(t);
    await station.call('s.run', { code: "console.error('private')" });
    const call = station.call('s.run', { code: 'await new Promise(() => {})' });
    repo.grant('s', { keep_data }).write('README.md', 'Either way there is a commit.');
    await station.land();
    for (const pid of processes()) process.kill(Number(pid), 'SIGKILL');
    assert.equal((await call).error.code, 'plugin_trapped');
    const { stdout } = await cli(['log', '--stderr', 's'], { home: station.home.directory });
    assert.equal(stdout.includes('private'), keep_data);
  });
