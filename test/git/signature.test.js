import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkSignature, keyProblem } from '../../dist/adapters/git/signature.js';
import { strings } from '../../dist/adapters/git/ssh-signature.js';
import { cli } from '../support/cli.js';
import { GIT_ENV, Repo } from '../support/repo.js';
import { atEnd, scratch } from '../support/story.js';

const PERSON = 'Ren\xe9 <ops@example.com> 1700000000 +0000';
const HEADERS = `tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nauthor ${PERSON}\ncommitter ${PERSON}\nencoding ISO-8859-1\n`;
const MESSAGE = '\nCaf\xe9\n';
const bytes = (text) => Buffer.from(text, 'latin1');
const PAYLOAD = bytes(HEADERS + MESSAGE);
const header = (armour) => `gpgsig ${armour.trim().replaceAll('\n', '\n ')}\n`;
const signed = (armour) => bytes(HEADERS + header(armour) + MESSAGE);
const altered = (raw, from, to) => bytes(raw.toString('latin1').replace(from, to));
const armoured = (blob) => `-----BEGIN SSH SIGNATURE-----\n${blob.toString('base64')}\n-----END SSH SIGNATURE-----`;

function bench(t) {
  const root = scratch(t);
  const { directory } = new Repo(join(root, 'repo'));
  const env = { ...GIT_ENV, GNUPGHOME: join(root, 'gpg') };
  const run = (program, words, input) => execFileSync(program, words, { cwd: directory, env, input, stdio: 'pipe' });
  const signers = join(root, 'signers');
  return {
    root,
    env,
    run,
    sshKey(...options) {
      const file = join(root, options.join(''));
      run('ssh-keygen', ['-q', '-N', '', '-C', 'a comment', '-f', file, ...options]);
      const armour = (namespace = 'git') =>
        String(run('ssh-keygen', ['-Y', 'sign', '-n', namespace, '-f', file], PAYLOAD));
      return { file, key: readFileSync(`${file}.pub`, 'utf8'), armour };
    },
    gitCommit(...settings) {
      run('git', [...settings.flatMap((one) => ['-c', one]), 'commit', '-S', '--allow-empty', '-m', 'Café']);
      return run('git', ['cat-file', 'commit', 'HEAD']);
    },
    async agree(raw, key, valid) {
      writeFileSync(signers, `ops ${key}`);
      const oid = String(run('git', ['hash-object', '-w', '-t', 'commit', '--stdin'], raw)).trim();
      const git = spawnSync('git', ['-c', `gpg.ssh.allowedSignersFile=${signers}`, 'verify-commit', oid], {
        cwd: directory,
        env,
      });
      assert.equal(git.status === 0, valid, String(git.stderr));
      const result = await checkSignature(raw, ['junk', key]);
      assert.equal(result.key, valid ? key : undefined, result.reason);
    },
  };
}

async function agreeOnChanges({ agree }, raw, key) {
  await agree(raw, key, true);
  // Read as UTF-8, both of these bytes would become the same replacement character.
  await agree(altered(raw, 'Caf\xe9', 'Caf\xe8'), key, false);
  await agree(altered(raw, '1700000000', '1700000001'), key, false);
  await agree(PAYLOAD, key, false);
}

for (const [type, bits] of [
  ['ed25519', 256],
  ['ecdsa', 256],
  ['ecdsa', 384],
  ['ecdsa', 521],
  ['rsa', 2048],
]) {
  test(`agrees with git on SSH signatures by ${type} ${bits}`, async (t) => {
    const b = bench(t);
    const { file, key, armour } = b.sshKey('-t', type, '-b', String(bits));
    await b.agree(b.gitCommit('gpg.format=ssh', `user.signingkey=${file}`), key, true);
    await agreeOnChanges(b, signed(armour()), key);
    await b.agree(signed(armour('file')), key, false);
    await b.agree(signed(armour()), b.sshKey('-t', 'ed25519').key, false);
    assert.equal(await keyProblem(key), undefined);
    assert.match(await keyProblem(key.slice(0, 60)), /cut short/);
  });
}

test('agrees with git on a signature in the form that a security token makes', async (t) => {
  const type = 'sk-ssh-ed25519@openssh.com';
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const blob = strings(type, Buffer.from(publicKey.export({ format: 'jwk' }).x, 'base64url'), 'ssh:');
  const hash = (data) => createHash('sha256').update(data).digest();
  const [scope, flags] = [strings('git', '', 'sha256'), bytes('\x01\0\0\0\x07')];
  const message = Buffer.concat([bytes('SSHSIG'), scope, strings(hash(PAYLOAD))]);
  const value = sign(null, Buffer.concat([hash('ssh:'), flags, hash(message)]), privateKey);
  const signature = strings(Buffer.concat([strings(type, value), flags]));
  const raw = signed(armoured(Buffer.concat([bytes('SSHSIG\0\0\0\x01'), strings(blob), scope, signature])));
  await agreeOnChanges(bench(t), raw, `${type} ${blob.toString('base64')}`);
});

test('refuses doubled, moved, junk and truncated signatures, and small RSA keys', async (t) => {
  const b = bench(t);
  const { key, armour } = b.sshKey('-t', 'ed25519');
  const good = armour();
  const reason = async (raw, one = key) => (await checkSignature(raw, [one])).reason;
  assert.equal(await reason(signed(good)), undefined);
  assert.match(await reason(bytes(HEADERS + header(good) + header(good) + MESSAGE)), /more than one/);
  assert.match(await reason(altered(PAYLOAD, 'author', `${header(good)}author`)), /out of place/);
  assert.match(await reason(bytes(HEADERS + MESSAGE + header(good))), /not signed/);
  assert.match(await reason(signed('junk')), /neither/);
  assert.match(await reason(signed('-----BEGIN PGP SIGNATURE-----\n\njunk')), /malformed/);
  const blob = Buffer.from(good.replaceAll(/-----.*-----/g, ''), 'base64');
  for (let size = 0; size < blob.length; size++) assert.ok(await reason(signed(armoured(blob.subarray(0, size)))));
  const small = b.sshKey('-t', 'rsa', '-b', '1024');
  assert.match(await reason(signed(small.armour()), small.key), /1024 bits/);
});

test('agrees with git on OpenPGP signatures, and refuses keys that are expired or revoked now', async (t) => {
  const b = bench(t);
  mkdirSync(b.env.GNUPGHOME, { mode: 0o700 });
  atEnd(t, () => b.run('gpgconf', ['--kill', 'gpg-agent']));
  const gpg = (words, input) => String(b.run('gpg', ['--batch', '--passphrase', '', ...words], input));
  const create = (name, usage, expiry, ...options) =>
    gpg([...options, '--status-fd', '1', '--quick-generate-key', name, 'ed25519', usage, expiry]).match(
      /KEY_CREATED . (\w+)/,
    )[1];
  const exported = (id) => gpg(['--armor', '--export', id]);
  const signedBy = (id, ...options) => signed(gpg([...options, '-bsau', id], PAYLOAD));

  const past = ['--faked-system-time', '20200101T000000!'];
  const old = create('old@example.com', 'sign', '1y', ...past);
  const ops = create('ops@example.com', 'cert', 'never');
  gpg(['--quick-add-key', ops, 'ed25519', 'sign', 'never']);
  const [key, raw] = [exported(ops), signedBy(ops)];
  await b.agree(b.gitCommit(`user.signingkey=${ops}`), key, true);
  await agreeOnChanges(b, raw, key);
  assert.equal(await keyProblem(key), undefined);
  assert.match(await keyProblem(key.replace(/(\n.{64}){3}/, '')), /cut short/);

  const backdated = signedBy(old, ...past);
  assert.match((await checkSignature(backdated, [key])).reason, /not among the signers/);
  assert.match((await checkSignature(backdated, [exported(old)])).reason, /key is expired/);
  // GitHub publishes its merge keys like this, and a person may paste two blocks.
  for (const both of [gpg(['--armor', '--export', old, ops]), exported(old) + key]) {
    assert.deepEqual([await checkSignature(raw, [both]), await keyProblem(both)], [{ key: both }, undefined]);
    assert.match((await checkSignature(backdated, [both])).reason, /key is expired/);
  }
  gpg(['--quick-set-expire', old, 'never']);
  await b.agree(backdated, exported(old), true);

  const sub = create('sub@example.com', 'cert', 'never', ...past);
  const subkey = gpg([...past, '--status-fd', '1', '--quick-add-key', sub, 'ed25519', 'sign', '1y']).match(
    /KEY_CREATED . (\w+)/,
  )[1];
  const bySubkey = signedBy(sub, ...past);
  assert.match((await checkSignature(bySubkey, [exported(sub)])).reason, /Subkey is expired/);
  gpg(['--quick-set-expire', sub, 'never', subkey]);
  await b.agree(bySubkey, exported(sub), true);

  const revocation = readFileSync(join(b.env.GNUPGHOME, 'openpgp-revocs.d', `${ops}.rev`), 'utf8');
  gpg(['--import'], revocation.replace(':-----BEGIN', '-----BEGIN'));
  await b.agree(raw, exported(ops), false);
  assert.match(await keyProblem(exported(ops)), /key is revoked/);
});

test('validate catches a signer key that was cut short', async (t) => {
  const b = bench(t);
  const { key } = b.sshKey('-t', 'ed25519');
  const repo = new Repo(join(b.root, 'config')).minimal();
  const validate = (text) => {
    repo.edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key: text }] });
    return cli(['validate', repo.directory]);
  };
  assert.equal((await validate(key)).code, 0);
  const { code, stdout, stderr } = await validate(key.slice(0, 60));
  assert.equal(code, 1);
  assert.match(stdout + stderr, /the key of ops is cut short.*station\.yaml:\d+/s);
});

test('verify fails on an unusable key that is new, or that leaves no operator able to sign', async (t) => {
  const b = bench(t);
  const [one, two, cut] = [0, 1, 2].map(() => bench(t).sshKey('-t', 'ed25519').key);
  const repo = new Repo(join(b.root, 'config')).minimal();
  const signers = (...keys) =>
    repo.edit('station.yaml', { signers: keys.map((key, at) => ({ name: `ops-${at}`, role: 'operator', key })) });
  const verified = async (...keys) => (
    signers(...keys),
    (await cli(['verify', '--base', 'HEAD'], { cwd: repo.directory })).code
  );
  const unusable = cut.slice(0, 60);
  signers(one).commit();
  assert.deepEqual([await verified(one, two), await verified(one, unusable)], [0, 1]);
  repo.commit();
  assert.deepEqual([await verified(two, unusable), await verified(unusable)], [0, 1]);
});
