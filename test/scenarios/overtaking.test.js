// Commits that arrive while a pass is running.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, story } from '../support/story.js';

/** A judge that never finishes with a version called "hang". */
const body = `while (input.plugin.version === 'hang'); return { checks: [{ id: 'c', required: true, verdict: 'passed' }] };`;

async function hanging(t) {
  const told = await story(t, (root) =>
    root
      .verifier('judge', { body, limits: { fuel: 1e15 } })
      .plugin('a')
      .plugin('b'),
  );
  told.repo.manifest('a', 'hang');
  const pass = told.station.land();
  await eventually(() => told.station.verified.length > 0);
  return { ...told, pass };
}

test('a verifier hangs on commit A and its fix B is pushed: A is cancelled and recorded, and B lands', async (t) => {
  const { repo, station, pass } = await hanging(t);
  repo.manifest('a', '3');
  assert.deepEqual((await station.land()).brief, ['a ready 3', 'b ready 1']);
  assert.match((await pass).changes[0].summary, /^verification of a hang was cancelled: \w{12} superseded it$/);
});

test('what a newer commit takes away goes at once, while a verification that it does not touch goes on', async (t) => {
  const { repo, station, pass } = await hanging(t);
  repo.grant('b', { disabled: true }).commit();
  station.owner.passes.lookAhead();
  await eventually(async () => (await station.answer('b.version')) === 'plugin_revoked');
  assert.equal(station.owner.passes.running, true);

  repo.grant('a', { capabilities: [] }).write('plugins/broken.yaml', 'kind: [').commit();
  station.owner.passes.lookAhead();
  const { state, of } = await pass;
  assert.deepEqual(
    [state, of('a').version, of('a').granted, station.verified],
    ['stalled', '1', [], ['a hang: judge']],
  );
});

test('passes never overlap, and those who ask together share one', async (t) => {
  const { station } = await story(t);
  const reconciler = await station.owner.reconciler();
  const real = reconciler.reconcile.bind(reconciler);
  const steps = [];
  const later = [];
  t.mock.method(reconciler, 'reconcile', async (watch) => {
    steps.push('start');
    if (later.length === 0) later.push(station.reconcile(), station.reconcile());
    return real(watch).finally(() => steps.push('end'));
  });
  await station.reconcile();
  await Promise.all(later);
  assert.deepEqual(steps, ['start', 'end', 'start', 'end']);
});

test('a pass does not report a commit that was fetched too late for it to apply', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a'));
  const { branch, deps } = await station.owner.reconciler();
  const applied = repo.manifest('a', '2').commit();
  const [since, toApply] = [deps.source.since.bind(deps.source), branch.toApply.bind(branch)];
  let resume;
  const resumed = new Promise((resolve) => (resume = resolve));
  const load = deps.loader.load.bind(deps.loader);
  // Once the pass has chosen its commit, a newer one is fetched, and is still being checked when the pass ends.
  const choosing = t.mock.method(branch, 'toApply', () => {
    const checking = t.mock.method(deps.source, 'since', (...words) => resumed.then(() => since(...words)));
    t.mock.method(deps.loader, 'load', (tree) => eventually(() => checking.mock.callCount()).then(() => load(tree)));
    repo.manifest('a', '3').commit();
    station.owner.passes.lookAhead();
    choosing.mock.restore();
    return toApply();
  });
  const { commit, brief } = await station.reconcile();
  resume();
  assert.deepEqual([commit, brief], [applied, ['a ready 2']]);
  assert.deepEqual((await station.reconcile()).brief, ['a ready 3']);
});
