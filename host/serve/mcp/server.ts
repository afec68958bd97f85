// The MCP server for one session, the same on every transport and in every protocol version.
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type CompleteRequestParams,
  type CompleteResult,
  type GetPromptResult,
  type InputRequiredResult,
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  type ReadResourceResult,
  Server,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import { problemOf, StationError } from '../../../schemas/errors.js';
import type { JsonObject } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';
import type { OfferedTool } from '../../owner/operations/catalog.js';
import { version } from '../../version.js';
import { RelayedCall } from './relayed-call.js';
import { checkedResult, failure, outputOf, protocolError, toolResult } from './result.js';
import type { CallContext, McpSession } from './session.js';

/** Answers a request with `work`, and relays what a server sends meanwhile. */
type Relay = <Result>(
  params: object,
  context: ServerContext,
  work: (call: CallContext) => Promise<Result>,
) => Promise<Result | InputRequiredResult>;

/** If the folder cannot be used, the client learns why from its first call. */
async function workspaceText(session: McpSession): Promise<string> {
  const folder = await session.liveFolder().catch(() => undefined);
  if (folder === undefined) return 'The folder in which these tools work could not be used when this connection began.';
  if (folder !== null)
    return `These tools work in the folder ${folder} itself. They cannot read its secret files, such as .env, nor change protected ones, such as those in .git. Each change is recorded, and a person can put it back with: station undo`;
  const { allocation } = session;
  return `These tools work on a copy of the files, the allocation ${allocation}. An operator reviews its changes with: station allocation diff ${allocation}`;
}

async function instructionsOf(session: McpSession): Promise<string> {
  const own = await workspaceText(session);
  const theirs = Object.entries(await session.instructions()).map(
    ([plugin, text]) =>
      `The plugin ${plugin}, whose tools and prompts have names that start with ${plugin}_, says:\n\n${text}`,
  );
  return [own, ...theirs].join('\n\n');
}

function listedTool({ input_schema, output_schema, ...tool }: OfferedTool): Tool {
  return { ...tool, inputSchema: input_schema, ...(output_schema && { outputSchema: output_schema }) } as Tool;
}

function serveTools(server: Server, session: McpSession, relay: Relay, modern: boolean): void {
  async function call(name: string, input: JsonObject, context: CallContext): Promise<CallToolResult> {
    let outcome: ToolOutcome;
    try {
      outcome = await session.call('tools/call', name, input, context);
    } catch (error) {
      if (problemOf(error).code === 'tool_unknown') throw error;
      return failure(problemOf(error));
    }
    const result = toolResult(outcome, modern);
    session.resources.noteLinks(outcome.plugin, result.content);
    return server.projectCallToolResult(result, outcome.output_schema);
  }
  server.setRequestHandler('tools/list', async () => ({ tools: (await session.tools()).map(listedTool) }));
  server.setRequestHandler('tools/call', ({ params }, context) =>
    relay(params, context, (one) => call(params.name, (params.arguments ?? {}) as JsonObject, one)),
  );
}

function servePrompts(server: Server, session: McpSession, relay: Relay): void {
  server.setRequestHandler('prompts/list', async () => ({
    prompts: (await session.catalog()).prompts.map(({ plugin: _plugin, own_name: _name, ...prompt }) => prompt),
  }));
  server.setRequestHandler('prompts/get', ({ params }, context) =>
    relay(params, context, async (call) => {
      const outcome = await session.call('prompts/get', params.name, params.arguments ?? {}, call);
      const result = checkedResult<GetPromptResult>(outcome, isSpecType.GetPromptResult, 'description', 'messages');
      session.resources.noteLinks(
        outcome.plugin,
        result.messages.map(({ content }) => content),
      );
      return result;
    }),
  );
}

function serveResources(server: Server, session: McpSession, relay: Relay): void {
  const { resources, subscriptions } = session;

  function requireRoomFor(uri: string): void {
    if (subscriptions.size < LIMITS.mcp_subscriptions || subscriptions.has(uri)) return;
    const message = `a session may have ${LIMITS.mcp_subscriptions} subscriptions`;
    throw new ProtocolError(ProtocolErrorCode.InvalidRequest, message);
  }
  async function ask(
    method: 'resources/read' | 'resources/subscribe',
    shown: string,
    call: CallContext,
  ): Promise<ToolOutcome & { uri: string }> {
    const { server: owner, uri } = await resources.locate(shown, call);
    const command = owner.commands[method];
    if (!command) throw new StationError('tool_unknown', `${owner.plugin} does not offer ${method} here`);
    return { ...(await session.call(method, command, { uri }, call)), uri };
  }
  server.setRequestHandler(
    'resources/list',
    ({ params = {} }, context) =>
      relay(params, context, async (call) => ({ resources: await resources.list(call) })) as never,
  );
  server.setRequestHandler(
    'resources/templates/list',
    ({ params = {} }, context) =>
      relay(params, context, async (call) => ({ resourceTemplates: await resources.templates(call) })) as never,
  );
  server.setRequestHandler('resources/read', ({ params }, context) =>
    relay(params, context, async (call) =>
      checkedResult<ReadResourceResult>(
        await ask('resources/read', params.uri, call),
        isSpecType.ReadResourceResult,
        'contents',
      ),
    ),
  );
  server.setRequestHandler('resources/subscribe', ({ params }, context) =>
    relay(params, context, async (call) => {
      requireRoomFor(params.uri);
      const outcome = await ask('resources/subscribe', params.uri, call);
      outputOf(outcome);
      // Other requests may have taken the room while the server answered.
      requireRoomFor(params.uri);
      subscriptions.set(params.uri, { plugin: outcome.plugin, uri: outcome.uri });
      return {};
    }),
  );
  server.setRequestHandler('resources/unsubscribe', ({ params }) => {
    subscriptions.delete(params.uri);
    return {};
  });
}

async function complete(
  session: McpSession,
  { ref, argument, context }: CompleteRequestParams,
  call: CallContext,
): Promise<CompleteResult> {
  const { prompts, servers } = await session.catalog();
  const own = async (): Promise<{ plugin: string; ref: JsonObject }> => {
    if (ref.type === 'ref/resource') {
      const { server, uri } = await session.resources.locate(ref.uri, call);
      return { plugin: server.plugin, ref: { type: ref.type, uri } };
    }
    const prompt = prompts.find(({ name }) => name === ref.name);
    if (!prompt) throw new StationError('tool_unknown', `there is no prompt ${ref.name}`);
    return { plugin: prompt.plugin, ref: { type: ref.type, name: prompt.own_name } };
  };
  const found = await own();
  const command = servers.find(({ plugin }) => plugin === found.plugin)?.commands['completion/complete'];
  if (!command) return { completion: { values: [] } };
  const input = { ref: found.ref, argument, ...(context && { context }) } as JsonObject;
  return checkedResult(
    await session.call('completion/complete', command, input, call),
    isSpecType.CompleteResult,
    'completion',
  );
}

/** `modern` is whether the client speaks protocol 2026-07-28 or later. */
export async function serverOf(session: McpSession, modern: boolean): Promise<Server> {
  const changing = { listChanged: true };
  const server = new Server(
    { name: 'stationmaster', title: `Stationmaster: ${session.options.environment}`, version },
    {
      // Any of these may come with a later commit, while the client stays connected.
      capabilities: {
        tools: changing,
        prompts: changing,
        resources: { ...changing, subscribe: !modern },
        completions: {},
        logging: {},
      },
      instructions: await instructionsOf(session),
    },
  );
  const relay: Relay = (params, context, work) => {
    const declared = modern
      ? Reflect.get(context.mcpReq.envelope ?? {}, CLIENT_CAPABILITIES_META_KEY)
      : server.getClientCapabilities();
    const incoming = {
      context,
      params,
      modern,
      protocol_version: server.getNegotiatedProtocolVersion(),
      capabilities: declared as ClientCapabilities | undefined,
    };
    return RelayedCall.answer(session, incoming, (call) =>
      work(call).catch((error: unknown) => Promise.reject(protocolError(error))),
    );
  };

  serveTools(server, session, relay, modern);
  servePrompts(server, session, relay);
  serveResources(server, session, relay);
  server.setRequestHandler(
    'completion/complete',
    ({ params }, context) => relay(params, context, (call) => complete(session, params, call)) as never,
  );
  server.setRequestHandler('logging/setLevel', ({ params }) => {
    session.log_level = params.level;
    return {};
  });
  return server;
}
