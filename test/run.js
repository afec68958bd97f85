// Runs the test files that are named, or all of them, with what makes their many processes cheap.
import { spawnSync } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { prepare } from './speed/prepare.js';

/** These start first, so that none of them is left to run alone at the end. */
const LONGEST = [
  'faults/crash',
  'faults/replacement',
  'runs/loop-contract',
  'builder/builder',
  'simulation/quick',
  'cli/commands',
  'cli/demo-builder',
];

function allFiles() {
  const found = readdirSync(import.meta.dirname, { recursive: true }).filter((path) => path.endsWith('.test.js'));
  const ordered = new Set([...LONGEST.map((name) => `${name}.test.js`), ...found.toSorted()]);
  return [...ordered].map((path) => join(import.meta.dirname, path));
}

/** A container's /dev/shm is often small, and may refuse to run programs. */
function memoryFolder() {
  let folder;
  try {
    const { bavail, bsize } = statfsSync('/dev/shm');
    if (bavail * bsize < 2 ** 31) return undefined;
    folder = mkdtempSync('/dev/shm/station-');
    writeFileSync(join(folder, 'probe'), '#!/bin/sh\n', { mode: 0o755 });
    if (spawnSync(join(folder, 'probe')).status === 0) return folder;
  } catch {
    // The disk will do.
  }
  if (folder) rmSync(folder, { recursive: true });
  return undefined;
}

const scratch = (!process.env.TMPDIR && memoryFolder()) || mkdtempSync(join(tmpdir(), 'station-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
const stopping = new AbortController();
// Each test file listens to it.
setMaxListeners(0, stopping.signal);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort());
// Some tests run as another user.
chmodSync(scratch, 0o1777);

process.env.TMPDIR = scratch;
process.env.STATION_TEST_CACHE = join(scratch, 'cache');
await prepare(process.env.STATION_TEST_CACHE);
process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --import=${import.meta.resolve('./speed/preload.js')}`;
// Node would parse these certificates as each process starts.
delete process.env.NODE_EXTRA_CA_CERTS;

const named = process.argv.slice(2);
// One more than the cores, because many tests wait for a timer.
run({ files: named.length > 0 ? named : allFiles(), concurrency: availableParallelism() + 1, signal: stopping.signal })
  .on('test:fail', () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
