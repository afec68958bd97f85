import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseCommit } from '../../dist/adapters/git/objects.js';
import { checkSignature, keyProblem } from '../../dist/adapters/git/signature.js';
import { scratch } from '../support/story.js';
import { capped } from './capped.js';
import { edits, mutated } from './mutations.js';

const OID = 'c'.repeat(40);
const PERSON = 'Ops <ops@example.com> 1700000000 +0000';
const HEADERS = `tree ${'a'.repeat(40)}\nparent ${'b'.repeat(40)}\nauthor ${PERSON}\ncommitter ${PERSON}\n`;
const MESSAGE = '\nGrant notes its folder\n\nIt needs one.\n';
const PAYLOAD = HEADERS + MESSAGE;

function commitOf(blob, headers = HEADERS) {
  const armour = ['-----BEGIN SSH SIGNATURE-----', blob.toString('base64'), '-----END SSH SIGNATURE-----'];
  return Buffer.from(`${headers}gpgsig ${armour.join('\n ')}\n${MESSAGE}`);
}

function signer(t, type) {
  const file = join(scratch(t), 'key');
  const keygen = (words, input) => String(execFileSync('ssh-keygen', [...words, '-f', file], { input, stdio: 'pipe' }));
  keygen(['-q', '-N', '', '-t', type, ...(type === 'rsa' ? ['-b', '2048'] : [])]);
  const armour = keygen(['-Y', 'sign', '-n', 'git'], PAYLOAD);
  return {
    key: readFileSync(`${file}.pub`, 'utf8'),
    blob: Buffer.from(armour.replaceAll(/-----.*-----/g, ''), 'base64'),
  };
}

capped(import.meta.url, () => {
  for (const type of ['ed25519', 'ecdsa', 'rsa']) {
    test(`no change to a commit, its ${type} signature or the key passes for other content`, async (t) => {
      const { key, blob } = signer(t, type);
      const good = commitOf(blob);
      assert.deepEqual(await checkSignature(good, [key]), { key });
      const [name, base64] = key.split(' ');

      const property = fc.asyncProperty(edits, async (changes) => {
        const raw = mutated(good, changes);
        const parsed = parseCommit(OID, raw);
        const result = await checkSignature(raw, [key]);
        if (result.key) assert.deepEqual(parsed, parseCommit(OID, Buffer.from(PAYLOAD)));
        else assert.match(result.reason, /^[ -~]+$/);

        const damaged = mutated(blob, changes);
        assert.ok((await checkSignature(commitOf(damaged, HEADERS.replace('bb', 'dd')), [key])).reason);
        // An ECDSA number may gain or lose its leading zero, and is the same number.
        if (type !== 'ecdsa')
          assert.equal('key' in (await checkSignature(commitOf(damaged), [key])), damaged.equals(blob));

        const other = mutated(Buffer.from(base64, 'base64'), changes).toString('base64');
        assert.match((await keyProblem(`${name} ${other}`)) ?? 'is good', /^(is|has) /);
        assert.equal('key' in (await checkSignature(good, [`${name} ${other}`])), other === base64);
      });
      await fc.assert(property, { seed: 1, numRuns: 400 });
    });
  }

  test('a header of millions of lines gets a reason', async () => {
    const long = Buffer.from(`${HEADERS}gpgsig x\n${' \n'.repeat(10_000_000)}${MESSAGE}`);
    assert.match((await checkSignature(long, [])).reason, /signature of more than/);
    assert.equal(parseCommit(OID, long).subject, 'Grant notes its folder');
  });
});
