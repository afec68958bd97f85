// A system call that waits for the station's answer.
import type { Syscall } from './syscalls.js';

export interface Request {
  pid: number;
  /** The argument as a C `int`. */
  integer(index: number): number;
  pointer(index: number): bigint;
  /** Whether `pid` still names the thread that asked. */
  waiting(): boolean;
}

/** Let the call run, or end it without running it: with an errno, or with 0 for success. */
export type Answer = 'continue' | number;
export type Handlers = Partial<Record<Syscall, (request: Request) => Answer>>;
