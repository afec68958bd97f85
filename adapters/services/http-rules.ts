// Checks a request against a Service. Servers disagree on what unusual paths mean, so they are refused, not normalized.
import { unescape } from 'node:querystring';
import type { HttpService } from '../../schemas/documents.js';
import type { HttpRequest } from './http-request.js';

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

/** Whether every server takes this decoded text for one ordinary segment, even one that decodes twice or drops `;…`. */
function isOrdinary(segment: string): boolean {
  return !/^[.\s]*(;|$)|[/\\?#\p{Cc}\uFFFD]|%u?[\da-f]{2}/iu.test(segment.normalize('NFKC'));
}

function matches(pattern: string, segments: string[]): boolean {
  const parts = pattern.split('/');
  const open = parts.at(-1) === '**';
  const fixed = open ? parts.slice(0, -1) : parts;
  if (open ? segments.length < fixed.length : segments.length !== fixed.length) return false;
  return segments.every((segment, index) => {
    const part = fixed[index];
    if (part === undefined) return isOrdinary(segment) || (segment === '' && index === segments.length - 1);
    return part === '*' ? isOrdinary(segment) : segment === unescape(part);
  });
}

/** Why `http` does not allow the request, if it does not. */
export function refusal(http: HttpService, { method, target, headers }: HttpRequest): string | undefined {
  if (!http.methods.some((allowed) => allowed === method))
    return `its method is not among those allowed (${http.methods.join(', ') || 'none'})`;
  const [path = ''] = target.split('?');
  const segments = path.split('/').map((segment) => unescape(segment));
  if (!http.paths.some((pattern) => matches(pattern, segments)))
    return `its path is not among those allowed (${http.paths.join(', ') || 'none'})`;
  // PHP reads a dot in a parameter's name as _, and drops leading spaces.
  if (/[?&;][\s+]*[_.]method\b/i.test(unescape(target))) return 'the parameter _method could override its method';
  const reserved = Object.keys(headers).find(
    (name) => name === http.credential?.header.toLowerCase() || RESERVED_HEADERS.some((names) => names.test(name)),
  );
  return reserved && `only the host may set the header ${reserved}`;
}
