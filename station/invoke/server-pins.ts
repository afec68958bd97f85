// K9. How what an MCP server lists differs from the pins in its manifest.
import type { Manifest, PinnedTool } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import type { ServerListing, ServerMethod } from '../../schemas/server.js';
import { clip } from '../../schemas/text.js';

const TOOL_DIFFERENCES: Record<Exclude<keyof PinnedTool, 'name'>, (name: string) => string> = {
  description: (name) => `describes ${name} in other words`,
  input_schema: (name) => `gives ${name} another schema`,
  title: (name) => `gives ${name} another title`,
  annotations: (name) => `gives ${name} other annotations`,
  output_schema: (name) => `gives ${name} another output schema`,
};

/** `method` and `name` are those of the request that it concerns, if it concerns one. */
export interface ListingDifference {
  text: string;
  method?: ServerMethod;
  name?: string;
}

/**
 * How a listing differs from its pins. It quotes only pinned names, since nothing else that a server lists may reach a client.
 * A manifest without `server` is held only to what it pins, which is also all that clients get.
 */
export function listingDifferences(
  listed: ServerListing,
  { tools = [], server }: Pick<Manifest, 'tools' | 'server'>,
): ListingDifference[] {
  const differences = tools.flatMap((pinned): ListingDifference[] => {
    const { name } = pinned;
    const found = listed.tools.filter((tool) => tool.name === name);
    if (found.length === 0) return [{ text: `does not list ${name}`, method: 'tools/call', name }];
    const keys = Object.keys(TOOL_DIFFERENCES) as (keyof typeof TOOL_DIFFERENCES)[];
    const held = keys.filter((key) => server !== undefined || key === 'description' || key in pinned);
    const differing = held.find((key) => found.some((tool) => !same(tool[key], pinned[key])));
    return differing ? [{ text: TOOL_DIFFERENCES[differing](name), method: 'tools/call', name }] : [];
  });
  if (listed.tools.length > tools.length) differences.push({ text: 'lists more tools than are pinned' });
  if (!server) return differences;
  const [prompts, pinnedPrompts] = [listed.server.prompts ?? [], server.prompts ?? []];
  for (const { name } of pinnedPrompts.filter((pinned) => !prompts.some((prompt) => same(prompt, pinned))))
    differences.push({ text: `does not list the prompt ${name} as it is pinned`, method: 'prompts/get', name });
  if (prompts.length > pinnedPrompts.length) differences.push({ text: 'lists more prompts than are pinned' });
  if (listed.server.instructions !== server.instructions) differences.push({ text: 'gives other instructions' });
  for (const feature of server.features)
    if (!listed.server.features.includes(feature)) differences.push({ text: `does not offer ${feature}` });
  return differences;
}

export function differencesText(differences: ListingDifference[]): string {
  return clip(`the server ${differences.map(({ text }) => text).join('; ')}`, 500);
}

export function requirePinned(listed: ServerListing, manifest: Manifest): void {
  const differences = listingDifferences(listed, manifest);
  if (differences.length > 0) throw new StationError('tools_differ', differencesText(differences));
}
