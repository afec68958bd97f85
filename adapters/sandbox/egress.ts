// A way out with no network: each TCP socket that a tree asks for is one end of a Unix pair, and the station has the other.
import { closeSync, fstatSync, openSync, readSync, statSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { LIMITS } from '../../schemas/limits.js';
import { PROXY } from './environment.js';
import { attempt, O_CLOEXEC, words } from './linux.js';
import type { SyscallAnswer, Handlers, SyscallRequest } from './request.js';

const { EMFILE } = constants.errno;
const [AF_UNIX, AF_INET, SOCK_STREAM, SOCK_NONBLOCK] = [1, 2, 1, 0x800];

/** A `struct sockaddr_in`. */
const ADDRESS = Buffer.alloc(16);
ADDRESS.writeUInt16LE(AF_INET);
ADDRESS.writeUInt16BE(PROXY.port, 2);
ADDRESS.set(PROXY.address.split('.').map(Number), 4);

/** Some clients refuse a TCP socket whose address is a Unix one. No guard depends on this. */
function tellAddress(request: SyscallRequest, given: Set<number>): SyscallAnswer {
  let memory: number | undefined;
  try {
    const file = statSync(`/proc/${request.pid}/fd/${request.integer(0)}`);
    if (!file.isSocket() || !given.has(file.ino)) return 'continue';
    memory = openSync(`/proc/${request.pid}/mem`, 'r+');
    if (!request.waiting()) return 'continue';
    const [size, sizeAt] = [Buffer.alloc(4), Number(request.pointer(2))];
    readSync(memory, size, 0, 4, sizeAt);
    writeSync(memory, ADDRESS, 0, Math.min(size.readUInt32LE(), ADDRESS.length), Number(request.pointer(1)));
    writeSync(memory, words(ADDRESS.length), 0, 4, sizeAt);
    return 0;
  } catch {
    // The process is gone or its arguments are bad, which the kernel can tell it.
    return 'continue';
  } finally {
    if (memory !== undefined) closeSync(memory);
  }
}

export function openEgress(connect: (socket: Duplex) => void): { handlers: Handlers; close: () => void } {
  const open = new Set<Socket>();
  /** The inodes of the tree's ends. */
  const given = new Set<number>();

  function socket(request: SyscallRequest): SyscallAnswer {
    if (open.size >= LIMITS.process_sockets) return EMFILE;
    const [type, ends] = [request.integer(1), words(0)];
    const made = attempt('socketpair', AF_UNIX, SOCK_STREAM | O_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends);
    if (made < 0) return -made;
    const [ours, theirs] = [ends.readInt32LE(0), ends.readInt32LE(4)];
    const { ino } = fstatSync(theirs);
    const result = request.give(theirs, type & O_CLOEXEC);
    closeSync(theirs);
    if (result < 0) {
      closeSync(ours);
      return -result;
    }
    const end = new Socket({ fd: ours }).on('error', () => {});
    open.add(end);
    given.add(ino);
    end.on('close', () => {
      open.delete(end);
      given.delete(ino);
    });
    queueMicrotask(() => connect(end));
    return { result };
  }

  const address = (request: SyscallRequest): SyscallAnswer => tellAddress(request, given);
  return {
    handlers: { socket, getsockname: address, getpeername: address },
    close: () => open.forEach((end) => end.destroy()),
  };
}
