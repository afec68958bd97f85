// What of the machine a confined process gets: its variables, and the system's programs and libraries.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Confinement } from '../../station/ports.js';

const SYSTEM_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];

const under = (prefix: string, names: string): string[] => names.split(' ').map((name) => join(prefix, name));

/** Never a whole prefix: /usr/local/etc, /usr/local/var and /opt hold settings, secrets and homes. */
export const SYSTEM_FOLDERS = [
  ...['/', '/usr', '/usr/local'].flatMap((prefix) => under(prefix, 'bin sbin lib lib32 lib64 libexec include')),
  ...under('/usr/share', 'nodejs perl perl5 icu locale zoneinfo'),
];

export const SYSTEM_FILES = ['/etc/ld.so.cache', ...under('/dev', 'zero random urandom')];

function searchPath(): string[] {
  const own = dirname(process.execPath);
  if (SYSTEM_PATH.includes(own)) return SYSTEM_PATH;
  // The station's Node is known to take the options below. A Python beside it could not be read, so must not be found.
  return existsSync(join(own, 'python3')) ? [...SYSTEM_PATH, own] : [own, ...SYSTEM_PATH];
}

export const PROCESS_ENV: Record<string, string> = {
  PATH: searchPath().join(':'),
  LANG: 'C.UTF-8',
  TZ: 'UTC',
  // Each of glibc's arenas, and each of V8's guarded Wasm memories, reserves address space that it never uses.
  MALLOC_ARENA_MAX: '1',
  NODE_OPTIONS: '--disable-wasm-trap-handler',
  // Node does not start if this file exists and cannot be read.
  OPENSSL_CONF: '/dev/null',
  PYTHONDONTWRITEBYTECODE: '1',
  PYTHONNOUSERSITE: '1',
};

/** Nothing listens there. It is an IP literal because a confined process can look up no name. */
export const PROXY = { address: '127.0.0.1', port: 3128 };

/** Debian's and Arch's, Fedora's, SUSE's and Alpine's. Not their folders, in which people also keep private keys. */
const CA_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

/** What leads common clients to the proxy, and lets them check the certificates of the hosts beyond it. */
export function withProxy({ env, read }: Confinement): Pick<Confinement, 'env' | 'read'> {
  const url = `http://${PROXY.address}:${PROXY.port}`;
  const bundles = CA_BUNDLES.filter(isFile);
  const extra = [resolve(process.env['NODE_EXTRA_CA_CERTS'] ?? '/')].filter(isFile);
  return {
    env: {
      ...(bundles[0] && { SSL_CERT_FILE: bundles[0] }),
      ...(extra[0] && { NODE_EXTRA_CA_CERTS: extra[0] }),
      ...env,
      HTTPS_PROXY: url,
      https_proxy: url,
      HTTP_PROXY: url,
      http_proxy: url,
      NODE_USE_ENV_PROXY: '1',
    },
    read: [...read, ...bundles, ...extra],
  };
}
