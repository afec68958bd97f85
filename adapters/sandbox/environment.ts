// What a sandboxed process gets from the machine: environment variables, and the system's programs and libraries.
import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

const SYSTEM_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];

const under = (prefix: string, names: string): string[] => names.split(' ').map((name) => join(prefix, name));

/** Never a whole prefix: /usr/local/etc, /usr/local/var and /opt hold settings, secrets and homes. */
export const SYSTEM_FOLDERS = [
  ...['/', '/usr', '/usr/local'].flatMap((prefix) => under(prefix, 'bin sbin lib lib32 lib64 libexec include')),
  ...under('/usr/share', 'nodejs perl perl5 python-wheels git-core icu locale zoneinfo'),
];

/** Those in /etc are the distribution's own tables. Python's `mimetypes` and pip fail if one exists and cannot be read. */
export const SYSTEM_FILES = [
  ...under('/etc', 'debian_version ld.so.cache mime.types os-release protocols services'),
  ...under('/dev', 'zero random urandom'),
];

/** Every process is told that it runs as this user, whatever the station's user is called. */
export const USER_NAME = 'plugin';

function searchPath(): string[] {
  const own = dirname(process.execPath);
  if (SYSTEM_PATH.includes(own)) return SYSTEM_PATH;
  // Prefer the station's Node, which supports NODE_OPTIONS below. But a Python in the same folder could not read its
  // libraries in the sandbox, so then the system's folders go first.
  return existsSync(join(own, 'python3')) ? [...SYSTEM_PATH, own] : [own, ...SYSTEM_PATH];
}

/** The path of the program that a process would start by this name. */
export function systemProgram(name: string): string | undefined {
  return searchPath()
    .map((folder) => join(folder, name))
    .find((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

export const PROCESS_ENV: Record<string, string> = {
  PATH: searchPath().join(':'),
  USER: USER_NAME,
  LOGNAME: USER_NAME,
  LANG: 'C.UTF-8',
  TZ: 'UTC',
  // Each of glibc's arenas, and each of V8's guarded Wasm memories, reserves address space that it never uses.
  MALLOC_ARENA_MAX: '1',
  NODE_OPTIONS: '--disable-wasm-trap-handler',
  // Node does not start if this file exists and cannot be read.
  OPENSSL_CONF: '/dev/null',
  // Otherwise `git status` tries to rewrite the index, which is protected.
  GIT_OPTIONAL_LOCKS: '0',
  PYTHONDONTWRITEBYTECODE: '1',
  PYTHONNOUSERSITE: '1',
};
