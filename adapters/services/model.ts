// The model service: whole replies from an OpenAI-compatible API, with a key that only the host sees.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelService } from '../../schemas/documents.js';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ModelReply } from '../../schemas/run.js';
import { clip } from '../../schemas/text.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { isLoopback } from '../../schemas/hosts.js';
import { credentialOf, type Credential } from './http-credential.js';
import { replyOf } from './model-reply.js';
import { chatRequest, latestImages, readModelRequest } from './model-request.js';
import { StatusError, streamChunks } from './model-stream.js';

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
  const detail = clip(scrub(messageOf(rootCause(error))), LIMITS.model_error_chars);
  if (!(error instanceof StatusError))
    return new StationError('model_unavailable', `${base_url} gave no complete reply: ${detail}`);
  const { status } = error.response;
  if (status < 400) return new StationError('model_refused', `${base_url} redirects, which is never followed`);
  const temporary = status >= 500 || status === 408 || status === 429;
  return new StationError(temporary ? 'model_unavailable' : 'model_refused', `${base_url} answered ${detail}`);
}

/** Retry-After is in seconds, or a date. */
function delayAfter(error: unknown, tries: number): number {
  const after = (error instanceof StatusError && error.response.headers.get('retry-after')) || '';
  const asked = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return Number.isNaN(asked) ? LIMITS.model_backoff_ms * 2 ** (tries - 1) : Math.max(asked, 0);
}

/** The API has no way to ask whether a model takes images, and servers refuse them with many statuses. */
function mayRefuseImages(error: unknown): boolean {
  if (!(error instanceof StatusError)) return false;
  return [400, 413, 415, 422].includes(error.response.status) || /image/i.test(error.message);
}

/** Scrubs each text in `value`, and each key. */
function scrubbedJson<Value>(value: Value, { scrub }: Credential): Value {
  return JSON.parse(JSON.stringify(value), (_key, one: unknown) => {
    if (mapping(one)) return Object.fromEntries(Object.entries(one).map(([key, inner]) => [scrub(key), inner]));
    return typeof one === 'string' ? scrub(one) : one;
  }) as Value;
}

function scrubbed({ opaque, ...reply }: ModelReply, key: Credential): ModelReply {
  const { scrub } = key;
  const tool_calls = reply.tool_calls.map((call) => ({
    id: scrub(call.id),
    name: scrub(call.name),
    arguments: scrub(call.arguments),
  }));
  const clean = { ...reply, text: scrub(reply.text), tool_calls };
  if (!opaque) return clean;
  const [message, calls] = scrubbedJson([opaque.message, opaque.tool_calls] as const, key);
  return { ...clean, opaque: { ...opaque, message, tool_calls: calls } };
}

export function modelService(): ServiceAdapter<ModelService> {
  return {
    unavailable: (settings) => keyOf(settings).then(() => undefined, problemOf),
    summary: () => '',
    async call(settings, asked, context) {
      const request = readModelRequest(settings, asked);
      const key = await keyOf(settings);
      context.checkSettings(({ models }) => {
        if (!models.includes(request.model))
          throw new StationError('request_denied', `${context.name} no longer allows the model ${request.model}`);
      });
      const { base_url } = settings;
      const images = latestImages(request);
      const attempt = (): Promise<ModelReply> =>
        replyOf(
          base_url,
          request.model,
          streamChunks(base_url, key.headers, chatRequest(settings, request, images), context),
        );
      const attemptOrDropImages = (): Promise<ModelReply> =>
        attempt().catch((error: unknown) => {
          if (images.size === 0 || !mayRefuseImages(error)) throw error;
          images.clear();
          return attempt();
        });
      for (let tries = 1; ; tries++) {
        try {
          return scrubbed(await attemptOrDropImages(), key);
        } catch (error) {
          context.signal.throwIfAborted();
          const failure = modelError(error, base_url, key);
          if (failure.code !== 'model_unavailable' || tries === LIMITS.model_tries) throw failure;
          const delay = delayAfter(error, tries);
          if (delay > LIMITS.model_retry_after_ms)
            throw new StationError(failure.code, `${failure.message} (try again in ${Math.ceil(delay / 1000)} s)`);
          await sleep(delay, undefined, { signal: context.signal }).catch(() => context.signal.throwIfAborted());
        }
      }
    },
  };
}
