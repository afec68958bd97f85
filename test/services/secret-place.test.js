// Where the station keeps a service's secret is for its operators to know, and not for the plugin that calls the service.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { testServer } from '../servers/runtime-server.js';
import { pythonPlugin } from '../support/native.js';
import { story } from '../support/story.js';
import { secretFile, serve } from './http-server.js';

const capabilities = ['service-call'];
const TOLD = "the station cannot use the service's secret";

test('a plugin of any kind learns that a secret cannot be used, and only its caller learns which file it is', async (t) => {
  const [{ origin }, file] = [await serve(t), secretFile(t)];
  const { station } = await story(t, (repo) => {
    const http = { origin, paths: ['/**'], credential: { from: { file } } };
    const prelude = `if (input === 'catch') try { host.call('api', { path: '/' }); } catch (error) { return error.message; }`;
    repo.document('services/api.yaml', 'Service', { id: 'api', http }).manifest('a', '1', { capabilities, prelude });
    pythonPlugin(testServer(repo, '1', { capabilities }), 'n', { capabilities });
    for (const id of ['a', 'n', 's']) repo.grant(id, { capabilities, services: ['api'] });
    return repo;
  });
  const python = `print(json.dumps({'call': {'service': 'api', 'request': {'path': '/'}}}), flush=True); out = json.loads(input())`;
  const server = (code) => station.call('s.run', { code: `const got = await fetch('${origin}/'); ${code}` });
  await server('return got.status;');

  const spoils = { secret_invalid: () => writeFileSync(file, 'two\nlines'), secret_missing: () => rmSync(file) };
  for (const [code, spoil] of Object.entries(spoils)) {
    spoil();
    assert.equal(await station.answer('a.do', 'catch'), `${code}: ${TOLD}`);
    assert.equal((await station.answer('n.run', python)).error, `${code}: ${TOLD}`);
    const relayed = JSON.stringify((await server('return got.json();')).output);
    assert.deepEqual([relayed.includes(TOLD), relayed.includes(file)], [true, false]);
    const { error } = await station.call('a.do', [['call', 'api', { path: '/' }]]);
    assert.deepEqual([error.code, error.message.includes(file)], [code, true]);
  }
});
