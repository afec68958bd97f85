// An artifact that oras pushed to a real registry.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { digest, pluginCode, Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';
import { freePort, startServer } from './server.js';

const PASSWORD = 'test-password';
const BCRYPT = '$2b$04$irwjpnBeOxdMWFEaZyKbqOjcLzpg.vwiudmf/NkU8IE2DvN0R2M..';

test('an artifact pushed with oras is added and served, given the login', async (t) => {
  const root = scratch(t);
  const host = `127.0.0.1:${await freePort()}`;
  writeFileSync(join(root, 'htpasswd'), `ops:${BCRYPT}\n`);
  const settings = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(root, 'blobs') } },
    http: { addr: host },
    auth: { htpasswd: { realm: 'test', path: join(root, 'htpasswd') } },
  };
  writeFileSync(join(root, 'registry.json'), JSON.stringify(settings));
  await startServer(t, 'docker-registry', ['serve', join(root, 'registry.json')]);

  const [login, nobody] = [{ DOCKER_CONFIG: join(root, 'docker') }, { DOCKER_CONFIG: join(root, 'nobody') }];
  const oras = (words, input) =>
    execFileSync('oras', [...words, '--plain-http'], {
      cwd: root,
      env: { PATH: process.env.PATH, HOME: root, ...login },
      input,
      stdio: 'pipe',
    });
  const push = (code) => {
    writeFileSync(join(root, 'notes.js'), code);
    oras(['push', `${host}/tools/notes:1`, 'notes.js']);
  };
  const code = pluginCode('as-pinned', ['notes.version']);
  oras(['login', host, '--username', 'ops', '--password-stdin'], PASSWORD);
  push(code);

  const repo = new Repo(join(root, 'config'))
    .minimal()
    .edit('station.yaml', { artifact_sources: [`oci://${host}/tools`] });
  const station = (env, ...words) => cli(words, { home: join(root, 'home'), env });
  const add = ['add', `oci://${host}/tools/notes:1`, '--dir', repo.directory];
  assert.match((await station(nobody, ...add)).stderr, /401/);
  const added = await station(login, ...add);
  assert.equal(added.code, 0, added.stderr);
  assert.ok(repo.read('plugins/notes.yaml').includes(digest(code)));
  repo.grant('notes', { capabilities: [] }).commit();

  push(pluginCode('tag-moved', ['notes.version']));
  await station(login, 'follow', repo.directory, '--name', 'edge');
  assert.equal((await station(nobody, 'reconcile')).code, 3);
  const pass = await station(login, 'reconcile');
  assert.equal(pass.code, 0, pass.stderr);
  assert.match((await station(nobody, 'invoke', 'notes.version')).stdout, /as-pinned/);
});
