// The system calls that change files, each with the places of its arguments.
import type { FileBroker } from '../../station/ports/folders.js';
import type { Area } from './areas.js';
import { FileChanges } from './file-changes.js';
import { AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, O_CREAT, O_TRUNC, O_WRONLY } from './linux.js';
import type { OpenWriters } from './open-writers.js';
import type { Handlers, SyscallAnswer, SyscallRequest } from './request.js';

/** `areas` are those in which the process may change files. No file there may grow past `fileBytes`. */
export function changeHandlers(areas: Area<FileBroker>[], writers: OpenWriters, fileBytes: number): Handlers {
  const table: Record<string, (changes: FileChanges, request: SyscallRequest) => SyscallAnswer> = {
    open: (it, request) => it.open(it.path(0), request.integer(1), request.integer(2)),
    openat: (it, request) => it.open(it.path(1, 0), request.integer(2), request.integer(3)),
    creat: (it, request) => it.open(it.path(0), O_CREAT | O_WRONLY | O_TRUNC, request.integer(1)),
    truncate: (it, request) => it.truncate(it.path(0), request.pointer(1), fileBytes),
    mkdir: (it, request) => it.mkdir(it.path(0), request.integer(1)),
    mkdirat: (it, request) => it.mkdir(it.path(1, 0), request.integer(2)),
    symlink: (it) => it.symlink(it.path(0).name, it.path(1)),
    symlinkat: (it) => it.symlink(it.path(0).name, it.path(2, 1)),
    rmdir: (it) => it.remove(it.path(0), AT_REMOVEDIR),
    unlink: (it) => it.remove(it.path(0), 0),
    unlinkat: (it, request) => it.remove(it.path(1, 0), request.integer(2)),
    rename: (it) => it.rename(it.path(0), it.path(1), 0),
    renameat: (it) => it.rename(it.path(1, 0), it.path(3, 2), 0),
    renameat2: (it, request) => it.rename(it.path(1, 0), it.path(3, 2), request.integer(4)),
    chmod: (it, request) => it.chmod(it.path(0), request.integer(1)),
    fchmod: (it, request) => it.chmod({ base: request.integer(0), name: '' }, request.integer(1)),
    fchmodat: (it, request) => it.chmod(it.path(1, 0), request.integer(2)),
    chown: (it, request) => it.chown({ ...it.path(0), follow: true }, request.integer(1), request.integer(2)),
    lchown: (it, request) => it.chown(it.path(0), request.integer(1), request.integer(2)),
    fchown: (it, request) => it.chown({ base: request.integer(0), name: '' }, request.integer(1), request.integer(2)),
    fchownat: (it, request) =>
      it.chown(
        { ...it.path(1, 0), follow: !(request.integer(4) & AT_SYMLINK_NOFOLLOW) },
        request.integer(2),
        request.integer(3),
      ),
    utimensat: (it, request) => it.setTimes(it.path(1, 0), request.pointer(2), request.integer(3)),
  };
  return Object.fromEntries(
    Object.entries(table).map(([name, handle]) => [
      name,
      (request: SyscallRequest) => handle(new FileChanges(request, areas, writers), request),
    ]),
  );
}
