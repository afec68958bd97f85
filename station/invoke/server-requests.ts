// K3 and K6, for the requests that an MCP server sends to the origins of its http Services. Each is checked, charged and recorded.
import type { HttpService } from '../../schemas/documents.js';
import { type Problem, problem, problemOf, StationError } from '../../schemas/errors.js';
import { forCommand, type RequestHead, serverRefusal, withoutTransportHeaders } from '../../schemas/http-rules.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import type { Origins, StreamedAnswer, StreamedRequest, Tunnel } from '../ports/network.js';
import type { Services } from '../ports/services.js';
import type { NetworkUse, ServerNetwork } from './server-network.js';

/** Libraries show a server's own error text, so the station's comes in the usual place. */
function errorAnswer(status: number, { code, message }: Problem): StreamedAnswer {
  const body = JSON.stringify({ code, message: `Stationmaster: ${message}` });
  return { status, headers: { 'content-type': 'application/json' }, body: [Buffer.from(body)] };
}

async function* counted(body: StreamedAnswer['body'], count: (chunk: Buffer) => void): AsyncIterable<Buffer> {
  for await (const chunk of body) {
    count(chunk);
    yield chunk;
  }
}

/** Why a request may have failed, if the server put its placeholder where the station leaves it as it is. */
function misplaced(
  name: string,
  { credential }: HttpService,
  head: RequestHead,
  placeholder: string | undefined,
): Problem | undefined {
  if (!credential || !placeholder) return undefined;
  const declared = credential.header.toLowerCase();
  const [header] =
    Object.entries(head.headers).find(([one, value]) => one !== declared && value.includes(placeholder)) ?? [];
  if (!header && !head.target.includes(placeholder)) return undefined;
  const place = header ? `the header ${header}` : 'the address';
  return problem(
    'request_denied',
    `the server sends its secret in ${place}, but ${name} puts it only in ${credential.header}`,
    {
      hint: header
        ? `set credential.header to ${header} in the Service ${name}`
        : 'such a server needs the secret itself, and a proxy Service',
    },
  );
}

export class ServerRequests implements Origins {
  readonly all: string[];
  #open = 0;

  constructor(
    private readonly network: ServerNetwork,
    private readonly adapter: Services['http'],
    granted: Map<string, HttpService>,
  ) {
    this.all = [...new Set([...granted.values()].map(({ origin }) => origin))];
  }

  /** A request that was sent as a call ended belongs to the next call. */
  async answer(origin: string, asked: StreamedRequest, closed: AbortSignal): Promise<StreamedAnswer> {
    const use = await this.network.running(closed);
    const request = { ...asked, headers: withoutTransportHeaders(asked.headers) };
    const summary = plain(clip(`${request.method} ${request.target.replace(/[?#].*/s, '')}`, LIMITS.path_bytes));
    const offers = [...use.authority.httpServices()]
      .filter(([, http]) => http.origin === origin)
      .map(([name, http]) => ({
        name,
        http,
        refused: serverRefusal(forCommand(http, use.authority.command), request, asked.body !== undefined),
      }));
    const offer = offers.find(({ refused }) => !refused) ?? offers[0];
    const placeholder = use.placeholders[offer?.http.credential?.variable ?? ''];
    const refused = this.#open < LIMITS.process_sockets ? offer?.refused : `${this.#open} others are still open`;
    const misplacement = offer && misplaced(offer.name, offer.http, request, placeholder);
    if (offer && !refused) {
      const answer = await this.#send(use, { ...offer, summary, placeholder }, request, closed);
      if (misplacement && [401, 403].includes(answer.status)) this.network.noteFailure(misplacement);
      return answer;
    }
    const found = offer
      ? problem('request_denied', `${offer.name} refuses ${summary}: ${refused}`, { hint: misplacement?.hint })
      : problem('capability_denied', `the grant no longer gives a Service for ${origin}`);
    this.network.refused(`${offer?.name ?? origin} ${summary}`, found);
    return errorAnswer(403, found);
  }

  async #send(
    use: NetworkUse,
    { name, http, summary, placeholder }: { name: string; http: HttpService; summary: string; placeholder?: string },
    request: StreamedRequest,
    closed: AbortSignal,
  ): Promise<StreamedAnswer> {
    const stop = new AbortController();
    // R4. A call ends if it loses what a request that is still open needs.
    const check = ({ authority }: NetworkUse): void => {
      const now = authority.httpServices().get(name);
      if (!now || serverRefusal(forCommand(now, use.authority.command), request, false))
        throw new StationError('capability_denied', `the service ${name} no longer allows a request that is open`);
    };
    const tunnel = this.network.track(`${name} ${summary}`, check, () => stop.abort());
    if (!tunnel) return errorAnswer(503, problem('cancelled', 'the call has ended'));
    const end = this.#ending(tunnel, closed, stop);
    const charge = (chunk: Buffer): void => tunnel.carried(chunk.length);
    const { sample } = use.broker;
    try {
      if (!this.adapter?.relay)
        throw new StationError('service_unavailable', `it tried to reach ${http.origin}, and there is no network here`);
      const sent = { ...request, body: request.body && counted(request.body, charge) };
      const settings = use.withoutCredentials ? { ...http, credential: undefined } : http;
      const answer = await this.adapter.relay(settings, sent, { name, signal: stop.signal, placeholder });
      const keep = sample?.streamed(name, use.scrub(summary), answer, use.scrub);
      const body = async function* (): AsyncIterable<Buffer> {
        try {
          yield* counted(answer.body, (chunk) => (charge(chunk), keep?.(chunk)));
          end();
        } catch (error) {
          end(problemOf(error));
          throw error;
        }
      };
      return { ...answer, body: body() };
    } catch (error) {
      const found = problemOf(error);
      sample?.answered(name, use.scrub(summary), { error: found });
      end(found);
      return errorAnswer(502, found);
    }
  }

  /** Gives the function that ends a request's effect, once. A server that hangs up has ended it too. */
  #ending(tunnel: Tunnel, closed: AbortSignal, stop: AbortController): (failure?: Problem) => void {
    let isOpen = true;
    this.#open++;
    const end = (failure?: Problem): void => {
      if (!isOpen) return;
      isOpen = false;
      this.#open--;
      tunnel.closed(failure);
    };
    closed.addEventListener('abort', () => (end(), stop.abort()));
    return end;
  }
}
