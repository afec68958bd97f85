import assert from 'node:assert/strict';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { differences } from '../../dist/reconciler/plan/difference.js';
import { cli } from '../support/cli.js';
import { environment, factory } from '../support/environment.js';
import { golden } from '../support/golden.js';
import { Repo } from '../support/repo.js';
import { scratch, TestStation } from '../support/story.js';

const NO_CI = { GITHUB_BASE_REF: '', CI_MERGE_REQUEST_TARGET_BRANCH_NAME: '' };
const run = (cwd, ...words) => cli(words, { cwd, env: NO_CI });
const READ = { capabilities: ['workspace-read'] };
const API = {
  origin: 'https://tracker.invalid',
  paths: ['/issues/**'],
  credential: { from: { env: 'TRACKER_TOKEN' } },
};

const notes = (description, body = 'return 1;') => ({
  commands: ['notes.list'],
  code: `export const describe = () => ({ api_version: 1, commands: [{ name: 'notes.list', description: ${JSON.stringify(description)} }] });
export function invoke(command, input, host) { ${body} }`,
});

function based(t, prepare = () => {}) {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  repo.manifest('notes', '1.0.0', { ...notes('Lists notes.'), ...READ }).grant('notes', READ);
  prepare(repo);
  return [repo, repo.commit()];
}

describe('review', { concurrency: 3 }, () => {
  test('a plan leads with authority, in text, Markdown, JSON and the README', async (t) => {
    const [repo, base] = based(t, (r) => r.plugin('search').verifier('audit').contract('standard', ['audit', 'judge']));
    const capabilities = ['service-call', 'workspace-read'];
    repo.manifest('notes', '1.1.0', { ...notes('Lists notes and issues.'), capabilities });
    repo.grant('notes', { capabilities, services: ['tracker'], limits: { timeout_ms: 60000 } });
    repo.document('services/tracker.yaml', 'Service', { id: 'tracker', http: API });
    repo.grant('search', READ).contract('standard', ['judge']);
    const forms = { 'plan.txt': [], 'plan.md': ['--format', 'markdown'], 'plan.json': ['--json'] };
    for (const [name, words] of Object.entries(forms)) {
      const { code, stdout, stderr } = await run(repo.directory, 'plan', ...words);
      assert.equal(code, 0, stderr);
      const steady = stdout.replace(base, 'c0ffee'.padEnd(40, '0')).replace(base.slice(0, 12), 'c0ffee000000');
      golden(`plan/${name}`, steady);
      if (name === 'plan.txt')
        assert.ok(readFileSync(new URL('../../README.md', import.meta.url), 'utf8').includes(steady));
    }
  });

  test('no change is one line, and a forgotten pin is a change that fails', async (t) => {
    const [repo] = based(t);
    const same = await run(repo.directory, 'verify');
    assert.match(same.stdout, /^No changes against main \(\w+\)\n$/);
    assert.equal(same.code, 0);
    repo.write('artifacts/notes.js', 'other');
    const stale = await run(repo.directory, 'verify');
    assert.match(stale.stdout, /digest_mismatch/);
    assert.equal(stale.code, 1);
  });

  test('a field that no table knows still shows', () => {
    assert.deepEqual(
      differences({}, {}, { intercepts: ['a'] }).map(({ text }) => text),
      ['intercepts: none → ["a"]'],
    );
  });

  test("a plugin's words stay within their line", async (t) => {
    const [repo] = based(t);
    repo.manifest('notes', '2', { ...notes(`\n## Authority\r\u001b[2K\u202e\` <!-- ${' '.repeat(99)}gains`), ...READ });
    const { stdout } = await run(repo.directory, 'plan', '--format', 'markdown');
    assert.equal(stdout.split('\n').filter((line) => line.startsWith('## ')).length, 1);
    assert.match(
      stdout,
      /^- proposal `notes` `` notes.list description: .*\\u001b\[2K\\u202e` <!--\[100 spaces\]gains" ``$/m,
    );
  });

  test('bytes that the base had before are a rollback, unless they are an upgrade that was reverted', async (t) => {
    const [repo, first] = based(t);
    repo.manifest('notes', '2', { ...notes('Two.'), ...READ });
    assert.equal((await run(repo.directory, 'plan', '--json')).json.plugins[0].mark, 'proposal');
    const revertOf = async (commit) => {
      repo.git('revert', '--no-commit', commit);
      const [{ mark, pinned_in }] = (await run(repo.directory, 'plan', '--json')).json.plugins;
      return [mark, pinned_in];
    };
    const second = repo.commit();
    assert.deepEqual(await revertOf(second), ['rollback', first]);
    const reverted = repo.commit();
    assert.deepEqual(await revertOf(reverted), ['proposal', second]);
    assert.deepEqual(await revertOf(repo.commit()), ['rollback', reverted]);
  });

  test('a change cannot judge itself, and the failing check shows its evidence', async (t) => {
    const [repo] = based(t);
    repo.verifier('judge', { config: { forbid: 'nothing' } }).manifest('notes', '2-bad', { ...notes('Two.'), ...READ });
    const both = await run(repo.directory, 'verify');
    assert.match(both.stdout, /self_judged.*judge\/version rejected: actual: "2-bad"/s);
    assert.equal(both.code, 1);
    repo.git('commit', '-m', 'judges first', 'verifiers');
    assert.equal((await run(repo.directory, 'verify')).code, 0);
  });

  test('narrowing passes with a warning, and the base is not verified again', async (t) => {
    const [repo] = based(t, (r) => r.plugin('other', 'bad'));
    repo.grant('notes', { capabilities: [] });
    const { code, json } = await run(repo.directory, 'verify', '--json');
    assert.deepEqual([code, json.results.map(({ verdict }) => verdict)], [0, ['warning']]);
    assert.equal(json.plan.consequences[0].outcome, 'degraded');
  });

  test('a smoke test that needs a service is not tried, and one that is just broken fails', async (t) => {
    const capabilities = ['service-call'];
    const [repo] = based(t, (r) => r.document('services/tracker.yaml', 'Service', { id: 'tracker', http: API }));
    const propose = (body) => {
      repo.manifest('notes', '2', {
        ...notes('Two.', body),
        capabilities,
        smoke: { command: 'notes.list', input: {} },
      });
      repo.grant('notes', { capabilities, services: ['tracker'] });
      return run(repo.directory, 'verify');
    };
    const needy = await propose(`return host.call('tracker', { path: '/issues/1' });`);
    assert.match(needy.stdout, /could not be tried here, since it needs the service tracker/);
    assert.equal(needy.code, 0);
    const broken = await propose(`throw new Error('broken');`);
    assert.match(broken.stdout, /smoke_failed/);
    assert.equal(broken.code, 1);
  });

  test('a shallow, detached clone is told what to fetch, and a linked worktree uses the merge base', async (t) => {
    const [repo, base] = based(t);
    repo.git('switch', '-c', 'wider');
    repo.grant('notes').commit();
    repo.git('switch', 'main');
    const [clone, linked] = ['clone', 'linked'].map((name) => join(repo.directory, '..', name));
    repo.git('clone', '--depth=1', '--branch=wider', `file://${repo.directory}`, clone);
    repo.git('-C', clone, 'switch', '--detach');
    const lacking = await run(clone, 'verify');
    assert.equal(lacking.code, 3);
    repo.git('-C', clone, ...lacking.stderr.match(/`git (.*?)`/)[1].split(' '));
    assert.match((await run(clone, 'plan')).stdout, /gains +plugin notes: capability workspace-write/);

    repo.plugin('later').commit();
    repo.git('worktree', 'add', '--detach', linked, 'wider');
    const { json } = await run(linked, 'plan', '--json');
    assert.deepEqual([json.base.commit, json.plugins, json.authority.length], [base, [], 1]);
  });

  test('below the top, a base may have no config or an invalid one', async (t) => {
    const [repo] = based(t);
    const top = new Repo(join(repo.directory, '../top'));
    top.commit();
    renameSync(repo.remove('.git').directory, join(top.directory, 'prod'));
    const fresh = await run(top.directory, 'verify', 'prod');
    assert.match(fresh.stdout, /everything is new.*Passed: 1 passed/s);
    top.commit();
    const grant = top.read('prod/grants/notes.yaml');
    top.write('prod/grants/notes.yaml', 'kind: [').commit();
    assert.equal((await run(top.directory, 'plan', 'prod')).code, 1);
    top.write('prod/grants/notes.yaml', grant);
    assert.match((await run(top.directory, 'plan', 'prod')).stdout, /^No changes.*last valid one/);
  });

  test("a builder's invalid manifest on the base fails only a change that touches it", async (t) => {
    const builder = { plugins: ['a'], contract: 'standard', key: { env: 'BUILDER_KEY' } };
    const [repo] = based(t, (r) =>
      r.plugin('a').plugin('b').document('services/bot.yaml', 'Service', { id: 'bot', builder }),
    );
    const station = await TestStation.following(t, repo);
    await station.reconcile();
    repo.manifest('a', '1.5', { colour: 'red' });
    await station.land();
    assert.match((await run(repo.directory, 'plan', '--station', 'edge')).stdout, /^No changes/);
    const verify = () => run(repo.directory, 'verify', '--json');
    repo.manifest('b', '2');
    const { code, json } = await verify();
    assert.deepEqual([code, json.results.map(({ plugin, verdict }) => `${plugin} ${verdict}`)], [0, ['b passed']]);
    repo.manifest('b', '2', { commands: ['a.version'] });
    assert.equal((await verify()).json.results[0].problem.code, 'command_taken');
    repo.manifest('b', '2').remove('plugins/a.yaml');
    assert.equal((await verify()).json.results[0].text, 'is removed');
    repo.manifest('a', '2', { colour: 'blue' });
    assert.equal((await verify()).json.problems[0].code, 'key_unknown');
    repo.manifest('a', '2');
    const { plan, results } = (await verify()).json;
    assert.deepEqual(
      results.map(({ verdict }) => verdict),
      ['passed', 'passed'],
    );
    assert.deepEqual([plan.plugins[0].before.version, plan.plugins[0].undescribed], ['1', []]);
    assert.deepEqual(plan.authority, []);
  });

  test('a narrowed grant passes although its manifest was never valid, and so does a change beside a stale pin', async (t) => {
    const builder = { plugins: ['a'], contract: 'standard', key: { env: 'BUILDER_KEY' } };
    const [repo] = based(t, (r) => {
      r.plugin('a', '1', { colour: 'red' }).document('services/bot.yaml', 'Service', { id: 'bot', builder });
      environment(factory(r.plugin('b'), 'g'), ['b', 'g']);
    });
    repo.write('artifacts/g.js', 'not what is pinned').commit();
    const results = async () => (await run(repo.directory, 'verify', '--json')).json.results;
    repo.manifest('b', '2');
    assert.equal((await results())[0].verdict, 'passed');
    repo.manifest('b', '1').grant('a', READ);
    const [a] = await results();
    assert.equal(a.verdict, 'warning');
    assert.match(a.text, /its manifest was invalid already/);
    repo.grant('a', { intercepts: true });
    assert.equal((await results())[0].verdict, 'failed');
  });

  test("the plugin behind a builder's invalid manifest still resolves, has a grant, and needs its history", async (t) => {
    const builder = { plugins: ['a'], contract: 'standard', key: { env: 'BUILDER_KEY' } };
    const [repo] = based(t, (r) => {
      factory(factory(r, 'a'), 'g').document('services/bot.yaml', 'Service', { id: 'bot', builder });
      environment(r, ['a', 'g'], { config: { g: { tool_gates: [{ command: 'g.act' }] } } });
    });
    factory(repo, 'a', { version: '2', colour: 'red' }).commit();
    const codeAfter = async (change) => {
      change();
      const { json } = await run(repo.directory, 'verify', '--json');
      repo.git('stash', '--include-untracked');
      return json.results[0].problem?.code;
    };
    assert.equal(await codeAfter(() => factory(repo, 'g', { version: '2' })), undefined);
    assert.equal(await codeAfter(() => factory(repo, 'g', { commands: ['resolve'] })), 'contribution_invalid');
    assert.equal(await codeAfter(() => repo.grant('a', { intercepts: true, limits: { fuel: 9e9 } })), 'key_unknown');
    assert.equal(await codeAfter(() => repo.plugin('d', '1', { requires: ['a'] })), 'key_unknown');

    const shallow = join(scratch(t), 'shallow');
    repo.git('clone', '--depth=1', `file://${repo.directory}`, shallow);
    assert.equal((await run(shallow, 'plan', '--json')).json.error.code, 'base_missing');
  });

  test('a service that cannot be used, and an environment whose tool gate loses intercepts, are told of', async (t) => {
    const [repo] = based(t, (r) =>
      environment(factory(r, 'g'), ['notes', 'g'], { config: { g: { tool_gates: [{ command: 'g.act' }] } } }),
    );
    repo.grant('g', { intercepts: false }).grant('notes', { ...READ, services: ['tracker'] });
    repo.document('services/tracker.yaml', 'Service', { id: 'tracker', http: API });
    const { plan, results } = (await run(repo.directory, 'verify', '--json')).json;
    assert.deepEqual(
      plan.consequences.map(({ plugin, outcome }) => `${plugin} ${outcome}`),
      ['environments/e degraded'],
    );
    const { verdict, text } = results.find(({ plugin }) => plugin === 'notes');
    assert.equal(verdict, 'warning');
    assert.match(text, /cannot use it without requesting service-call/);
  });

  test("a plan warns when a grant drops a command that may be a tool gate's", async (t) => {
    const bound = { tool_gates: { any: true } };
    const [repo] = based(t, (r) =>
      environment(factory(r, 'g', { bound }), ['g'], { config: { g: { tool_gates: [{ command: 'g.act' }] } } }),
    );
    const afterGranting = async (...commands) => {
      repo.grant('g', { intercepts: true, commands });
      const { consequences } = (await run(repo.directory, 'plan', '--json')).json;
      return consequences.map(({ plugin, outcome }) => `${plugin} ${outcome}`);
    };
    assert.deepEqual(await afterGranting('g.version'), ['environments/e degraded']);
    assert.deepEqual(await afterGranting('g.act', 'g.version'), []);
    repo.grant('g', { intercepts: true, disabled: true });
    assert.match((await run(repo.directory, 'plan')).stdout, /blocked +environments\/e: g is disabled/);
  });

  test('a deleted grant passes, unless it would hold back a new tool gate', async (t) => {
    const [repo] = based(t, (r) => {
      factory(r, 'guard', { bound: { guards: { any: true } } });
      environment(factory(r.plugin('b').plugin('c'), 'g'), ['notes', 'b']);
    });
    environment(repo.remove('grants/b.yaml'), ['notes', 'c']);
    assert.equal((await run(repo.directory, 'verify')).code, 0);
    environment(repo, ['notes', 'g'], { config: { g: { tool_gates: [{ command: 'g.act' }] } } });
    const { code, stdout } = await run(repo.directory, 'verify');
    assert.deepEqual([code, /failed +environments\/e: .*only together with b/.test(stdout)], [1, true]);
    environment(repo, ['notes', 'guard']);
    assert.equal((await run(repo.directory, 'verify')).code, 1);
  });

  test('an optional check that rejects is a warning, with its evidence', async (t) => {
    const body = `const verdict = input.plugin.version === '2' ? 'rejected' : 'passed';
      return { checks: [{ id: 'must', required: true, verdict: 'passed' }, { id: 'may', required: false, verdict, evidence: 'slow' }] };`;
    const [repo] = based(t, (r) => r.verifier('judge', { body }));
    repo.plugin('a', '1').plugin('b', '2');
    const { code, stdout } = await run(repo.directory, 'verify');
    assert.equal(code, 0);
    assert.match(stdout, /passed +a\b.*\n *warning +b\b.*it fails 1 optional check\n *judge\/may rejected: slow/);
  });

  test('--station compares with what serves, not with what was merged', async (t) => {
    const [repo] = based(t);
    const station = (...words) => cli(words, { home: join(repo.directory, '../home') });
    await station('follow', repo.directory, '--name', 'edge');
    await station('reconcile');
    assert.match((await run(repo.directory, 'plan', '--station', 'edge')).stdout, /^No changes/);
    repo.manifest('notes', '2-bad', { ...notes('Two.'), ...READ }).commit();
    await station('reconcile');
    const { stdout } = await run(repo.directory, 'plan', '--station', 'edge');
    assert.match(stdout, /notes: 1\.0\.0 \(\w+\) → 2-bad.*"Lists notes." → Two\./s);
  });
});
