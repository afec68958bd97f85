// Landlock does not restrict chmod or utimensat, which linkers, `touch` and `cp` need. So the process never runs them:
// the station reads the arguments once and, if the path is in a writable folder, makes the change itself.
import { chmodSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import { attempt, cString } from './linux.js';
import { AT_FDCWD, type Handlers, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EPERM, ENOENT } = constants.errno;
const TWO_TIMESPECS = 32;

/** `folders` are real paths. Sandboxed processes cannot create links, so a checked path stays inside them. */
export function metadataHandlers(folders: string[]): Handlers {
  const inside = (path: string): boolean => folders.some((folder) => path.startsWith(`${folder}/`));

  function change(request: SyscallRequest, base: number, name: bigint, apply: (path: string) => number): number {
    try {
      const path = request.path(base, name);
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
        const times = request.pointer(2) === 0n ? 0 : request.read(request.pointer(2), TWO_TIMESPECS);
        return -attempt('utimensat', AT_FDCWD, cString(path), times, 0);
      }),
  };
}
