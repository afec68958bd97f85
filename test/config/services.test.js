import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { validate } from '../../dist/host/repo/authoring/validate.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

test('validate names a granted service that the manifest does not request the capability for', async (t) => {
  const capabilities = ['service-call'];
  const repo = new Repo(join(scratch(t), 'config'))
    .minimal()
    .manifest('a', '1', { capabilities: [] })
    .grant('a', { capabilities, services: ['api'] })
    .document('services/api.yaml', 'Service', { id: 'api', http: { origin: 'https://api.invalid', paths: ['/**'] } });
  const found = async () => (await validate(repo.directory)).problems.map(({ file, message }) => `${file}: ${message}`);
  assert.deepEqual(await found(), [
    'grants/a.yaml: the grant of a gives the service api, but a 1 cannot use it without requesting service-call',
  ]);
  repo.manifest('a', '1', { capabilities });
  assert.deepEqual(await found(), []);
});
