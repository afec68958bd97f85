// `station record`: a live call becomes a regression case.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { openRepo } from '../../dist/host/repo/authoring/add.js';
import { addCase } from '../../dist/host/repo/authoring/suite.js';
import { RUN, serving, testServer } from '../servers/runtime-server.js';
import { SECRET, secretFile, serve } from '../services/http-server.js';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch, story } from '../support/story.js';

const capabilities = ['service-call', 'workspace-read', 'workspace-write'];
const judged = (repo) =>
  repo.standard().contract(
    'standard',
    ['regression', 'replay'].map((id) => ({ id, version: '1.0.0' })),
  );
const recordOf = (station, { id }) => station.ask('record_case', { id });
const refusalOf = (station, call) => recordOf(station, call).then(assert.fail, ({ problem }) => problem);

test('a recorded call holds its files and answers but no secret, and verify judges changed bytes by it', async (t) => {
  const { origin, seen } = await serve(t, ({ headers }, response) => response.end(`for ${headers.authorization}`));
  const http = { origin, methods: ['GET'], paths: ['/a'], credential: { from: { file: secretFile(t) } } };
  const { repo, station } = await story(t, (repo) =>
    judged(repo)
      .document('services/api.yaml', 'Service', { id: 'api', http })
      .manifest('a', '1', { capabilities })
      .grant('a', { capabilities, services: ['api'] }),
  );
  await station.call('a.do', [
    ['write', 'in.txt', `the key is ${SECRET}\n`],
    ['write', 'unread.txt', 'private'],
  ]);
  const { id } = await station.call('a.do', [
    ['read', 'in.txt'],
    ['call', 'api', { method: 'GET', path: '/a' }],
    ['write', 'out/copy.txt', SECRET],
  ]);
  await station.stop();
  const run = (...words) => cli(words, { home: station.home.directory, cwd: repo.directory });

  const recorded = await run('record', id.slice(0, 8), '--name', 'copies');
  assert.match(recorded.stdout, /^Added the case "copies" to regressions\/a\.yaml\./);
  assert.doesNotMatch(repo.read('regressions/a.yaml'), /tok_9fK|unread/);
  const [{ files, services, expect }] = parse(repo.read('regressions/a.yaml')).cases;
  assert.deepEqual(files, { 'in.txt': 'the key is [secret]\n' });
  assert.match(services.api[0].body, /^for .*\[secret\]$/);
  assert.deepEqual([expect.output[0], expect.files], [files['in.txt'], { 'out/copy.txt': '[secret]' }]);

  const base = repo.commit('Add the case');
  repo.manifest('a', '2', { capabilities });
  const alike = await run('verify', '--base', base);
  assert.equal(alike.code, 0, alike.stdout);
  repo.manifest('a', '3', { capabilities, prelude: "input[2][2] = 'other';" });
  const changed = await run('verify', '--base', base);
  assert.equal(changed.code, 1);
  assert.match(changed.stdout, /copies/);
  assert.equal(seen.length, 1);
});

test("a server's case holds its state, the files that it met and the answers to its requests", async (t) => {
  const { origin, seen } = await serve(t, (_request, response) => response.end('sunny'));
  const file = secretFile(t);
  const http = { origin, methods: ['GET'], paths: ['/weather'] };
  const server = (repo, version, SETUP = '') =>
    testServer(repo, version, { capabilities, run: { ...RUN, env: { ...RUN.env, SETUP } } });
  const { repo, station, run } = await serving(t, (repo) =>
    server(judged(repo), '1')
      .document('services/api.yaml', 'Service', { id: 'api', http })
      .grant('s', { capabilities, services: ['api'], secrets: { TOKEN: { file } } }),
  );
  await run(`fs.writeFileSync(process.env.STATE + '/count', '7 ' + process.env.TOKEN);
    for (const name of ['in.txt', 'unread.txt']) fs.writeFileSync(process.argv[2] + '/' + name, name)`);
  const code = `const read = (path) => fs.readFileSync(path, 'utf8');
    fs.writeFileSync(process.argv[2] + '/out.txt', await (await fetch('${origin}/weather')).text());
    return [read(process.env.STATE + '/count')[0], read(process.argv[2] + '/in.txt'), process.argv[2], kept.mark]`;
  const call = await station.call('s.run', { code });
  const { case: made, notes } = await recordOf(station, call);
  assert.deepEqual(
    [made.files, made.state, made.services.api.map(({ body }) => body), made.expect.files, notes],
    [{ 'in.txt': 'in.txt' }, { count: '7 [secret]' }, ['sunny'], { 'out.txt': 'sunny' }, []],
  );
  assert.deepEqual(JSON.parse(made.expect.output.content[0].text), ['7', 'in.txt', '${workspace}', null]);

  const moving = `process.chdir(process.argv[2]);
    const draft = 'draft-' + Math.random();
    fs.writeFileSync(draft, 'new');
    fs.renameSync(draft, 'saved.txt');
    fs.renameSync('in.txt', 'moved.txt');
    fs.unlinkSync('unread.txt')`;
  const moved = await recordOf(station, await station.call('s.run', { code: moving }));
  assert.deepEqual(moved.case.expect.files, {
    'saved.txt': 'new',
    'in.txt': null,
    'moved.txt': 'in.txt',
    'unread.txt': null,
  });

  await run(
    "fs.mkdirSync(process.argv[2] + '/d/e', { recursive: true }); fs.writeFileSync(process.argv[2] + '/d/e/x', 'x')",
  );
  const renaming = await station.call('s.run', {
    code: "fs.renameSync(process.argv[2] + '/d', process.argv[2] + '/d2')",
  });
  assert.deepEqual((await recordOf(station, renaming)).case.expect.files, { 'd/e/x': null, 'd2/e/x': 'x' });

  const random = await recordOf(station, await station.call('s.run', { code: 'return Math.random()' }));
  assert.deepEqual(random.case.expect, {});
  assert.match(random.notes[0], /output was not the same each time/);
  await run("fs.writeFileSync(process.argv[2] + '/image', Buffer.from([255]))");
  const binary = await station.call('s.run', { code: "return fs.readFileSync(process.argv[2] + '/image').length" });
  assert.match((await refusalOf(station, binary)).message, /used image, which is not text/);

  addCase(await openRepo(repo.directory), 's', made);
  server(repo.contract('standard', [{ id: 'regression', version: '1.0.0' }]), '2');
  assert.deepEqual((await station.land()).brief, ['s ready 2']);
  server(repo, '3', 'kept.mark = 1');
  assert.deepEqual((await station.land()).brief, ['s rejected 2']);
  assert.equal(seen.length, 1);
});

test('a call that cannot be a case is refused with the reason, and a failed one expects its error', async (t) => {
  const { repo, station } = await story(t, (repo) =>
    judged(repo)
      .contract('plain', ['judge'])
      .plugin('a')
      .plugin('gone')
      .manifest('private', '1')
      .grant('private', { keep_data: false })
      .manifest('unsampled', '1')
      .grant('unsampled', { contract: 'plain' }),
  );
  const failed = await station.call('a.do', [['read', 'absent.txt']]);
  assert.deepEqual((await recordOf(station, failed)).case.expect, { error: failed.error.code });

  assert.equal((await refusalOf(station, { id: '0123456789' })).code, 'invocation_unknown');
  const unsampled = await refusalOf(station, await station.call('unsampled.version'));
  assert.deepEqual(
    [unsampled.code, unsampled.message],
    ['call_unrecordable', 'the station keeps no samples of unsampled'],
  );
  assert.match((await refusalOf(station, await station.call('private.version'))).message, /is not kept/);
  const call = await station.call('gone.version');
  assert.deepEqual((await recordOf(station, call)).case.expect, { output: '1' });
  repo.remove('plugins/gone.yaml', 'grants/gone.yaml');
  await station.land();
  assert.match((await refusalOf(station, call)).message, /no longer serves/);
});

const ADDED = {
  name: 'new: one',
  command: 'a.do',
  input: [['read', 'a.txt']],
  files: { 'a.txt': 'one\n\n  two \r\n', 'b.txt': 'kept\n\n', 'c.txt': ' indented\nline' },
  expect: { output: 'ends in blank lines\n\n\n' },
};
const HEAD = '# Why these.\nkind: RegressionSuite\napi_version: 1\nplugin: a\n';
const OLD = '{ "name": "old", "command": "a.version", "expect": { "output": "1" } }';
const SUITES = {
  'an indented list': `${HEAD}cases:\n  # The first.\n  - ${OLD} # Its end.\n# The last line.\n`,
  'a list at the margin, with no last line end': `${HEAD}cases:\n- name: old\n  command: a.version\n  expect: {}`,
  'a list before another key': `cases:\n  - ${OLD}\n\n${HEAD}`,
  'a flow list': `${HEAD}cases: [${OLD}] # Its end.\n`,
  'a last text that keeps its blank lines': `${HEAD}cases:\n  - name: old\n    command: a.version\n    expect:\n      output: |+\n        1\n\n`,
  JSON: `{\n  "kind": "RegressionSuite",\n  "api_version": 1,\n  "plugin": "a",\n  "cases": [${OLD}]\n}\n`,
};

for (const [shape, text] of Object.entries(SUITES))
  test(`a case is added to ${shape}, whose comments and line ends stay`, async (t) => {
    const repo = new Repo(scratch(t)).minimal().plugin('a');
    const file = `regressions/mine.${shape === 'JSON' ? 'json' : 'yaml'}`;
    for (const end of ['\n', '\r\n']) {
      const before = text.replaceAll('\n', end);
      repo.write(file, before);
      for (const name of [ADDED.name, 'next'])
        assert.equal(addCase(await openRepo(repo.directory), 'a', { ...ADDED, name }), file);
      const after = repo.read(file);
      assert.deepEqual(parse(after).cases, [...parse(before).cases, ADDED, { ...ADDED, name: 'next' }]);
      assert.deepEqual(after.match(/#.*/g), before.match(/#.*/g));
      assert.deepEqual([...new Set(after.match(/\r?\n/g))], [end]);
    }
  });

test('a name that is taken, a plugin that is not there and a case that is too large change nothing', async (t) => {
  const repo = new Repo(scratch(t)).minimal().plugin('a');
  addCase(await openRepo(repo.directory), 'a', ADDED);
  const [opened, before] = [await openRepo(repo.directory), repo.read('regressions/a.yaml')];
  assert.throws(() => addCase(opened, 'a', ADDED), /already has a case "new: one"/);
  assert.throws(() => addCase(opened, 'b', ADDED), /has no plugin b/);
  assert.throws(() => addCase(opened, 'a', { ...ADDED, name: 'big', input: 'x'.repeat(2 ** 21) }), /would be over/);
  assert.equal(repo.read('regressions/a.yaml'), before);
});

test('a call can be recorded after its plugin has been disabled', async (t) => {
  const { repo, station } = await story(t, (root) => judged(root).plugin('a'));
  const call = await station.call('a.version');
  const before = await recordOf(station, call);
  repo.grant('a', { disabled: true });
  await station.land();
  assert.deepEqual(await recordOf(station, call), before);
});
