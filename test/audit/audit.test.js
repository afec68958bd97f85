import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { backUp, restore } from '../../dist/host/upkeep/backup.js';
import { reportPath } from '../../dist/reconciler/report/layout.js';
import { cli } from '../support/cli.js';
import { scratch, story, TestStation } from '../support/story.js';

/** The root commit lets `a` read, the next also write, and the last brings version 2. */
async function widened(t) {
  const read = { capabilities: ['workspace-read'] };
  const { repo, station } = await story(t, (repo) => repo.manifest('a', '1', read).grant('a', read));
  const root = repo.git('rev-parse', 'HEAD');
  const before = new Date().toISOString();
  repo.grant('a').git('commit', '-qam', 'Let a write \x1b[2J', '--author', 'reviewer <reviewer@station.invalid>');
  const widening = repo.git('rev-parse', 'HEAD');
  await station.reconcile();
  repo.manifest('a', '2');
  await station.land();
  const audit = (...words) => cli(['audit', ...words], { cwd: repo.directory });
  const faults = async (...words) =>
    (await audit('--verify', '--json', ...words)).json.stations[0].faults.map(({ kind }) => kind);
  return { repo, station, root, before, widening, audit, faults };
}

const origins = ({ permissions }) =>
  Object.fromEntries(permissions.map(({ permission, introduced }) => [permission, introduced?.commit]));

test('a fresh clone says what ran, who allowed it and which reports let it in', async (t) => {
  const { repo, root, before, widening, audit } = await widened(t);
  const clone = join(scratch(t), 'clone');
  repo.git('clone', '-q', repo.directory, clone);
  const [now] = (await audit('a', '--json', '--dir', join(clone, 'plugins'))).json.stations;
  const [a] = now.plugins;
  assert.deepEqual([a.version, origins(a)['workspace-read'], origins(a)['workspace-write']], ['2', root, widening]);
  assert.deepEqual([a.admitted.reports[0].verifier.id, now.history.length], ['judge', 3]);
  const [then] = (await audit('--json', '--at', before)).json.stations[0].plugins;
  assert.deepEqual([then.version, then.grant.capabilities, then.admitted.commit], ['1', ['workspace-read'], root]);
  assert.equal((await audit('--json', '--at', '2001-01-01')).json.stations[0].report, null);
  const { stdout } = await audit();
  assert.match(stdout, /workspace-write: since \w+ by reviewer .*\\u001b/);
  assert.deepEqual([(await audit('--at', '2026-02-30')).code, (await audit('b')).code], [2, 1]);
});

test('the history is newest first within one report too', async (t) => {
  const { repo, station } = await story(t);
  for (const action of ['revoke', 'restore']) await station.ask(action, { plugin: 'a', why: null });
  await station.reconcile();
  assert.match((await cli(['audit', 'a'], { cwd: repo.directory })).stdout, /ran restore a\n.*ran revoke a\n/);
});

test('--verify names an edited, a dropped and a re-signed report', async (t) => {
  const { repo, station, audit, faults } = await widened(t);
  const { code, json } = await audit('--verify', '--json');
  assert.deepEqual([code, json.stations[0].commits, json.stations[0].faults], [0, 3, []]);
  const [key] = json.stations[0].keys;
  const point = (commit) => repo.git('update-ref', 'refs/heads/status/edge', commit);
  const tip = repo.git('rev-parse', 'status/edge');

  repo.git('checkout', '-q', '--detach', tip);
  repo.write(reportPath('a'), '{"decisions":[7]}').commit();
  const tree = repo.git('rev-parse', 'HEAD^{tree}');
  repo.git('checkout', '-q', 'main');
  repo.write('.git/edited', `${repo.git('cat-file', 'commit', tip).replace(/^tree \w+/, `tree ${tree}`)}\n`);
  point(repo.git('hash-object', '-w', '-t', 'commit', '.git/edited'));
  assert.deepEqual(
    [await faults(), (await audit('--verify')).code, (await audit()).code],
    [['signature', 'edit'], 1, 0],
  );

  point(`${tip}~1`);
  assert.deepEqual(await faults(), [], 'a cut tip cannot be seen');
  await station.land();
  assert.deepEqual(await faults(), ['gap']);

  repo.git('branch', '-D', 'status/edge');
  await (await TestStation.following(t, repo)).reconcile();
  assert.deepEqual([await faults(), await faults('--key', key)], [[], ['key']]);
});

test('a new key is a fault until both keys are pinned', async (t) => {
  const { repo, audit, faults } = await widened(t);
  await (await TestStation.following(t, repo, { adopt: true })).reconcile();
  const { keys } = (await audit('--verify', '--json')).json.stations[0];
  assert.deepEqual([await faults(), await faults(...keys.flatMap((key) => ['--key', key]))], [['key'], []]);
});

test('a station traces a call, and exports every record', async (t) => {
  const { repo, station, widening } = await widened(t);
  const { id } = await station.call('a.do', [['list', '']]);
  for (let call = 0; call < 40; call++) await station.call('a.version');
  repo.manifest('a', '3');
  await station.land();
  const home = station.home.directory;
  const { json } = await cli(['audit', '--invocation', id.slice(0, 8), '--json'], { home });
  assert.deepEqual(
    [json.manifest.version, origins(json)['workspace-write'], json.admitted.commit],
    ['2', widening, json.invocation.commit],
  );
  const records = (await cli(['audit', '--export'], { home })).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  assert.deepEqual([records.length, records[0].id, records[0].effects[0].kind], [41, id, 'list']);
});

test('a restore from an older backup is noted, and is no fault', async (t) => {
  const { repo, station, audit } = await widened(t);
  const file = join(scratch(t), 'backup');
  await backUp(station.home, file);
  repo.manifest('a', '3');
  await station.land();
  await station.stop();
  station.home = homeAt(join(file, '..', 'restored'));
  await restore(station.home, file, 'test');
  await station.reconcile();
  await station.land();
  const [{ commits, faults, notes }] = (await audit('--verify', '--json')).json.stations;
  assert.deepEqual([commits, faults, notes.map(({ kind }) => kind)], [6, [], ['restored']]);
  for (const only of [[], ['a']])
    assert.match((await audit(...only)).stdout, /test restored the station from a backup/);
  await station.stop();
});
