// Checks a request against a Service. Servers disagree on what unusual paths mean, so they are refused, not normalized.
import { unescape } from 'node:querystring';
import type { HttpService } from './documents.js';
import { allowedByPatterns } from './http-paths.js';

export interface RequestHead {
  method: string;
  /** The path and query, exactly as they are sent. */
  target: string;
  /** By lower-case name. */
  headers: Record<string, string>;
}

const RESERVED_HEADERS = [
  // Identity.
  /^(authorization|cookie2?|proxy-.*|x-real-ip)$/,
  // Routing and method overrides.
  /^(host|forwarded|x-host|x-forwarded-.*|x-original-.*|x-rewrite-url|x-http-method|.*-override)$/,
  // Message framing and connection control.
  /^(connection|content-length|expect|http2-settings|keep-alive|te|trailer|transfer-encoding|upgrade)$/,
  // Response encoding. An echoed secret could not be scrubbed from byte ranges, or from an unknown encoding.
  /^(accept-charset|accept-encoding|range|request-range)$/,
];

/** Why `http` does not allow the request, if it does not. */
export function refusal(http: HttpService, { method, target, headers }: RequestHead): string | undefined {
  if (!http.methods.some((allowed) => allowed === method))
    return `its method is not among those allowed (${http.methods.join(', ') || 'none'})`;
  const [path = ''] = target.split('?');
  if (!allowedByPatterns(http.paths)(path)) {
    const unusual = allowedByPatterns(['/**'])(path)
      ? ''
      : ', and no wildcard matches a segment such as .., an empty one or one with %2F';
    return `its path is not among those allowed (${http.paths.join(', ') || 'none'})${unusual}`;
  }
  // PHP reads a dot in a parameter's name as _, and drops leading spaces.
  if (/[?&;][\s+]*[_.]method\b/i.test(unescape(target))) return 'the parameter _method could override its method';
  const reserved = Object.keys(headers).find(
    (name) => name === http.credential?.header.toLowerCase() || RESERVED_HEADERS.some((names) => names.test(name)),
  );
  return reserved && `only the host may set the header ${reserved}`;
}

/** `http`, as far as the calls of one command may use it. */
export function forCommand(http: HttpService, command: string | undefined): HttpService {
  const { commands = {} } = http;
  return command !== undefined && Object.hasOwn(commands, command) ? { ...http, ...commands[command] } : http;
}

/** Whether the command has this list of its own, in place of the Service's. */
export function hasOwnList(http: HttpService, command: string, key: 'methods' | 'paths'): boolean {
  return forCommand(http, command)[key] !== http[key];
}

/** Every HTTP client sends these of itself. They concern only its connection to the station. */
const TRANSPORT_HEADERS =
  /^(host|connection|proxy-connection|keep-alive|expect|te|transfer-encoding|accept-charset|accept-encoding)$/;

export const isTransportHeader = (name: string): boolean => TRANSPORT_HEADERS.test(name.toLowerCase());

const without = (headers: RequestHead['headers'], isDropped: (name: string) => boolean): RequestHead['headers'] =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !isDropped(name)));

export const withoutTransportHeaders = (headers: RequestHead['headers']): RequestHead['headers'] =>
  without(headers, isTransportHeader);

/**
 * As `refusal`, for a request that an MCP server has sent itself, less its transport headers. It may set the credential's header,
 * which the station then replaces. Where there is no credential to protect, it may sign in by itself.
 */
export function serverRefusal(http: HttpService, head: RequestHead, hasBody: boolean): string | undefined {
  if (!/^\/[!"$-~]*$/.test(head.target)) return 'its path is malformed';
  if (hasBody && ['GET', 'HEAD'].includes(head.method)) return `a ${head.method} request has no body`;
  const own = [
    'content-length',
    ...(http.credential ? [http.credential.header.toLowerCase()] : ['authorization', 'cookie', 'range']),
  ];
  const headers = without(head.headers, (name) => own.includes(name));
  // Many servers read _ as -, which would let one header pass for another.
  const odd = Object.keys(headers).find((name) => !/^[a-z\d-]+$/.test(name));
  return odd ? `the header ${odd} must be named with letters, digits and -` : refusal(http, { ...head, headers });
}
