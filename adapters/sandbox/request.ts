// A system call that is blocked until the station answers it.
import { readFileSync, readSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { orUndefined } from '../fallible.js';
import { withFile } from '../files.js';
import { attempt, O_CLOEXEC, words } from './linux.js';
import { numberOf, type Syscall } from './syscalls.js';

const [SEND, ID_VALID, ADD_DESCRIPTOR] = [0xc0182101, 0x40082102, 0x40182103];
const PATH_MAX = 4096;

export const AT_FDCWD = -100;

/**
 * The process can change its memory at any time. So a handler that decides by what it has read there must carry out the
 * call itself, or let it run only where Landlock would refuse whatever the handler would.
 */
export class SyscallRequest {
  /** `notice` is a `struct seccomp_notif`. */
  constructor(
    private readonly listener: number,
    private readonly notice: Buffer,
  ) {}

  get number(): number {
    return this.notice.readInt32LE(16);
  }

  /** The id of the calling thread. */
  get pid(): number {
    return this.notice.readInt32LE(8);
  }

  /** The id of the process that the calling thread belongs to. */
  processId(): number {
    return Number(/^Tgid:\s*(\d+)/m.exec(readFileSync(`/proc/${this.pid}/status`, 'latin1'))?.[1]);
  }

  /** The argument as a C `int`. */
  integer(index: number): number {
    return this.notice.readInt32LE(32 + 8 * index);
  }

  pointer(index: number): bigint {
    return this.notice.readBigUInt64LE(32 + 8 * index);
  }

  /** Whether the call is still blocked, which proves that `pid` has not been reused. */
  waiting(): boolean {
    return attempt('ioctl', this.listener, ID_VALID, this.notice) === 0;
  }

  /** Whatever lies past the end of the mapping reads as zero. */
  read(address: bigint, size: number): Buffer {
    const bytes = Buffer.alloc(size);
    withFile(`/proc/${this.pid}/mem`, 'r', (memory) => readSync(memory, bytes, 0, size, address));
    return bytes;
  }

  write(address: bigint, bytes: Buffer): void {
    withFile(`/proc/${this.pid}/mem`, 'r+', (memory) => {
      if (this.waiting()) writeSync(memory, bytes, 0, bytes.length, Number(address));
    });
  }

  /** A C string of at most a path's length, one byte to a character. */
  name(address: bigint): string {
    const bytes = this.read(address, PATH_MAX);
    const end = bytes.indexOf(0);
    // The kernel refuses a path that has no end within this length.
    return bytes.toString('latin1', 0, end < 0 ? PATH_MAX : end);
  }

  /**
   * Copies one of the station's descriptors into the process. Returns its number there, or the negated errno. It is sent
   * apart from the reply, because with SECCOMP_ADDFD_FLAG_SEND the call sometimes returns descriptor 0.
   */
  addDescriptor(descriptor: number, flags: number): number {
    const request = words(this.notice.readBigInt64LE(0), BigInt(descriptor) << 32n, BigInt(flags) << 32n);
    return attempt('ioctl', this.listener, ADD_DESCRIPTOR, request);
  }

  /** Answers an open, whose `flags` these are, with one of the station's descriptors. It fails unless the call is still blocked. */
  give(descriptor: number, flags: number): SyscallAnswer {
    return answerWith(this.addDescriptor(descriptor, flags & O_CLOEXEC));
  }

  reply(given: SyscallAnswer): void {
    const reply = words(this.notice.readBigInt64LE(0), 0, 0);
    if (given === 'continue') reply.writeInt32LE(1, 20);
    else if (typeof given === 'number') reply.writeInt32LE(-given, 16);
    else reply.writeInt32LE(given.result, 8);
    attempt('ioctl', this.listener, SEND, reply);
  }
}

/** Let the call run, or end it without running it: with an errno, with 0 for success, or with a result. */
export type SyscallAnswer = 'continue' | number | { result: number };
type Handler = (request: SyscallRequest) => SyscallAnswer;
/** A handler that throws refuses its call. */
export type Handlers = Partial<Record<Syscall, Handler>>;

/** The answer that passes on what the station's own system call returned. */
export const answerWith = (result: number): SyscallAnswer => (result < 0 ? -result : { result });

/**
 * For a handler that only helps a call along, and on which security does not depend. If it throws, the process is gone, its
 * pointer is bad, or the machine forbids even a parent to reach its memory, and the call runs as it is.
 */
export function orContinue(handler: (request: SyscallRequest) => SyscallAnswer | void): Handler {
  return (request) => orUndefined(() => handler(request)) ?? 'continue';
}

type HandlerTable = Map<number | null, Handler>;

export function handlerTable(handlers: Handlers): HandlerTable {
  return new Map(Object.entries(handlers).map(([name, handler]) => [numberOf(name as Syscall), handler]));
}

export function answer(request: SyscallRequest, handlers: HandlerTable): void {
  request.reply(orUndefined(() => handlers.get(request.number)?.(request)) ?? constants.errno.EPERM);
}
