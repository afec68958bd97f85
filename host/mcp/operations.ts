// What an MCP connection, and the commands for tokens, ask of the owner.
import type { Watch } from '../../reconciler/gate/gate.js';
import { hashOf } from '../../schemas/digest.js';
import type { Json } from '../../schemas/json.js';
import { callTool, type Scene, type ToolResult } from '../../station/environment/tool-call.js';
import type { Owner } from '../owner.js';
import { inputOf, offeredSchema } from './input.js';
import { Tokens, type Token, type TokenRequest } from './tokens.js';

export interface OfferedTool {
  name: string;
  description: string;
  input_schema: ReturnType<typeof offeredSchema>;
}

export interface ToolCall {
  environment: string;
  allocation: string;
  caller: string;
  tool: string;
  input: Record<string, Json>;
}

export interface Outcome extends ToolResult {
  /** Whether an MCP server gave the output. */
  from_server: boolean;
  notes: { plugin: string; text: string }[];
}

export interface McpOperations {
  tools_list(request: { environment: string }): Promise<OfferedTool[]>;
  /** It changes whenever the list does. */
  tools_digest(request: { environment: string }): Promise<string>;
  /** It tells progress once, if the call has to wait for approval. */
  tools_call(request: ToolCall, watch: Watch): Promise<Outcome>;
  token_create(request: TokenRequest): Promise<{ token: string }>;
  token_list(request: object): Promise<Token[]>;
  token_revoke(request: { name: string }): Promise<void>;
}

export function mcpOperations({ station, events }: Owner): McpOperations {
  const tokens = new Tokens(station.store);
  const { environments } = station;
  const list = async (environment: string): Promise<OfferedTool[]> =>
    environments.usable(await environments.current(environment)).map((tool) => ({
      name: tool.wire_name,
      description: tool.description || `${tool.name}, of the plugin ${tool.member.manifest.id}`,
      input_schema: offeredSchema(tool.input_schema),
    }));

  return {
    tools_list: ({ environment }) => list(environment),
    tools_digest: async ({ environment }) => hashOf(environments.get(environment) ? await list(environment) : []),
    async tools_call({ environment, allocation, caller, tool, input }, watch) {
      const live = await environments.current(environment);
      const scene: Scene = {
        station,
        live,
        allocation,
        caller,
        signal: watch.signal,
        afresh: () => environments.current(environment),
        onWait: ({ id, gate }) => watch.progress(`${gate} makes this call wait for an operator: station approve ${id}`),
        onInvocation: (invocation) => events.emit('invocation', invocation),
      };
      const found = live.tools.find(({ name, wire_name }) => wire_name === tool || name === tool);
      const { hooks, ...result } = await callTool(scene, tool, inputOf(input, found?.input_schema));
      return {
        ...result,
        from_server: result.invocation !== null && found?.member.manifest.runtime === 'mcp-stdio',
        notes: hooks.flatMap((hook) =>
          'reaction' in hook ? (hook.reaction.notes ?? []).map((text) => ({ plugin: hook.plugin, text })) : [],
        ),
      };
    },
    async token_create(request) {
      environments.require(request.environment);
      if (request.allocation !== null) station.allocations.get(request.allocation);
      return { token: tokens.create(request) };
    },
    token_list: async () => tokens.all().map(({ sha256: _digest, ...token }) => token),
    async token_revoke({ name }) {
      tokens.revoke(name);
      events.emit('news');
    },
  };
}
