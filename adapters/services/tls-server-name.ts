// Reads the server name from the start of a TLS connection, as RFC 8446 and RFC 6066 lay it out.
import { LIMITS } from '../../schemas/limits.js';

const [HANDSHAKE_RECORD, RECORD_HEADER, MESSAGE_HEADER] = [0x16, 5, 4];
const [VERSION_AND_RANDOM, SERVER_NAME] = [34, 0];

/** The whole first handshake message, which may be spread over several records. */
function helloIn(bytes: Buffer): Buffer | undefined {
  const pieces: Buffer[] = [];
  for (let at = 0; at + RECORD_HEADER <= bytes.length;) {
    const end = at + RECORD_HEADER + bytes.readUInt16BE(at + 3);
    pieces.push(bytes.subarray(at + RECORD_HEADER, end));
    at = end;
  }
  const message = Buffer.concat(pieces);
  const end = MESSAGE_HEADER + (message.length < MESSAGE_HEADER ? 0 : message.readUIntBE(1, 3));
  return message.length >= end ? message.subarray(MESSAGE_HEADER, end) : undefined;
}

function namesIn(hello: Buffer): string[] {
  let at = VERSION_AND_RANDOM;
  // The session id, the cipher suites and the compression methods, each after its length.
  for (const width of [1, 2, 1]) at += width + hello.readUIntBE(at, width);
  const names: string[] = [];
  for (at += 2; at < hello.length;) {
    const end = at + 4 + hello.readUInt16BE(at + 2);
    // The name follows the length of its list, its type and its own length.
    if (hello.readUInt16BE(at) === SERVER_NAME) names.push(hello.toString('latin1', at + 9, end).toLowerCase());
    at = end;
  }
  return names;
}

/**
 * The names that a client's first bytes ask for: none if they are not TLS. Undefined while more bytes are needed. It throws
 * at a hello that is malformed or too long.
 */
export function serverNames(bytes: Buffer): string[] | undefined {
  if (bytes[0] !== HANDSHAKE_RECORD || (bytes[1] ?? 3) !== 3) return [];
  const hello = helloIn(bytes);
  if (!hello && bytes.length > LIMITS.tls_hello_bytes) throw new RangeError('the hello is too long');
  return hello && namesIn(hello);
}
