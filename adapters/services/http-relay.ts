// K6. Sends on a request that an MCP server has made itself, with the credential in place of its placeholder, and streams the answer back.
import { pipeline, Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import type { HttpService } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { StreamedAnswer, StreamedRequest } from '../../station/ports/network.js';
import type { RelayContext } from '../../station/ports/services.js';
import { connectionFailure } from '../network.js';
import { type Credential, credentialOf } from './http-credential.js';
import { send } from './http-exchange.js';

/** The longest spelling of one character that the scrubber knows, such as `&#x00002f;`. */
const SPELLING_CHARS = 10;

/** A secret holds no line break, so each whole line can go at once. Of a longer line, only the end could be the start of a secret. */
async function* scrubbed(body: AsyncIterable<Buffer>, { scrub, secret }: Credential): AsyncIterable<Buffer> {
  let held = '';
  for await (const chunk of body) {
    const text = scrub(held + chunk.toString('latin1'));
    const safe = Math.max(text.lastIndexOf('\n') + 1, text.length - secret.length * SPELLING_CHARS);
    held = text.slice(safe);
    if (safe > 0) yield Buffer.from(text.slice(0, safe), 'latin1');
  }
  if (held) yield Buffer.from(held, 'latin1');
}

/** Some hosts call even an empty body gzip, which a strict reader would take for one that was cut short. */
const unzipped = (body: Readable): Readable =>
  pipeline(body, createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }), () => {});

/** The server knows the scheme that its API wants, and any user name. Where it sent no placeholder, the Service's own value stands. */
function swapped(presented: string | undefined, placeholder: string, secret: string): string | undefined {
  const [, scheme = '', token = ''] = /^([\w-]+ )?(.*)$/.exec(presented ?? '') ?? [];
  if (token === placeholder) return scheme + secret;
  const login = /^basic $/i.test(scheme) ? Buffer.from(token, 'base64').toString('latin1').split(':') : [];
  if (login.length !== 2 || !login.includes(placeholder)) return undefined;
  return (
    scheme +
    Buffer.from(login.map((part) => (part === placeholder ? secret : part)).join(':'), 'latin1').toString('base64')
  );
}

function credentialHeaders(
  http: HttpService,
  { headers, secret }: Credential,
  request: StreamedRequest,
  placeholder?: string,
): object {
  const name = http.credential?.header.toLowerCase() ?? '';
  const isFree = placeholder !== undefined && http.credential?.prefix === undefined;
  const own = isFree && name in headers && swapped(request.headers[name], placeholder, secret);
  return own ? { [name]: own } : headers;
}

export async function relay(
  http: HttpService,
  request: StreamedRequest,
  { signal, placeholder }: RelayContext,
): Promise<StreamedAnswer> {
  const credential = await credentialOf(http);
  const failure = (error: unknown): StationError =>
    error instanceof StationError
      ? error
      : new StationError(
          'service_unreachable',
          credential.scrub(`no answer from ${http.origin}: ${connectionFailure(error)}`),
        );
  const headers = { ...request.headers, ...credentialHeaders(http, credential, request, placeholder) };
  const sent = { ...request, headers, body: request.body && Readable.from(request.body, { objectMode: false }) };
  const answer = await send(new URL(http.origin), sent, signal).catch((error: unknown) =>
    Promise.reject(failure(error)),
  );

  const encoding = String(answer.headers['content-encoding'] ?? 'identity').toLowerCase();
  if (encoding !== 'identity' && encoding !== 'gzip') {
    answer.body.destroy();
    throw new StationError('answer_not_text', `the answer of ${http.origin} has an encoding that was not asked for`);
  }
  const hasBody = request.method !== 'HEAD' && ![204, 304].includes(answer.status);
  async function* body(): AsyncIterable<Buffer> {
    try {
      yield* scrubbed(encoding === 'gzip' ? unzipped(answer.body) : answer.body, credential);
    } catch (error) {
      throw failure(error);
    }
  }
  // A session cookie gives the same access as the credential.
  const dropped = [
    'connection',
    'content-encoding',
    'keep-alive',
    'trailer',
    'transfer-encoding',
    ...(hasBody ? ['content-length'] : []),
  ];
  if (http.credential) dropped.push('set-cookie', 'set-cookie2', ...Object.keys(credential.headers));
  const shown = Object.entries(answer.headers)
    .filter(([name]) => !dropped.includes(name) && credential.scrub(name) === name)
    .map(([name, values = []]) => [name, [values].flat().map(credential.scrub)] as const);
  return { status: answer.status, headers: Object.fromEntries(shown), body: body() };
}
