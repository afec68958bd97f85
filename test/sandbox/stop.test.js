import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../dist/schemas/limits.js';
import { python, sh, stationRunning, yard } from './driver.js';

const said = async (stream) => String(await once(stream, 'data')).trim();
const ask = (tree) => (tree.stdin.write('\n'), said(tree.stdout));

const WRITERS = `import os, threading, time
log = os.open('log', os.O_WRONLY | os.O_CREAT | os.O_APPEND)
def scribble():
    while True: os.write(log, b'.'); time.sleep(0.0001)
first = FORKS == 0 or os.fork()
for _ in range(3): threading.Thread(target=scribble).start()
if first: print('ready', flush=True)
scribble()`;

for (const forks of [0, 1]) {
  test(`no thread of a stopped tree of ${forks + 1} writes until it is resumed`, { timeout: 30_000 }, async (t) => {
    const { start, work } = yard(t);
    const tree = await start(python(WRITERS.replace('FORKS', forks)));
    const size = () => statSync(join(work, 'log')).size;
    await said(tree.stdout);
    for (let round = 0; round < 20; round++) {
      await tree.stop();
      const before = size();
      await sleep(5);
      assert.equal(size(), before);
      tree.resume();
      while (size() === before) await sleep(1);
    }
    await tree.stop();
    tree.kill();
    assert.equal((await tree.ended).signal, 'SIGKILL');
    await tree.stop();
  });
}

test('a tree cannot send itself SIGCONT', async (t) => {
  const { confined, free } = yard(t);
  for (const send of ['os.kill(os.getpid(), S)', 'signal.pthread_kill(threading.get_ident(), S)']) {
    const sending = (name) => python(`import os, signal, threading; S = signal.${name}; ${send}`);
    assert.match((await confined(sending('SIGCONT'))).errors, /PermissionError/);
    assert.equal((await confined(sending('SIGWINCH'))).code, 0);
    assert.equal((await free(sending('SIGCONT'))).code, 0);
  }
});

test('a tree that is starting programs can be stopped', { timeout: 30_000 }, async (t) => {
  const code = "import subprocess\nprint(flush=True)\nwhile True: subprocess.run('/bin/true')";
  const tree = await yard(t).start(python(code), { limits: { forks: 4096 } });
  await said(tree.stdout);
  for (let round = 0; round < 30; round++) {
    await tree.stop();
    tree.resume();
    await sleep(1);
  }
  tree.kill();
  assert.deepEqual(await tree.ended, { code: null, signal: 'SIGKILL' });
});

test('resuming renews the forks, less those that live on', { timeout: 30_000 }, async (t) => {
  const forker = (child) =>
    python(`import os, sys, time
for _ in sys.stdin:
    try:
        if os.fork() == 0: ${child === 'ends' ? 'os._exit(0)' : 'time.sleep(60)'}
        ${child === 'ends' ? 'os.wait()' : ''}
        word = b'forked'
    except OSError: word = b'refused'
    os.write(1, word)`);
  for (const [child, last] of Object.entries({ ends: 'forked', lives: 'refused' })) {
    const tree = await yard(t).start(forker(child), { limits: { forks: 1 } });
    assert.deepEqual([await ask(tree), await ask(tree)], ['forked', 'refused']);
    await tree.stop();
    tree.resume();
    assert.equal(await ask(tree), last);
  }
});

test('resuming renews the writes', { timeout: 30_000 }, async (t) => {
  const tree = await yard(t).start(
    python(`import os, sys, time
null, block = os.open('/dev/null', os.O_WRONLY), bytes(${LIMITS.process_written_bytes / 1024})
for _ in sys.stdin:
    for _ in range(700): os.write(null, block)
    time.sleep(0.15)
    os.write(1, b'written')`),
  );
  assert.equal(await ask(tree), 'written');
  await tree.stop();
  tree.resume();
  assert.equal(await ask(tree), 'written');
  tree.stdin.write('\n');
  assert.equal((await tree.ended).limit.code, 'writes_exhausted');
});

test("a stopped tree dies with the station's kill -9", { timeout: 30_000 }, async (t) => {
  const then = "confined.stdout.once('data', (pid) => confined.stop().then(() => process.stdout.write(pid)))";
  const [node, ...rest] = stationRunning(yard(t).confinement(sh('echo $$; exec sleep 60')), then);
  const station = spawn(node, rest);
  const pid = await said(station.stdout);
  const state = () => {
    try {
      return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1][0];
    } catch {
      return 'Z';
    }
  };
  assert.equal(state(), 'T');
  station.kill('SIGKILL');
  while (state() !== 'Z') await sleep(10);
});
