// Artifacts over HTTPS, and from a registry that asks for a token. A real registry is in test/outside.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { isCovered, normalAddress } from '../../dist/schemas/address.js';
import { cli } from '../support/cli.js';
import { digest, pluginCode } from '../support/repo.js';
import { atEnd, scratch, story } from '../support/story.js';

const code = (version) => pluginCode(version, ['a.version']);

async function hosted(t, handle) {
  const directory = scratch(t);
  const [key, cert] = [join(directory, 'key'), join(directory, 'cert')];
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-keyout', key, '-out', cert, ...subject], {
    stdio: 'pipe',
  });
  const requests = [];
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (request, response) => {
    requests.push(request.url);
    handle(
      request,
      response.on('error', () => {}),
    );
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  atEnd(t, () => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const { repo, station } = await story(t, (root) =>
    root.edit('station.yaml', { artifact_sources: [`https://${host}/files`, `oci://${host}/tools`] }),
  );
  await station.stop();
  const run = (...words) =>
    cli([...words, '--json'], {
      home: station.home.directory,
      cwd: repo.directory,
      env: { NODE_EXTRA_CA_CERTS: cert, DOCKER_CONFIG: directory },
    });
  const land = async () => (repo.commit(), (await run('reconcile')).json.plugins[0]);
  return { repo, host, requests, run, land, server, directory };
}

test('a source covers whole parts of an address, however it is spelt', () => {
  const sources = ['https://files.test/tools', 'oci://registry.test/tools', 'oci://all.test'].map(normalAddress);
  const covered = (address) => isCovered(normalAddress(address), sources);
  for (const address of [
    'HTTPS://Files.test:443/tools/a.js',
    'oci://registry.test/tools/a:1',
    'oci://registry.test/tools:1',
    'oci://all.test/a',
  ])
    assert.ok(covered(address), address);
  for (const address of [
    'https://files.test/tools-evil/a.js',
    'https://files.test/tools/../a.js',
    'https://files.test/tools/%2e%2e/a.js',
    'https://files.test.evil.test/tools/a',
    'oci://all.test:1/a',
    'oci://all.test.evil/a',
  ])
    assert.ok(!covered(address), address);
  for (const address of [
    'http://files.test/tools/a',
    'https://me:secret@files.test/tools/a',
    'https://files.test/tools/..%2fa',
  ])
    assert.throws(
      () => normalAddress(address),
      (error) => !error.message.includes('secret'),
    );
});

test('an HTTPS artifact is added and served, and when its host is gone an upgrade is reverted from stored bytes', async (t) => {
  const { repo, host, run, land, server } = await hosted(t, (request, response) =>
    response.end(code(request.url.match(/\d/)[0])),
  );
  for (const version of ['1', '2']) {
    assert.equal((await run('add', `https://${host}/files/${version}/a.js`)).code, 0);
    assert.equal((await land()).sha256, digest(code(version)));
  }
  server.close().closeAllConnections();
  repo.revert();
  assert.deepEqual([(await land()).state, (await run('invoke', 'a.version')).json.output], ['ready', '1']);
});

test('an artifact that is outside its sources, too large, absent or not as pinned never runs', async (t) => {
  const { repo, host, requests, land } = await hosted(t, ({ url }, response) => {
    const redirects = { '/files/away': '/private/a.js', '/files/near': '/files/good' };
    if (redirects[url]) return response.writeHead(302, { location: redirects[url] }).end();
    if (url === '/files/absent') return response.writeHead(404).end();
    const pour = () => response.write(Buffer.alloc(2 ** 20)) && pour();
    if (url === '/files/endless') return pour(response.on('drain', pour));
    return response.end(code(url === '/files/other' ? '2' : '1'));
  });
  const outcomes = {
    '/private/a.js': 'rejected artifact_source_denied',
    '/files/away': 'rejected artifact_source_denied',
    '/files/endless': 'rejected artifact_too_large',
    '/files/other': 'rejected digest_mismatch',
    '/files/absent': 'waiting artifact_unreachable',
    '/files/near': 'ready undefined',
  };
  for (const [path, outcome] of Object.entries(outcomes)) {
    repo.plugin('a', '1', { commands: ['a.version'], artifact: `https://${host}${path}` });
    const { state, problem } = await land();
    assert.equal(`${state} ${problem?.code}`, outcome, path);
  }
  assert.ok(!requests.includes('/private/a.js'));
});

test('a waiting plugin shows its latest reason, and the outage is still reported once', async (t) => {
  let status = 503;
  const { repo, host, run, land } = await hosted(t, (request, response) => response.writeHead(status).end());
  repo.plugin('a', '1', { commands: ['a.version'], artifact: `https://${host}/files/a.js` });
  assert.match((await land()).reason, /503/);
  const reported = repo.git('rev-parse', 'status/edge');
  status = 403;
  assert.match((await run('reconcile')).json.plugins[0].reason, /403/);
  assert.equal(repo.git('rev-parse', 'status/edge'), reported);
});

test('a registry that wants a token gets one with the login, which never shows anywhere', async (t) => {
  const auth = Buffer.from('me:hunter2').toString('base64');
  const { repo, host, run, land, directory } = await hosted(t, ({ url, headers }, response) => {
    if (url.startsWith('/token'))
      return response.writeHead(headers.authorization === `Basic ${auth}` ? 200 : 401).end('{"token":"ticket"}');
    if (headers.authorization !== 'Bearer ticket')
      return response
        .writeHead(401, { 'www-authenticate': `Bearer realm="https://${headers.host}/token",service="test"` })
        .end();
    return response.end(
      url.includes('/manifests/') ? JSON.stringify({ layers: [{ digest: `sha256:${digest(code('1'))}` }] }) : code('1'),
    );
  });
  repo.plugin('a', '1', { commands: ['a.version'], artifact: `oci://${host}/tools/a:1` });
  assert.match((await land()).reason, /^artifact_unreachable: .* answered 401/);
  writeFileSync(join(directory, 'config.json'), JSON.stringify({ auths: { [host]: { auth } } }));
  repo.edit('plugins/a.yaml', { sha256: 'later' });
  assert.equal((await run('pin')).code, 0);
  assert.equal((await land()).state, 'ready');
  assert.doesNotMatch(repo.git('log', '-p', 'status/edge'), new RegExp(`${auth}|hunter2|ticket`));
});
