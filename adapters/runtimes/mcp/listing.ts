// Reads what a server says of itself into the form that a manifest pins.
import { realpathSync } from 'node:fs';
import type { ServerCapabilities } from '@modelcontextprotocol/client';
import type { PinnedPrompt, PinnedTool, ServerFeature } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { stringifyExact } from '../../../schemas/exact-json.js';
import { flag, type Guard, mapping, text } from '../../../schemas/guards.js';
import type { Json, JsonObject } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { ServerListing } from '../../../schemas/server.js';
import { orUndefined } from '../../fallible.js';

/** The paths of a process's own folders, by name. */
export type Folders = Record<string, string | undefined>;

/** Gives undefined if the server lacks the method. */
type AskPage = (method: 'tools/list' | 'prompts/list', params: JsonObject) => Promise<JsonObject | undefined>;

export const badListing = (why: string): StationError => new StationError('description_invalid', `the server ${why}`);

/** The keys of `source` that pass their guard. Clients drop a whole list over one field of the wrong type. */
function picked<Key extends string, Value>(
  source: unknown,
  guard: Guard<Value>,
  ...keys: Key[]
): Partial<Record<Key, Value>> {
  const entries = keys.map((key) => [key, mapping(source) ? source[key] : undefined] as const);
  return Object.fromEntries(entries.filter(([, value]) => guard(value))) as Partial<Record<Key, Value>>;
}

function toolIn(listed: JsonObject): PinnedTool {
  const { name, inputSchema, outputSchema, annotations: given } = listed;
  if (!text(name) || !mapping(inputSchema)) throw badListing('lists a tool without a name or a schema');
  const annotations = {
    ...picked(given, text, 'title'),
    ...picked(given, flag, 'readOnlyHint', 'destructiveHint', 'idempotentHint', 'openWorldHint'),
  };
  return {
    name,
    ...picked(listed, text, 'title', 'description'),
    ...(Object.keys(annotations).length > 0 && { annotations }),
    input_schema: inputSchema,
    ...(mapping(outputSchema) && { output_schema: outputSchema }),
  };
}

function named(listed: unknown): { name: string; title?: string; description?: string } {
  const { name, ...rest } = picked(listed, text, 'name', 'title', 'description');
  if (name === undefined) throw badListing('lists a prompt, or an argument of one, without a name');
  return { name, ...rest };
}

function promptIn(listed: JsonObject): PinnedPrompt {
  const given = Array.isArray(listed['arguments']) ? listed['arguments'] : [];
  const taken = given.map((argument) => ({ ...named(argument), ...picked(argument, flag, 'required') }));
  return { ...named(listed), ...(taken.length > 0 && { arguments: taken }) };
}

async function allOf(ask: AskPage, kind: 'tools' | 'prompts'): Promise<JsonObject[]> {
  const found: JsonObject[] = [];
  let cursor: Json | undefined;
  for (let page = 0; page <= LIMITS.server_tools; page++) {
    const answer = await ask(`${kind}/list`, cursor ? { cursor } : {});
    if (!answer) return found;
    const items = answer[kind];
    if (!Array.isArray(items) || !items.every(mapping)) throw badListing(`answered ${kind}/list without a list`);
    if (found.length + items.length > LIMITS.server_tools) break;
    found.push(...items);
    if (!(cursor = answer['nextCursor'])) return found;
  }
  throw badListing(`lists more than ${LIMITS.server_tools} ${kind} or pages`);
}

/**
 * Each process has other folders, so their paths become names such as ${workspace}. Numbers are rounded as they are when a
 * manifest is read. Otherwise the listing could never equal its pins.
 */
function pinnable(listing: ServerListing, folders: Folders): ServerListing {
  let whole = stringifyExact(listing);
  for (const [name, path] of Object.entries(folders))
    for (const spelling of path ? [path, orUndefined(() => realpathSync(path)) ?? path] : [])
      whole = whole.replaceAll(JSON.stringify(spelling).slice(1, -1), () => `\${${name}}`);
  return JSON.parse(whole) as ServerListing;
}

/** `task_tools` are the tools that the server runs only as tasks. */
export async function readListing(
  ask: AskPage,
  capabilities: ServerCapabilities,
  instructions: string | undefined,
  folders: Folders,
): Promise<{ listing: ServerListing; task_tools: Json[] }> {
  const tools = await allOf(ask, 'tools');
  const prompts = capabilities.prompts ? (await allOf(ask, 'prompts')).map(promptIn) : [];
  const offered: Record<ServerFeature, unknown> = {
    completions: capabilities.completions,
    resources: capabilities.resources,
    subscriptions: capabilities.resources?.subscribe,
  };
  const features = (Object.keys(offered) as ServerFeature[]).filter((feature) => offered[feature]);
  const server = { features, ...(instructions && { instructions }), ...(prompts.length > 0 && { prompts }) };
  const asTasks = tools.filter(({ execution }) => picked(execution, text, 'taskSupport').taskSupport === 'required');
  return {
    listing: pinnable({ tools: tools.map(toolIn), server }, folders),
    task_tools: asTasks.map(({ name = null }) => name),
  };
}
