// Runs the test files that are named, or those of --long or --outside, or else all the others, with what makes their many processes cheap.
import { spawnSync } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { parseArgs } from 'node:util';
import { prepare } from './speed/prepare.js';

/** These repeat something many times, or play a long story. Those that take longest come first, so that none runs alone at the end. */
const LONG = [
  'faults/replacement',
  'faults/crash',
  'faults/power-cut',
  'runs/loop-contract',
  'builder/builder',
  'cli/commands',
  'workspaces/live-guards',
  'mcp/features',
  'team/remote.',
  'workspaces/copies',
  'workspaces/undo',
  'review/review',
  'replay/',
  'records/',
  'servers/http-service',
  'simulation/',
  'team/apart',
  'team/users',
  'team/add',
  'ui/',
  'daemon/polling',
  'cli/demo-builder',
  'scenarios/independence',
  'fuzz/',
  'workspaces/live-property',
];
/** The longest of the outside tests, for the same reason. */
const OUTSIDE_FIRST = [
  'popular-servers',
  'conformance.',
  'live-workspace',
  'client-conformance',
  'api-servers',
  'workflows',
  'servers',
];

/** After this time the run is stopped, and names the files that still hang. */
const RUN_MS = 30 * 60_000;

function filesOf({ long, outside }) {
  const found = readdirSync(import.meta.dirname, { recursive: true }).toSorted();
  const inOrder = (starts, ending) =>
    starts.flatMap((start) => found.filter((path) => path.startsWith(start) && path.endsWith(ending)));
  if (outside) {
    const starts = [...OUTSIDE_FIRST, ''].map((name) => `outside/${name}`);
    return [...new Set(inOrder(starts, '.check.js'))];
  }
  const longOnes = inOrder(LONG, '.test.js');
  return long ? longOnes : found.filter((path) => path.endsWith('.test.js') && !longOnes.includes(path));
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
setTimeout(() => stopping.abort(), RUN_MS).unref();
// Some tests run as another user.
chmodSync(scratch, 0o1777);

process.env.TMPDIR = scratch;
const options = { long: { type: 'boolean' }, outside: { type: 'boolean' } };
const { values, positionals: named } = parseArgs({ options, allowPositionals: true });
// The outside tests run the program as it is shipped, and may need the certificates to reach a registry.
if (!values.outside) {
  process.env.STATION_TEST_CACHE = join(scratch, 'cache');
  await prepare(process.env.STATION_TEST_CACHE);
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --import=${import.meta.resolve('./speed/preload.js')}`;
  // Node would parse these certificates as each process starts.
  delete process.env.NODE_EXTRA_CA_CERTS;
}

// One more than the cores, because many tests wait for a timer.
run({
  files: named.length > 0 ? named : filesOf(values).map((path) => join(import.meta.dirname, path)),
  concurrency: availableParallelism() + 1,
  signal: stopping.signal,
})
  .on('test:fail', () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
