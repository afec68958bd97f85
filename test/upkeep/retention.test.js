// What is stored, for how long, and that it is really gone afterwards.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { statusOf } from '../../dist/host/home/status.js';
import { Collector } from '../../dist/host/serve/daemon/collector.js';
import { cli } from '../support/cli.js';
import { environment, factory, useTool } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { scratch, story } from '../support/story.js';
import { fill } from '../workspaces/live.js';

const DAY_MS = 86_400_000;
const kernel = (station) => station.owner.station;
const used = (station) => kernel(station).store.usedBytes();
const retain = (repo, retention) => repo.edit('station.yaml', { retention });
const collectOnce = (station) => new Collector(station.owner, () => {}).collectIfDue();

const onDisk = ({ home }, text) =>
  ['', '-wal'].some(
    (ending) => existsSync(home.database + ending) && readFileSync(home.database + ending).includes(text),
  );

function age(station, id, days) {
  const at = new Date(Date.now() - days * DAY_MS).toISOString();
  kernel(station).store.run('UPDATE invocations SET started_at = ?, ended_at = ? WHERE id = ?', at, at, id);
}

test('the daemon deletes nothing without a retention; with one, data goes first and leaves the files', async (t) => {
  const { repo, station } = await story(t);
  const calls = [];
  for (const days of [1, 31, 401])
    for (const length of [1, 500]) {
      const mark = randomUUID();
      const { id } = await station.call('a.do', [
        ['list', 'notes/'],
        ['throw', `${mark} `.repeat(length)],
      ]);
      age(station, id, days);
      calls.push({ id, mark });
    }
  const states = () =>
    calls.map(({ id, mark }) => {
      const record = kernel(station).records.get(id);
      return [record?.data ?? Boolean(record), record?.effects.length, record?.error.code, onDisk(station, mark)]
        .join(' ')
        .trim();
    });
  await collectOnce(station);
  assert.deepEqual(new Set(states()), new Set(['true 1 plugin_error true']));

  retain(repo, {});
  await station.ask('suspend', { why: null });
  await station.land();
  await collectOnce(station);
  assert.deepEqual(new Set(states()), new Set(['true 1 plugin_error true']), 'a suspended station applies nothing new');
  await station.ask('resume', { why: null });
  await station.reconcile();
  await collectOnce(station);
  const twice = (state) => [state, state];
  assert.deepEqual(
    states(),
    ['true 1 plugin_error true', 'collected 1 plugin_error false', 'false   false'].flatMap(twice),
  );
  assert.match((await cli(['log', calls[2].id], { home: station.home.directory })).stdout, /input +\(no longer kept\)/);
  await station.ask('gc', { keep_days: 0, dry_run: false });
  assert.deepEqual(new Set(states()), new Set(['false   false']));
});

test('in a pause a retention only gets longer, also for gc', async (t) => {
  const { repo, station } = await story(t, (repo) => retain(repo.plugin('a'), { data_days: 90 }));
  await station.ask('suspend', { why: null });
  retain(repo, { data_days: 1, record_days: 800 });
  await station.land();
  assert.deepEqual((await station.ask('gc', { dry_run: true })).retention, {
    data_days: 90,
    record_days: 800,
    max_mib: 4096,
  });
});

test("a run's conversation counts towards the size, and goes at once if one of its plugins keeps no data", async (t) => {
  const { station } = await story(t, (repo) =>
    retain(repo.plugin('a').plugin('b').grant('b', { keep_data: false }), { max_mib: 1 }),
  );
  const { runs } = kernel(station);
  const cancelled = async (plugin) => {
    const [id, mark] = [randomUUID(), randomUUID()];
    runs.log.create(
      { id, environment: 'e', allocation: 'default', caller: 'test', state: 'running', started_at: '' },
      [],
    );
    runs.log.append(id, [
      { type: 'run_started', environment: 'e', task: mark.repeat(5000), instructions: null },
      { type: 'resolved', version: '', cast: [{ plugin }], tools: [] },
      { type: 'paused', error: null },
    ]);
    await station.ask('cancel', { id, why: null });
    return { id, mark };
  };
  const [kept, unkept] = [await cancelled('a'), await cancelled('b')];
  assert.deepEqual([onDisk(station, kept.mark), onDisk(station, unkept.mark)], [true, false]);
  assert.match(
    (await cli(['runs', unkept.id], { home: station.home.directory })).stdout,
    /cancelled.*conversation is not kept/s,
  );
  for (let run = 0; run < 8; run++) await cancelled('a');
  await collectOnce(station);
  assert.deepEqual(
    [onDisk(station, kept.mark), used(station) < 2 ** 20, runs.log.get(kept.id).caller],
    [false, true, 'test'],
  );
});

test('a copy is whole whenever, during a collection, an earlier copy of the same files was removed', async (t) => {
  const { station } = await story(t);
  const folder = fill(join(scratch(t), 'project'), { a: '1', b: '2' });
  for (let turns = 0; turns < 12; turns++) {
    await station.ask('allocation_create', { name: 'copy', from: folder });
    assert.deepEqual(kernel(station).allocations.open('copy').list(''), ['a', 'b']);
    const collecting = station.ask('gc', { keep_days: 1, dry_run: false });
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    kernel(station).allocations.remove('copy');
    await collecting;
  }
});

test('a clock that is set forward makes nothing old', async (t) => {
  const { station } = await story(t, (repo) => retain(repo.plugin('a'), {}));
  const { id } = await station.call('a.version');
  const collector = new Collector(station.owner, () => {});
  const later = Date.now() + 500 * DAY_MS;
  t.mock.method(Date, 'now', () => later);
  await collector.collectIfDue();
  assert.equal(kernel(station).records.get(id).output, '1');
  await collectOnce(station);
  assert.equal(kernel(station).records.get(id), undefined, 'a daemon that starts then has only that clock');
});

test('above its size the oldest data goes, and no record goes for what cannot be collected', async (t) => {
  const { station } = await story(t, (repo) => retain(repo.plugin('a'), { max_mib: 2 }));
  const ids = [];
  for (let call = 0; call < 40; call++) {
    ids.push((await station.call('a.version', { text: randomBytes(50_000).toString('hex') })).id);
    age(station, ids.at(-1), (40 - call) / 100);
  }
  const kept = () =>
    ids
      .map((id) => kernel(station).records.get(id))
      .map(({ data }) => (data ? '-' : 'x'))
      .join('');
  await collectOnce(station);
  assert.match(kept(), /^-{20,28}x+$/);
  assert.ok(used(station) <= 2 * 2 ** 20 && !statusOf(station.home).notice);

  await station.call('a.do', [['write', 'large', 'x'.repeat(3_000_000)]]);
  ids.push((await station.call('a.version')).id);
  await collectOnce(station);
  assert.match(kept(), /^-+x$/);
  assert.equal(statusOf(station.home).notice.code, 'retention_unmet');
});

test('status asks for a retention when the database is large, and a retention must make sense', async (t) => {
  const { repo, station } = await story(t);
  const noticeAbove = (notice_bytes) => (withLimits(t, { notice_bytes }), statusOf(station.home).notice?.code);
  assert.deepEqual([noticeAbove(used(station)), noticeAbove(used(station) - 1)], [undefined, 'retention_missing']);
  retain(repo, { data_days: 500 });
  assert.match((await station.land()).problems[0].message, /data_days is 500/);
});

test('equal inputs and outputs are stored once', async (t) => {
  const { station } = await story(t);
  const text = randomBytes(25_000).toString('hex');
  await station.call('a.do', [['write', 'f', text]]);
  await station.call('a.do', [['read', 'f']]);
  const before = used(station);
  for (let call = 0; call < 10; call++) await station.call('a.do', [['read', 'f']]);
  const { id } = await station.call('a.do', [['read', 'f']]);
  assert.ok(used(station) - before < text.length);
  await station.ask('gc', { keep_days: 1, dry_run: false });
  assert.deepEqual(kernel(station).records.get(id).output, [text]);
});

test('keep_data: false holds at once, also for the tool gates that see the call, and shows in a plan', async (t) => {
  const { repo, station } = await story(t, (repo) => {
    factory(repo.plugin('a'), 'gate', { body: `return { decision: 'allow' };` });
    environment(repo, ['a', 'gate'], { config: { gate: { tool_gates: [{ command: 'gate.act' }] } } });
  });
  const stores = async () => {
    const mark = randomUUID();
    assert.match(
      (
        await useTool(station, 'a.do', [
          ['list', ''],
          ['throw', mark],
        ])
      ).error.message,
      new RegExp(mark),
    );
    return onDisk(station, mark);
  };
  assert.equal(await stores(), true);
  repo.edit('grants/a.yaml', { keep_data: false });
  assert.match(
    (await cli(['plan', '--base', 'HEAD'], { cwd: repo.directory })).stdout,
    /inputs and outputs are not kept/,
  );
  repo.manifest('a', 'bad');
  assert.equal((await station.land()).of('a').state, 'rejected');
  assert.equal(await stores(), false);
  const { data, effects, caller } = kernel(station).records.get(kernel(station).records.latest(1, 'a')[0].id);
  assert.deepEqual([data, effects.length, typeof caller], ['not_kept', 1, 'string']);
});

test('keep_data: false holds for a waiting call whose plugin leaves the environment meanwhile', async (t) => {
  for (const keep_data of [true, false]) {
    const config = { gate: { tool_gates: [{ command: 'gate.act' }] } };
    const { repo, station } = await story(t, (root) => {
      factory(root.plugin('a').grant('a', { keep_data }), 'gate', { body: `return { decision: 'wait' };` });
      environment(root, ['a', 'gate'], { config });
    });
    const mark = randomUUID();
    const onWait = async ({ id }) => {
      environment(repo, ['gate'], { config });
      await station.land();
      await station.ask('decide', { decision: 'approve', id, why: null });
    };
    assert.equal((await useTool(station, 'a.version', { mark }, { onWait })).error.code, 'tool_unknown');
    assert.equal(onDisk(station, mark), keep_data);
  }
});

test("a hook's live versions leave only the newest answers", async (t) => {
  const { station } = await story(t, (repo) => environment(factory(repo, 'f', {}), ['f']));
  withLimits(t, { live_versions: 3 });
  const { environments, registry, store } = kernel(station);
  for (let version = 0; version < 4; version++)
    await environments.ask(registry.serving('f'), { $live_version: `${version}` });
  assert.deepEqual(store.values('SELECT count(*) FROM contributions GROUP BY transient'), [1, 3]);
});

test('copies of a folder that differ little share their list of files, and each stays as it was through gc', async (t) => {
  const { station } = await story(t);
  const files = Object.fromEntries(Array.from({ length: 160 }, (_, index) => [`d${index % 7}/f${index}`, `${index}`]));
  const folder = fill(join(scratch(t), 'project'), files);
  const { allocations, store } = kernel(station);
  const edits = fc.array(fc.tuple(fc.nat(170), fc.option(fc.string(), { freq: 2 })), { minLength: 1, maxLength: 2 });
  const copies = new Map();
  for (const [round, changes] of fc.sample(edits, { seed: 14, numRuns: 14 }).entries()) {
    for (const [index, text] of changes) {
      const path = `d${index % 7}/f${index}`;
      rmSync(join(folder, path), { force: true });
      delete files[path];
      if (text !== null) fill(folder, { [path]: (files[path] = text) });
    }
    await station.ask('allocation_create', { name: `c${round}`, from: folder });
    copies.set(`c${round}`, { ...files });
  }
  assert.ok(store.values('SELECT count(*) FROM base_files')[0] < 4 * 160);
  for (const name of ['c0', 'c1', 'c5', 'c13']) {
    await station.ask('allocation_remove', { name, force: false });
    copies.delete(name);
  }
  await station.ask('gc', { keep_days: 0, dry_run: false });
  for (const [name, expected] of copies) {
    const copy = allocations.open(name);
    assert.deepEqual(
      copy.list('').map((path) => [path, String(copy.read(path))]),
      Object.keys(expected)
        .sort()
        .map((path) => [path, expected[path]]),
    );
    copy.remove('d0/f0');
    assert.deepEqual(
      copy.changes().map(({ path, before, after }) => [path, before.size, after]),
      [['d0/f0', expected['d0/f0'].length, null]],
    );
    await station.ask('allocation_remove', { name, force: true });
  }
  await station.ask('gc', { keep_days: 0, dry_run: false });
  assert.deepEqual(
    ['base_files', 'base_masks', 'bases', 'contents'].flatMap((table) => store.rows(`SELECT * FROM ${table}`)),
    [],
  );
});
