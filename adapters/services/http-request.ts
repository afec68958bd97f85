// Validates a plugin's request to an http service.
import { StationError } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import type { RequestHead } from '../../schemas/http-rules.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';

export interface HttpRequest extends RequestHead {
  body?: string;
}

const FIELDS = ['method', 'path', 'query', 'headers', 'body', 'json'];

function invalid(message: string): StationError {
  return new StationError('request_invalid', message, { hint: 'see the http section of docs/reference/services.md' });
}

function quoted(name: string): string {
  return JSON.stringify(clip(name, 100));
}

function readPath(path: Json | undefined): string {
  if (typeof path !== 'string' || !path.startsWith('/')) throw invalid('path must be text that starts with /');
  if (/[?#]/.test(path)) throw invalid('path cannot hold ? or #: parameters go in query');
  if (/\p{Surrogate}/u.test(path)) throw invalid('path is not valid Unicode');
  // Escapes that the plugin wrote stay as they are.
  return encodeURI(path).replace(/%25([\da-f]{2})/gi, '%$1');
}

function readQuery(query: Json): string {
  if (!mapping(query)) throw invalid('query must be an object');
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    (Array.isArray(values) ? values : [values]).map((value): [string, string] => {
      if (typeof value === 'object') throw invalid(`the parameter ${quoted(name)} must be text, a number or a boolean`);
      return [name, String(value)];
    }),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

function readHeaders(headers: Json): Record<string, string> {
  if (!mapping(headers)) throw invalid('headers must be an object');
  const pairs = Object.entries(headers).map(([name, value]): [string, string] => {
    // Many servers read _ as -, which would let one header pass for another.
    if (!/^[a-z\d-]+$/i.test(name))
      throw invalid(`the header ${quoted(name)} must be named with letters, digits and -`);
    if (typeof value !== 'string' || !/^[\t -~]*$/.test(value))
      throw invalid(`the header ${quoted(name)} must be one line of ASCII text`);
    return [name.toLowerCase(), value];
  });
  return Object.fromEntries(pairs);
}

export function readRequest(asked: Json): HttpRequest {
  if (!mapping(asked)) throw invalid('the request must be an object with a path');
  const unknown = Object.keys(asked).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) throw invalid(`a request has no field ${quoted(unknown)}, only ${FIELDS.join(', ')}`);
  const { method = 'GET', path, query = {}, headers = {}, body, json } = asked;
  if (JSON.stringify([method, path, query, headers]).length > LIMITS.service_head_chars)
    throw invalid(`the path, query and headers are more than ${LIMITS.service_head_chars} characters`);
  if (typeof method !== 'string') throw invalid('method must be text');
  if (body !== undefined && typeof body !== 'string') throw invalid('body must be text: other values go in json');
  if (body !== undefined && json !== undefined) throw invalid('a request has body or json, not both');
  const request = {
    method: method.toUpperCase(),
    target: readPath(path) + readQuery(query),
    headers: { ...(json !== undefined && { 'content-type': 'application/json' }), ...readHeaders(headers) },
    body: json === undefined ? body : JSON.stringify(json),
  };
  if (request.body !== undefined && ['GET', 'HEAD'].includes(request.method))
    throw invalid(`a ${request.method} request has no body`);
  return request;
}

/** The query, headers and body may hold the user's data, so they stay out of the record. */
export function summaryOf(asked: Json): string {
  if (!mapping(asked)) return '';
  const { method = 'GET', path } = asked;
  if (typeof method !== 'string' || typeof path !== 'string') return '';
  return plain(clip(`${method.toUpperCase()} ${path.replace(/[?#].*/s, '')}`, LIMITS.path_bytes));
}
