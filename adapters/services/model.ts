// The model service: whole replies from an OpenAI-compatible API, with a key that only the host sees.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelService } from '../../schemas/documents.js';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ModelReply } from '../../schemas/run.js';
import { clip } from '../../schemas/text.js';
import type { ServiceAdapter } from '../../station/ports.js';
import { isLoopback } from '../network.js';
import { credentialOf, type Credential } from './http-credential.js';
import { chatRequest } from './model-request.js';
import { streamReply } from './model-stream.js';

/** What the client's errors carry, if the server answered. */
type Failure = Partial<Pick<Response, 'status' | 'headers'>>;

async function keyOf({ base_url, key }: ModelService): Promise<Credential> {
  const url = URL.canParse(base_url) ? new URL(base_url) : undefined;
  const secure = url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url));
  if (!secure || url.username || url.password || url.search || url.hash)
    throw new StationError('model_address_invalid', 'base_url must be a bare https:// address, or http:// on loopback');
  return credentialOf({ origin: url.origin, credential: key && { header: 'Authorization', from: key } });
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error && error.cause.message ? rootCause(error.cause) : error;
}

function modelError(error: unknown, base_url: string, { scrub }: Credential): StationError {
  if (error instanceof StationError) return error;
  const { status } = error as Failure;
  // A JSON parse error quotes part of its input, which may be too small a part of the key for the scrubber to match.
  const cause = error instanceof SyntaxError ? 'the stream is not JSON' : messageOf(rootCause(error));
  const detail = clip(scrub(cause), LIMITS.model_error_chars);
  if (status === undefined)
    return new StationError('model_unavailable', `${base_url} gave no complete reply: ${detail}`);
  if (status < 400) return new StationError('model_refused', `${base_url} redirects, which is never followed`);
  const temporary = status >= 500 || status === 408 || status === 429;
  return new StationError(temporary ? 'model_unavailable' : 'model_refused', `${base_url} answered ${detail}`);
}

/** Retry-After is in seconds, or a date. */
function delayAfter({ headers }: Failure, tries: number): number {
  const after = headers?.get('retry-after') ?? '';
  const asked = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return Number.isNaN(asked) ? LIMITS.model_backoff_ms * 2 ** (tries - 1) : Math.max(asked, 0);
}

function scrubbed(reply: ModelReply, { scrub }: Credential): ModelReply {
  const tool_calls = reply.tool_calls.map((call) => ({
    id: scrub(call.id),
    name: scrub(call.name),
    arguments: scrub(call.arguments),
  }));
  return { ...reply, text: scrub(reply.text), tool_calls };
}

export function modelService(): ServiceAdapter<ModelService> {
  return {
    unavailable: (settings) => keyOf(settings).then(() => undefined, problemOf),
    summary: () => '',
    async call(settings, asked, context) {
      const request = chatRequest(settings, asked);
      const key = await keyOf(settings);
      context.checkSettings(({ models }) => {
        if (!models.includes(request.model))
          throw new StationError('request_denied', `${context.name} no longer allows the model ${request.model}`);
      });
      for (let tries = 1; ; tries++) {
        try {
          return scrubbed(await streamReply(settings.base_url, key.headers, request, context), key);
        } catch (error) {
          context.signal.throwIfAborted();
          const failure = modelError(error, settings.base_url, key);
          if (failure.code !== 'model_unavailable' || tries === LIMITS.model_tries) throw failure;
          const delay = delayAfter(error as Failure, tries);
          if (delay > LIMITS.model_retry_after_ms)
            throw new StationError(failure.code, `${failure.message} (try again in ${Math.ceil(delay / 1000)} s)`);
          await sleep(delay, undefined, { signal: context.signal }).catch(() => context.signal.throwIfAborted());
        }
      }
    },
  };
}
