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

test('a plugin that requires a removed one leaves its environment, whose other tools stay', async (t) => {
  const { repo, station } = await story(t, (root) => environment(root.plugin('b'), ['b']));
  repo.plugin('a', '1', ILL);
  await station.land();
  factory(repo, 'c', { requires: ['a'] }).plugin('d', '1', { requires: ['c'] });
  environment(repo, ['a', 'b', 'c', 'd']);
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual(await toolNames(station), ['b.do', 'b.version']);
  assert.deepEqual((await station.reconcile()).brief, ['a rejected null', 'b ready 1', 'c degraded 1', 'd ready 1']);
});

test("a plugin cannot bring back a tool gate's older bytes by failing its health probe", async (t) => {
  const allowing = { body: `return { decision: 'allow' };` };
  const arrange = (root) => environment(factory(root.plugin('a'), 'g', allowing), ['a', 'g'], GATED);
  const { repo, station } = await story(t, arrange);
  factory(repo.manifest('a', '2', ILL), 'g', { version: '2', ...BLOCKING });
  await station.land();
  await untilHealthChanges(t, station);
  const { environments, changes } = await station.reconcile();
  assert.deepEqual([environments[0].state, await toolNames(station)], ['rejected', []]);
  assert.match(changes[0].summary, /the environment e offers no tools, since .* not with the same tool gates/);
  assert.match(environments[0].reason, /; meanwhile it offers no tools$/);
  repo.revert();
  assert.equal((await station.reconcile()).state, 'ready');

  // A tool gate that fails its own probe is the reason for the rollback, so its older bytes do come back.
  factory(repo, 'g', { version: '3', ...BLOCKING, commands: ['resolve', 'g.act', 'g.do'], health: failing('g') });
  await station.land();
  await untilHealthChanges(t, station);
  assert.equal(await toolAnswer(station, 'a.version'), '1');
});

test("a rollback undoes an agent's settings, but does not bring back its earlier model service", async (t) => {
  const model = (repo, id) =>
    repo.document(`services/${id}.yaml`, 'Service', {
      id,
      model: { base_url: `https://${id}.invalid`, models: ['m'] },
    });
  const agent = (repo, fields) => environment(repo, ['a', 'loop'], { agent: { loop: 'loop', ...fields } });
  const { repo, station } = await story(t, (root) => {
    root.contract('standard', ['judge'], { target_kinds: ['tool', 'actor-loop'] });
    root.plugin('a').plugin('loop', '1', { target_kind: 'actor-loop', commands: ['loop.next'] });
    agent(model(root, 'old'), { model: 'old', instructions: 'one' });
  });
  agent(model(repo.manifest('a', '2', ILL), 'new'), { model: 'new', instructions: 'two' }).remove('services/old.yaml');
  await station.land();
  await untilHealthChanges(t, station);
  const now = station.owner.station.environments.get('e');
  assert.deepEqual([now.agent.instructions, now.agent.model, now.model_document.id], ['one', 'new', 'new']);
});

test('a grant that came with the proposal goes back, unless a later commit has replaced it', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b').plugin('c'));
  const limits = { timeout_ms: 40_000 };
  repo.manifest('a', '2', ILL).grant('b', { limits }).grant('c', { limits });
  await station.land();
  repo.grant('b', { limits: { timeout_ms: 50_000 } });
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual((await station.reconcile()).brief, ['a rejected 1', 'b ready 1', 'c rejected 1']);
  const limitsOf = (id) => station.owner.station.registry.serving(id).grant.limits;
  assert.deepEqual([limitsOf('b'), limitsOf('c')], [{ timeout_ms: 50_000 }, {}]);
});
