import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { homeAt } from '../../dist/host/home/home.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { agent } from '../support/run.js';
import { scratch, story } from '../support/story.js';

test('a backup of a live station serves elsewhere without git, and reports on the same branch', async (t) => {
  const { repo, station } = await story(t, (config) => config.plugin('a').plugin('b'));
  await station.call('a.do', [['write', 'kept', 'yes']]);
  await station.ask('revoke', { plugin: 'b', by: 'test', why: null });
  const [file, bad, home] = ['backup', 'bad', 'home'].map((name) => join(scratch(t), name));
  const save = () => cli(['backup', file, '--json'], { home: station.home.directory });
  assert.equal((await save()).code, 0);
  assert.equal(statSync(file).mode & 0o777, 0o600);
  assert.equal((await save()).json.error.code, 'backup_failed');

  const restore = async (from) => (await cli(['backup', '--restore', from, '--json'], { home })).json.error?.code;
  const bytes = readFileSync(file);
  bytes[bytes.indexOf('export function')] ^= 1;
  writeFileSync(bad, bytes);
  assert.deepEqual([await restore(bad), existsSync(home)], ['backup_invalid', false]);
  assert.deepEqual([await restore(file), await restore(file)], [undefined, 'home_not_new']);

  await station.stop();
  station.home = homeAt(home);
  renameSync(repo.directory, `${repo.directory}.away`);
  assert.deepEqual(
    [await station.answer('a.do', [['read', 'kept']]), await station.answer('b.version')],
    [['yes'], 'plugin_revoked'],
  );
  renameSync(`${repo.directory}.away`, repo.directory);
  repo.manifest('a', '2');
  assert.deepEqual((await station.land()).codes, []);
  assert.match(station.statusFile('status.json'), /"version": "2"/);
  await station.stop();
});

test('gc removes what its dry run says, spares what is needed, and returns the space', async (t) => {
  const { repo, station } = await story(t);
  const { allocations, leases } = station.owner.station;
  await station.call('a.do', [['until', 'go']], { detach: true });
  for (const version of ['2', '3', '4']) {
    repo.manifest('a', version);
    await station.land();
  }
  const from = scratch(t);
  writeFileSync(join(from, 'shared'), 'shared');
  await station.ask('allocation_create', { name: 'kept', from });
  writeFileSync(join(from, 'large'), randomBytes(4_000_000));
  await station.ask('allocation_create', { name: 'gone', from });
  await station.ask('allocation_remove', { name: 'gone', force: false });
  const gc = async (keep_days, dry_run) => (await station.ask('gc', { keep_days, dry_run })).removed;

  const young = await gc(30, true);
  assert.deepEqual([young.artifacts.count, young.events.count], [0, 0]);
  const planned = await gc(0, true);
  assert.deepEqual(
    [planned.artifacts.count, planned.events.count, planned.contents],
    [1, 4, { count: 1, bytes: 4_000_000 }],
  );
  assert.deepEqual(await gc(0, false), planned);
  assert.ok(statSync(station.home.database).size + statSync(`${station.home.database}-wal`).size < 1_000_000);
  assert.equal(allocations.open('kept').read('shared').toString(), 'shared');

  allocations.open('default').write('go', Buffer.alloc(0));
  await Promise.all(leases.all().map(({ ended }) => ended));
  const later = await gc(0, false);
  assert.deepEqual([later.artifacts.count, later.invocations.count], [1, 1], 'only the lease had kept them');
  repo.manifest('a', '1');
  assert.deepEqual([(await station.land()).brief, await station.answer('a.version')], [['a ready 1'], '1']);
});

test('the doctor passes a sound home, and names each fault without mending it', async (t) => {
  const { repo, station } = await story(t);
  const doctor = async () => {
    const { code, json } = await cli(['doctor', '--json'], { home: station.home.directory });
    return [code, json.checks.filter(({ state }) => state !== 'ok').map(({ name }) => name)];
  };
  assert.deepEqual(await doctor(), [0, []]);
  chmodSync(station.home.directory, 0o755);
  station.owner.station.store.run(`UPDATE artifacts SET bytes = x'00'`);
  writeFileSync(station.home.key, 'no key');
  repo.remove('.git');
  assert.deepEqual(await doctor(), [1, ['permissions', 'artifacts', 'key', 'remote']]);
  assert.equal(readFileSync(station.home.key, 'utf8'), 'no key');
});

test('the doctor names what lacks a secret, going by the variables of the process that makes the calls', async (t) => {
  const file = join(scratch(t), 'key');
  writeFileSync(file, 'a key');
  const http = { origin: 'https://api.invalid', paths: ['/**'], credential: { from: { env: 'DOCTOR_TOKEN' } } };
  const arrange = (repo) => {
    repo
      .plugin('a')
      .grant('a', { services: ['api'] })
      .document('services/api.yaml', 'Service', { id: 'api', http });
    const builder = { plugins: ['a'], contract: 'standard', key: { file } };
    repo
      .plugin('b')
      .grant('b', { services: ['bot'] })
      .document('services/bot.yaml', 'Service', { id: 'bot', builder });
    return agent(repo, ['a'], { model: { key: { file } } });
  };
  const { station, daemon } = await served(t, arrange, { env: { DOCTOR_TOKEN: 'a token' } });
  const secrets = async (DOCTOR_TOKEN) => {
    const { json } = await cli(['doctor', '--json'], { home: station.home.directory, env: { DOCTOR_TOKEN } });
    return json.checks.find(({ name }) => name === 'secrets');
  };
  assert.match((await secrets('')).detail, /^nothing .* for process/);
  daemon.child.kill();
  await daemon.done;
  assert.match((await secrets('a token')).detail, /^nothing .* in this shell/);
  rmSync(file);
  assert.match(
    (await secrets('')).detail,
    /^in this shell: a: .*DOCTOR_TOKEN is not set; b: .*does not exist; the environment e: .*does not exist$/,
  );
});

test('gc spares what a probation could bring back, until it has ended', async (t) => {
  const { repo, station } = await story(t);
  const before = station.owner.station.registry.serving('a');
  for (const version of ['2', '3']) {
    repo.manifest('a', version);
    await station.land();
  }
  const graceEnd = Date.now() - LIMITS.probation_grace_ms;
  const collected = async (ends_at) => {
    station.owner.ledger.probations.begin({
      plugin: 'a',
      proposal_hash: 'p',
      commits: [],
      before,
      cold: false,
      ends_at,
    });
    const { probations, artifacts } = (await station.ask('gc', { keep_days: 0, dry_run: false })).removed;
    return [probations.count, artifacts.count];
  };
  assert.deepEqual(
    [await collected(Date.now() + 60_000), await collected(graceEnd + 60_000), await collected(graceEnd - 60_000)],
    [
      [0, 0],
      [0, 0],
      [1, 1],
    ],
  );
});
