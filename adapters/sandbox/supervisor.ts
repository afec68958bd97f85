// Answers the system calls that the seccomp filter sends to the station. A call is allowed only on the basis of its
// registers, since the process could change its memory after the station has read it.
import { closeSync, readSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { withFile } from './files.js';
import { isMember } from './group.js';
import { attempt, whenReadable, words } from './linux.js';
import { numberOf, type Syscall } from './syscalls.js';
import { threadCount } from './usage.js';

const { EAGAIN, EPERM, ESRCH } = constants.errno;
const [RECEIVE, SEND, ID_VALID, ADD_DESCRIPTOR] = [0xc0502100, 0xc0182101, 0x40082102, 0x40182103];
const [POLLIN, POLLHUP, CLONE_THREAD, SA_RESTART] = [1, 0x10, 0x10000, 0x10000000];

/** A system call that is blocked until the station answers it. */
export interface SyscallRequest {
  pid: number;
  /** The argument as a C `int`. */
  integer(index: number): number;
  pointer(index: number): bigint;
  /** Whether the call is still blocked, which proves that `pid` has not been reused. */
  waiting(): boolean;
  /** Copies one of the station's descriptors into the process. Returns its number there, or the negated errno. */
  addDescriptor(descriptor: number, flags: number): number;
}

/** Let the call run, or end it without running it: with an errno, with 0 for success, or with a result. */
export type SyscallAnswer = 'continue' | number | { result: number };
export type Handlers = Partial<Record<Syscall, (request: SyscallRequest) => SyscallAnswer>>;

/**
 * A signal interrupts a call that waits for the station, and dash treats EINTR from fork as fatal: `a | b` would fail
 * whenever `a` ended first. So SA_RESTART is added to each SIGCHLD handler. Security does not depend on this.
 */
function restartAfterChildren(request: SyscallRequest): SyscallAnswer {
  if (request.pointer(1) === 0n) return 'continue';
  const [flags, at] = [Buffer.alloc(4), Number(request.pointer(1)) + 8];
  try {
    withFile(`/proc/${request.pid}/mem`, 'r+', (memory) => {
      readSync(memory, flags, 0, 4, at);
      flags.writeInt32LE(flags.readInt32LE() | SA_RESTART);
      if (request.waiting()) writeSync(memory, flags, 0, 4, at);
    });
  } catch {
    // The process is gone, its pointer is bad, or the machine forbids even a parent to reach its memory.
  }
  return 'continue';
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
    rt_sigaction: restartAfterChildren,
  };
}

function answerOne(listener: number, handlers: Handlers): void {
  const notice = Buffer.alloc(80);
  if (attempt('ioctl', listener, RECEIVE, notice) < 0) return;
  const id = notice.readBigInt64LE(0);
  const [, handler] =
    Object.entries(handlers).find(([name]) => numberOf(name as Syscall) === notice.readInt32LE(16)) ?? [];
  const answer =
    handler?.({
      pid: notice.readInt32LE(8),
      integer: (index) => notice.readInt32LE(32 + 8 * index),
      pointer: (index) => notice.readBigUInt64LE(32 + 8 * index),
      waiting: () => attempt('ioctl', listener, ID_VALID, notice) === 0,
      // Sent separately from the reply: with SECCOMP_ADDFD_FLAG_SEND the call sometimes returns descriptor 0.
      addDescriptor: (descriptor, flags) =>
        attempt('ioctl', listener, ADD_DESCRIPTOR, words(id, BigInt(descriptor) << 32n, BigInt(flags) << 32n)),
    }) ?? EPERM;
  const reply = words(id, 0, 0);
  if (answer === 'continue') reply.writeInt32LE(1, 20);
  else if (typeof answer === 'number') reply.writeInt32LE(-answer, 16);
  else reply.writeInt32LE(answer.result, 8);
  attempt('ioctl', listener, SEND, reply);
}

/** Takes over `listener`, and returns the function that closes it. */
export function supervise(listener: number, handlers: Handlers): () => void {
  let open = true;
  const close = (): void => {
    if (!open) return;
    open = false;
    watch.close();
    closeSync(listener);
  };
  const watch = whenReadable(listener, () => {
    // Poll first: a hang-up also triggers this callback, and receiving would block with no call pending.
    const polled = words(listener + POLLIN * 2 ** 32);
    attempt('ppoll', polled, 1, words(0, 0));
    if (polled.readInt16LE(6) & POLLIN) answerOne(listener, handlers);
    else if (polled.readInt16LE(6) & POLLHUP) close();
  });
  return close;
}
