import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { readlink } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { sh, stationRunning, yard } from './driver.js';

const TREE = 'sleep 60 & a=$!; b=$(sleep 60 >/dev/null & echo $!); echo $$ $a $b';
const pidsFrom = async (stream) =>
  String(await once(stream, 'data'))
    .trim()
    .split(' ')
    .map(Number);
const present = (pid) => existsSync(`/proc/${pid}`);

function stat(pid) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return { alive: state !== 'Z', parent: Number(parent) };
  } catch {
    return { alive: false };
  }
}

test("a kill, and the first process's end, leave not even a zombie", async (t) => {
  const { start } = yard(t);
  for (const end of [(tree) => tree.kill(), (tree) => tree.stdin.end()]) {
    const tree = await start(sh(`${TREE}; read line`));
    const pids = await pidsFrom(tree.stdout);
    assert.equal(pids.filter(present).length, 3);
    end(tree);
    await tree.ended;
    assert.deepEqual(pids.filter(present), []);
  }
});

test("the station's kill -9 leaves neither tree nor spare", { timeout: 30_000 }, async (t) => {
  const argv = sh(`${TREE}; wait`);
  const [node, ...rest] = stationRunning(
    yard(t).confinement(argv),
    'setTimeout(() => confined.stdout.pipe(process.stdout), 100)',
  );
  const station = spawn(node, rest);
  const tree = await pidsFrom(station.stdout);
  const spares = readdirSync('/proc').filter((pid) => stat(pid).parent === station.pid && !tree.includes(Number(pid)));
  assert.equal(spares.length, 2);
  station.kill('SIGKILL');
  while ([...tree, ...spares].some((pid) => stat(pid).alive)) await sleep(10);

  const control = spawn(argv[0], argv.slice(1));
  const [, ...left] = await pidsFrom(control.stdout);
  control.kill('SIGKILL');
  await once(control, 'exit');
  assert.ok(left.every((pid) => stat(pid).alive));
  for (const pid of left) process.kill(pid);
});

test('spares do not keep a station alive', { timeout: 30_000 }, async (t) => {
  const { confinement, free } = yard(t);
  assert.equal((await free(stationRunning(confinement(sh('sleep 0.1')), 'await confined.ended'))).code, 0);
});

/** Counts this process's descriptors, once the thread that holds the seccomp listeners has closed them. */
async function descriptors() {
  for (;;) {
    const targets = await Promise.all(
      readdirSync('/proc/self/fd').map((fd) => readlink(`/proc/self/fd/${fd}`).catch(() => '')),
    );
    if (!targets.some((target) => target.includes('seccomp'))) return targets.length;
    await sleep(10);
  }
}

test('output that nobody has read outlasts the tree, and no descriptor does', { timeout: 30_000 }, async (t) => {
  const { start, confined } = yard(t);
  await confined(sh(''));
  await sleep(50);
  const before = await descriptors();
  const tree = await start(sh('head -c 60000 /dev/zero; echo last >/dev/stderr'));
  await tree.ended;
  await sleep(50);
  assert.equal(await descriptors(), before);
  assert.deepEqual([(await text(tree.stdout)).length, await text(tree.stderr)], [60000, 'last\n']);
});

test("a shell's fork survives the end of a child while the station is busy", async (t) => {
  const { start } = yard(t);
  const tree = await start(sh('(exit) | (exit) | (exit) | (exit) | echo done'));
  const busy = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20));
  const said = await Promise.all([text(tree.stdout), text(tree.stderr)]).finally(() => clearInterval(busy));
  assert.deepEqual(said, ['done\n', '']);
});
