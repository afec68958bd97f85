// An environment's `workspace` key: how it is written and read, shown in a plan, narrowed and rolled back.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { parse } from 'yaml';
import { narrowEnvironment, subtractEnvironment } from '../../dist/reconciler/narrow/environments.js';
import { PathRules } from '../../dist/schemas/path-rules.js';
import { isLive, listsOf, settingsOf } from '../../dist/schemas/workspace-policy.js';
import { loadDir } from '../config/repo.js';
import { cli } from '../support/cli.js';
import { environment, factory, useTool } from '../support/environment.js';
import { failing, untilHealthChanges } from '../support/health.js';
import { pluginCode, Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';
import { fill, LIVE, liveStory } from './live.js';

test('a pattern that git would accept and that would match nothing is refused, with its place', async (t) => {
  const problemsOf = async (pattern) => {
    const repo = environment(new Repo(join(scratch(t), 'config')).minimal(), [], {
      workspace: { ...LIVE, hide: [pattern] },
    });
    return (await loadDir(repo.directory)).problems.map(({ code, file }) => `${code} ${file}`);
  };
  for (const pattern of [
    './secrets',
    '../up',
    '~/.ssh',
    'a//b',
    'secrets\\prod',
    '#x',
    'a\nb',
    'x ',
    '!',
    '*.{pem,key}',
    '[a',
    '!*.json',
  ])
    assert.deepEqual(await problemsOf(pattern), ['value_invalid environments/e.yaml'], pattern);
  for (const pattern of ['/secrets/', '**/a/*.b', '!.env', '\\#x', 'a b', '[ab].c', '\\[x]', '..x'])
    assert.deepEqual(await problemsOf(pattern), [], pattern);
});

test('a pattern that needs quotes in YAML is told so', async (t) => {
  const repo = environment(new Repo(join(scratch(t), 'config')).minimal(), []);
  for (const pattern of ['!.env', '*.pem']) {
    repo.write(
      'environments/e.yaml',
      `kind: Environment\napi_version: 1\nid: e\nplugins: []\nworkspace: { mode: live, hide: [${pattern}] }\n`,
    );
    assert.match((await loadDir(repo.directory)).problems[0].hint, /put quotes around/);
  }
});

test('add writes the mode, and plan shows it and each pattern as authority', async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  const plugin = join(fill(scratch(t), { 'a.js': pluginCode('1', ['a.do']) }), 'a.js');
  const station = (...words) => cli(words, { cwd: repo.directory, env: { GITHUB_BASE_REF: '' } });
  const written = () => parse(repo.read('environments/e.yaml')).workspace;
  async function authority() {
    const { json } = await station('plan', '--base', 'HEAD', '--json');
    repo.commit();
    return json.authority
      .filter(({ field }) => field.startsWith('workspace'))
      .map(({ effect, text }) => `${effect} ${text}`);
  }
  repo.commit();
  assert.equal((await station('add', plugin, '--workspace', 'live')).code, 2);
  await station('add', plugin, '--environment', 'e', '--workspace', 'live');
  assert.deepEqual([written(), (await station('verify', '--base', 'HEAD')).code], [LIVE, 0]);
  assert.deepEqual(await authority(), ["gains live workspace: its tools work in the caller's folder itself"]);

  environment(repo, ['a'], { workspace: { ...LIVE, hide: ['!.env', 'notes'], protect: ['lock'] } });
  assert.deepEqual(await authority(), ['gains reading of .env', 'loses reading of notes', 'loses changing of lock']);
  environment(repo, ['a'], { workspace: { ...LIVE, hide: ['notes', '!.env'] } });
  await station('add', plugin, '--environment', 'e', '--workspace', 'copy');
  assert.deepEqual(written(), { mode: 'copy', hide: ['notes', '!.env'] });
  assert.deepEqual(await authority(), [
    'gains whatever the new order of hide uncovers: ["notes","!.env"]',
    'gains changing of lock',
    "loses live workspace: its tools work in the caller's folder itself",
  ]);
  environment(repo, ['a']);
  assert.ok((await authority()).includes('gains access to the files that are hidden or protected by default'));

  // Without the key no file is hidden.
  await station('add', plugin, '--environment', 'e');
  assert.equal(written(), undefined);
  await station('add', plugin, '--environment', 'e', '--workspace', 'copy');
  assert.deepEqual(written(), { mode: 'copy' });
  repo.remove('environments/e.yaml');
  await station('add', plugin, '--environment', 'e');
  assert.deepEqual(written(), { mode: 'copy' });
});

test('a narrowed environment denies all that it did and all that the commit does, and widening changes nothing', () => {
  const patterns = fc.array(fc.constantFrom('a', '!a', 'd/', '!d/', 'd/a', '!d/a', '*', '!*', '!.env', '/.env'), {
    maxLength: 4,
  });
  const settings = fc.record({ mode: fc.constantFrom('live', 'copy'), hide: patterns, protect: patterns });
  const document = fc
    .option(settings, { nil: undefined })
    .map((workspace) => ({ id: 'e', plugins: [], config: {}, workspace }));
  const denied = (one) => {
    const rules = new PathRules(listsOf(settingsOf(one)));
    const paths = ['a', 'b', 'd/a', 'd/b', '.env', 'd/.env', '.git'];
    const files = paths.flatMap((path) =>
      ['hides', 'protects'].filter((kind) => rules[kind](path, 'file')).map((kind) => `${kind} ${path}`),
    );
    return [...files, ...(isLive(one) ? [] : ['live'])];
  };
  const property = fc.property(document, document, document, (current, written, held) => {
    const narrowed = narrowEnvironment(current, [written]);
    const now = denied(narrowed);
    for (const one of [...denied(current), ...denied(written)]) assert.ok(now.includes(one), one);
    assert.deepEqual(narrowEnvironment(narrowed, [written]), narrowed);
    assert.equal(narrowEnvironment(current, [current]).narrower_workspaces, undefined);

    // Behind a held commit, only the difference that an operator's commit makes is applied.
    const behind = denied(subtractEnvironment(current, held, narrowEnvironment(held, [written])));
    const removed = denied(written).filter((one) => !denied(held).includes(one));
    for (const one of [...denied(current), ...removed]) assert.ok(behind.includes(one), one);
  });
  fc.assert(property, { seed: 13, numRuns: 300 });
});

test('a health rollback takes back live mode that its proposal gave, and keeps what has been hidden since', async (t) => {
  const live = await liveStory(t, { files: { notes: 'text' }, workspace: null });
  const { repo, station } = live;
  environment(repo.manifest('a', '2', { health: failing('a') }), ['s', 'a'], { workspace: LIVE });
  await station.land();
  await live.run(`write('first')`);
  await untilHealthChanges(t, station);
  assert.deepEqual(await live.attempts([`write('second')`]), [null]);
  assert.deepEqual([existsSync(live.at('first')), existsSync(live.at('second'))], [true, false]);

  environment(repo.manifest('a', '3', { health: failing('a') }), ['s', 'a'], {
    workspace: { mode: 'copy', hide: ['notes'] },
  });
  await station.land();
  await untilHealthChanges(t, station);
  assert.deepEqual([await station.answer('a.version'), await live.attempts([`read('notes')`])], ['1', ['EACCES']]);
});

test("a tool gate works in the tool's folder, an approval names it, and a call without a folder gets a copy", async (t) => {
  const arrange = (repo) => {
    factory(repo, 'gate', { body: `return { decision: host.list('').includes('ask') ? 'wait' : 'allow' };` });
    environment(repo, ['s', 'gate'], { workspace: LIVE, config: { gate: { tool_gates: [{ command: 'gate.act' }] } } });
  };
  const live = await liveStory(t, { files: { ask: '' }, arrange });
  const { station } = live;
  const code = `write('made'); attempt("write('.env')")`;
  let named;
  const onWait = ({ id, allocation }) => {
    named = allocation;
    setImmediate(() => station.ask('decide', { decision: 'approve', id, why: null }));
  };
  await useTool(station, 's.run', { code }, { onWait });
  assert.deepEqual([named, station.owner.station.allocations.open('default').list('')], [undefined, ['made']]);
  await useTool(station, 's.run', { code }, { onWait, folder: live.folder });
  assert.deepEqual([named, live.text('made')], [`live:${live.folder}`, 'x']);
});
