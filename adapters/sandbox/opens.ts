// Answers opens for reading: of the made-up files, of a process's own in /proc, and of those that have a broker.
import { openSync, writeFileSync } from 'node:fs';
import type { FileReads } from './file-reads.js';
import { withDescriptor, withFile } from '../files.js';
import { call, cString, O_ACCMODE, O_CREAT, O_TRUNC } from './linux.js';
import { AT_FDCWD, type Handlers, orContinue, type SyscallAnswer, type SyscallRequest } from './request.js';
import { numberOf } from './syscalls.js';

const [MFD_CLOEXEC, MFD_ALLOW_SEALING, F_ADD_SEALS, ALL_SEALS] = [1, 2, 1033, 0xf];

/** Not `mounts`, `net` or `cgroup`, which describe the machine. */
const OWN_FILE =
  /^\/proc\/(self|thread-self|\d+)(\/task\/\d+)?\/(stat|statm|status|cmdline|comm|limits|io|maps|smaps|smaps_rollup|auxv|fd|task)$/;

/** Sealed, because no limit of the process would count what it wrote there. */
function fileHolding(text: string): number {
  return withDescriptor(call('memfd_create', cString('supplied'), MFD_CLOEXEC | MFD_ALLOW_SEALING), (memory) => {
    writeFileSync(memory, text);
    call('fcntl', memory, F_ADD_SEALS, ALL_SEALS);
    return openSync(`/proc/self/fd/${memory}`, 'r');
  });
}

/** The station's path for a file of the calling process in /proc. */
function ownPath(request: SyscallRequest, path: string): string | undefined {
  const [, owner, task = '', name] = OWN_FILE.exec(path) ?? [];
  if (owner === undefined) return undefined;
  const id = request.processId();
  if (owner === 'thread-self') return `/proc/${id}/task/${request.pid}/${name}`;
  return owner === 'self' || owner === String(id) ? `/proc/${id}${task}/${name}` : undefined;
}

/** Whether the call is an open that may change or create its file. */
export function isChangingOpen(request: SyscallRequest): boolean {
  const flagsAt = request.number === numberOf('open') ? 1 : request.number === numberOf('openat') ? 2 : undefined;
  return flagsAt !== undefined && (request.integer(flagsAt) & (O_ACCMODE | O_CREAT | O_TRUNC)) !== 0;
}

export function readHandlers(supplied: Map<string, string>, reads: FileReads): Handlers {
  function open(request: SyscallRequest, base: number, pathAt: number): SyscallAnswer {
    const [path, flags] = [request.name(request.pointer(pathAt)), request.integer(pathAt + 1)];
    const give = (file: number): SyscallAnswer => request.give(file, flags);
    const text = supplied.get(path);
    if (text !== undefined) return withDescriptor(fileHolding(text), give);
    const own = ownPath(request, path);
    return own === undefined ? reads.open(request, base, path, flags) : withFile(own, 'r', give);
  }
  const handlers = {
    open: (request) => open(request, AT_FDCWD, 0),
    openat: (request) => open(request, request.integer(0), 1),
    execve: (request) => reads.execute(request, AT_FDCWD, request.name(request.pointer(0))),
    execveat: (request) => reads.execute(request, request.integer(0), request.name(request.pointer(1))),
  } satisfies Handlers;
  if (reads.strict) return handlers;
  return Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, orContinue(handler)]));
}
