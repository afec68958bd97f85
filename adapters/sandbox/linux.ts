// System calls, through koffi. Import this only on Linux with a supported architecture.
import { constants } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';
import { numberOf, type Syscall } from './syscalls.js';

type Word = number | bigint | Buffer;

/** Some of these differ between architectures. */
export const { O_WRONLY, O_CREAT, O_EXCL, O_NOCTTY, O_TRUNC, O_DIRECTORY, O_NOFOLLOW } = constants;
export const O_ACCMODE = 3;
export const [AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR] = [0x100, 0x200];
export const O_CLOEXEC = 0x80000;
export const O_PATH = 0x200000;
export const [AF_UNIX, AF_INET, AF_INET6] = [1, 2, 10];
export const [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOL_SOCKET] = [1, 2, 5, 1];

const raw = koffi.load('libc.so.6').func('syscall', 'long', Array<string>(7).fill('long'));

const valueOf = (word: Word = 0): number | bigint => (Buffer.isBuffer(word) ? koffi.address(word) : word);

/** Returns the result, or the negated errno. */
export function attempt(name: Syscall, ...[a, b, c, d, e, f]: Word[]): number {
  const result = Number(raw(numberOf(name), valueOf(a), valueOf(b), valueOf(c), valueOf(d), valueOf(e), valueOf(f)));
  return result < 0 ? -koffi.errno() : result;
}

export function call(name: Syscall, ...values: Word[]): number {
  const result = attempt(name, ...values);
  if (result < 0) throw new Error(`${name} gave ${getSystemErrorName(result)}`);
  return result;
}

/** A C structure of 64-bit members. It keeps alive the buffers to which it points. */
export function words(...members: Word[]): Buffer {
  const values = BigInt64Array.from(members, (member) => BigInt(valueOf(member)));
  return Object.assign(Buffer.from(values.buffer), { members });
}

export const cString = (text: string): Buffer => Buffer.from(`${text}\0`);

/** The reading end, then the writing end. */
export function pipe(): [number, number] {
  const ends = words(0);
  call('pipe2', ends, O_CLOEXEC);
  return [ends.readInt32LE(0), ends.readInt32LE(4)];
}

/** Two connected Unix sockets. */
export function socketPair(type: number): [number, number] {
  const ends = words(0);
  call('socketpair', AF_UNIX, type | O_CLOEXEC, 0, ends);
  return [ends.readInt32LE(0), ends.readInt32LE(4)];
}

/** The watcher keeps the process alive until it is closed. */
export function whenReadable(descriptor: number, callback: () => void): { close(): void } {
  return koffi.node.poll(descriptor, { readable: true, disconnect: true }, callback);
}
