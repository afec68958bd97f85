// `station audit --digest` and `--package`: where and when something served, and what it touched.
import assert from 'node:assert/strict';
import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { recall } from '../../dist/host/repo/audit/recall.js';
import { serving, testServer } from '../servers/runtime-server.js';
import { serve } from '../services/http-server.js';
import { cli } from '../support/cli.js';
import { environment, factory, useTool } from '../support/environment.js';
import { failing, untilHealthChanges } from '../support/health.js';
import { loopbackNames } from '../support/names.js';
import { digest } from '../support/repo.js';
import { scratch, story, TestStation } from '../support/story.js';
import { remotePlugin, remoteServer } from '../team/remote-server.js';
import { archiveWith, npmPackage, pythonPackage } from './archives.js';

const capabilities = ['service-call', 'workspace-read', 'workspace-write'];

test('a digest is traced to each period on each station, its approval, and what its calls touched', async (t) => {
  const { origin } = await serve(t);
  const { repo, station } = await story(t, (repo) =>
    repo
      .document('services/api.yaml', 'Service', { id: 'api', http: { origin, methods: ['GET'], paths: ['/a'] } })
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['api'] }),
  );
  const other = await TestStation.following(t, repo, { name: 'other' });
  await station.call('a.do', [['write', 'before.txt', '']]);
  repo.manifest('a', '2', { capabilities });
  const [sha256, approval] = [digest(repo.read('artifacts/a.js')), repo.commit('Take version 2')];
  await station.land('Something else');
  await other.reconcile();
  await station.call('a.do', [
    ['read', 'before.txt'],
    ['write', 'during.txt', ''],
    ['call', 'api', { method: 'GET', path: '/a' }],
  ]);
  await station.call('a.do', [['call', 'api', { method: 'GET', path: '/b' }]]);
  repo.manifest('a', '3', { capabilities });
  await station.land();
  await station.call('a.do', [['write', 'after.txt', '']]);
  const audit = (...words) => cli(['audit', ...words], { home: scratch(t), cwd: repo.directory });

  const [inClone, onStation, nothing, tooShort] = await Promise.all([
    audit('--digest', `sha256:${sha256}`),
    audit('--digest', sha256.slice(0, 8), '--home', station.home.directory),
    audit('--digest', '0'.repeat(64)),
    audit('--digest', 'abc'),
  ]);
  assert.match(inClone.stdout, /^edge: a 2 \(\w+\) served from \S+ to \S+\n/);
  assert.match(inClone.stdout, /\nother: a 2 \(\w+\) has served since \S+, and STILL SERVES\n/);
  assert.match(
    inClone.stdout,
    RegExp(`approved in ${approval.slice(0, 7)}\\w* by test .*: Take version 2\n +let in by judge`),
  );
  assert.match(inClone.stdout, /Run this on each of those stations/);
  assert.match(onStation.stdout, /cli:test: 2 calls of a/);
  assert.ok(onStation.stdout.includes(`    ${origin}: 1 time\n    ${origin}: refused 1 time\n`));
  assert.match(onStation.stdout, /Files in default\n +read before\.txt \(1 call\)\n +write during\.txt \(1 call\)\n$/);
  assert.deepEqual([nothing.code, nothing.stdout], [0, 'No status branch shows that it has served.\n']);
  assert.equal(tooShort.code, 2);

  repo.manifest('a', '2', { capabilities });
  await station.land('Go back');
  const { served } = await recall({ digest: sha256 }, { dir: repo.directory, station: 'edge' });
  assert.deepEqual(
    served.map(({ until, approved }) => [until === null, approved.subject]),
    [
      [false, 'Take version 2'],
      [true, 'Go back'],
    ],
  );
});

test('a recall says which times it could not search: in a shallow clone, on a branch that was wound back or began anew, and on a new home', async (t) => {
  const { repo, station } = await story(t);
  const sha256 = digest(repo.read('artifacts/a.js'));
  for (const version of ['2', '3']) {
    repo.manifest('a', version);
    await station.land();
  }
  const audit = (cwd, ...words) => cli(['audit', ...words], { home: scratch(t), cwd });
  const clone = scratch(t);
  repo.git('clone', '--quiet', '--depth=1', '--no-single-branch', `file://${repo.directory}`, clone);
  const [shallow, past] = [await audit(clone, '--digest', sha256), await audit(clone, '--at', '2000-01-01')];
  assert.deepEqual([shallow.code, past.code], [1, 1]);
  assert.equal(shallow.stdout + past.stdout.replace(/This is what.*\n/, ''), '');
  for (const { stderr } of [shallow, past]) assert.match(stderr, /git fetch --unshallow/);
  repo.git('-C', clone, 'fetch', '--quiet', '--unshallow');
  const whole = await audit(clone, '--digest', sha256, '--json');
  assert.deepEqual([whole.code, whole.json.served.length, whole.json.problems], [0, 1, []]);
  assert.match((await audit(clone, '--at', '2000-01-01')).stdout, /edge had not reported/);

  const during = new Date().toISOString();
  repo.git('branch', '--force', 'status/edge', 'status/edge~1');
  await station.land();
  for (const words of [
    ['--digest', sha256],
    ['--at', during],
  ]) {
    const { code, stderr } = await audit(repo.directory, ...words);
    assert.deepEqual([code, /the reports of edge from \S+ to \S+ are missing/.test(stderr)], [1, true]);
  }
  assert.equal((await audit(repo.directory, '--at', new Date().toISOString())).code, 0);

  await station.stop();
  rmSync(join(station.home.directory, 'cache'), { recursive: true });
  repo.git('branch', '-D', 'status/edge');
  await station.land();
  const anew = await audit(repo.directory, '--digest', sha256);
  assert.deepEqual([anew.stdout, /the reports of edge before \S+ are missing/.test(anew.stderr)], ['', true]);

  const heir = await TestStation.following(t, repo, { adopt: true });
  await heir.reconcile();
  const recordsFrom = async ({ home }) => (await recall({ digest: sha256 }, { home })).touched.records_from;
  assert.deepEqual([await recordsFrom(station), typeof (await recordsFrom(heir))], [null, 'string']);
});

test("an approval is of the plugin's own pin, and a version that was rejected never served", async (t) => {
  const { repo, station } = await story(t);
  const code = repo.manifest('a', '2').read('artifacts/a.js');
  repo.commit('Take version 2');
  repo.manifest('twin', '2', { code });
  await station.land('Pin the same bytes elsewhere');
  const rejected = digest(repo.manifest('a', 'bad').read('artifacts/a.js'));
  await station.land();
  const approvalsOf = async (digest) =>
    (await recall({ digest }, { dir: repo.directory })).served.map(({ approved }) => approved.subject);
  assert.deepEqual(await approvalsOf(digest(code)), ['Take version 2']);
  assert.deepEqual(await approvalsOf(rejected), []);
});

test('a period ends at its health rollback, however late that is reported', async (t) => {
  const { repo, station } = await story(t);
  const ill = digest(repo.manifest('a', '2', { health: failing('a') }).read('artifacts/a.js'));
  await station.land();
  await untilHealthChanges(t, station);
  const rolledBackBy = new Date().toISOString();
  await station.reconcile();
  const { served } = await recall({ digest: ill }, { dir: repo.directory });
  assert.deepEqual(
    served.map(({ from, until }) => from < until && until <= rolledBackBy),
    [true],
  );
});

test('a remote server counts once for each call that reached it, and not for one that a tool gate stopped', async (t) => {
  const remote = await remoteServer(t);
  const { station, first } = await story(t, (repo) => {
    factory(remotePlugin(repo, remote.url), 'g', { body: 'return input.input;' });
    return environment(repo, ['r', 'g'], { config: { g: { tool_gates: [{ command: 'g.act' }] } } });
  });
  for (const decision of ['allow', 'block', 'result']) await useTool(station, 'r.whoami', { decision });
  const { touched } = await recall({ digest: first.of('r').sha256 }, { home: station.home });
  assert.deepEqual([touched.callers[0].calls, touched.hosts], [3, [{ host: remote.url, refused: false, uses: 1 }]]);
});

test("a package is found inside a server's archive, even when git cannot be reached", async (t) => {
  loopbackNames(t);
  const { port } = new URL((await serve(t)).origin);
  const server = (repo, version, ...packages) =>
    testServer(repo, version, { capabilities, code: archiveWith(...packages) });
  const { repo, station, run } = await serving(t, (repo) =>
    server(repo, '1', npmPackage('top/node_modules/@org/mail', '1.0.16'), pythonPackage('py_yaml', '6.0'))
      .grant('s', { capabilities, services: ['out'] })
      .document('services/out.yaml', 'Service', {
        id: 'out',
        proxy: { hosts: [`api.test:${port}`], allow_private: true },
      }),
  );
  await run(`fs.writeFileSync(process.argv[2] + '/note.txt', await (await fetch('http://api.test:${port}/')).text());
    await fetch('http://other.test:${port}/').catch(() => {})`);
  server(repo, '2', npmPackage('@org/mail', '1.0.17'));
  await station.land();
  const versionsWith = async (name, version) =>
    (await recall({ name, version }, { dir: repo.directory })).served.map((period) => period.version);

  assert.deepEqual(await versionsWith('@org/mail', '1.0.16'), ['1']);
  assert.deepEqual(await versionsWith('@org/mail'), ['1', '2']);
  assert.deepEqual(await versionsWith('Py-YAML', '6.0'), ['1']);
  assert.deepEqual(await versionsWith('@org/mail', '1.0.1'), []);

  renameSync(repo.directory, `${repo.directory}-gone`);
  const audit = (...words) => cli(['audit', ...words], { home: station.home.directory });
  const [found, range, both] = await Promise.all([
    audit('--package', '@org/mail@1.0.16'),
    audit('--package', '@org/mail@^1'),
    audit('--package', 'top', '--digest', '0'.repeat(64)),
  ]);
  assert.match(found.stdout, /cli:test: 1 call of s/);
  assert.match(found.stdout, RegExp(`api\\.test:${port}: 1 time\n +other\\.test: refused`));
  assert.match(found.stdout, /write note\.txt/);
  assert.doesNotMatch(found.stdout, /No status branch shows/);
  assert.deepEqual([found.code, range.code, both.code], [3, 2, 2]);
});
