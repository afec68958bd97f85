// One attempt at a streamed chat completion. It returns a complete reply or throws.
import type { ChatCompletionChunk, ChatCompletionCreateParamsStreaming } from 'openai/resources';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ModelReply, ToolCall } from '../../schemas/run.js';
import type { ServiceContext } from '../../station/ports.js';
import { byteLimit } from '../streams.js';

/** Drops the client's own headers, which it fills from OPENAI_* variables that are meant for another server. */
function guardedFetch(credential: Record<string, string>, max_bytes: number): typeof fetch {
  return async (url, init) => {
    const headers = { 'content-type': 'application/json', 'user-agent': 'stationmaster', ...credential };
    const response = await fetch(url, { ...init, headers, redirect: 'manual' });
    const tooLarge = new StationError('answer_too_large', `the model's reply is over ${max_bytes} bytes`);
    return new Response(response.body?.pipeThrough(byteLimit(max_bytes, tooLarge)), response);
  };
}

const tokens = (reported: unknown): number => (Number.isSafeInteger(reported) ? Math.max(Number(reported), 0) : 0);

async function assemble(model: string, chunks: AsyncIterable<Partial<ChatCompletionChunk>>): Promise<ModelReply> {
  const calls: { index: number | undefined; call: ToolCall }[] = [];
  let text = '';
  let finish: string | null | undefined;
  let usage: ChatCompletionChunk['usage'];
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0];
    usage = chunk.usage ?? usage;
    finish = choice?.finish_reason || finish;
    text += choice?.delta?.content ?? choice?.delta?.refusal ?? '';
    for (const { index, id, function: part } of choice?.delta?.tool_calls ?? []) {
      // Some servers give no index, and some give every call the same one. Then a new id starts a new call.
      let call = calls.findLast((one) => one.index === index)?.call;
      if (!call || (id && call.id && id !== call.id))
        calls.push({ index, call: (call = { id: '', name: '', arguments: '' }) });
      call.id ||= `${id ?? ''}`;
      call.name ||= `${part?.name ?? ''}`;
      call.arguments += part?.arguments ?? '';
    }
  }
  // The client ends quietly when a stream is closed early, or aborted.
  if (!finish || finish === 'error') throw new Error('the stream ended before the reply did');
  return {
    model,
    text,
    tool_calls: calls.map(({ call }) => call),
    usage: { input_tokens: tokens(usage?.prompt_tokens), output_tokens: tokens(usage?.completion_tokens) },
    truncated: finish === 'length' || finish === 'content_filter',
  };
}

export async function streamReply(
  baseURL: string,
  credential: Record<string, string>,
  request: ChatCompletionCreateParamsStreaming,
  { signal, max_bytes }: ServiceContext,
): Promise<ModelReply> {
  const { OpenAI } = await import('openai');
  const client = new OpenAI({
    baseURL,
    apiKey: 'unused',
    // Its own retries do not cover a cut stream, and its log would show what the server echoes.
    maxRetries: 0,
    logLevel: 'off',
    fetch: guardedFetch(credential, Math.min(max_bytes, LIMITS.model_stream_bytes)),
  });
  // The client never takes its listener off a signal, and a run's signal outlives many requests.
  return assemble(request.model, await client.chat.completions.create(request, { signal: AbortSignal.any([signal]) }));
}
