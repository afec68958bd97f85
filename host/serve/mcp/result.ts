// What a client sees of a call.
import { type CallToolResult, isSpecType } from '@modelcontextprotocol/server';
import { problem, type Problem } from '../../../schemas/errors.js';
import { mapping } from '../../../schemas/guards.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';

const text = (words: string): { type: 'text'; text: string } => ({ type: 'text', text: words });

export function failure({ code, message }: Problem): CallToolResult {
  return { isError: true, content: [text(`error[${code}]: ${message}`)] };
}

function bareResult({ output, error, from_server }: ToolOutcome): CallToolResult {
  if (error) return failure(error);
  if (mapping(output) && (from_server || Array.isArray(output['content']))) {
    // Any other key could turn the result into a request to the client, such as one for its model.
    const { content = [], structuredContent, isError, _meta } = output;
    const result: unknown = { content, structuredContent, isError, _meta };
    if (isSpecType.CallToolResult(result)) return result as CallToolResult;
  }
  if (from_server) return failure(problem('output_invalid', "the server's answer is no MCP tool result"));
  return {
    content: [text(typeof output === 'string' ? output : JSON.stringify(output))],
    ...(mapping(output) && { structuredContent: output }),
  };
}

export function resultOf(outcome: ToolOutcome): CallToolResult {
  const result = bareResult(outcome);
  const notes = outcome.notes.map((note) => text(`Note from ${note.plugin}: ${note.text}`));
  return { ...result, content: [...result.content, ...notes] };
}
