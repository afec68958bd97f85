// Bounds the forks and threads of a process tree, and keeps its signals within it. These calls are allowed on the basis of their
// registers alone.
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { isMember } from './group.js';
import { type Handlers, orContinue, type SyscallAnswer, type SyscallRequest } from './request.js';
import { threadCount } from './usage.js';

const { EAGAIN, ESRCH } = constants.errno;
const [CLONE_THREAD, SA_RESTART] = [0x10000, 0x10000000];

/**
 * A signal interrupts a call that waits for the station, and dash treats EINTR from fork as fatal: `a | b` would fail
 * whenever `a` ended first. So SA_RESTART is added to each SIGCHLD handler.
 */
function restartAfterChildren(request: SyscallRequest): void {
  if (request.pointer(1) === 0n) return;
  const at = request.pointer(1) + 8n;
  const flags = request.read(at, 4);
  flags.writeInt32LE(flags.readInt32LE() | SA_RESTART);
  request.write(at, flags);
}

export function processHandlers(group: number, mayFork: () => boolean): Handlers {
  let threads = 1;
  const fork = (): SyscallAnswer => (mayFork() ? 'continue' : EAGAIN);
  const thread = (): SyscallAnswer => {
    // Thread exits are not reported, so the threads are recounted when the limit seems to be reached.
    if (threads >= LIMITS.process_threads) threads = threadCount(group);
    return threads++ < LIMITS.process_threads ? 'continue' : EAGAIN;
  };
  const signal = (request: SyscallRequest): SyscallAnswer => {
    const target = request.integer(0);
    return target === 0 || target === -group || isMember(group, target) ? 'continue' : ESRCH;
  };
  return {
    fork,
    vfork: fork,
    clone: (request) => (request.integer(0) & CLONE_THREAD ? thread() : fork()),
    kill: signal,
    tkill: signal,
    tgkill: signal,
    rt_sigaction: orContinue(restartAfterChildren),
  };
}
