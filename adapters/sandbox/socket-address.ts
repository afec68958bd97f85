// `struct sockaddr_in` and `struct sockaddr_in6`.
import type { Endpoint } from '../../station/ports/network.js';
import { AF_INET, AF_INET6 } from './linux.js';

export const MOST_ADDRESS_BYTES = 28;

/** A mapped IPv4 address reads as that address. Undefined for any other family. */
export function endpointIn(bytes: Buffer): Endpoint | undefined {
  const [family, port] = [bytes.readUInt16LE(), bytes.readUInt16BE(2)];
  if (family === AF_INET) return { address: bytes.subarray(4, 8).join('.'), port };
  if (family !== AF_INET6) return undefined;
  const hex = bytes.toString('hex', 8, 24);
  if (/^0{20}ffff/.test(hex)) return { address: bytes.subarray(20, 24).join('.'), port };
  return { address: new URL(`http://[${hex.replace(/.{4}(?!$)/g, '$&:')}]`).hostname.slice(1, -1), port };
}

export function loopbackAddress(family: number, port: number): Buffer {
  const bytes = Buffer.alloc(family === AF_INET ? 16 : MOST_ADDRESS_BYTES);
  bytes.writeUInt16LE(family);
  bytes.writeUInt16BE(port, 2);
  if (family === AF_INET) bytes.set([127, 0, 0, 1], 4);
  else bytes.writeUInt8(1, 23);
  return bytes;
}
