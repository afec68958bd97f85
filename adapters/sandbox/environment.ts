// What of the machine a confined process gets: its variables, and the system's programs and libraries.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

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
