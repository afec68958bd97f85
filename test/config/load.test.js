import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { directoryTree } from '../../dist/adapters/git/directory.js';
import { Loader } from '../../dist/reconciler/load/load.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import {
  contract,
  DIGEST,
  folder,
  git,
  grant,
  load,
  loadDir,
  manifest,
  places,
  repo,
  suite,
  VALID,
  verifier,
  write,
} from './repo.js';

const NOTES = {
  kind: 'Plugin',
  api_version: 1,
  id: 'notes',
  version: '1.0.0',
  runtime: 'javascript',
  artifact: 'artifacts/code.js',
  sha256: DIGEST,
  commands: ['notes.add', 'notes.list'],
  capabilities: [],
  target_kind: 'tool',
  requires: [],
  claims: [],
};
const plugin = (text) => ({ 'plugins/notes.yaml': text });
const granted = (text) => ({ 'grants/notes.yaml': text });
const withInput = (input) => plugin(manifest({ smoke: `{ command: notes.add, input: ${input} }` }));

const SPELLINGS = {
  'as written': plugin(manifest()),
  'a byte-order mark and CRLF': plugin(`\uFEFF${manifest().replaceAll('\n', '\r\n')}`),
  'CR alone, after a comment': plugin(`# notes\n${manifest()}`.replaceAll('\n', '\r')),
  'JSON with tabs and $schema': {
    ...plugin(null),
    'plugins/a/b.JSON': JSON.stringify({ $schema: 'x', ...NOTES }, null, '\t'),
  },
  'a JSON list': { ...plugin(null), 'plugins/all.json': JSON.stringify([NOTES]) },
  'empty documents and files': {
    ...plugin(`---\n---\n${manifest()}---\n# end\n`),
    'plugins/e.yml': '',
    'plugins/c.yaml': '# c',
  },
  'a set in another order': plugin(manifest({ commands: '[notes.list, notes.add, notes.list]' })),
  'a prefixed upper-case digest': plugin(manifest({ sha256: `SHA256:${DIGEST.toUpperCase()}` })),
  'a roundabout path': plugin(manifest({ artifact: './plugins/..//artifacts/code.js' })),
  'an empty list key': plugin(manifest({ capabilities: '' })),
  'a merge key': plugin(manifest({ '<<': '{ id: other, runtime: javascript }', runtime: undefined })),
  'station.YML': { 'station.yaml': null, 'station.YML': VALID['station.yaml'] },
};
for (const [name, changes] of Object.entries(SPELLINGS))
  test(`only meaning counts: ${name}`, async () => {
    const { config, problems } = await load(changes);
    assert.deepEqual(problems, []);
    assert.deepEqual([...config.plugins.values()], [NOTES]);
  });

test('any JSON input survives any style of printing', async () => {
  const dir = repo();
  const styles = fc.record({
    collectionStyle: fc.constantFrom('block', 'flow'),
    indent: fc.integer({ min: 2, max: 6 }),
  });
  const exact = (_key, value) => (typeof value === 'number' && Math.abs(value) > 2 ** 52 ? 0 : value);
  const property = fc.asyncProperty(fc.jsonValue({ maxDepth: 3 }), styles, async (value, style) => {
    const smoke = { command: 'notes.add', input: JSON.parse(JSON.stringify(value, exact)) };
    const { config } = await loadDir(write(dir, plugin(stringify({ ...NOTES, smoke }, style))));
    assert.deepEqual(config.plugins.get('notes').smoke, smoke);
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test('text fields keep what was typed, and inputs keep their types', async () => {
  const digest = `0${'1'.repeat(58)}e9999`;
  const { config } = await load({
    'plugins/007.yaml': manifest({ id: '007', version: '1.10', sha256: digest }),
    'regressions/a.yaml': suite({ cases: '[{ name: 1.0, command: a, files: &f { n: 1.50 }, input: *f, expect: {} }]' }),
  });
  assert.deepEqual(config.plugins.get('007'), { ...NOTES, id: '007', version: '1.10', sha256: digest });
  assert.deepEqual(config.suites.get('notes').cases, [
    { name: '1.0', command: 'a', files: { n: '1.50' }, input: { n: 1.5 }, expect: {} },
  ]);
});

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const padded = (bytes) => manifest().padEnd(bytes, '#');
const bomb = (levels) =>
  `[&a0 [x], ${Array.from({ length: levels }, (_, n) => `&a${n + 1} [${`*a${n},`.repeat(9)}]`).join(', ')}]`;
const twice = '[{ id: judge, version: 1.0.0 }, { id: judge, version: 1.0.0 }]';

// Each row: the fault, the one problem that it gives, and its nearest valid neighbour where that is not plain.
const FAULTS = {
  'no station.yaml': [{ 'station.yaml': null }, 'station_missing station.yaml'],
  'an empty station.yaml': [{ 'station.yaml': '' }, 'station_missing station.yaml'],
  'two Stations': [{ 'station.yml': VALID['station.yaml'] }, 'id_repeated station.yml:1:7'],
  'bad indentation': [
    { 'contracts/standard.yaml': contract().replace('\nid', '\n  id') },
    /^syntax_invalid contracts.standard.yaml:2/,
  ],
  'UTF-16': [plugin(Buffer.from(`\uFEFF${manifest()}`, 'utf16le')), 'encoding_invalid plugins/notes.yaml:1:1'],
  'a custom tag': [withInput('!!binary aGk='), /^syntax_invalid plugins.notes.yaml:9/],
  'a repeated key': [granted(`${grant()}plugin: other\n`), 'key_repeated grants/notes.yaml:4:1'],
  'a misspelt required key': [
    plugin(manifest().replace('version: 1.0', 'verison: 1.0')),
    'key_unknown plugins/notes.yaml:4:1',
  ],
  'a __proto__ key': [granted(`${grant()}__proto__: { disabled: true }`), 'key_unknown grants/notes.yaml:4:1'],
  'a later api_version': [granted(grant({ api_version: 2, novelty: 1 })), 'value_invalid grants/notes.yaml:2:14'],
  'a repeated id': [{ 'plugins/z.yaml': manifest() }, 'id_repeated plugins/z.yaml:3:5'],
  'a repeated verifier': [
    { 'contracts/standard.yaml': contract({ required_verifiers: twice }) },
    'id_repeated contracts/standard.yaml:6:59',
  ],
  'a grant among plugins': [plugin(`${manifest()}---\n${grant()}`), 'kind_misplaced plugins/notes.yaml:10:7'],
  'emptied commands': [
    granted(grant({ commands: '' })),
    'value_invalid grants/notes.yaml:4:1',
    granted(grant({ commands: '[]' })),
  ],
  'disabled: yes': [granted(`%YAML 1.1\n---\n${grant({ disabled: 'yes' })}`), 'value_invalid grants/notes.yaml:6:11'],
  'not a number': [withInput('.nan'), 'value_invalid plugins/notes.yaml:9:37', withInput('".nan"')],
  'an inexact integer': [
    withInput('9007199254740993'),
    'value_invalid plugins/notes.yaml:9:37',
    withInput('9007199254740991'),
  ],
  'leading zeros': [withInput('010'), 'value_invalid plugins/notes.yaml:9:37', withInput('0.10')],
  'no default contract': [{ 'contracts/standard.yaml': null }, 'reference_dangling station.yaml:3:19'],
  'no such contract': [granted(grant({ contract: 'other' })), 'reference_dangling grants/notes.yaml:4:11'],
  'no such verifier': [{ 'verifiers/judge.yaml': null }, 'reference_dangling contracts/standard.yaml:6:28'],
  'another verifier version': [
    { 'verifiers/judge.yaml': verifier({ version: 2 }) },
    'reference_dangling contracts/standard.yaml:6:44',
  ],
  'no required plugin': [plugin(manifest({ requires: '[other]' })), 'reference_dangling plugins/notes.yaml:9:12'],
  'an undeclared smoke command': [
    plugin(manifest({ smoke: '{ command: x }' })),
    'reference_dangling plugins/notes.yaml:9:19',
  ],
  'a suite for nothing': [
    { 'regressions/a.yaml': suite({ plugin: 'next' }) },
    'reference_dangling regressions/a.yaml:3:9',
    { 'regressions/a.yaml': suite({ plugin: 'next' }), 'grants/next.yaml': grant({ plugin: 'next' }) },
  ],
  'an alias bomb': [withInput(bomb(12)), /^document_too_large plugins.notes.yaml:9/, withInput(bomb(3))],
  'an alias of itself': [withInput('&a [*a]'), 'syntax_invalid plugins/notes.yaml:9:41'],
  'deep nesting': [withInput(nested(63)), /^document_too_large plugins.notes.yaml:9/, withInput(nested(62))],
  'nesting through an alias': [
    withInput(`[&a ${nested(61)}, [*a]]`),
    /^document_too_large/,
    withInput(`[&a ${nested(61)}, *a]`),
  ],
  'nesting past the stack': [withInput(nested(20_000)), /^document_too_large plugins.notes.yaml/],
  'block lists nested past the stack': [plugin('- '.repeat(500_000)), /^document_too_large plugins.notes.yaml:1/],
  'an oversized file': [
    plugin(padded(LIMITS.document_bytes + 1)),
    /^document_too_large/,
    plugin(padded(LIMITS.document_bytes)),
  ],
  'a linked document': [{ 'verifiers/judge.yaml': { link: '../elsewhere.yaml' } }, 'not_regular verifiers/judge.yaml'],
  'a linked folder': [{ ...granted(null), grants: { link: 'plugins' } }, 'not_regular grants'],
  'a submodule': [{ 'grants/team/.git': 'gitdir: elsewhere' }, 'not_regular grants/team'],
  'a source that holds its manifest': [
    plugin(manifest({ source: `{ path: ., sha256: ${DIGEST} }` })),
    'value_invalid plugins/notes.yaml:9:17',
  ],
  'a source outside': [
    plugin(manifest({ source: `{ path: ../x, sha256: ${DIGEST} }` })),
    'path_outside plugins/notes.yaml:9:17',
  ],
  'a path with backslashes': [
    plugin(manifest({ artifact: 'artifacts\\code.js' })),
    'value_invalid plugins/notes.yaml:6:11',
  ],
};
for (const artifact of ['../code.js', 'a/../../code.js', '/code.js', 'C:\\code.js', 'http://example.com/code.js'])
  FAULTS[`the artifact ${artifact}`] = [plugin(manifest({ artifact })), 'path_outside plugins/notes.yaml:6:11'];

for (const [name, [changes, expected, control]] of Object.entries(FAULTS))
  test(`one located problem for ${name}`, async () => {
    const { config, problems } = await load(changes);
    assert.equal(config, undefined);
    assert.equal(problems.length, 1, places(problems).join('\n'));
    if (expected instanceof RegExp) assert.match(places(problems)[0], expected);
    else assert.equal(places(problems)[0], expected);
    if (control) assert.deepEqual((await load(control)).problems, []);
  });

test('a broken document hides only the references to itself', async () => {
  const { problems } = await load({
    'plugins/a.yaml': manifest({ id: 'a', runtime: 'cobol' }),
    ...plugin(manifest({ requires: '[a, b]' })),
  });
  assert.deepEqual(places(problems), [
    'value_invalid plugins/a.yaml:5:10',
    'reference_dangling plugins/notes.yaml:9:15',
  ]);
});

test('a flood of problems in one file is cut, and says so', async () => {
  const { problems } = await load(granted(grant({ capabilities: `[${'x, '.repeat(150)}]` })));
  assert.equal(problems.length, LIMITS.problems_per_file);
  assert.match(problems.at(-1).message, /are not listed/);
});

test('what refuses only one plugin is no problem for loading', async () => {
  const other = manifest({ id: 'other', runtime: 'dotnet', sha256: 'f'.repeat(64), artifact: 'nowhere' });
  const { config } = await load({
    'plugins/other.yaml': other,
    ...plugin(manifest({ capabilities: '[service-call]' })),
  });
  assert.deepEqual([...config.plugins.keys()], ['notes', 'other']);
});

test('a stage may reach above its root, but not above the repository', async () => {
  const top = folder();
  git(top, 'init');
  const stage = (artifact) => loadDir(write(join(top, 'prod'), { ...VALID, ...plugin(manifest({ artifact })) }));
  assert.equal((await stage('../shared/a.js')).config.plugins.get('notes').artifact, '../shared/a.js');
  assert.equal((await stage('../prod/a.js')).config.plugins.get('notes').artifact, 'a.js');
  assert.deepEqual(places((await stage('../../a.js')).problems), ['path_outside plugins/notes.yaml:6:11']);
});

test('an absent grant counts only when all of grants/ was read under a real root', async () => {
  const grantsOf = async (changes) => {
    const { documents, complete } = (await load(changes)).grants;
    return [documents.length, complete];
  };
  assert.deepEqual(await grantsOf(granted(null)), [0, true]);
  assert.deepEqual(await grantsOf({ ...granted(null), ...plugin('[') }), [0, true]);
  assert.deepEqual(await grantsOf({ 'station.yaml': null }), [1, true]);
  assert.deepEqual(await grantsOf({ 'grants/again.yaml': grant() }), [2, true]);
  assert.deepEqual(await grantsOf({ ...granted(null), 'station.yaml': null }), [0, false]);
  assert.deepEqual(await grantsOf({ ...granted(''), 'station.yaml': '' }), [0, false]);
  assert.deepEqual(await grantsOf(granted(`a: b: c\n---\n${grant()}`)), [1, false]);
  assert.deepEqual(await grantsOf(granted(`a: *nothing\n---\n${grant()}`)), [1, false]);
  assert.deepEqual(await grantsOf({ 'grants/more': { link: '../more' } }), [1, false]);
});

test('the next load reads only what changed, and keeps unchanged documents', async () => {
  const loader = new Loader();
  const dir = repo(plugin(`${manifest()}---\n${manifest({ id: 'b' })}`));
  const reading = async () => {
    const tree = await directoryTree(dir);
    const [read, paths] = [tree.read.bind(tree), []];
    tree.read = (entry, most) => (paths.push(entry.path), read(entry, most));
    return { ...(await loader.load(tree)), paths };
  };
  const first = await reading();
  write(dir, plugin(`${manifest({ id: 'b', version: 2 })}---\n${manifest()}`));
  const second = await reading();
  assert.deepEqual(second.paths, ['plugins/notes.yaml']);
  assert.equal(second.config.station, first.config.station);
  const notes = first.config.plugins.get('notes');
  assert.equal(second.config.plugins.get('notes'), notes);
  assert.deepEqual([first.config.locate(notes).line, second.config.locate(notes).line], [1, 10]);
  assert.deepEqual(
    [first, second].map(({ config }) => config.plugins.get('b').version),
    ['1.0.0', '2'],
  );

  rmSync(join(dir, 'grants'), { recursive: true });
  await reading();
  write(dir, granted(grant()));
  assert.deepEqual((await reading()).paths, ['grants/notes.yaml'], 'only the latest tree is remembered');
});

test('locate finds an item where it was written, not where it was sorted to', async () => {
  const { config } = await load(plugin(manifest({ commands: '[b, a]' })));
  const at = (...path) => Object.values(config.locate(config.plugins.get('notes'), ...path)).join(':');
  assert.equal(at('commands', 'a'), 'plugins/notes.yaml:8:15');
  assert.equal(at('commands', 0), 'plugins/notes.yaml:8:15');
  assert.equal(at('commands', 'c'), 'plugins/notes.yaml:8:1');
  assert.equal(at('target_kind'), 'plugins/notes.yaml:1:1');
});
