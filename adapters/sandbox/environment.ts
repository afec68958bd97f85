// What a sandboxed process gets from the machine: environment variables, and the system's programs and libraries.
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
  // Prefer the station's Node, which supports NODE_OPTIONS below. But a Python in the same folder could not read its
  // libraries in the sandbox, so then the system's folders go first.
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

/** Nothing listens at this address: see egress.ts. It is an IP because a sandboxed process has no DNS. */
export const PROXY = { address: '127.0.0.1', port: 3128 };

/** The CA bundles of Debian and Arch, Fedora, SUSE and Alpine. Their folders may hold private keys: files only. */
const CA_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

/** The variables and files that common clients need to use the proxy and to verify TLS certificates. */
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
