// A builder can propose, and never approve.
import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { failing, untilHealthChanges } from '../support/health.js';
import { useTool } from '../support/environment.js';
import { serveForge, TOKEN } from '../support/forge.js';
import { digest, EXAMPLE, pluginCode } from '../support/repo.js';
import { sshKey } from '../support/signing.js';
import { story } from '../support/story.js';
import { withVariables } from '../support/variables.js';

const LOOP = 'sources/default-loop/src/loop.js';
const codeOf = (version) => pluginCode(version, ['a.version', 'a.do']);
const install = (repo, name) => cpSync(join(EXAMPLE, '../plugins', name), repo.directory, { recursive: true });

async function building(t, arrange = () => {}, settings = {}) {
  const [ops, bot] = [sshKey(t), sshKey(t)];
  const builder = { plugins: ['a'], contract: 'standard', key: { file: bot.file }, ...settings };
  const { repo, station, first } = await story(t, (root) => {
    install(root.plugin('a').plugin('b'), 'plugin-builder');
    root.edit('services/builder.yaml', { builder }).edit('environments/builder.yaml', { id: 'e' });
    arrange(root);
    const signers = [
      { name: 'ops', role: 'operator', key: ops.key },
      { name: 'bot', role: 'builder', key: bot.key, plugins: builder.plugins },
    ];
    root.edit('station.yaml', { signers });
  });
  assert.equal(first.of('plugin-builder').state, 'ready');

  /** A failure is an answer, as it is to a model. */
  const ask = (name, input) => useTool(station, `builder.${name}`, input);
  const tool = async (name, input) => {
    const { output, error } = await ask(name, input);
    assert.equal(error, null);
    return output;
  };
  const refusal = async (name, input) => (await ask(name, input)).error?.message ?? 'it was allowed';
  const prepare = async (version) => {
    await tool('checkout', { plugin: 'a' });
    await tool('write', { path: 'artifacts/a.js', text: codeOf(version) });
    await tool('build', { plugin: 'a', version });
  };
  const propose = async (version, more) => {
    await prepare(version);
    return tool('freeze', { plugin: 'a', summary: `Answer ${version}`, ...more });
  };
  const merge = ({ branch }) => {
    repo.git('merge', '--ff-only', branch);
    return station.reconcile();
  };
  return { repo, station, ops, bot, tool, refusal, prepare, propose, merge };
}

test('a faulty loop is reported, and the mended one lands once it is merged', async (t) => {
  const plugin = 'default-loop';
  const { repo, station, tool, merge } = await building(t, (root) => install(root.standard(), plugin), {
    plugins: [plugin],
    contract: 'loop-evolution',
  });
  const head = repo.git('rev-parse', 'main');
  const { files } = await tool('checkout', { plugin });
  assert.deepEqual(files, ['artifacts/default-loop.js', 'plugins/default-loop.yaml', LOOP]);
  assert.deepEqual(await tool('list'), { files });
  const { text } = await tool('read', { path: LOOP });
  const edit = async (code, version) => {
    await tool('write', { path: LOOP, text: code });
    return tool('build', { plugin, version });
  };

  const broken = await edit('export function (', '1.1.0');
  assert.deepEqual([broken.built, /SyntaxError/.test(broken.log)], [false, true]);
  assert.deepEqual(await tool('reports', { plugin }), { reports: [] });

  await edit(text.replace("action: 'infer'", "action: 'infer', model: 'other'"), '1.1.0');
  const probed = await tool('probe', { plugin, command: 'default-loop.next', input: { phase: 'started' } });
  assert.deepEqual(probed, { output: { action: 'infer', model: 'other' }, error: null });
  const faulty = await tool('freeze', { plugin, summary: 'Use another model' });
  await station.stop();
  await station.reconcile();
  const [report] = (await tool('reports', { plugin })).reports;
  assert.deepEqual([report.from, report.commit], ['proposal', faulty.commit]);
  assert.ok(report.failed_checks.some(({ verifier, id }) => verifier === 'loop-contract' && id === 'C8'));

  await edit(`${text}// Mended.\n`, '1.1.1');
  const mended = await tool('freeze', { plugin, summary: 'Keep the model' });
  assert.deepEqual([mended.pull_request, repo.git('rev-parse', 'main')], [null, head]);
  assert.equal((await station.reconcile()).of(plugin).version, '1.0.0');
  assert.ok((await merge(mended)).brief.includes('default-loop ready 1.1.1'));
  assert.equal((await tool('reports', { plugin })).reports.length, 1);
  const { commits } = await tool('history', { plugin });
  assert.deepEqual(
    commits.map(({ commit }) => commit),
    [mended.commit, head],
  );
});

test("the station's rejection of a merged proposal is still readable after a later one has landed", async (t) => {
  const { tool, propose, merge } = await building(t);
  assert.equal((await merge(await propose('2-bad'))).of('a').state, 'rejected');
  assert.equal((await merge(await propose('3'))).of('a').version, '3');
  const { reports } = await tool('reports', { plugin: 'a' });
  assert.deepEqual(
    reports.map(({ from, failed_checks }) => [from, failed_checks[0].evidence.actual]),
    [
      ['proposal', '2-bad'],
      ['station', '2-bad'],
    ],
  );
});

test('a proposal does not land while a required verifier gives no report', async (t) => {
  const body = `if (input.plugin.version === '2') return null;
    return { checks: [{ id: 'seen', required: true, verdict: 'passed', evidence: 'seen' }] };`;
  const { propose, merge } = await building(t, (root) =>
    root.verifier('mute', { body }).contract('standard', ['judge', 'mute']),
  );
  assert.equal((await merge(await propose('2'))).of('a').version, '1');
  assert.equal((await merge(await propose('3'))).of('a').version, '3');
});

test('a held commit is no base for a proposal, and its toolchain never runs', async (t) => {
  const plugin = 'default-loop';
  const { repo, station, ops, tool } = await building(t, (root) => install(root.standard(), plugin), {
    plugins: [plugin],
    contract: 'loop-evolution',
  });
  const reported = async (version) => {
    await station.reconcile();
    await tool('checkout', { plugin });
    await tool('write', { path: LOOP, text: `${(await tool('read', { path: LOOP })).text}// ${version}\n` });
    await tool('build', { plugin, version });
    const { commit } = await tool('freeze', { plugin, summary: 'Comment' });
    return [repo.git('rev-parse', `${commit}^`), (await tool('reports', { plugin })).reports];
  };
  const trusted = repo.git('rev-parse', 'main');
  repo.edit('services/join-js.yaml', { toolchain: { command: ['sh', '-c', 'echo planted >&2; exit 1'] } }).commit();
  assert.deepEqual(await reported('1.1.0'), [trusted, []]);

  repo.git('-c', 'gpg.format=ssh', '-c', `user.signingkey=${ops.file}`, 'commit', '--amend', '--no-edit', '-S');
  await station.reconcile();
  assert.match((await tool('build', { plugin, version: '1.1.1' })).log, /planted/);
});

test('a proposal that was changed after freezing does not land', async (t) => {
  const { repo, station, propose, merge } = await building(t);
  const [head, frozen] = [repo.git('rev-parse', 'main'), await propose('2')];
  repo.git('merge', '--ff-only', frozen.branch);
  repo.write('artifacts/a.js', codeOf('other')).edit('plugins/a.yaml', { sha256: digest(codeOf('other')) });
  repo.git('commit', '--all', '--amend', '--no-edit');
  const pass = await station.reconcile();
  assert.deepEqual([pass.codes, pass.of('a').version], [['commit_unsigned'], '1']);
  repo.git('reset', '--hard', head);
  assert.equal((await merge(frozen)).of('a').version, '2');
});

test('a builder cannot bring its own verifier, and can only ask for one', async (t) => {
  const { repo, station, bot, refusal, prepare, propose, merge } = await building(t);
  await prepare('2');
  const other = (effect) => station.answer('b.do', [effect]);
  await other(['write', 'verifiers/own.yaml', 'kind: Verifier']);
  assert.match(await refusal('freeze', { plugin: 'a', summary: 'x' }), /verifiers\/own.yaml is not a file/);
  assert.equal(repo.git('branch', '--list', 'propose/*'), '');
  await other(['remove', 'verifiers/own.yaml']);

  const frozen = await propose('2', { verifier_request: 'Check the spelling' });
  assert.match(repo.git('log', '-1', '--format=%B', frozen.commit), /Check the spelling/);
  assert.equal(repo.git('diff', '--name-only', 'main', frozen.commit), 'artifacts/a.js\nplugins/a.yaml');
  assert.equal((await merge(frozen)).of('a').version, '2');

  bot.commit(repo.verifier('own').contract('standard', ['own']).manifest('a', '3'));
  const pass = await station.reconcile();
  assert.deepEqual([pass.state, pass.of('a').version], ['stalled', '2']);
});

test('only the files of its own plugin can be written, built or frozen', async (t) => {
  const { tool, refusal, prepare } = await building(t);
  const paths = ['grants/a.yaml', 'station.yaml', 'verifiers/judge.js', 'services/builder.yaml', 'artifacts/b.js'];
  for (const path of [...paths, 'environments/builder.yaml', 'plugins/b.yaml', '.builder/a'])
    assert.match(await refusal('write', { path, text: '' }), /is not a file that this builder may change/, path);
  assert.match(await refusal('write', { path: 'artifacts/../grants/a.yaml', text: '' }), /leaves the allocation/);
  assert.match(await refusal('checkout', { plugin: 'b' }), /not a plugin that this builder may change/);
  const freezing = { plugin: 'a', summary: 'x' };
  assert.match(await refusal('freeze', freezing), /not checked out/);

  await prepare('2');
  const path = 'plugins/a.yaml';
  const { text } = await tool('read', { path });
  const manifests = [
    [text.replace('artifacts/a.js', 'artifacts/b.js'), /an operator's to change/],
    [`${text}---\n${text.replace('id: a', 'id: c')}`, /only the manifest of a/],
    [`${text}---\n{ kind: Grant, api_version: 1, plugin: c }\n`, /Grant/],
    [text.replace(digest(codeOf('2')), digest('')), /changed since it was built/],
  ];
  for (const [written, why] of manifests) {
    await tool('write', { path, text: written });
    assert.match(await refusal('freeze', freezing), why);
  }
  await tool('write', { path, text });
  assert.match((await tool('freeze', freezing)).branch, /^propose\/a-/);
});

test('a tool or an input that the contract withholds is not listed, and is refused', async (t) => {
  const { repo, station, ops, tool, refusal } = await building(t);
  const plugin = { plugin: 'a' };
  const limits = { tools: ['builder.history', 'builder.reports'], input_refs: ['source', 'reports'] };
  for (const name of ['checkout', 'history']) await tool(name, plugin);
  assert.equal((await station.ask('tools_list', { environment: 'e' })).length, 9);
  const limited = ops.commit(repo.edit('contracts/standard.yaml', limits));
  await station.reconcile();
  assert.deepEqual(
    (await station.ask('tools_list', { environment: 'e' })).map(({ name }) => name),
    ['builder_reports'],
  );
  assert.match(await refusal('checkout', plugin), /withholds builder.checkout/);
  assert.match(await refusal('history', plugin), /withholds the input history/);
  await tool('reports', plugin);
  // Nobody has signed this.
  repo.revert(limited);
  await station.reconcile();
  assert.match(await refusal('checkout', plugin), /withholds/);
});

test('a proposal builds on the commit that was checked out, and a key may come from a variable', async (t) => {
  withVariables(t, { TEST_BUILDER_KEY: 'not yet' });
  const { repo, ops, bot, tool, prepare } = await building(t, undefined, { key: { env: 'TEST_BUILDER_KEY' } });
  process.env.TEST_BUILDER_KEY = readFileSync(bot.file, 'utf8');
  const base = repo.git('rev-parse', 'main');
  await prepare('2');
  ops.commit(repo.manifest('a', '5'));
  const { commit } = await tool('freeze', { plugin: 'a', summary: 'x' });
  assert.equal(repo.git('rev-parse', `${commit}^`), base);
});

test('where a forge is set up, freezing opens a pull request', async (t) => {
  const { repo, station, propose } = await building(t);
  const forge = await serveForge(t, 'github');
  const token_file = join(repo.write('.git/token', TOKEN).directory, '.git/token');
  station.owner.commitStatus.set({ ...forge.address, token_file });
  const html_url = 'https://forge.example/ops/config/pull/8';
  forge.answers.push([201, {}, { html_url }]);
  assert.equal((await propose('2')).pull_request, html_url);
  assert.deepEqual(forge.requests, ['POST /api/v3/repos/ops/config/pulls']);
});

test('a builder proposes a new plugin that its Service lists, which waits for a grant', async (t) => {
  const { repo, station, ops, tool, refusal } = await building(t, undefined, { plugins: ['fresh'] });
  const plugin = 'fresh';
  assert.match(await refusal('checkout', { plugin: 'unlisted' }), /not a plugin that this builder may change/);
  assert.deepEqual((await tool('checkout', { plugin })).files, ['plugins/fresh.yaml']);
  assert.match(
    await refusal('write', { path: 'grants/fresh.yaml', text: '' }),
    /not a file that this builder may change/,
  );
  await tool('write', { path: 'artifacts/fresh.js', text: pluginCode('new', ['fresh.run']) });

  const path = 'plugins/fresh.yaml';
  const { text } = await tool('read', { path });
  await tool('write', { path, text: text.replace('artifacts/fresh.js', 'artifacts/b.js') });
  assert.match(await refusal('build', { plugin, version: '1' }), /a new plugin has its artifact at/);
  await tool('write', { path, text });
  await tool('build', { plugin, version: '1' });
  assert.deepEqual(await tool('probe', { plugin, command: 'fresh.run' }), { output: 'new', error: null });
  const { branch } = await tool('freeze', { plugin, summary: 'Add fresh' });
  assert.deepEqual(await tool('reports', { plugin }), { reports: [] });

  repo.git('merge', '--ff-only', branch);
  const verified = await cli(['verify', '--base', 'HEAD~', '--json'], { cwd: repo.directory });
  assert.deepEqual([verified.code, verified.json.plan.consequences[0].outcome], [0, 'waiting']);
  const { state, problem } = (await station.reconcile()).of(plugin);
  assert.deepEqual(
    [state, problem.code, await station.answer('fresh.run')],
    ['waiting', 'grant_missing', 'command_unknown'],
  );
  ops.commit(repo.grant(plugin, { capabilities: [] }));
  assert.deepEqual([(await station.reconcile()).state, await station.answer('fresh.run')], ['ready', 'new']);
});

test('a builder reads why its plugin was rolled back, and can mend a manifest that it left invalid', async (t) => {
  const { repo, station, bot, tool, merge } = await building(t);
  const plugin = 'a';
  bot.commit(repo.manifest(plugin, '2', { health: failing(plugin) }));
  await station.reconcile();
  await untilHealthChanges(t, station);
  assert.equal((await tool('reports', { plugin })).reports[0].problem.code, 'health_failed');

  const text = repo.manifest(plugin, '3').read('plugins/a.yaml');
  bot.commit(repo.write('plugins/a.yaml', `${text}colour: red\n`));
  assert.equal((await station.reconcile()).of(plugin).problem.code, 'key_unknown');
  assert.equal((await tool('reports', { plugin })).reports[0].problem.code, 'key_unknown');
  await tool('checkout', { plugin });
  await tool('write', { path: 'plugins/a.yaml', text });
  assert.equal((await merge(await tool('freeze', { plugin, summary: 'Mend the manifest' }))).of(plugin).version, '3');
});

test('a builder that mends an invalid manifest must keep the toolchain of what serves', async (t) => {
  const arrange = (root) => install(root.standard(), 'slug');
  const { repo, station, bot, tool, refusal } = await building(t, arrange, { plugins: ['slug'] });
  const [plugin, path] = ['slug', 'plugins/slug.yaml'];
  const text = repo.read(path);
  bot.commit(repo.write(path, `${text}colour: red\n`));
  await station.reconcile();
  await tool('checkout', { plugin });
  await tool('write', { path, text: text.replace(/^ +(toolchain|entry):.*\n/gm, '') });
  assert.match(await refusal('build', { plugin, version: '2' }), /an operator's to change/);
  await tool('write', { path, text });
  assert.equal((await tool('build', { plugin, version: '2' })).built, true);
});

test('a builder can try its fix for a plugin that is disabled', async (t) => {
  const { tool, prepare } = await building(t, (root) => root.grant('a', { disabled: true }));
  await prepare('2');
  assert.deepEqual(await tool('probe', { plugin: 'a', command: 'a.version' }), { output: '2', error: null });
});
