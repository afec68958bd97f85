// Validates a request to the model service, which may come from a plugin, and converts it for the chat completions API.
import type { ChatCompletionCreateParamsStreaming, ChatCompletionMessageParam } from 'openai/resources';
import type { ModelService } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { list, oneOf, optional, shape, text } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import type { Message, ModelRequest } from '../../schemas/run.js';

type Asked = Partial<ModelRequest> & Pick<ModelRequest, 'messages'>;

const isReply = shape({ role: oneOf('assistant'), text, tool_calls: list(shape({ id: text })) });
const isPrompt = shape({ role: oneOf('system', 'user', 'tool'), text });
const isMessage = (value: unknown): value is Message => isReply(value) || isPrompt(value);
const isRequest = shape({ messages: list(isMessage), tools: optional(list(shape({ name: text }))) });

function wireMessage(message: Message): ChatCompletionMessageParam {
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.id, content: message.text };
  // The API refuses an empty list, here and in `tools`.
  if (message.role !== 'assistant' || message.tool_calls.length === 0)
    return { role: message.role, content: message.text };
  return {
    role: 'assistant',
    content: message.text || null,
    tool_calls: message.tool_calls.map(({ id, name, arguments: input }) => ({
      id,
      type: 'function',
      function: { name, arguments: input || '{}' },
    })),
  };
}

export function chatRequest({ models }: ModelService, asked: Json): ChatCompletionCreateParamsStreaming {
  if (!isRequest(asked))
    throw new StationError('request_invalid', 'a model takes { messages: [{ role, text }], tools?, model? }');
  const { model = models[0], messages, tools = [] } = asked as unknown as Asked;
  if (model === undefined || !models.includes(model))
    throw new StationError('request_denied', `the model asked for is not one of ${models.join(', ')}`);
  const functions = tools.map(({ name, description, input_schema }) => ({
    type: 'function' as const,
    function: { name, description, parameters: input_schema ?? { type: 'object', properties: {} } },
  }));
  return {
    model,
    messages: messages.map(wireMessage),
    ...(functions.length > 0 && { tools: functions }),
    stream: true,
    stream_options: { include_usage: true },
  };
}
