// A network for a process that has none. Each internet socket is really one end of a Unix socket pair, whose other end the
// station holds. The station reads the address of a `connect` once, and the call itself never runs.
import { closeSync, fstatSync, statSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import type { Network } from '../../station/ports/network.js';
import { serveDns } from './dns.js';
import { withDescriptor } from '../files.js';
import { AF_INET, O_CLOEXEC, SOCK_SEQPACKET, SOCK_STREAM, socketPair, words } from './linux.js';
import { type Handlers, orContinue, type SyscallAnswer, type SyscallRequest } from './request.js';
import { endpointIn, loopbackAddress, MOST_ADDRESS_BYTES } from './socket-address.js';

const { EACCES, EAFNOSUPPORT, EISCONN, EMFILE, ENETUNREACH, ENOTCONN, EPERM } = constants.errno;
const [SOCK_TYPE_BITS, SOCK_NONBLOCK, IPPROTO_TCP, IPPROTO_UDP, TCP_NODELAY] = [0xf, 0x800, 6, 17, 1];
const [DNS_PORT, OWN_PORT] = [53, 49152];

interface Pair {
  family: number;
  /** The station's end of a TCP socket. A UDP socket has none, and carries only DNS. */
  stream?: Socket;
  /** The `struct sockaddr` that it is connected to. */
  peer?: Buffer;
  close(): void;
}

/** Writes a value to a buffer whose size is at `sizeAt`, as calls that return an address or an option do. */
function writeSized(request: SyscallRequest, at: bigint, sizeAt: bigint, value: Buffer): 0 {
  request.write(at, value.subarray(0, request.read(sizeAt, 4).readUInt32LE()));
  request.write(sizeAt, words(value.length).subarray(0, 4));
  return 0;
}

export function openSockets(network: Network): { handlers: Handlers; close: () => void } {
  /** By the inode of the process's end. */
  const pairs = new Map<number, Pair>();

  function pairOf(request: SyscallRequest): Pair | undefined {
    const file = statSync(`/proc/${request.pid}/fd/${request.integer(0)}`);
    return file.isSocket() ? pairs.get(file.ino) : undefined;
  }

  function socket(request: SyscallRequest): SyscallAnswer {
    const [family, type, protocol] = [request.integer(0), request.integer(1), request.integer(2)];
    const isStream = (type & SOCK_TYPE_BITS) === SOCK_STREAM;
    if (protocol !== 0 && protocol !== (isStream ? IPPROTO_TCP : IPPROTO_UDP)) return EPERM;
    if (pairs.size >= LIMITS.process_sockets) return EMFILE;
    // Not a datagram pair, because one end of that can send to any address.
    const [ours, theirs] = socketPair((isStream ? SOCK_STREAM : SOCK_SEQPACKET) | (type & SOCK_NONBLOCK));
    const { ino } = fstatSync(theirs);
    const result = withDescriptor(theirs, () => request.addDescriptor(theirs, type & O_CLOEXEC));
    if (result < 0) {
      closeSync(ours);
      return -result;
    }
    const forget = (): boolean => pairs.delete(ino);
    const stream = isStream ? new Socket({ fd: ours }).on('error', () => {}).on('close', forget) : undefined;
    pairs.set(ino, { family, stream, close: stream ? () => stream.destroy() : serveDns(ours, network, forget) });
    return { result };
  }

  /** A permitted connection succeeds at once. If its host cannot be reached, the process finds the socket closed. */
  function connect(request: SyscallRequest): SyscallAnswer {
    const pair = pairOf(request);
    if (!pair) return EPERM;
    if (pair.stream && pair.peer) return EISCONN;
    const address = request.read(request.pointer(1), MOST_ADDRESS_BYTES);
    const endpoint = endpointIn(address);
    if (!endpoint || !request.waiting()) return EAFNOSUPPORT;
    if (pair.stream && !network.connect(endpoint, pair.stream)) return EACCES;
    if (!pair.stream && endpoint.port !== DNS_PORT) {
      network.refuseDatagrams(endpoint);
      return ENETUNREACH;
    }
    pair.peer = address.subarray(0, address.readUInt16LE() === AF_INET ? 16 : undefined);
    return 0;
  }

  /** Clients that ask for a socket's address refuse a Unix one. */
  const tellAddress = (addressOf: (pair: Pair) => Buffer | undefined): Handlers['getsockname'] =>
    orContinue((request) => {
      const pair = pairOf(request);
      if (!pair) return 'continue';
      const address = addressOf(pair);
      return address ? writeSized(request, request.pointer(1), request.pointer(2), address) : ENOTCONN;
    });

  /** Some resolvers check who sent an answer. The kernel has no address for the pair, so it leaves this one in place. */
  function tellSender(request: SyscallRequest, at: bigint, sizeAt: bigint): void {
    const pair = at === 0n ? undefined : pairOf(request);
    if (pair && !pair.stream) writeSized(request, at, sizeAt, pair.peer ?? loopbackAddress(pair.family, DNS_PORT));
  }

  /** gRPC checks that it has turned the delay off. Every other option of IP or TCP reads as 0. */
  function getsockopt(request: SyscallRequest): SyscallAnswer {
    if (!pairOf(request)) return 'continue';
    const value = request.integer(1) === IPPROTO_TCP && request.integer(2) === TCP_NODELAY ? 1 : 0;
    return writeSized(request, request.pointer(3), request.pointer(4), words(value).subarray(0, 4));
  }

  return {
    handlers: {
      socket,
      connect,
      getsockname: tellAddress(({ family }) => loopbackAddress(family, OWN_PORT)),
      getpeername: tellAddress(({ peer }) => peer),
      getsockopt: orContinue(getsockopt),
      recvfrom: orContinue((request) => tellSender(request, request.pointer(4), request.pointer(5))),
      // A `struct msghdr` starts with the address of the buffer for the sender, and its size.
      recvmsg: orContinue((request) =>
        tellSender(request, request.read(request.pointer(1), 8).readBigUInt64LE(), request.pointer(1) + 8n),
      ),
    },
    close: () => pairs.forEach((pair) => pair.close()),
  };
}
