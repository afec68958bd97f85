// What a client sees of a call.
import { type CallToolResult, isSpecType, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { problem, type Problem, problemOf } from '../../../schemas/errors.js';
import { stringifyExact } from '../../../schemas/exact-json.js';
import { mapping } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';

const text = (words: string): { type: 'text'; text: string } => ({ type: 'text', text: words });

const errorText = ({ code, message }: Problem): string => `error[${code}]: ${message}`;

export const failure = (found: Problem): CallToolResult => ({ isError: true, content: [text(errorText(found))] });

/** For a request that cannot report a failure in its result. */
export function protocolError(error: unknown): ProtocolError {
  if (error instanceof ProtocolError) return error;
  const found = problemOf(error);
  const { InvalidParams, InternalError } = ProtocolErrorCode;
  return new ProtocolError(found.code === 'tool_unknown' ? InvalidParams : InternalError, errorText(found));
}

/** The JSON-RPC error with which an MCP server answered, if it did. */
function serverError({ output, error, from_server }: ToolOutcome): ProtocolError | undefined {
  const given = from_server && error && mapping(output) ? output['error'] : undefined;
  if (!error || !mapping(given) || typeof given['code'] !== 'number') return undefined;
  return new ProtocolError(given['code'], error.message, given['data'] ?? undefined);
}

/** The output of a request for a prompt, a resource or a completion. It throws if the call failed. */
export function outputOf(outcome: ToolOutcome): Record<string, Json> {
  const { output, error } = outcome;
  if (error) throw serverError(outcome) ?? new ProtocolError(ProtocolErrorCode.InternalError, errorText(error));
  return mapping(output) ? output : {};
}

/** Only `keys` are passed on, since any other could turn the result into a request to the client. */
export function checkedResult<Result>(
  outcome: ToolOutcome,
  isResult: (value: unknown) => boolean,
  ...keys: string[]
): Result {
  const result = Object.fromEntries(Object.entries(outputOf(outcome)).filter(([key]) => keys.includes(key)));
  if (isResult(result)) return result as Result;
  throw new ProtocolError(
    ProtocolErrorCode.InternalError,
    errorText(problem('output_invalid', 'the answer is not what MCP specifies')),
  );
}

/** The protocol's own keys describe the station's session with the server, and not the client's with the station. */
function ownMeta(meta: Json | undefined): object | undefined {
  const entries = Object.entries(mapping(meta) ? meta : {}).filter(
    ([key]) => !key.startsWith('io.modelcontextprotocol/'),
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function bareResult({ output, error, from_server }: ToolOutcome): CallToolResult {
  if (mapping(output) && Array.isArray(output['content'])) {
    // Any other key could turn the result into a request to the client, such as one for its model.
    const { content, structuredContent, isError, _meta } = output;
    const result: unknown = { content, structuredContent, isError, _meta: ownMeta(_meta) };
    if (isSpecType.CallToolResult(result)) return result as CallToolResult;
  }
  if (error) return failure(error);
  if (from_server) return failure(problem('output_invalid', "the server's answer is no MCP tool result"));
  return {
    content: [text(typeof output === 'string' ? output : stringifyExact(output))],
    ...(mapping(output) && { structuredContent: output }),
  };
}

/** It throws only the error by which a server sends the client's user to a URL. The `modern` protocol lacks that, and gets it as text. */
export function toolResult(outcome: ToolOutcome, modern: boolean): CallToolResult {
  const thrown = serverError(outcome);
  const sendsToUrl = thrown?.code === ProtocolErrorCode.UrlElicitationRequired && thrown.data;
  if (sendsToUrl && !modern) throw thrown;
  const result = sendsToUrl
    ? failure(problem('plugin_error', `${thrown.message}: ${stringifyExact(thrown.data as Json)}`))
    : bareResult(outcome);
  const notes = outcome.notes.map((note) => text(`Note from ${note.plugin}: ${note.text}`));
  return { ...result, content: [...result.content, ...notes] };
}
