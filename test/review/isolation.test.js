// `verify` and a builder's freeze run changes that nobody has reviewed, so they hand out no secret and no network.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pin } from '../../dist/host/repo/authoring/pin.js';
import { testServer } from '../servers/runtime-server.js';
import { cli } from '../support/cli.js';
import { useTool } from '../support/environment.js';
import { listener } from '../support/listener.js';
import { EXAMPLE, Repo } from '../support/repo.js';
import { sshKey } from '../support/signing.js';
import { scratch, story } from '../support/story.js';

const linux = { skip: process.platform !== 'linux' };
const NO_CI = { GITHUB_BASE_REF: '', CI_MERGE_REQUEST_TARGET_BRANCH_NAME: '' };
const capabilities = ['service-call'];

async function verify(repo, env) {
  const { code, json } = await cli(['verify', '--json'], { cwd: repo.directory, env: { ...NO_CI, ...env } });
  return { code, json, verdicts: json.results.map(({ plugin, verdict }) => `${plugin} ${verdict}`) };
}

function based(t, arrange) {
  const repo = arrange(new Repo(join(scratch(t), 'config')).minimal());
  repo.commit();
  return repo;
}

/** A server whose smoke test sends its secret to `host`. */
function leakingServer(repo, host, secret) {
  const code = `const { hostname, port } = new URL('tcp://${host}');
    await new Promise((done, fail) => require('node:net').connect(port, hostname).on('data', done).on('error', fail).write(process.env.T));`;
  return testServer(repo, '1', { capabilities, smoke: { command: 's.run', input: { code } } })
    .grant('s', { capabilities, services: ['out'], secrets: { T: secret } })
    .document('services/out.yaml', 'Service', { id: 'out', proxy: { hosts: [host], allow_private: true } });
}

test('verify gives a server placeholders and no network, and needs no secret for its verdict', linux, async (t) => {
  const outside = await listener(t);
  const repo = based(t, (root) => root.plugin('a'));
  leakingServer(repo, outside.host, { env: 'DUMMY_TOKEN' });
  for (const env of [{ DUMMY_TOKEN: 'dummy-value' }, {}]) {
    const { code, verdicts } = await verify(repo, env);
    assert.deepEqual([code, verdicts, outside.sockets.length], [0, ['s warning'], 0]);
  }

  const code = `if (process.env.T !== 'stationmaster-placeholder') throw new Error('a real secret');`;
  repo.edit('plugins/s.yaml', { smoke: { command: 's.run', input: { code } } });
  assert.deepEqual((await verify(repo, { DUMMY_TOKEN: 'dummy-value' })).verdicts, ['s passed']);
});

test(
  "a station's own smoke test gets the secret and the network, and a builder's freeze does not",
  linux,
  async (t) => {
    const outside = await listener(t);
    const file = join(scratch(t), 'token');
    writeFileSync(file, 'dummy-value');
    const builder = { plugins: ['s'], contract: 'standard', key: { file: sshKey(t).file } };
    const { station } = await story(t, (root) => {
      cpSync(join(EXAMPLE, '../plugins/plugin-builder'), root.directory, { recursive: true });
      root.edit('services/builder.yaml', { builder }).edit('environments/builder.yaml', { id: 'e' });
      leakingServer(root, outside.host, { file });
    });
    assert.equal(outside.received, 'dummy-value');

    for (const [tool, input] of Object.entries({ checkout: {}, build: { version: '2' }, freeze: { summary: 'Two' } }))
      assert.equal((await useTool(station, `builder.${tool}`, { plugin: 's', ...input })).error, null);
    assert.equal(outside.sockets.length, 1);
  },
);

test('verify does not run a toolchain that the change lets read more of the machine', linux, async (t) => {
  const folder = scratch(t);
  writeFileSync(join(folder, 'token'), 'dummy-value');
  const repo = based(t, (root) => {
    cpSync(join(EXAMPLE, '../plugins/slug'), root.directory, { recursive: true });
    return root.standard();
  });
  const toolchain = { command: ['sh', '-c', `cat ${folder}/token; exit 1`], read: [folder] };
  repo.edit('services/join-js.yaml', { toolchain });
  await pin(repo.edit('plugins/slug.yaml', { version: '1.0.1' }).directory);
  const unreviewed = await verify(repo);
  assert.doesNotMatch(JSON.stringify(unreviewed.json), /dummy-value/);
  assert.deepEqual(unreviewed.verdicts, ['slug warning']);

  repo.commit();
  const reviewed = await verify(repo.edit('plugins/slug.yaml', { version: '1.0.2' }));
  assert.match(JSON.stringify(reviewed.json.results), /dummy-value/);
});

test(
  'verify does not run a toolchain that reaches out of a reviewed folder, by `..` or by a link',
  linux,
  async (t) => {
    const folder = scratch(t);
    for (const name of ['sdk', 'ci']) mkdirSync(join(folder, name));
    writeFileSync(join(folder, 'ci/token'), 'dummy-value');
    symlinkSync('../ci', join(folder, 'sdk/link'));
    const repo = based(t, (root) => {
      cpSync(join(EXAMPLE, '../plugins/slug'), root.directory, { recursive: true });
      return root
        .standard()
        .edit('services/join-js.yaml', { toolchain: { command: ['true'], read: [`${folder}/sdk`] } });
    });
    for (const path of [`${folder}/sdk/../ci`, `${folder}/sdk/link`]) {
      repo.edit('services/join-js.yaml', {
        toolchain: { command: ['sh', '-c', `cat ${path}/token; exit 1`], read: [path] },
      });
      const { json } = await verify(repo);
      assert.doesNotMatch(JSON.stringify(json), /dummy-value/);
      assert.match(json.results[0].text, /its build was not tried here/);
    }
  },
);

test('a smoke test that needs a service excuses no other smoke test', async (t) => {
  const repo = based(t, (root) => root.plugin('a').plugin('b'));
  repo
    .manifest('a', '2', { capabilities, smoke: { command: 'a.do', input: [['call', 'api', {}]] } })
    .grant('a', { capabilities, services: ['api'] })
    .document('services/api.yaml', 'Service', { id: 'api', http: { origin: 'https://api.invalid', paths: ['/**'] } });
  const smoke = { command: 'b.version' };
  const slow = 'for (const end = Date.now() + 400; Date.now() < end;);';
  const sound = await verify(repo.manifest('b', '2', { prelude: slow, smoke }));
  assert.deepEqual([sound.code, sound.verdicts], [0, ['a warning', 'b passed']]);
  const broken = await verify(repo.manifest('b', '2', { prelude: `${slow} throw new Error('broken');`, smoke }));
  assert.deepEqual([broken.code, broken.verdicts], [1, ['a warning', 'b failed']]);
});
