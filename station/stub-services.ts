// K7. Every type of service, for a disposable station. None of them reaches anything.
import { buffer } from 'node:stream/consumers';
import { SERVICE_TYPES } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import { valuesByName } from '../schemas/group.js';
import { mapping, text } from '../schemas/guards.js';
import type { Json } from '../schemas/json.js';
import type { StreamedAnswer, StreamedRequest } from './ports/network.js';
import type { ServiceAdapter, Services } from './ports/services.js';

/** Gives the answer to a request, or undefined to refuse it. It may throw the error that the service is to give. */
export type Answerer = (service: string, request: Json) => Json | undefined;

/** As a plugin would write it for `host.call`. */
async function asJson({ method, target, headers, body }: StreamedRequest): Promise<Json> {
  const [, path = '', search] = /^([^?]*)(.*)$/s.exec(target) ?? [];
  const query = valuesByName([...new URLSearchParams(search)]);
  return { method, path, query, headers, ...(body && { body: String(await buffer(body)) }) };
}

/** An answer is written as an http Service gives it. Its body may also be `json` or `base64`. */
function asStreamed(answer: Json): StreamedAnswer {
  const { status = 200, headers = {}, body = '', json, base64 } = mapping(answer) ? answer : { status: null };
  if (typeof status !== 'number' || status < 200 || status > 599 || !mapping(headers) || !text(body))
    throw new StationError(
      'request_invalid',
      'an answer for an http Service is { status, headers, body } or { status, headers, json }',
    );
  const given = Object.entries(headers).flatMap(([name, value]) =>
    text(value) ? [[name.toLowerCase(), value] as const] : [],
  );
  const bytes = text(base64)
    ? Buffer.from(base64, 'base64')
    : Buffer.from(json === undefined ? body : JSON.stringify(json));
  return {
    status,
    headers: {
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...Object.fromEntries(given.filter(([name]) => !/^content-(length|encoding)$/.test(name))),
    },
    body: [bytes],
  };
}

export function stubServices(answer: Answerer = () => undefined): Services {
  const answerTo = (name: string, request: Json): Json => {
    const given = answer(name, request);
    if (given !== undefined) return given;
    throw new StationError('service_unavailable', `there is no real service ${name} here, and no answer for this call`);
  };
  const stub: ServiceAdapter<unknown> = {
    unavailable: async () => undefined,
    summary: () => '',
    call: async (_settings, request, { name }) => answerTo(name, request),
  };
  return {
    ...Object.fromEntries(Object.keys(SERVICE_TYPES).map((type) => [type, stub])),
    http: { ...stub, relay: async (_http, request, { name }) => asStreamed(answerTo(name, await asJson(request))) },
  };
}
