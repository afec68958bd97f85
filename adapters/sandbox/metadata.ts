// Landlock does not restrict chmod or utimensat, which linkers, `touch` and `cp` need. So the process never runs them:
// the station reads the arguments once and, if the path is in a writable folder, makes the change itself.
import { chmodSync, readlinkSync, readSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { withFile } from './files.js';
import { attempt, cString } from './linux.js';
import type { SyscallAnswer, Handlers, SyscallRequest } from './supervisor.js';

const { EPERM, ENOENT } = constants.errno;
const [AT_FDCWD, PATH_MAX, TWO_TIMESPECS] = [-100, 4096, 32];

function memoryAt({ pid }: SyscallRequest, address: bigint, size: number): Buffer {
  const bytes = Buffer.alloc(size);
  withFile(`/proc/${pid}/mem`, 'r', (memory) => readSync(memory, bytes, 0, size, address));
  return bytes;
}

/** `name` points to a path from the descriptor `base`, or is null for that descriptor's own file. */
function pathOf(request: SyscallRequest, base: number, name: bigint): string {
  const from = readlinkSync(`/proc/${request.pid}/${base === AT_FDCWD ? 'cwd' : `fd/${base}`}`);
  const [path = ''] = name === 0n ? [] : memoryAt(request, name, PATH_MAX).toString().split('\0', 1);
  return resolve('/', from, path);
}

/** `folders` are real paths. Sandboxed processes cannot create links, so a checked path stays inside them. */
export function metadataHandlers(folders: string[]): Handlers {
  const inside = (path: string): boolean => folders.some((folder) => path.startsWith(`${folder}/`));

  function change(request: SyscallRequest, base: number, name: bigint, apply: (path: string) => number): number {
    try {
      const path = pathOf(request, base, name);
      return inside(path) && inside(realpathSync.native(path)) && request.waiting() ? apply(path) : EPERM;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'ENOENT' ? ENOENT : EPERM;
    }
  }

  const chmod = (request: SyscallRequest, base: number, name: bigint, mode: number): SyscallAnswer =>
    change(request, base, name, (path) => {
      // No set-id bits, and nothing that the station could not read back.
      chmodSync(path, (mode & 0o777) | 0o400);
      return 0;
    });

  return {
    chmod: (request) => chmod(request, AT_FDCWD, request.pointer(0), request.integer(1)),
    fchmod: (request) => chmod(request, request.integer(0), 0n, request.integer(1)),
    fchmodat: (request) => chmod(request, request.integer(0), request.pointer(1), request.integer(2)),
    utimensat: (request) =>
      change(request, request.integer(0), request.pointer(1), (path) => {
        const times = request.pointer(2) === 0n ? 0 : memoryAt(request, request.pointer(2), TWO_TIMESPECS);
        return -attempt('utimensat', AT_FDCWD, cString(path), times, 0);
      }),
  };
}
