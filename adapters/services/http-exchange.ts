// Sends one request. It uses node:http which, unlike fetch, sends the path exactly as it was checked.
import { isUtf8 } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServiceContext } from '../../station/ports.js';
import { connectionFailure } from '../network.js';
import { readAtMost } from '../streams.js';
import type { HttpRequest } from './http-request.js';

export interface HttpAnswer {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string>;
  body: string;
}

async function send(origin: string, request: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const client = origin.startsWith('https:') ? await import('node:https') : await import('node:http');
  const { method, target, body } = request;
  const headers = {
    'user-agent': 'stationmaster',
    'accept-encoding': 'gzip',
    ...request.headers,
    // Node leaves the body of a DELETE unframed, and a server would read it as the next request.
    ...(body !== undefined && { 'content-length': Buffer.byteLength(body) }),
  };
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    // No connection reuse: one that the server has just closed would fail a request that is unsafe to retry.
    client
      .request(origin, { method, path: target, headers, signal, agent: false }, resolve)
      .on('error', reject)
      .on('close', () => reject(new Error('the connection closed without an answer')))
      .end(body);
  });
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<string> {
  const tooLarge = new StationError('answer_too_large', `the answer is more than ${maxBytes} bytes`);
  const unreadable = (why: string): StationError =>
    new StationError('answer_not_text', `the answer, with status ${response.statusCode}, ${why}`);
  const sent = await readAtMost(response, maxBytes, tooLarge);
  if (sent.length === 0) return '';
  const encoding = response.headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (encoding !== 'identity' && encoding !== 'gzip') throw unreadable('has an encoding that was not asked for');
  const bytes =
    encoding === 'identity'
      ? sent
      : await promisify(gunzip)(sent, { maxOutputLength: maxBytes }).catch((error: unknown) => {
          throw error instanceof RangeError ? tooLarge : unreadable('is not valid gzip');
        });
  if (!isUtf8(bytes)) throw unreadable('is not UTF-8 text');
  return new TextDecoder().decode(bytes);
}

export async function exchange(origin: string, request: HttpRequest, context: ServiceContext): Promise<HttpAnswer> {
  try {
    const response = await send(origin, request, context.signal);
    const body = await readBody(response, Math.min(context.max_bytes, LIMITS.service_answer_bytes));
    const headers = Object.entries(response.headersDistinct)
      .filter(([name]) => !/^(connection|content-encoding|keep-alive|transfer-encoding)$/.test(name))
      .map(([name, values = []]): [string, string] => [name, values.join(', ')]);
    return { status: response.statusCode ?? 0, headers: Object.fromEntries(headers), body };
  } catch (error) {
    if (error instanceof StationError) throw error;
    throw new StationError('service_unreachable', `no answer from ${origin}: ${connectionFailure(error)}`);
  }
}
