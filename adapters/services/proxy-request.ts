// Reads a CONNECT request, the only kind that the proxy accepts.
import type { Duplex } from 'node:stream';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';

const CONNECT = /^CONNECT ([A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::([0-9]{1,5}))? HTTP\/1\.[01]\r\n/;

export interface Target {
  /** In lower case. An IPv6 address keeps its brackets. */
  host: string;
  port: number;
}

const invalid = (why: string): StationError =>
  new StationError('request_invalid', why, { hint: 'use a client that follows HTTPS_PROXY, and an https:// address' });

/** Leaves the socket paused, with whatever followed the head still to be read. */
function readHead(socket: Duplex): Promise<string> {
  return new Promise((resolve, reject) => {
    let taken = Buffer.alloc(0);
    const finish = (): void => {
      clearTimeout(timer);
      socket.off('data', take).off('close', closed).pause();
    };
    const refuse = (why: string): void => {
      finish();
      reject(invalid(why));
    };
    const closed = (): void => refuse('the client left before its request was complete');
    const take = (chunk: Buffer): void => {
      taken = Buffer.concat([taken, chunk]);
      // Refuse at once, so that a client that ignores the proxy and starts a TLS handshake is not left waiting.
      if (!'CONNECT '.startsWith(taken.toString('latin1', 0, 8))) return refuse('the proxy takes only CONNECT');
      const end = taken.subarray(0, LIMITS.proxy_request_bytes).indexOf('\r\n\r\n');
      if (end >= 0) {
        finish();
        socket.unshift(taken.subarray(end + 4));
        resolve(taken.toString('latin1', 0, end + 2));
      } else if (taken.length >= LIMITS.proxy_request_bytes) {
        refuse(`the request is over ${LIMITS.proxy_request_bytes} bytes`);
      }
    };
    const timer = setTimeout(refuse, LIMITS.proxy_request_ms, 'the request did not arrive in time').unref();
    socket.on('data', take).on('close', closed);
  });
}

export async function readTarget(socket: Duplex): Promise<Target> {
  const [, host, digits = '443'] = CONNECT.exec(await readHead(socket)) ?? [];
  const port = Number(digits);
  if (host === undefined || port < 1 || port > 65535) throw invalid('the request is not CONNECT HOST:PORT HTTP/1.1');
  return { host: host.toLowerCase(), port };
}
