// Proxy access without a network: each TCP socket is really a Unix socket pair, whose other end the station holds.
import { closeSync, fstatSync, readSync, statSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { PROXY } from './environment.js';
import { withFile } from './files.js';
import { attempt, O_CLOEXEC, words } from './linux.js';
import type { SyscallAnswer, Handlers, SyscallRequest } from './supervisor.js';

const { EMFILE } = constants.errno;
const [AF_UNIX, AF_INET, SOCK_STREAM, SOCK_NONBLOCK] = [1, 2, 1, 0x800];

/** A `struct sockaddr_in`. */
const ADDRESS = Buffer.alloc(16);
ADDRESS.writeUInt16LE(AF_INET);
ADDRESS.writeUInt16BE(PROXY.port, 2);
ADDRESS.set(PROXY.address.split('.').map(Number), 4);

/** Reports the proxy's IP address, since some clients refuse a Unix one. Security does not depend on this. */
function writeAddress(request: SyscallRequest, inodes: number[]): SyscallAnswer {
  const file = statSync(`/proc/${request.pid}/fd/${request.integer(0)}`);
  if (!file.isSocket() || !inodes.includes(file.ino)) return 'continue';
  return withFile(`/proc/${request.pid}/mem`, 'r+', (memory) => {
    if (!request.waiting()) return 'continue';
    const [size, sizeAt] = [Buffer.alloc(4), Number(request.pointer(2))];
    readSync(memory, size, 0, 4, sizeAt);
    writeSync(memory, ADDRESS, 0, Math.min(size.readUInt32LE(), ADDRESS.length), Number(request.pointer(1)));
    writeSync(memory, words(ADDRESS.length), 0, 4, sizeAt);
    return 0;
  });
}

export function openEgress(connect: (socket: Duplex) => void): { handlers: Handlers; close: () => void } {
  /** The station's end of each pair, with the inode of the process's end. */
  const open = new Map<Socket, number>();

  function socket(request: SyscallRequest): SyscallAnswer {
    if (open.size >= LIMITS.process_sockets) return EMFILE;
    const [type, ends] = [request.integer(1), words(0)];
    const made = attempt('socketpair', AF_UNIX, SOCK_STREAM | O_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends);
    if (made < 0) return -made;
    const [ours, theirs] = [ends.readInt32LE(0), ends.readInt32LE(4)];
    const { ino } = fstatSync(theirs);
    const result = request.addDescriptor(theirs, type & O_CLOEXEC);
    closeSync(theirs);
    if (result < 0) {
      closeSync(ours);
      return -result;
    }
    const end = new Socket({ fd: ours }).on('error', () => {});
    open.set(end, ino);
    end.on('close', () => open.delete(end));
    queueMicrotask(() => connect(end));
    return { result };
  }

  // If this fails, the process is gone or its arguments are bad, and the kernel will report that.
  const address = (request: SyscallRequest): SyscallAnswer =>
    orUndefined(() => writeAddress(request, [...open.values()])) ?? 'continue';
  return {
    handlers: { socket, getsockname: address, getpeername: address },
    close: () => open.forEach((_inode, end) => end.destroy()),
  };
}
