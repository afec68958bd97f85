// A health rollback undoes only its own proposal, and widens nothing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { environment, factory, toolAnswer, toolNames } from '../support/environment.js';
import { failing, untilHealthChanges } from '../support/health.js';
import { story } from '../support/story.js';

const ILL = { health: failing('a') };
const BLOCKING = { body: `return input.tool === 'a.version' ? { decision: 'block' } : { decision: 'allow' };` };
const GATED = { config: { g: { tool_gates: [{ command: 'g.act' }] } } };

test('a tool gate that a later commit added stays, and only the tools of the proposal go', async (t) => {
  const { repo, station } = await story(t, (root) =>
    environment(factory(root.plugin('a').plugin('b').plugin('c'), 'g', BLOCKING), ['a']),
  );
  environment(repo.manifest('a', '2', ILL), ['a', 'b']);
  await station.land();
  assert.equal(await toolAnswer(station, 'a.version'), '2');
  environment(repo, ['a', 'b', 'c', 'g'], GATED);
  await station.land();

  await untilHealthChanges(t, station);
  for (const next of [
    async () => {},
    () => station.reconcile(),
    () => station.stop().then(() => station.reconcile()),
  ]) {
    await next();
    assert.deepEqual(
      [await station.answer('a.version'), await toolAnswer(station, 'a.version')],
      ['1', 'tool_blocked'],
    );
    assert.deepEqual(await toolNames(station), ['a.do', 'a.version', 'c.do', 'c.version']);
  }
});

test('a plugin cannot shed the tool gate that came with it by failing its health probe', async (t) => {
  const { repo, station } = await story(t, (root) => environment(factory(root.plugin('a'), 'g', BLOCKING), ['a']));
  environment(repo.manifest('a', '2', ILL), ['a', 'g'], GATED);
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual([await station.answer('a.version'), await toolAnswer(station, 'a.version')], ['1', 'tool_blocked']);
});

test('an environment whose tool gate is itself rolled back offers no tools, until the commit is reverted', async (t) => {
  const { repo, station } = await story(t, (root) => environment(root.plugin('a'), ['a']));
  environment(factory(repo.manifest('a', '2', ILL), 'g', BLOCKING), ['a', 'g'], GATED);
  await station.land();
  await untilHealthChanges(t, station);
  assert.equal((await station.reconcile()).environments[0].state, 'rejected');
  assert.deepEqual(await toolNames(station), []);
  repo.revert();
  assert.equal((await station.reconcile()).state, 'ready');
  assert.equal(await toolAnswer(station, 'a.version'), '1');
});

test('limits, intercepts and a service address that a later commit changed do not come back', async (t) => {
  const api = (repo, origin) =>
    repo.document('services/api.yaml', 'Service', { id: 'api', http: { origin, paths: ['/**'] } });
  const { repo, station } = await story(t, (root) =>
    api(root, 'https://old.invalid')
      .manifest('a', '1')
      .grant('a', { intercepts: true, limits: { timeout_ms: 90_000, fuel: 7e9 }, services: ['api'] }),
  );
  repo.manifest('a', '2', ILL);
  await station.land();
  api(repo, 'https://new.invalid').grant('a', { limits: { timeout_ms: 20_000 }, services: ['api'] });
  await station.land();
  await untilHealthChanges(t, station);
  const { manifest, grant } = station.owner.station.registry.serving('a');
  assert.deepEqual(
    [manifest.version, grant.intercepts, grant.limits, grant.service_documents[0].http.origin],
    ['1', false, { timeout_ms: 20_000 }, 'https://new.invalid'],
  );
});

test('a probation goes on through a change of grant that lands beside another probation', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b'));
  repo.manifest('a', '2', ILL);
  await station.land();
  repo.grant('a', { limits: { timeout_ms: 60_000 } }).manifest('b', '2', { health: { command: 'b.version' } });
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual([await station.answer('a.version'), await station.answer('b.version')], ['1', '2']);

  await station.pass('retry', { plugin: 'a' });
  assert.equal(await station.answer('a.version'), '2');
  await untilHealthChanges(t, station);
  assert.equal(await station.answer('a.version'), '1');
});

test('a rollback in the middle of a pass keeps its whole proposal rolled back', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b').plugin('c'));
  repo.manifest('a', '2', ILL).manifest('b', '2');
  await station.land();
  // The pass waits in the admission of `c` until the rollback has happened.
  const kernel = station.owner.station;
  const admit = kernel.admit.bind(kernel);
  t.mock.method(kernel, 'admit', (...plugin) => untilHealthChanges(t, station).then(() => admit(...plugin)), {
    times: 1,
  });
  repo.manifest('c', '2');
  for (const pass of [await station.land(), await station.reconcile()])
    assert.deepEqual(pass.brief, ['a rejected 1', 'b rejected 1', 'c ready 2']);
});
