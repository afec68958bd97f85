// What an environment offers its clients at this moment. All of its text is pinned.
import { hashOf } from '../../../schemas/digest.js';
import type { PinnedPrompt, PinnedTool } from '../../../schemas/documents.js';
import { mapping, optional, text } from '../../../schemas/guards.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { SERVER_METHODS, type ServerMethod } from '../../../schemas/server.js';
import type { Live } from '../../../station/environment/environments.js';
import type { Owner } from '../owner.js';
import { absolutePath, operation } from './define.js';
import { offeredSchema } from '../../../schemas/tool-input.js';

export interface OfferedTool extends PinnedTool {
  description: string;
  input_schema: ReturnType<typeof offeredSchema>;
}

/** An MCP server, with the name by which to make each request for its resources and completions that callers may make. */
export interface OfferedServer {
  plugin: string;
  commands: Partial<Record<ServerMethod, string>>;
}

export interface Catalog {
  /** `own_name` is the server's name for the prompt. */
  prompts: (PinnedPrompt & { plugin: string; own_name: string })[];
  servers: OfferedServer[];
}

type LiveTool = Live['tools'][number];

const offered = (tool: LiveTool): OfferedTool => ({
  ...tool.tool,
  name: tool.wire_name,
  description: tool.description || `${tool.name}, of the plugin ${tool.member.manifest.id}`,
  input_schema: offeredSchema(tool.input_schema),
});

async function toolsOf({ station: { environments } }: Owner, environment: string): Promise<LiveTool[]> {
  return environments.listed(await environments.current(environment));
}

/** Each connected caller asks for the digests every minute and after every change, and a tool's schemas may be large. */
const toolHashes = new WeakMap<LiveTool, string>();

function toolHash(tool: LiveTool): string {
  let hash = toolHashes.get(tool);
  if (!hash) toolHashes.set(tool, (hash = hashOf(offered(tool))));
  return hash;
}

async function catalogOf({ station: { environments } }: Owner, environment: string): Promise<Catalog> {
  const live = await environments.current(environment);
  const prompts = environments
    .listed(live, 'prompts/get')
    .flatMap(({ prompt, wire_name, member }) =>
      prompt ? { ...prompt, name: wire_name, own_name: prompt.name, plugin: member.manifest.id } : [],
    );
  const servers = new Map<string, OfferedServer>();
  for (const method of SERVER_METHODS.filter((one) => one !== 'tools/call' && one !== 'prompts/get'))
    for (const { name, member } of environments.listed(live, method)) {
      const { id: plugin } = member.manifest;
      servers.set(plugin, { plugin, commands: { ...servers.get(plugin)?.commands, [method]: name } });
    }
  return { prompts, servers: [...servers.values()] };
}

/** A server that callers may not use at all gives them no instructions. */
async function instructionsOf(
  { station: { environments } }: Owner,
  environment: string,
): Promise<Record<string, string>> {
  const live = await environments.current(environment);
  const instructing = live.tools.filter(({ member }) => member.manifest.server?.instructions);
  const manifests = environments.usable(live, instructing).map(({ member }) => member.manifest);
  return Object.fromEntries(manifests.map(({ id, server }) => [id, server?.instructions ?? '']));
}

async function digestsOf(
  owner: Owner,
  environment: string,
): Promise<Record<'tools' | 'prompts' | 'resources', string>> {
  const serves = owner.station.environments.get(environment) !== undefined;
  const { prompts = [], servers = [] } = serves ? await catalogOf(owner, environment) : {};
  return {
    tools: hashOf(serves ? (await toolsOf(owner, environment)).map(toolHash) : []),
    prompts: hashOf(prompts),
    resources: hashOf(servers),
  };
}

export const CATALOG_OPERATIONS = {
  tools_list: operation({ environment: text }, async (owner, { environment }) =>
    (await toolsOf(owner, environment)).map(offered),
  ),
  catalog: operation({ environment: text }, (owner, { environment }) => catalogOf(owner, environment)),
  /** By plugin. */
  instructions: operation({ environment: text }, (owner, { environment }) => instructionsOf(owner, environment)),
  /** The names of the variables from which the secrets of the environment's servers are read. */
  secret_variables: operation({ environment: text }, ({ station: { environments, registry } }, { environment }) => {
    const sources = environments
      .require(environment)
      .plugins.flatMap((plugin) => Object.values(registry.currentGrant(plugin)?.secrets ?? {}));
    return [...new Set(sources.flatMap(({ env }) => env ?? []))].sort();
  }),
  /** The real path of `folder` if the environment's tools work in it, and null if they work in a copy. */
  live_folder: operation({ environment: text, folder: absolutePath }, ({ station }, { environment, folder }) => {
    const request = { environment: station.environments.get(environment), folder };
    return station.workspaces.liveFolder(request)?.path ?? null;
  }),
  /** A hash of each list. If these are `known`, it first waits for a change on the station, but not for ever. */
  list_digests: operation(
    { environment: text, known: optional(mapping) },
    async (owner, { environment, known }, { signal }) => {
      const seen = owner.changes.count;
      // E5. A refresh that fails is no change.
      if (known && same(await digestsOf(owner, environment).catch(() => known), known))
        await owner.changes.after(seen, LIMITS.mcp_watch_ms, signal);
      return digestsOf(owner, environment);
    },
  ),
};
