// The MCP server for one session, the same on every transport and in both protocol versions.
import { createRequire } from 'node:module';
import { Server, type ServerContext, type Tool } from '@modelcontextprotocol/server';
import { problemOf } from '../../../schemas/errors.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { eventText } from '../../owner/context.js';
import { failure, resultOf } from './result.js';
import type { McpSession } from './session.js';

const { version } = createRequire(import.meta.url)('../../../../package.json') as { version: string };

/** Sends progress notifications, and repeats the last one, since clients time out on a call that stays silent. */
function reporter({ mcpReq }: ServerContext): { send: (message: string) => void; stop: () => void } {
  const progressToken = mcpReq._meta?.progressToken;
  let timer: NodeJS.Timeout | undefined;
  let progress = 0;
  const stop = (): void => clearTimeout(timer);
  const send = (message: string): void => {
    if (progressToken === undefined) return;
    stop();
    timer = setTimeout(send, LIMITS.mcp_progress_ms, message);
    mcpReq
      .notify({ method: 'notifications/progress', params: { progressToken, progress: ++progress, message } })
      .catch(stop);
  };
  return { send, stop };
}

export function serverOf(session: McpSession): Server {
  const server = new Server(
    { name: 'stationmaster', title: `Stationmaster: ${session.options.environment}`, version },
    {
      capabilities: { tools: { listChanged: true } },
      instructions: `These tools work on a copy of the files, the allocation ${session.allocation}. An operator reviews its changes with: station allocation diff ${session.allocation}`,
    },
  );

  server.setRequestHandler('tools/list', async () => {
    const tools = await session.tools().catch((error: unknown) => {
      if (problemOf(error).code === 'environment_unknown') return [];
      throw error;
    });
    return {
      tools: tools.map(({ input_schema, ...tool }) => ({ ...tool, inputSchema: input_schema as Tool['inputSchema'] })),
    };
  });

  server.setRequestHandler('tools/call', ({ params }, context) => {
    const { send, stop } = reporter(context);
    return session
      .call(params.name, (params.arguments ?? {}) as Record<string, Json>, {
        signal: context.mcpReq.signal,
        emit: (event) => send(eventText(event)),
      })
      .then(resultOf, (error: unknown) => failure(problemOf(error)))
      .finally(stop);
  });
  return server;
}
