// Reads the messages in a remote server's responses before the library does, to bound them and keep their numbers exact.
import { createParser } from 'eventsource-parser';
import { StationError } from '../../../schemas/errors.js';
import { parseExact } from '../../../schemas/exact-json.js';
import { type Json, nestsDeeper } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { orUndefined } from '../../fallible.js';
import { readAtMost } from '../../streams.js';

const tooLarge = (): StationError =>
  new StationError('output_too_large', `the server answered with over ${LIMITS.server_message_bytes} bytes`);

/** Text that is not JSON stays as it is. */
function checked(text: string, onMessage: (message: Json) => void): string {
  const message = orUndefined(() => parseExact(text));
  if (message === undefined) return text;
  if (nestsDeeper(message, LIMITS.nesting_depth))
    throw new StationError('output_invalid', `a message nests more than ${LIMITS.nesting_depth} levels deep`);
  onMessage(message);
  return JSON.stringify(message);
}

export async function checkedBody({ body }: Response, onMessage: (message: Json) => void): Promise<string> {
  return checked((await readAtMost(body, LIMITS.server_message_bytes, tooLarge())).toString(), onMessage);
}

export async function* checkedEvents(
  { body }: Response,
  onMessage: (message: Json) => void,
): AsyncIterable<Uint8Array> {
  const lines: string[] = [];
  const parser = createParser({
    maxBufferSize: LIMITS.server_message_bytes,
    onError(error) {
      if (error.type === 'max-buffer-size-exceeded') throw tooLarge();
    },
    onRetry: (retry_ms) => lines.push(`retry: ${retry_ms}`),
    onEvent({ id, event, data }) {
      if (data.length > LIMITS.server_message_bytes) throw tooLarge();
      if (id !== undefined) lines.push(`id: ${id}`);
      if (event !== undefined) lines.push(`event: ${event}`);
      lines.push(
        ...checked(data, onMessage)
          .split('\n')
          .map((line) => `data: ${line}`),
        '',
      );
    },
  });
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    parser.feed(text);
    if (lines.length > 0) yield Buffer.from(`${lines.splice(0).join('\n')}\n`);
  }
}
