// A home, a backup and a status branch that a release wrote open whole. Each new format adds an archive, made by record.js.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import { extract } from 'tar';
import { homeAt } from '../../dist/host/home/home.js';
import { undo } from '../../dist/reconciler/health/undo.js';
import { holderOf } from '../../dist/schemas/callers.js';
import { tryLock } from '../../dist/station/store/lock.js';
import { cli } from '../support/cli.js';
import { onSmallDisk } from '../support/disk.js';
import { toolAnswer } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { digest, Repo } from '../support/repo.js';
import { atEnd, scratch, TestStation } from '../support/story.js';
import { QUESTIONS } from './questions.js';

/** Format 1 was written by commit 808230b, and format 9 by the commit that added its archive. */
const FORMATS = ['format-1', 'format-9'];

/** The subject of the first report after the upgrade. Format 1 did not report a new token. */
const FIRST_SUBJECT = {
  'format-1': () => /ran revoke revoked: it leaks/,
  'format-9': (more) => new RegExp(`made the token bot \\(for e\\) \\(and ${more} more\\)$`),
};

function unpack(t, format) {
  const folder = scratch(t);
  extract({ cwd: folder, file: fileURLToPath(new URL(`${format}.tar.gz`, import.meta.url)), sync: true });
  return {
    format,
    folder,
    home: join(folder, 'home'),
    ...JSON.parse(readFileSync(join(folder, 'answers.json'), 'utf8')),
  };
}

/** A flag that is off is no permission, so `audit` does not list it. */
const withoutFlagsOff = (key, value) =>
  key === 'permissions' ? value.filter(({ permission }) => !permission.endsWith(' false')) : value;

async function assertSameAnswers({ folder, call, answers, restored }, home) {
  for (const words of QUESTIONS(call)) {
    const { json } = await cli([...words, '--json'], { home, cwd: join(folder, 'config') });
    if (restored && json.entries) assert.equal(json.entries.pop().lever, 'backup_restore');
    assert.deepEqual(json, JSON.parse(JSON.stringify(answers[words.join(' ')], withoutFlagsOff)), words.join(' '));
  }
}

async function assertGoesOn(t, { format, folder, answers, restored }, home) {
  const repo = new Repo(join(folder, 'config'));
  assert.equal((await cli(['follow', repo.directory, '--name', 'edge'], { home })).code, 0);
  const station = Object.assign(new TestStation(), { repo, name: 'edge', home: homeAt(home) });
  atEnd(t, () => station.stop());

  // Verdicts stand, so nothing is verified again, and the only news is what operators did.
  const pass = await station.reconcile();
  assert.deepEqual([pass.plugins, pass.environments], [answers.status.plugins, answers.status.environments]);
  assert.deepEqual([station.verified, pass.changes, pass.problems], [[], [], []]);
  assert.match(station.statusLog().at(-1), FIRST_SUBJECT[format](restored ? 2 : 1));
  assert.match(repo.git('log', '-1', '--format=%B', 'status/edge'), /ran revoke revoked: it leaks/);
  assert.deepEqual(await toolAnswer(station, 'upgraded.do', [['read', 'note']]), ['kept']);

  // The earlier judges, both probations and the stored rollback are still known.
  assert.equal((await station.pass('retry', { plugin: 'selfjudged' })).of('selfjudged').problem.code, 'self_judged');
  for (const version of ['2', '1']) {
    assert.ok(await undo(station.owner.station, station.owner.ledger, 'probed', 0, 'it is ill'));
    assert.equal(await station.answer('probed.version'), version);
  }
  station.verified.length = 0;
  repo.manifest('upgraded', '1').remove('environments/broken.yaml');
  const { of, environments, changes } = await station.land();
  assert.ok(changes.some(({ summary }) => summary.startsWith('upgraded rolled back from 2 to 1')));
  assert.deepEqual([of('upgraded').version, station.verified, environments.map(({ id }) => id)], ['1', [], ['e']]);

  // The revocation still names its bytes.
  repo.manifest('revoked', '2');
  await station.land();
  repo.revert();
  assert.equal((await station.reconcile()).of('revoked').version, '2');
  assert.equal((await cli(['audit', '--verify'], { cwd: repo.directory })).code, 0);
}

for (const format of FORMATS) {
  test(`a home and a status branch of ${format} give the same answers, and the station goes on`, async (t) => {
    const release = unpack(t, format);
    await assertSameAnswers(release, release.home);
    await assertGoesOn(t, release, release.home);
  });

  test(`a backup of ${format} restores the same station`, async (t) => {
    const release = { ...unpack(t, format), restored: true };
    const home = join(release.folder, 'restored');
    assert.equal((await cli(['backup', '--restore', join(release.folder, 'backup')], { home })).code, 0);
    await assertSameAnswers(release, home);
    await assertGoesOn(t, release, home);
  });
}

test('a home of an earlier format is not migrated while an earlier release owns it', async (t) => {
  const { home } = unpack(t, 'format-1');
  const unlock = tryLock(homeAt(home).lock);
  assert.equal((await cli(['status', '--json'], { home })).json.error.code, 'owner_differs');
  unlock();
  assert.equal((await cli(['status', '--json'], { home })).json.station, 'edge');
});

test('backup and doctor leave an earlier format as it is, so an operator can still go back', async (t) => {
  const release = unpack(t, 'format-1');
  const { home, folder } = release;
  const file = join(folder, 'before-upgrade');
  const formatOf = (path) => readFileSync(path).readUInt32BE(60);
  assert.equal((await cli(['backup', file], { home })).code, 0);
  assert.match((await cli(['doctor'], { home })).stdout, /sound, but still has format 1/);
  assert.deepEqual([formatOf(homeAt(home).database), formatOf(file)], [1, 1]);
  await assertSameAnswers(release, home);
  assert.notEqual(formatOf(homeAt(home).database), 1);

  const restored = join(folder, 'restored');
  assert.equal((await cli(['backup', '--restore', file], { home: restored })).code, 0);
  await assertSameAnswers({ ...release, restored: true }, restored);
});

test('a migration that the disk has no room for leaves the home whole, in its earlier format', async (t) => {
  const release = unpack(t, 'format-1');
  const station = Object.assign(new TestStation(), { home: homeAt(release.home) });
  const disk = await onSmallDisk(t, station, 4);
  if (!disk) return;
  const { directory: home, database } = station.home;
  // This leaves room to open the database and to begin the migration.
  disk.fill(100_000);
  assert.match((await cli(['status'], { home })).stderr, /cannot use the home .* disk is full/);
  const old = new Database(database, { readonly: true });
  assert.equal(old.pragma('user_version', { simple: true }), 1);
  old.close();
  const roomy = join(release.folder, 'roomy');
  cpSync(home, roomy, { recursive: true });
  await assertSameAnswers(release, roomy);
});

test('what gc removes from a home of format 1 leaves the file, with the scraps in its unused pages', async (t) => {
  const { home } = unpack(t, 'format-1');
  const { database: file } = homeAt(home);
  const old = new Database(file);
  const scrap = randomUUID();
  old
    .exec(`INSERT INTO guests VALUES ('${scrap.repeat(5)}'); DELETE FROM guests WHERE plugin GLOB '${scrap}*'`)
    .close();
  const station = Object.assign(new TestStation(), { home: homeAt(home) });
  atEnd(t, () => station.stop());
  const staysAfterGc = async (vacuum_bytes) => {
    withLimits(t, { vacuum_bytes });
    await station.ask('gc', { keep_days: 0, dry_run: false });
    await station.stop();
    return readFileSync(file).includes(scrap);
  };
  assert.deepEqual([await staysAfterGc(1), await staysAfterGc(2 ** 28)], [true, false]);
});

test("a released server's state becomes that of the home's own user, for the package that served", async (t) => {
  const { home } = unpack(t, 'format-1');
  const database = new Database(join(home, 'station.db'));
  const packages = { upgraded: 'npm:@a/notes@1.0.0-b.1', probed: 'pypi:notes[x]@1.0', revoked: undefined };
  for (const [plugin, spec] of Object.entries(packages)) {
    database.prepare(`INSERT INTO allocations VALUES (?, '', 0, NULL, 1, 4, 'r')`).run(`state:${plugin}`);
    database
      .prepare('INSERT INTO changes VALUES (?, ?, ?, 4, 0, ?)')
      .run(`state:${plugin}`, 'n', digest('kept'), Buffer.from('kept'));
    const sql = `UPDATE generations SET manifest = json_set(manifest, '$.package', ?) WHERE (plugin, generation) IN (SELECT plugin, generation FROM serving WHERE plugin = ?)`;
    if (spec) database.prepare(sql).run(spec, plugin);
  }
  database.close();
  const station = Object.assign(new TestStation(), { home: homeAt(home) });
  atEnd(t, () => station.stop());
  const { registry, serverStates } = (await station.own()).station;
  for (const plugin of Object.keys(packages)) {
    const { manifest, generation } = registry.serving(plugin);
    const filesOf = (caller) =>
      serverStates.open(plugin, registry.lineage(manifest, generation), holderOf(caller)).list('');
    assert.deepEqual([filesOf('mcp:root'), filesOf('token:bot')], [['n'], []], plugin);
  }
});

test('an older allocation is listed under no caller, and the export says who has used it', async (t) => {
  const { home, call } = unpack(t, 'format-1');
  const database = new Database(homeAt(home).database);
  const name = 'mcp-00000000000a';
  database.prepare(`INSERT INTO allocations VALUES (?, '', 0, NULL, 0, 0, 'r')`).run(name);
  const copy = `INSERT INTO invocations SELECT ?, state, command, plugin, generation, sha256, policy_revision, ?, config_commit,
    'token:borrower', started_at, ended_at, fuel, error, input, output FROM invocations WHERE id = ?`;
  database.prepare(copy).run(randomUUID(), name, call);
  database.close();
  const { allocations } = (await cli(['allocation', 'list', '--json'], { home })).json;
  assert.equal(allocations.find((one) => one.name === name).caller, null);
  const { stdout } = await cli(['audit', '--export', '--caller', 'token:borrower'], { home });
  assert.equal(JSON.parse(stdout).allocation, name);
});
