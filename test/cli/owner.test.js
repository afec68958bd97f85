// K8: one process owns a home, and every other reaches it through its socket.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { openStation } from 'stationmaster';
import { lockHome } from '../../dist/host/owner/lock.js';
import { cli, start } from '../support/cli.js';
import { patient } from '../support/paused.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';

const WAIT = ['invoke', 'a.do', '--input', '[["until","go"]]'];
const GO = ['invoke', 'a.do', '--input', '[["write","go",""]]'];

async function freeHome(t) {
  const told = await story(t, patient);
  await told.station.stop();
  const home = told.station.home.directory;
  atEnd(t, async () => (await lockHome(told.station.home, () => {})).release());
  const running = () =>
    eventually(async () =>
      (await cli(['log', '--json'], { home })).json.entries.find(({ state }) => state === 'running'),
    );
  return { ...told, home, running, state: async (id) => (await cli(['log', id, '--json'], { home })).json.state };
}

test('a second process uses the first one, and can never mark its live call interrupted', async (t) => {
  const { repo, home, running, state } = await freeHome(t);
  const first = start([...WAIT, '--json'], { home });
  const { id } = await running();
  repo.manifest('a', '2').commit();
  assert.equal((await cli(['reconcile'], { home })).code, 0);
  assert.equal(await state(id), 'running');
  assert.deepEqual(
    [statSync(join(home, 'control')).mode & 0o777, statSync(join(home, 'control/socket')).mode & 0o777],
    [0o700, 0o600],
  );

  await cli(GO, { home });
  const { json } = await first.done;
  assert.deepEqual([json.state, json.output], ['succeeded', ['1']]);
});

test('a detached call outlives its command, and `cancel` ends it', async (t) => {
  const { home, state } = await freeHome(t);
  const id = (await cli([...WAIT, '--detach'], { home })).stdout.trim();
  assert.equal(await state(id), 'running');
  assert.equal((await cli(['cancel', id.slice(0, 8), '--reason', 'enough'], { home })).code, 0);
  assert.equal(await state(id), 'cancelled');
  assert.equal((await cli(['cancel', id, '--json'], { home })).json.error.code, 'not_running');
});

test('killing a client leaves its call running; Ctrl-C cancels it; `revoke` reaches a one-shot owner', async (t) => {
  const { home, running, state } = await freeHome(t);
  const owner = openStation({ home });
  await owner.call('a.version');
  const killed = start(WAIT, { home });
  const orphan = await running();
  killed.child.kill('SIGKILL');
  await killed.done;
  assert.equal(await state(orphan.id), 'running');
  await cli(['cancel', orphan.id], { home });

  const interrupted = start([...WAIT, '--json'], { home });
  await running();
  interrupted.child.kill('SIGINT');
  assert.equal((await interrupted.done).json.state, 'cancelled');
  await owner.close();

  const oneShot = start([...WAIT, '--json'], { home });
  await running();
  assert.match((await cli(['revoke', 'a'], { home })).stdout, /1 running call ended/);
  assert.equal((await oneShot.done).json.error.code, 'plugin_revoked');
});

test('many commands at once all get their answer, whichever of them owns a home that lies very deep', async (t) => {
  const { home } = await freeHome(t);
  const deep = join(scratch(t), 'deep'.repeat(40), 'home');
  cpSync(home, deep, { recursive: true });
  const calls = await Promise.all(Array.from({ length: 6 }, () => cli(['invoke', 'a.version'], { home: deep })));
  assert.deepEqual(
    calls.map(({ code, stdout, stderr }) => [code, stdout, stderr.replace(/^waiting.*\n/, '')]),
    Array.from({ length: 6 }, () => [0, '"1"\n', '']),
  );
});

test('the library calls, reconciles and reads status, and makes way for another owner', async (t) => {
  const { repo, station, home } = await freeHome(t);
  const handle = openStation({ home, caller: 'app' });
  atEnd(t, () => handle.close());
  assert.equal((await handle.invoke('a.version')).caller, 'library:app');
  await assert.rejects(handle.call('a.do', [['throw', 'boom']]), { name: 'StationError', code: 'plugin_error' });
  (await lockHome(station.home, () => {})).release();
  repo.manifest('a', '2').commit();
  await handle.reconcile();
  assert.deepEqual([await handle.call('a.version'), handle.status().plugins[0].version], ['2', '2']);
});

test('the library has types that a strict consumer can use, and that catch a wrong call', (t) => {
  const top = fileURLToPath(new URL('../..', import.meta.url));
  const directory = scratch(t);
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(top, join(directory, 'node_modules/stationmaster'));
  symlinkSync(join(top, 'node_modules/@types'), join(directory, 'node_modules/@types'));
  writeFileSync(
    join(directory, 'use.mts'),
    `import { openStation, type Invocation } from 'stationmaster';
    const record: Invocation = await openStation().invoke('a.version');
    export const generation: number = record.generation;
    interface Query { tags: readonly string[]; after: string | undefined }
    export const ask = (query: Query) => openStation().call('a.find', query);
    // @ts-expect-error A command is a string.
    await openStation().invoke(1);`,
  );
  const words = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', '--types', 'node', 'use.mts'];
  assert.equal(execFileSync(join(top, 'node_modules/.bin/tsc'), words, { cwd: directory, encoding: 'utf8' }), '');
});
