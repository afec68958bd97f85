import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { add } from '../../dist/host/repo/authoring/add.js';
import { validate } from '../../dist/host/repo/authoring/validate.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { CODE, DIGEST, EXAMPLE, folder, grant, loadDir, manifest, read, repo } from './repo.js';

const module = (...names) =>
  `export const describe = () => (${JSON.stringify({ api_version: 1, commands: names.map((name) => ({ name })) })});
   export const invoke = () => null;`;
const built = (name, text) => join(folder({ [name]: text }), name);
const listing = (dir) => readdirSync(dir, { recursive: true }).sort();

test('a component gets a manifest, and a grant for just what it requests', async () => {
  const dir = repo({ 'sources/report/main.ts': '' });
  const options = { dir, capability: ['workspace-read'], source: join(dir, 'sources/report') };
  const { plugin } = await add(join(EXAMPLE, 'artifacts/workspace-report.wasm'), options);
  assert.equal(plugin.runtime, 'wasm-component');
  assert.equal(plugin.source.path, 'sources/report');
  const { config, problems } = await validate(dir);
  assert.deepEqual(problems, []);
  const { capabilities, commands } = config.grants.get('workspace-report');
  assert.deepEqual([capabilities, commands], [['workspace-read'], plugin.commands]);
  assert.ok(commands.includes('diagnostic.spin'));
});

test('a new version keeps the comments, and never touches the grant', async () => {
  const commands = (...lines) =>
    `# ours\n${manifest({ commands: undefined, artifact: 'artifacts/n.js' })}commands:\n${lines.join('\n')}\nclaims: [a] # kept\n`;
  const narrow = grant({ commands: '[notes.list]' });
  const dir = repo({
    'artifacts/n.js': CODE,
    'plugins/notes.yaml': commands('  - notes.list # reads', '  - notes.add'),
    'grants/notes.yaml': narrow,
  });
  const next = module('notes.list', 'notes.clear');
  const added = await add(built('notes.mjs', next), { dir, capability: ['workspace-write'] });
  const expected = commands('  - notes.list # reads', '  - notes.clear', 'capabilities: [workspace-write]');
  assert.equal(read(dir, 'plugins/notes.yaml'), expected.replace('1.0.0', '1.0.1').replace(DIGEST, sha256(next)));
  assert.equal(read(dir, 'artifacts/n.js'), next);
  assert.equal(read(dir, 'grants/notes.yaml'), narrow);
  assert.deepEqual(added.grant.lacks, ['workspace-write', 'notes.clear']);
  assert.deepEqual((await add(built('notes.js', next), { dir })).written, []);
});

test('an upgrade asks only for its new commands, not for one that the grant has left out before', async () => {
  const dir = repo({
    'plugins/notes.yaml': manifest({ commands: '[notes.list, notes.add]' }),
    'grants/notes.yaml': grant({ commands: '[notes.list]' }),
  });
  const added = await add(built('notes.js', module('notes.list', 'notes.add', 'notes.clear')), { dir });
  assert.deepEqual(added.grant.lacks, ['notes.clear']);
});

test('a JSON manifest stays JSON, and an artifact that a verifier pins too stays as it is', async () => {
  const before = (await loadDir(repo())).config.plugins.get('notes');
  const dir = repo({ 'plugins/notes.yaml': null, 'plugins/notes.json': JSON.stringify(before, null, 2), 'src/a': '' });
  const { plugin } = await add(built('notes.js', module('notes.other')), {
    dir,
    version: '1.10',
    source: join(dir, 'src'),
  });
  assert.deepEqual(JSON.parse(read(dir, 'plugins/notes.json')), plugin);
  assert.equal(plugin.version, '1.10');
  assert.deepEqual((await validate(dir)).problems, []);
});

const REFUSALS = {
  'a file of no known runtime': ['artifact_invalid', { name: 'tool.py' }],
  'a module that does not parse': ['artifact_invalid', { text: 'export {' }],
  'an id that is a path': ['value_invalid', { options: { id: '../tool' } }],
  'an unknown capability': ['value_invalid', { options: { capability: ['root'] } }],
  "another plugin's command": ['command_taken', { text: module('notes.add') }],
  'a source outside the repository': ['path_outside', { options: { source: folder({ a: '' }) } }],
  "another's artifact": ['file_exists', { options: { id: 'code' } }],
  "another's grant file": ['file_exists', { files: { 'grants/tool.yaml': grant({ plugin: 'other' }) } }],
  'a linked artifacts folder': ['not_regular', { files: { 'artifacts/code.js': null, artifacts: { link: 'grants' } } }],
};
for (const [title, [code, { name = 'tool.js', text = module('tool.run'), options, files }]] of Object.entries(REFUSALS))
  test(`add writes nothing for ${title}`, async () => {
    const dir = repo(files);
    const before = listing(dir);
    await assert.rejects(add(built(name, text), { dir, ...options }), { code });
    assert.deepEqual(listing(dir), before);
    assert.equal(read(dir, 'plugins/notes.yaml'), manifest());
  });

test('add leaves a config that does not load alone', async () => {
  const path = built('tool.js', module('tool.run'));
  const dir = repo({ 'grants/notes.yaml': '[' });
  assert.equal((await add(path, { dir })).problems[0].code, 'syntax_invalid');
  assert.equal(existsSync(join(dir, 'plugins/tool.yaml')), false);
  assert.deepEqual((await add(path, { dir: repo() })).written, [
    'artifacts/tool.js',
    'plugins/tool.yaml',
    'grants/tool.yaml',
  ]);
});

test('a toolchain and an entry are declared once, and kept', async () => {
  const service = 'kind: Service\napi_version: 1\nid: make\ntoolchain: { command: [make] }\n';
  const dir = repo({ 'sources/tool/main.js': '', 'services/make.yaml': service });
  const source = join(dir, 'sources/tool');
  const path = built('tool.js', module('tool.a'));
  const refusal = (options) => add(path, { dir, ...options }).catch((error) => error.problem.code);
  assert.equal(await refusal({ source, toolchain: 'make' }), 'usage');
  assert.equal(await refusal({ toolchain: 'make', entry: 'out.js' }), 'usage');
  assert.equal(await refusal({ source, toolchain: 'mkae', entry: 'out.js' }), 'reference_dangling');

  await add(path, { dir, source });
  await add(path, { dir, toolchain: 'make', entry: 'out.js' });
  const { plugin } = await add(built('tool.js', module('tool.b')), { dir, source });
  assert.deepEqual([plugin.version, plugin.source.toolchain, plugin.source.entry], ['1.0.1', 'make', 'out.js']);
  assert.deepEqual((await validate(dir)).problems, []);
});
