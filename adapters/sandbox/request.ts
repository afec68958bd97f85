// A system call that waits for the station's answer.
import type { Syscall } from './syscalls.js';

export interface SyscallRequest {
  pid: number;
  /** The argument as a C `int`. */
  integer(index: number): number;
  pointer(index: number): bigint;
  /** Whether `pid` still names the thread that asked. */
  waiting(): boolean;
  /** Copies one of the station's descriptors into the process. Gives its number there, or the negated errno. */
  give(descriptor: number, flags: number): number;
}

/** Let the call run, or end it without running it: with an errno, with 0 for success, or with a result. */
export type SyscallAnswer = 'continue' | number | { result: number };
export type Handlers = Partial<Record<Syscall, (request: SyscallRequest) => SyscallAnswer>>;
