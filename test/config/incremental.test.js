// A loader makes each config from the one before. It must give what a new loader gives.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { changedPlugins } from '../../dist/reconciler/load/config.js';
import { Loader } from '../../dist/reconciler/load/load.js';
import { judgesOf } from '../../dist/reconciler/plan/judges.js';
import { Host } from '../simulation/world.js';

const IDS = ['a', 'b', 'c'];
const PINNED = { runtime: 'javascript', artifact: 'a.js', sha256: '0'.repeat(64) };
const document = (kind, fields) => JSON.stringify({ kind, api_version: 1, ...fields });

function editsOf(pick) {
  const [id, version] = [pick(IDS), pick(['1', '2', '3'])];
  // Now and then a document lies in another's file, or in a second one.
  const file = (folder) => `${folder}/${pick([id, id, id, id, id, pick(IDS), 'z'])}.json`;
  const requires = pick([[], [], [], [pick(IDS)]]);
  return [
    [file('plugins'), document('Plugin', { id, version, ...PINNED, commands: [id], requires })],
    [file('plugins'), document('Plugin', { id, version, ...PINNED, commands: [id] })],
    [file('grants'), document('Grant', { plugin: id, processes: Number(version), services: pick([[], [], ['h']]) })],
    [
      file('regressions'),
      document('RegressionSuite', { plugin: id, cases: [{ name: version, command: id, expect: {} }] }),
    ],
    ['environments/e.json', document('Environment', { id: 'e', plugins: [id] })],
    ['services/h.json', document('Service', { id: 'h', proxy: { hosts: [`h${version}.example`] } })],
    [file(pick(['plugins', 'grants', 'regressions'])), pick([undefined, undefined, '{', ''])],
  ];
}

const factsOf = ({ config, problems, grants, files }) => ({
  problems,
  grants,
  files,
  config: config && { ...config, locate: [...config.plugins].sort().map(([, one]) => config.locate(one, 'version')) },
});
const pluginIn = (config, id) => [config.plugins.get(id), config.grants.get(id), judgesOf(config, id).hash];

test('after any edits a loader gives what a new one does, and names each plugin that has changed', async () => {
  let [draws, scoped] = [0, 0];
  const pick = (choices) => choices[createHash('md5').update(`${draws++}`).digest().readUInt32BE() % choices.length];
  const [host, loader] = [new Host(), new Loader()];
  let valid = { files: host.commit({ plugins: {}, grants: {}, forbid: 'x' }).files };
  for (let step = 0; step < 400; step++) {
    const files = new Map(pick([valid, valid, valid, host.head]).files);
    for (const [path, text] of [pick(editsOf(pick)), pick(editsOf(pick))].slice(pick([0, 1])))
      if (text === undefined) files.delete(path);
      else files.set(path, text);
    const tree = host.source().tree(Object.assign(host.commit(host.head.config), { files }).oid);
    const loaded = await loader.load(tree);
    assert.deepEqual(factsOf(loaded), factsOf(await new Loader().load(tree)), `step ${step}`);
    if (!loaded.config) continue;
    const changed = valid.config && changedPlugins(valid.config, loaded.config);
    for (const id of changed ? IDS.filter((one) => !changed.has(one)) : []) {
      assert.deepEqual(pluginIn(loaded.config, id), pluginIn(valid.config, id));
      scoped++;
    }
    valid = { files, config: loaded.config };
  }
  assert.ok(scoped > 100, `${scoped}`);
});
