// The http service: requests to one origin, with a credential that the plugin never sees.
import type { HttpService } from '../../schemas/documents.js';
import { problemOf, StationError } from '../../schemas/errors.js';
import { allowedByPatterns } from '../../schemas/http-paths.js';
import { refusal } from '../../schemas/http-rules.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { REDIRECTS } from '../network.js';
import { credentialOf, type Credential } from './http-credential.js';
import { exchange, type HttpAnswer } from './http-exchange.js';
import { relay } from './http-relay.js';
import { readRequest, summaryOf, type HttpRequest } from './http-request.js';

/** The request that a redirect asks for. Errors never quote its URL, which may be signed. */
function redirected(http: HttpService, request: HttpRequest, status: number, location: string): HttpRequest {
  const base = http.origin + request.target;
  const url = URL.canParse(location, base) ? new URL(location, base) : undefined;
  if (url?.origin !== http.origin) throw new StationError('redirect_refused', `a redirect leaves ${http.origin}`);
  const target = url.pathname + url.search;
  const becomesGet = status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST';
  const headers = Object.entries(request.headers).filter(([name]) => !name.startsWith('content-'));
  const next = becomesGet ? { method: 'GET', target, headers: Object.fromEntries(headers) } : { ...request, target };
  const refused = refusal(http, next);
  if (refused) throw new StationError('redirect_refused', `a redirect is not allowed: ${refused}`);
  return next;
}

/** The server chose the path, which may be signed or quote the query. So the record has the pattern that allows it. */
function redirectSummary({ paths }: HttpService, { method, target }: HttpRequest): string {
  const [path = ''] = target.split('?');
  return `${method} ${paths.find((pattern) => allowedByPatterns([pattern])(path))} (redirect)`;
}

function scrubbed({ status, headers, body }: HttpAnswer, { headers: sent, scrub }: Credential): HttpAnswer {
  // Cookies are dropped: a session cookie gives the same access as the credential.
  const shown = Object.entries(headers).filter(([name]) => !/^set-cookie2?$/.test(name) && !Object.hasOwn(sent, name));
  return {
    status,
    headers: Object.fromEntries(shown.map(([name, value]) => [scrub(name), scrub(value)])),
    body: scrub(body),
  };
}

export function httpService(): ServiceAdapter<HttpService> & { relay: typeof relay } {
  return {
    relay,
    unavailable: (http) => credentialOf(http).then(() => undefined, problemOf),
    summary: summaryOf,
    async call(http, asked, context) {
      let request = readRequest(asked);
      const credential = await credentialOf(http);
      try {
        for (let hops = 0; hops <= LIMITS.service_redirects; hops++) {
          if (hops > 0) context.noteRequest?.(redirectSummary(http, request));
          context.checkSettings((current) => {
            const refused = refusal(current, request);
            if (refused) throw new StationError('request_denied', `${context.name} refuses the request: ${refused}`);
          });
          const headers = { ...request.headers, ...credential.headers };
          const answer = await exchange(http.origin, { ...request, headers }, context);
          const { location } = answer.headers;
          if (!REDIRECTS.includes(answer.status) || location === undefined) return scrubbed(answer, credential);
          request = redirected(http, request, answer.status, location);
        }
        const message = `${http.origin} redirected more than ${LIMITS.service_redirects} times`;
        throw new StationError('redirect_refused', message);
      } catch (error) {
        context.signal.throwIfAborted();
        const found = problemOf(error);
        throw StationError.from({ ...found, message: credential.scrub(found.message) });
      }
    },
  };
}
