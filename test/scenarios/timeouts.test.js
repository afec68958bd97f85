// A time-out counts against a plugin only if the station ran throughout, and it repeats.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { problem } from '../../dist/schemas/errors.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { serve } from '../services/http-server.js';
import { start } from '../support/cli.js';
import { untilHealthChanges } from '../support/health.js';
import { digest } from '../support/repo.js';
import { eventually, story } from '../support/story.js';

const PAUSE_MS = LIMITS.pause_ms;

/** The first `times` calls of the version 2 that `applies` to run out of time. With `paused`, the thread stops in the first. */
function timeOut(t, { repo, station }, applies, times, paused) {
  const { javascript } = station.owner.station.runtimes;
  const run = javascript.run.bind(javascript);
  const sha256 = digest(repo.read('artifacts/a.js'));
  let count = 0;
  t.mock.method(javascript, 'run', async (call) => {
    if (call.artifact.sha256 !== sha256 || !applies(call.entry) || ++count > times) return run(call);
    if (paused && count === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS + 200);
    return { error: problem('timed_out', 'the call took too long'), fuel: 0 };
  });
  return () => count;
}

const isCall = ({ kind }) => kind === 'invoke';
const STEPS = {
  admission: { applies: ({ kind }) => kind === 'describe' },
  'a smoke test': { applies: isCall, fields: { smoke: { command: 'a.version' } } },
  'a regression case': {
    applies: isCall,
    arrange: (repo) => repo.standard().suite('a', [{ name: 'answers', command: 'a.version', expect: {} }]),
  },
};
const CASES = [
  { times: 1, paused: false, state: 'ready' },
  { times: 2, paused: true, state: 'ready' },
  { times: 2, paused: false, state: 'rejected' },
];

for (const [step, { applies, fields, arrange }] of Object.entries(STEPS)) {
  test(`in ${step}, only two time-outs without a pause reject`, async (t) => {
    const told = await story(t, (root) => (arrange?.(root), root.plugin('a')));
    for (const [index, { times, paused, state }] of CASES.entries()) {
      told.repo.manifest('a', `2.${index}`, fields);
      timeOut(t, told, applies, times, paused);
      assert.equal((await told.station.land()).of('a').state, state, JSON.stringify({ times, paused }));
      t.mock.restoreAll();
    }
  });
}

test('in a health probe, only two time-outs without a pause roll back', async (t) => {
  const told = await story(t);
  const { repo, station } = told;
  repo.manifest('a', '2', { health: { command: 'a.version', interval_ms: 100, failures: 1 } });
  await station.land();
  const probes = timeOut(t, told, isCall, 2, true);
  const changed = untilHealthChanges(t, station);
  await Promise.race([changed, eventually(() => probes() > 3)]);
  assert.equal(station.owner.station.registry.serving('a').manifest.version, '2');
  t.mock.restoreAll();
  timeOut(t, told, isCall, 2, false);
  await changed;
  assert.equal(await station.answer('a.version'), '1');
});

test('a station that is stopped by a signal during a smoke test lands the plugin', async (t) => {
  const api = await serve(t, (_request, response) => api.seen.length > 1 && response.end('ok'));
  const { repo, station } = await story(t);
  const capabilities = ['service-call'];
  repo
    .manifest('a', '2', { capabilities, smoke: { command: 'a.do', input: [['call', 'api', { path: '/x' }]] } })
    .grant('a', { capabilities, services: ['api'], limits: { timeout_ms: PAUSE_MS * 2 } })
    .document('services/api.yaml', 'Service', { id: 'api', http: { origin: api.origin, paths: ['/**'] } })
    .commit();
  await station.stop();
  const { child, done } = start(['reconcile', '--json'], { home: station.home.directory });
  await eventually(() => api.seen.length > 0);
  child.kill('SIGSTOP');
  await sleep(PAUSE_MS * 2);
  child.kill('SIGCONT');
  assert.deepEqual(
    (await done).json.plugins.map(({ state, version }) => [state, version]),
    [['ready', '2']],
  );
});
