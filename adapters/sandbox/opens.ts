// Opens the few files that Landlock cannot give: the made-up ones, and a process's own in /proc. Any other open runs on
// to Landlock, so a path that is swapped after the station has read it gains nothing.
import { openSync, writeFileSync } from 'node:fs';
import { withDescriptor, withFile } from './files.js';
import { call, cString, O_CLOEXEC } from './linux.js';
import { answerWith, type Handlers, orContinue, type SyscallAnswer, type SyscallRequest } from './request.js';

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

export function openHandlers(supplied: Map<string, string>): Handlers {
  function open(request: SyscallRequest, pathAt: number): SyscallAnswer {
    // This fails unless the call is still blocked, so the process's id has not been reused.
    const give = (file: number): SyscallAnswer =>
      answerWith(request.addDescriptor(file, request.integer(pathAt + 1) & O_CLOEXEC));
    const path = request.text(request.pointer(pathAt));
    const text = supplied.get(path);
    if (text !== undefined) return withDescriptor(fileHolding(text), give);
    const own = ownPath(request, path);
    return own === undefined ? 'continue' : withFile(own, 'r', give);
  }
  return { open: orContinue((request) => open(request, 0)), openat: orContinue((request) => open(request, 1)) };
}
