// Sends one request. It does not use fetch, which may not send the path exactly as it was checked.
import { isUtf8 } from 'node:buffer';
import { pipeline, type Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { StationError } from '../../schemas/errors.js';
import type { RequestHead } from '../../schemas/http-rules.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServiceContext } from '../../station/ports/services.js';
import { connectionFailure, proxyFor } from '../network.js';
import { readAtMost } from '../streams.js';
import type { HttpRequest } from './http-request.js';

export interface HttpAnswer {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string>;
  body: string;
}

/** A body that is a stream has the length that its header says, or else is sent in chunks. */
type Sent = RequestHead & { body?: string | Readable };

interface Received {
  status: number;
  headers: NodeJS.Dict<string | string[]>;
  body: Readable;
}

async function sendThrough(proxy: URL, url: URL, request: Sent, signal: AbortSignal): Promise<Received> {
  const { dispatcherThrough } = await import('../http-proxy.js');
  const { statusCode, headers, body } = await dispatcherThrough(proxy, url, signal).request({
    origin: url.origin,
    method: request.method as 'GET',
    path: request.target,
    headers: request.headers,
    body: request.body,
    signal,
  });
  return { status: statusCode, headers, body };
}

async function sendDirectly(url: URL, request: Sent, signal: AbortSignal): Promise<Received> {
  const client = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
  const { method, target, body } = request;
  const headers = {
    ...request.headers,
    // Node leaves the body of a DELETE unframed, and a server would read it as the next request.
    ...(typeof body === 'string' && { 'content-length': Buffer.byteLength(body) }),
    ...(typeof body === 'object' && !request.headers['content-length'] && { 'transfer-encoding': 'chunked' }),
  };
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    // No connection reuse: one that the server has just closed would fail a request that is unsafe to retry.
    const sending = client
      .request(url, { method, path: target, headers, signal, agent: false }, (response) =>
        resolve({ status: response.statusCode ?? 0, headers: response.headersDistinct, body: response }),
      )
      .on('error', reject)
      .on('close', () => reject(new Error('the connection closed without an answer')));
    if (typeof body === 'object') pipeline(body, sending, () => {});
    else sending.end(body);
  });
}

export function send(url: URL, given: Sent, signal: AbortSignal): Promise<Received> {
  const request = { ...given, headers: { 'user-agent': 'stationmaster', 'accept-encoding': 'gzip', ...given.headers } };
  const proxy = proxyFor(url);
  return proxy ? sendThrough(proxy, url, request, signal) : sendDirectly(url, request, signal);
}

async function readBody(response: Received, maxBytes: number): Promise<string> {
  const tooLarge = new StationError('answer_too_large', `the answer is more than ${maxBytes} bytes`);
  const unreadable = (why: string): StationError =>
    new StationError('answer_not_text', `the answer, with status ${response.status}, ${why}`);
  const sent = await readAtMost(response.body, maxBytes, tooLarge);
  if (sent.length === 0) return '';
  const encoding = String(response.headers['content-encoding'] ?? 'identity').toLowerCase();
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
    const response = await send(new URL(origin), request, context.signal);
    const body = await readBody(response, Math.min(context.max_bytes, LIMITS.service_answer_bytes));
    const headers = Object.entries(response.headers)
      .filter(([name]) => !/^(connection|content-encoding|keep-alive|transfer-encoding)$/.test(name))
      .map(([name, values = []]): [string, string] => [name, [values].flat().join(', ')]);
    return { status: response.status, headers: Object.fromEntries(headers), body };
  } catch (error) {
    if (error instanceof StationError) throw error;
    throw new StationError('service_unreachable', `no answer from ${origin}: ${connectionFailure(error)}`);
  }
}
