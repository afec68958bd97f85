import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { readSecret } from '../../dist/adapters/secret.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { secretFile } from './http-server.js';

test('a secret is read as editors save it, and an error names what is wrong with its file', async (t) => {
  for (const saved of ['token', 'token\r\n', '\uFEFFtoken\n'])
    assert.equal(await readSecret({ file: secretFile(t, saved) }), 'token');
  const faults = {
    'does not exist': `${secretFile(t)}.gone`,
    'is a folder': dirname(secretFile(t)),
    'is empty': secretFile(t, ' \n'),
    'UTF-16': secretFile(t, Buffer.from('\uFEFFtoken', 'utf16le')),
    'is larger than': secretFile(t, 'x'.repeat(LIMITS.secret_file_bytes + 1)),
  };
  for (const [cause, file] of Object.entries(faults)) await assert.rejects(readSecret({ file }), new RegExp(cause));
});
