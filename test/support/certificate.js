import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A self-signed certificate for `names`. `file` holds it. */
export function certificateFor(folder, ...names) {
  const [keyFile, file] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext'.split(' ');
  const alternatives = `subjectAltName=${names.map((name) => `DNS:${name}`).join()}`;
  execFileSync('openssl', [...request, alternatives, '-keyout', keyFile, '-out', file], { stdio: 'ignore' });
  return { file, key: readFileSync(keyFile, 'utf8'), cert: readFileSync(file, 'utf8') };
}
