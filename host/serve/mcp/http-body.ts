// What the MCP library does not do to a request and its response: keep numbers exact, and serve any `Accept` that allows JSON.
import { markNumbers, unmarkNumbers } from '../../../schemas/exact-json.js';

const EVENT_STREAM = 'text/event-stream';
/** Set on a request whose client did not ask for a stream. */
const JSON_ONLY = 'station-json-only';

/** Whether the client can be sent anything before the answer to its request. One on stdio always can. */
export const acceptsStream = (request: Request | undefined): boolean => !request?.headers.has(JSON_ONLY);

async function forLibrary(request: Request): Promise<Request> {
  const headers = new Headers(request.headers);
  const accept = headers.get('accept') ?? '*/*';
  if (request.method === 'POST' && !accept.includes(EVENT_STREAM)) headers.set(JSON_ONLY, '1');
  if (/\*\/\*|application\/(json|\*)/.test(accept)) headers.set('accept', `application/json, ${EVENT_STREAM}`);
  headers.delete('content-length');
  return new Request(request, {
    headers,
    ...(request.method === 'POST' && { body: markNumbers(await request.text()) }),
  });
}

/** The answers among a stream's events. */
async function asJson(response: Response): Promise<Response> {
  const messages = [...(await response.text()).matchAll(/^data: (\{[^\n]*)/gm)].map(([, data = '']) => data);
  const answers = messages.filter((data) => !Object.hasOwn(JSON.parse(data) as object, 'method'));
  const headers = new Headers(response.headers);
  headers.set('content-type', 'application/json');
  return new Response(answers.length === 1 ? answers[0] : `[${answers.join()}]`, { status: response.status, headers });
}

export async function throughLibrary(
  given: Request,
  answer: (request: Request) => Promise<Response>,
): Promise<Response> {
  const request = await forLibrary(given);
  const whole = await answer(request);
  const streams = whole.headers.get('content-type')?.startsWith(EVENT_STREAM);
  const response = streams && !acceptsStream(request) ? await asJson(whole) : whole;
  if (!response.body) return response;
  // The library writes each message as one chunk.
  const exact = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, stream) => stream.enqueue(Buffer.from(unmarkNumbers(Buffer.from(chunk).toString()))),
  });
  return new Response(response.body.pipeThrough(exact), response);
}
