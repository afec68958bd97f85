// What the web page reads: its lists, its history and its fleet, and how they meet the rest of the station.
import assert from 'node:assert/strict';
import { readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Readers } from '../../dist/host/serve/ui/readers.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { serveGit } from '../support/git-server.js';
import { withLimits } from '../support/limits.js';
import { atEnd, eventually, story, TestStation } from '../support/story.js';
import { folderWith, uiStation } from './setup.js';

async function viewed(t, more) {
  const world = await uiStation(t, more);
  const session = await world.byLink();
  /** The newest pass, with its commits. */
  const lastPass = async () => {
    const pass = (await session('history')).entries.find(({ kind }) => kind === 'reconcile');
    const { commit: after, unstalled_commit: fallback } = pass.earlier;
    return { ...pass, ...(await session('commits', { after, fallback, last: pass.commit })) };
  };
  return { ...world, session, lastPass };
}

const findingsOf = ({ findings }) =>
  findings.map(({ effect, subject, text }) => `${effect} ${subject}: ${text.replaceAll(/ \(\w{12}\)/g, '')}`);

test('the history gives each commit of a pass, authority first, and the evidence for a refusal', async (t) => {
  const { repo, land, lastPass } = await viewed(t);
  repo.grant('a', { limits: { fuel: 1e15, host_calls: 1e6, timeout_ms: 60_000 } }).commit('Give a more time');
  const grant = repo.read('grants/a.yaml');
  repo.write('grants/a.yaml', 'kind: [').commit('Break it');
  repo
    .write('grants/a.yaml', grant)
    .grant('gate', { intercepts: true, limits: { fuel: 1e9 } })
    .commit('Mend it');
  repo.manifest('a', 'bad');
  await land('A bad upgrade');
  const { commits, failed_checks, changes } = await lastPass();
  assert.deepEqual(
    commits.map((commit) => [commit.subject, commit.is_valid, ...findingsOf(commit)]),
    [
      ['A bad upgrade', true, 'changes plugin a: 1 → bad'],
      ['Mend it', true, 'loses plugin gate: limit fuel: 5000000000 → 1000000000'],
      ['Break it', false],
      ['Give a more time', true, 'gains plugin a: limit timeout_ms: 30000 → 60000'],
    ],
  );
  assert.equal(changes[0].outcome, 'rejected');
  assert.deepEqual(failed_checks.a[0].evidence, { actual: 'bad' });

  for (let count = 0; count < LIMITS.ui_commits; count++) repo.commit();
  repo.manifest('a', '2');
  await land();
  const many = await lastPass();
  assert.deepEqual([many.commits.length, many.gap], [LIMITS.ui_commits, 'too_many']);
});

test('the history says why a plugin was rolled back, and to what', async (t) => {
  const { repo, land, session } = await viewed(t);
  const health = { command: 'board.do', input: [['throw', 'it is unwell']], interval_ms: 100, failures: 1 };
  repo.manifest('board', '2', { commands: ['board.do'], health });
  await land();
  const summaries = async () =>
    (await session('history')).entries.flatMap(({ changes }) => changes.map(({ summary }) => summary));
  assert.match(
    await eventually(async () => (await summaries()).find((one) => one.includes('rolled back'))),
    /it is unwell.*; 1 serves again$/,
  );
});

test('after a force-push, the history claims nothing about the commits, until the branch is restored', async (t) => {
  const { repo, land, session, lastPass } = await viewed(t);
  const root = repo.git('rev-parse', 'HEAD');
  repo.grant('board', { capabilities: [] });
  const dropped = await land('dropped');
  repo.git('reset', '--hard', root);
  await land('in its place');
  const { commits, gap, problems } = await lastPass();
  assert.deepEqual([commits, gap, problems[0].code], [[], 'rewritten', 'history_rewritten']);
  assert.equal((await session('commits', { after: root, fallback: null, last: dropped.commit })).gap, 'gone');

  repo.git('reset', '--hard', dropped.commit);
  repo.grant('board', { capabilities: ['workspace-read'] });
  await land('on the restored branch');
  const restored = await lastPass();
  assert.deepEqual(
    restored.commits.map((commit) => [commit.subject, ...findingsOf(commit)]),
    [['on the restored branch', 'gains plugin board: capability workspace-read']],
  );
  assert.deepEqual([restored.gap, restored.earlier.state], [undefined, 'stalled']);
});

test('a change below a chosen path is neither applied nor dropped unless it is chosen too', async (t) => {
  const { ask, session, invoke } = await viewed(t);
  await ask('allocation_create', { name: 'draft', from: folderWith(t, { x: 'a file' }) });
  await invoke(
    'a.do',
    [
      ['remove', 'x'],
      ['write', 'x/below', ''],
    ],
    { allocation: 'draft' },
  );
  const { revision } = await session('copy', { name: 'draft' });
  for (const name of ['apply_copy', 'drop_copy'])
    assert.equal(await session(name, { name: 'draft', paths: ['x'], revision }), 'usage');
  assert.deepEqual((await session('apply_copy', { name: 'draft', paths: ['x', 'x/below'], revision })).applied, [
    'x',
    'x/below',
  ]);
});

test('while the git host is down, only commits and the fleet fail, and they come back with it', async (t) => {
  const { repo, session } = await viewed(t);
  const range = { after: null, fallback: null, last: repo.git('rev-parse', 'HEAD') };
  renameSync(repo.directory, `${repo.directory}.away`);
  assert.deepEqual(
    [await session('commits', range), await session('fleet')],
    ['remote_unreachable', 'remote_unreachable'],
  );
  assert.equal((await session('history')).entries.length, 1);
  renameSync(`${repo.directory}.away`, repo.directory);
  assert.equal((await session('commits', range)).commits[0].subject, 'root');
});

test("the fleet has each station's last report, and a branch without one is unknown", async (t) => {
  const { repo, land, session } = await viewed(t);
  const first = repo.git('rev-parse', 'HEAD');
  await (await TestStation.following(t, repo, { name: 'other' })).reconcile();
  repo.git('branch', 'status/junk');
  const byPerson = repo.git('commit-tree', '-p', 'status/other', '-m', 'by a person', 'HEAD^{tree}');
  repo.git('update-ref', 'refs/heads/status/other', byPerson);
  const brief = async () =>
    (await session('fleet')).map(({ station, state, commit, reasons }) => [station, state, commit, ...reasons]);
  assert.deepEqual(await brief(), [
    ['edge', 'ready', first],
    ['junk', 'unknown', null],
    ['other', 'ready', first],
  ]);
  repo.manifest('a', 'bad').git('branch', '-D', 'status/junk');
  const { commit } = await land();
  assert.deepEqual(await brief(), [
    ['edge', 'partial', commit, 'a is rejected'],
    ['other', 'ready', first],
  ]);
});

test('lists come in pages that leave nothing out', async (t) => {
  const ids = Array.from({ length: LIMITS.ui_rows + 1 }, (_, index) => `p${100 + index}`);
  const { session, invoke } = await viewed(t, (root) =>
    ids.forEach((id) => root.plugin(id, id === 'p150' ? 'bad' : '1')),
  );
  const page = async (offset, search = 'p1', only_not_ready = false) =>
    (await session('plugins', { search, only_not_ready, offset })).rows.map(({ id }) => id);
  assert.deepEqual([...(await page(0)), ...(await page(LIMITS.ui_rows))], ['p150', ...ids.slice(0, -1)]);
  assert.deepEqual([await page(0, '', true), await page(0, ' BOARD.echo')], [['p150'], ['board']]);

  const made = [];
  for (const _ of ids) made.unshift((await invoke('a.version')).id);
  const first = await session('calls');
  const second = await session('calls', { before: first.rows.at(-1).id });
  assert.deepEqual(
    [...first.rows, ...second.rows].map(({ id }) => id),
    made,
  );
  assert.deepEqual([first.has_older, second.has_older], [true, false]);
});

test('a plugin shows what it may do and what it has used, and the overview counts its calls', async (t) => {
  const { repo, land, session, invoke, use } = await viewed(t, (root) =>
    root.manifest('a', '1', { capabilities: ['workspace-write'] }),
  );
  await invoke('a.do', [
    ['write', 'x', ''],
    ['write', 'y', ''],
    ['read', 'x'],
  ]);
  await use('mcp:agent', 'a.version');
  const { commands, effects } = await session('usage', { plugin: 'a' });
  assert.deepEqual(
    commands.map(({ name, calls, failed }) => [name, calls, failed]),
    [
      ['a.do', 1, 1],
      ['a.version', 1, 0],
    ],
  );
  assert.deepEqual(
    effects.map(({ kind, refused, times }) => [kind, refused, times]),
    [
      ['write', false, 2],
      ['read', true, 1],
    ],
  );
  assert.equal((await session('usage', { plugin: 'gate' })).commands[0].calls, 1);
  for (const span of ['hour', 'day', 'month']) {
    const { intervals } = await session('activity', { span });
    assert.deepEqual(
      ['calls', 'failed'].map((key) => intervals.reduce((sum, one) => sum + one[key], 0)),
      [2, 1],
      span,
    );
  }

  repo.manifest('a', 'bad');
  await land();
  const { served, reports, environments } = await session('plugin', { id: 'a' });
  assert.deepEqual(served.authority, ['capability workspace-read', 'capability workspace-write']);
  assert.deepEqual(
    [reports.serving[0].verdict, reports.rejected[0].verdict, environments],
    ['passed', 'rejected', ['e']],
  );
});

test('the overview names causes first, and does not count a plugin that git disables as a problem', async (t) => {
  const { repo, land, ask, session } = await viewed(t, (root) =>
    root
      .plugin('off')
      .grant('off', { disabled: true })
      .plugin('z')
      .document('environments/ungated.yaml', 'Environment', { id: 'ungated', plugins: ['gate'] }),
  );
  const open = async () => (await session('overview')).not_ready.map(({ id }) => id);
  assert.deepEqual(await open(), []);
  repo.manifest('a', '2').manifest('z', 'bad');
  await land();
  await ask('revoke', { plugin: 'board', why: null });
  assert.deepEqual(await open(), ['z', 'a', 'board']);

  const blockers = async () =>
    (await session('overview')).environments.map(({ shown_state, blocked_by }) => [shown_state, blocked_by]);
  assert.deepEqual(await blockers(), [
    ['ready', undefined],
    ['ready', undefined],
  ]);
  const { environments, gated } = await session('plugin', { id: 'gate' });
  assert.deepEqual([environments, gated], [['e', 'ungated'], ['e']]);
  await ask('revoke', { plugin: 'gate', why: null });
  assert.deepEqual(await blockers(), [
    ['blocked', ['gate']],
    ['ready', undefined],
  ]);
});

test('a copy is applied only as far as it was shown, and only while it is as it was shown', async (t) => {
  const { ask, session, invoke, station } = await viewed(t);
  const folder = folderWith(t, { 'a.txt': 'old\n' });
  await ask('allocation_create', { name: 'draft', from: folder });
  const write = (path, text) => invoke('a.do', [['write', path, text]], { allocation: 'draft' });
  await write('a.txt', 'seen\n');
  const seen = await session('copy', { name: 'draft' });
  await write('a.txt', 'unseen\n'.repeat(LIMITS.ui_diff_chars / 7));
  await write('b.txt', 'later\n');
  for (const name of ['apply_copy', 'drop_copy'])
    assert.equal(
      await session(name, { name: 'draft', paths: ['a.txt'], revision: seen.revision }),
      'allocation_changed',
    );
  assert.equal(readFileSync(join(folder, 'a.txt'), 'utf8'), 'old\n');

  const { revision, changes, change_count } = await session('copy', { name: 'draft' });
  assert.deepEqual([changes.length, change_count], [1, 2]);
  assert.equal(await session('apply_copy', { name: 'draft', paths: [], revision }), 'usage');
  const elsewhere = folderWith(t, {});
  assert.equal(
    (await session('apply_copy', { name: 'draft', paths: ['a.txt'], revision, to: elsewhere })).directory,
    folder,
  );
  assert.deepEqual(
    (await session('copy', { name: 'draft' })).changes.map(({ path }) => path),
    ['b.txt'],
  );
  await ask('reconcile');
  assert.deepEqual(
    JSON.parse(station.statusFile('status.json')).levers.map(({ lever, target, by }) => [lever, target, by]),
    [['allocation_apply', 'draft (1 change)', 'test']],
  );
  const audit = await cli(['audit', '--verify'], { cwd: station.repo.directory });
  assert.equal(audit.code, 0, audit.stderr);
});

test('the page shows no data that a grant withholds or that gc has removed', async (t) => {
  const { ask, session, invoke } = await viewed(t, (root) => root.grant('board', { keep_data: false }));
  const [kept, withheld] = [
    await invoke('a.version', { word: 'private' }),
    await invoke('board.echo', { word: 'private' }),
  ];
  assert.match(JSON.stringify(await session('call', kept)), /private/);
  assert.doesNotMatch(JSON.stringify(await session('call', withheld)), /private/);
  const { versions } = await session('pulse');
  await ask('gc', { dry_run: false, keep_days: 0 });
  assert.equal(await session('call', kept), 'invocation_unknown');
  assert.notEqual((await session('pulse')).versions.calls, versions.calls);
  assert.deepEqual((await session('history')).entries, []);
});

test('queries are bounded in number, and their threads start again after an idle time', async (t) => {
  const { station } = await story(t);
  const readers = new Readers(station.home);
  atEnd(t, () => readers.close());
  withLimits(t, { ui_queries: 2, ui_idle_ms: 1 });
  const codeOf = (visitor, name = 'copies') =>
    readers
      .for(visitor)(name, {})
      .then(
        () => 'answered',
        ({ code }) => code,
      );
  assert.deepEqual(await Promise.all(['a', 'a', 'a', 'b'].map((one) => codeOf(one))), [
    'answered',
    'answered',
    'queue_full',
    'answered',
  ]);
  await sleep(20);
  assert.equal(await codeOf('a', 'fleet'), 'answered');
});

for (const [cause, code] of [
  ['runs out of time', 'timed_out'],
  ['is cut off by a shutdown', 'cancelled'],
])
  test(`a query that ${cause} leaves no git waiting for a silent host`, async (t) => {
    const { repo } = await story(t);
    const host = { silent: false, waiting: [] };
    const intercept = (request) => host.silent && host.waiting.push(request.socket);
    const server = await serveGit(dirname(repo.directory), { intercept });
    atEnd(t, () => server.close());
    const station = await TestStation.following(t, repo, { url: `${server.url}/config`, name: 'other' });
    const readers = new Readers(station.home);
    atEnd(t, () => readers.close());
    const fleet = () => readers.for('a')('fleet', {});
    await fleet();

    host.silent = true;
    if (code === 'timed_out') withLimits(t, { ui_query_ms: 3000 });
    const refused = assert.rejects(fleet(), { code });
    await eventually(() => host.waiting.length > 0);
    if (code === 'cancelled') await readers.close();
    await refused;
    await eventually(() => host.waiting.every((socket) => socket.destroyed));
  });
