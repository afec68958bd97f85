// The certificate authorities that the station trusts, in the forms that a process's TLS clients look for.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { orUndefined } from './fallible.js';

/** The CA bundles of Debian and Arch, Fedora, SUSE and Alpine. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Each may name a file of further authorities. */
export const AUTHORITY_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE'];

/** Read by OpenSSL, Go and Python; by Python's `requests`; by curl; and by git. */
const BUNDLE_VARIABLES = ['SSL_CERT_FILE', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO'];

/** A file may hold a private key beside its certificates. */
function certificatesIn(path: string): string[] {
  const text = orUndefined(() => readFileSync(path, 'latin1')) ?? '';
  return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/**
 * The station supplies each of `files` in place of the real file at its path, which clients look for before they open it.
 * `authority` is one more certificate, for this process alone.
 */
export function certificatesForProcess(authority?: string): {
  env: Record<string, string>;
  files: Map<string, string>;
} {
  const named = AUTHORITY_VARIABLES.flatMap((name) => process.env[name] || []);
  const paths = new Set([...SYSTEM_BUNDLES, ...named.map((path) => resolve(path))]);
  const found = [...paths].map((path) => ({ path, certificates: certificatesIn(path) }));
  const bundles = found.filter(({ certificates }) => certificates.length > 0);
  const all = `${[...new Set(bundles.flatMap(({ certificates }) => certificates)), authority ?? []].flat().join('\n')}\n`;
  // A machine may have no bundle at all.
  if (authority && bundles.length === 0) bundles.push(...found.slice(0, 1));
  const [first] = bundles;
  // Node has the public authorities built in, and takes a while to read a bundle.
  const variables = named.length > 0 || authority ? [...BUNDLE_VARIABLES, 'NODE_EXTRA_CA_CERTS'] : BUNDLE_VARIABLES;
  return {
    env: first ? Object.fromEntries(variables.map((name) => [name, first.path])) : {},
    files: new Map(bundles.map(({ path }) => [path, all])),
  };
}
