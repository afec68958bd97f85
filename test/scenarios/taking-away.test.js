// R4: taking away never waits.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { story } from '../support/story.js';

const WRITE = [['write', 'f', 'text']];
const READ_ONLY = { capabilities: ['workspace-read'] };

test('a capability goes even though the rest of its commit is rejected', async (t) => {
  const { repo, station } = await story(t);
  assert.deepEqual(await station.answer('a.do', WRITE), [null]);
  repo.manifest('a', '2-bad', READ_ONLY).grant('a', READ_ONLY);
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('a').granted, pass.of('a').policy_revision],
    [['a rejected 1'], ['workspace-read'], 2],
  );
  assert.equal(await station.answer('a.do', WRITE), 'capability_denied');
});

test('capabilities, commands and `disabled` all act while another file is invalid', async (t) => {
  const { repo, station } = await story(t, (root) => root.plugin('a').plugin('b').plugin('c'));
  repo.write('plugins/broken.yaml', 'kind: [').write('grants/broken.yaml', 'kind: [');
  repo
    .grant('a', READ_ONLY)
    .grant('b', { commands: ['b.version'] })
    .grant('c', { disabled: true });
  const pass = await station.land();
  assert.deepEqual([pass.state, pass.brief], ['stalled', ['a degraded 1', 'b ready 1', 'c revoked 1']]);
  assert.equal(await station.answer('a.do', WRITE), 'capability_denied');
  assert.deepEqual([await station.answer('b.version'), await station.answer('b.do', [])], ['1', 'command_not_granted']);
  assert.equal(await station.answer('c.version'), 'plugin_revoked');
});

test('an absent grant counts only when all of grants/ parses', async (t) => {
  const { repo, station } = await story(t);
  repo.remove('grants/a.yaml').write('grants/broken.yaml', 'kind: [');
  await station.land();
  assert.equal(await station.answer('a.version'), '1');

  repo.remove('grants/broken.yaml').write('plugins/broken.yaml', 'kind: [');
  await station.land();
  assert.equal(await station.answer('a.version'), 'plugin_revoked');

  repo.remove('plugins/broken.yaml');
  assert.equal((await station.land()).of('a').problem.code, 'grant_missing');
});

test('a grant copied by mistake takes nothing from the plugin that it still names', async (t) => {
  const { repo, station } = await story(t);
  repo.document('grants/copy.yaml', 'Grant', { plugin: 'a', capabilities: [] });
  assert.equal((await station.land()).state, 'stalled');
  assert.deepEqual(await station.answer('a.do', WRITE), [null]);
});

test('widening travels with its proposal, and so does giving back what an unseen commit took', async (t) => {
  const { repo, station } = await story(t);
  repo.grant('a', READ_ONLY).commit();
  repo.grant('a').manifest('a', '2-bad').commit();
  const { granted, reason } = (await station.reconcile()).of('a');
  assert.deepEqual(granted, ['workspace-read']);
  assert.match(reason, /^verifier_rejected: .*; meanwhile a 1 requests workspace-write/);
  repo.manifest('a', '3');
  assert.deepEqual((await station.land()).of('a').granted, ['workspace-read', 'workspace-write']);
});

test('a narrowed plugin is degraded and keeps serving; the revert restores it in the same generation', async (t) => {
  const { repo, station } = await story(t);
  repo.grant('a', READ_ONLY);
  const narrowed = await station.land();
  assert.deepEqual([narrowed.brief, narrowed.of('a').problem.code], [['a degraded 1'], 'grant_too_narrow']);
  assert.equal(await station.answer('a.version'), '1');
  repo.revert();
  const { state, generation, policy_revision } = (await station.reconcile()).of('a');
  assert.deepEqual([state, generation, policy_revision, station.verified], ['ready', 1, 3, []]);
});

test('a disabled plugin is not even judged, and blocks nobody', async (t) => {
  const { repo, station } = await story(t);
  repo.manifest('a', '2').grant('a', { disabled: true }).plugin('b');
  assert.deepEqual((await station.land()).brief, ['a revoked 1', 'b ready 1']);
  assert.deepEqual(station.verified, ['b 1: judge']);
  repo.grant('a');
  assert.deepEqual((await station.land()).brief, ['a ready 2', 'b ready 1']);
});

test('a service loses at once exactly what it no longer covers, and everything when it is deleted', async (t) => {
  const service = (repo, paths, read) =>
    repo
      .document('services/api.yaml', 'Service', { id: 'api', http: { origin: 'http://127.0.0.1:1', paths } })
      .document('services/cc.yaml', 'Service', { id: 'cc', toolchain: { command: ['true'], read } });
  const { repo, station } = await story(t, (root) =>
    service(root, ['/a/b', '/c/**', '/d/*'], ['/bin', '/usr', '/etc'])
      .manifest('a', '1')
      .grant('a', { services: ['api', 'cc'] }),
  );
  const left = () =>
    station.owner.station.registry
      .currentGrant('a')
      .service_documents.map(({ http, toolchain }) => http?.paths ?? toolchain.read);
  service(repo, ['/a/**', '/c/x', '/d/x/y', '/new'], ['/bin', '/usr/lib', '/var']).write(
    'plugins/broken.yaml',
    'kind: [',
  );
  await station.land();
  assert.deepEqual(left(), [['/a/b', '/c/x'], ['/bin']]);
  repo.remove('services/api.yaml');
  await station.land();
  assert.deepEqual(left(), [['/bin']]);
});
