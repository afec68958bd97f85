import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { toolchainService } from '../../dist/adapters/services/toolchain.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { processesWith } from '../support/native.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';

const ALL = ['toolchain-use', 'workspace-read', 'workspace-write'];

/** The toolchain runs the script that the call has just written. */
async function shell(t, toolchain = {}, capabilities = ALL) {
  const told = await story(t, (repo) =>
    repo
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['sh'] })
      .document('services/sh.yaml', 'Service', { id: 'sh', toolchain: { command: ['sh', 'build.sh'], ...toolchain } }),
  );
  const run = async (script, more) => {
    const effects = [
      ['write', 'build.sh', script],
      ['call', 'sh', {}],
    ];
    const answer = await told.station.answer('a.do', effects, more);
    return Array.isArray(answer) ? answer[1] : answer;
  };
  return { ...told, run };
}

test('without a sandbox it is unavailable, for that reason', async () => {
  const reason = { code: 'sandbox_unavailable', message: 'no Landlock' };
  const service = toolchainService({ unavailable: async () => reason }, {});
  assert.equal(await service.unavailable({ command: ['/bin/sh'], env: {}, read: [] }), reason);
});

describe('in the sandbox', { skip: process.platform !== 'linux' }, () => {
  test('the compiler example builds a tree, and hands back the log of one that fails', async (t) => {
    const { station, first } = await story(t, (repo) => {
      cpSync(new URL('../../examples/plugins/compiler', import.meta.url), repo.directory, { recursive: true });
      repo.standard().plugin('a');
    });
    assert.deepEqual(first.brief, ['a ready 1', 'compiler ready 1.0.0']);
    const failed = await station.answer('compiler.build', { files: { 'src/a.js': 'export {', 'src/b.js': '// b\n' } });
    assert.equal(failed.entry, null);
    assert.match(failed.log, /SyntaxError/);
    const { entry } = await station.answer('compiler.build', { files: { 'src/a.js': 'export {};\n' } });
    assert.deepEqual(await station.answer('a.do', [['read', entry]]), ['export {};\n// b\n']);
  });

  test('a file is newer than each that was written before it, so make rebuilds what is stale', async (t) => {
    const { run, station } = await shell(t);
    const newer = async () => (await run('ls -t output source | head -1')).stdout.trim();
    for (const [first, second] of [
      ['source', 'output'],
      ['output', 'source'],
    ]) {
      await station.answer('a.do', [
        ['write', first, 'by the plugin'],
        ['write', second, 'by the plugin'],
      ]);
      assert.equal(await newer(), second);
      await run(`echo 1 > ${first}; echo 2 > ${second}; sleep 0.02; echo 3 > ${first}`);
      assert.equal(await newer(), first);
    }
  });

  test('it answers with the exit code and the end of the output, and its home is gone afterwards', async (t) => {
    const { run, station } = await shell(t, { env: { MODE: 'release' } });
    const { exit_code, stdout, stderr } = await run(
      'seq 100000; echo $MODE; : > $TMPDIR/x && printf $HOME >&2; exit 3',
    );
    assert.deepEqual([exit_code, stdout.length], [3, LIMITS.toolchain_output_chars]);
    assert.match(stdout, /^…[^]*100000\nrelease\n$/);
    assert.ok(stderr.startsWith('/') && !existsSync(stderr), stderr);
    assert.equal(await station.answer('a.do', [['call', 'sh', { args: ['-c', 'true'] }]]), 'request_invalid');
  });

  test('it reads only what the Service lists, and has no network', async (t) => {
    const [listed, unlisted] = [scratch(t), scratch(t)];
    for (const folder of [listed, unlisted]) writeFileSync(join(folder, 'file'), 'text');
    const { run } = await shell(t, { read: [listed] });
    assert.equal((await run(`cat ${listed}/file`)).stdout, 'text');
    assert.match((await run(`cat ${unlisted}/file`)).stderr, /Permission denied/);

    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    atEnd(t, () => server.close());
    await once(server, 'listening');
    const connect = `node -e 'net.connect(${server.address().port}, "127.0.0.1", process.exit)'`;
    assert.equal(spawnSync('sh', ['-c', connect]).status, 0);
    assert.match((await run(connect)).stderr, /connect (EPERM|EACCES|EAFNOSUPPORT)/);
  });

  test('it needs toolchain-use, and writes only for a caller that may', async (t) => {
    const touch = async (capabilities) => {
      const { station } = await shell(t, { command: ['mkdir', 'out'] }, capabilities);
      const answer = await station.answer('a.do', [['call', 'sh', {}]]);
      return Array.isArray(answer) ? answer[0].exit_code : answer;
    };
    assert.equal(await touch(ALL), 0);
    assert.equal(await touch(['toolchain-use', 'workspace-read']), 1);
    assert.equal(await touch(['workspace-read', 'workspace-write']), 'capability_denied');
  });

  test('a time-out, a cancel and the loss of the service each leave no process', async (t) => {
    const mark = randomUUID();
    const script = `sh -c 'sleep 60; : ${mark}' & wait`;
    const started = () => eventually(() => processesWith(mark).length > 0);
    const brief = await shell(t, { limits: { timeout_ms: 300 } });
    assert.equal(await brief.run(script), 'timed_out');
    assert.deepEqual(processesWith(mark), []);

    const { run, repo, station } = await shell(t);
    const cancel = new AbortController();
    const cancelled = run(script, { signal: cancel.signal });
    await started();
    cancel.abort();
    assert.deepEqual([await cancelled, processesWith(mark)], ['cancelled', []]);

    const denied = run(script);
    await started();
    repo.grant('a', { capabilities: ALL });
    await station.land();
    assert.deepEqual([await denied, processesWith(mark)], ['capability_denied', []]);
  });

  test('a missing program or path leaves the plugin waiting', async (t) => {
    for (const toolchain of [{ command: ['no-such-compiler'] }, { command: ['./build'] }, { read: ['/no/such'] }]) {
      const { state, problem } = (await shell(t, toolchain)).first.of('a');
      assert.deepEqual([state, problem.code], ['waiting', 'toolchain_unavailable']);
    }
  });
});
