// One attempt at a streamed chat completion.
import { text as wholeText } from 'node:stream/consumers';
import { StationError } from '../../schemas/errors.js';
import { stringifyExact } from '../../schemas/exact-json.js';
import { membersOf, text } from '../../schemas/guards.js';
import type { JsonObject } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServiceContext } from '../../station/ports/services.js';
import { parseJson } from '../fallible.js';
import { fetchOnce } from '../network.js';
import { byteLimit } from '../streams.js';

/** The server answered, and not with success. */
export class StatusError extends Error {
  constructor(
    readonly response: Pick<Response, 'status' | 'headers'>,
    reason: string,
  ) {
    super(`${response.status} ${reason}`.trim());
  }
}

/** The message of the error in a body, or else the whole body. Gemini puts its error in a list. */
function reasonIn(body: string): string {
  const { error } = membersOf([parseJson(body)].flat()[0]);
  return [membersOf(error)['message'], error].find(text) ?? body;
}

export async function* streamChunks(
  base_url: string,
  credential: Record<string, string>,
  request: object,
  { signal, max_bytes }: ServiceContext,
): AsyncIterable<JsonObject> {
  const { EventSourceParserStream } = await import('eventsource-parser/stream');
  const response = await fetchOnce(new URL(`${base_url.replace(/\/$/, '')}/chat/completions`), {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'user-agent': 'stationmaster', ...credential },
    body: stringifyExact(request),
    // A run's signal outlives many requests, and fetch leaves its listener on a signal.
    signal: AbortSignal.any([signal]),
  });
  const most = Math.min(max_bytes, LIMITS.model_stream_bytes);
  const tooLarge = new StationError('answer_too_large', `the model's reply is over ${most} bytes`);
  const body = (response.body ?? new Blob([]).stream()).pipeThrough(byteLimit(most, tooLarge));
  if (!response.ok) throw new StatusError(response, reasonIn(await wholeText(body).catch(() => '')));
  // Some servers leave out the blank line that ends their last event.
  const ended = new TransformStream<string, string>({ flush: (stream) => stream.enqueue('\n\n') });
  const events = body
    .pipeThrough(new TextDecoderStream() as ReadableWritablePair<string, Uint8Array>)
    .pipeThrough(ended)
    .pipeThrough(new EventSourceParserStream());
  for await (const { data } of events) {
    if (data.startsWith('[DONE]')) return;
    const chunk = parseJson(data || '{}');
    if (chunk === undefined) throw new Error('the stream is not JSON');
    if (membersOf(chunk)['error']) throw new Error(reasonIn(data));
    yield membersOf(chunk);
  }
}
