// K9. How what an MCP server lists differs from the pins in its manifest.
import type { Manifest, PinnedTool } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import type { ServerListing } from '../../schemas/server.js';
import { clip } from '../../schemas/text.js';

const TOOL_DIFFERENCES: Record<Exclude<keyof PinnedTool, 'name'>, (name: string) => string> = {
  description: (name) => `describes ${name} in other words`,
  input_schema: (name) => `gives ${name} another schema`,
  title: (name) => `gives ${name} another title`,
  annotations: (name) => `gives ${name} other annotations`,
  output_schema: (name) => `gives ${name} another output schema`,
};

/**
 * How a listing differs from its pins. It quotes only pinned names, since nothing else that a server lists may reach a client.
 * A manifest without `server` is held only to what it pins, which is also all that clients get.
 */
export function listingDifferences(
  listed: ServerListing,
  { tools = [], server }: Pick<Manifest, 'tools' | 'server'>,
): string[] {
  const differences = tools.flatMap((pinned) => {
    const tool = listed.tools.find(({ name }) => name === pinned.name);
    if (!tool) return `does not list ${pinned.name}`;
    const keys = Object.keys(TOOL_DIFFERENCES) as (keyof typeof TOOL_DIFFERENCES)[];
    const held = keys.filter((key) => server !== undefined || key === 'description' || key in pinned);
    const differing = held.find((key) => !same(tool[key], pinned[key]));
    return differing ? TOOL_DIFFERENCES[differing](pinned.name) : [];
  });
  if (listed.tools.length > tools.length) differences.push('lists more tools than are pinned');
  if (!server) return differences;
  const [prompts, pinnedPrompts] = [listed.server.prompts ?? [], server.prompts ?? []];
  for (const pinned of pinnedPrompts)
    if (!prompts.some((prompt) => same(prompt, pinned)))
      differences.push(`does not list the prompt ${pinned.name} as it is pinned`);
  if (prompts.length > pinnedPrompts.length) differences.push('lists more prompts than are pinned');
  if (listed.server.instructions !== server.instructions) differences.push('gives other instructions');
  for (const feature of server.features)
    if (!listed.server.features.includes(feature)) differences.push(`does not offer ${feature}`);
  return differences;
}

export function requirePinned(listed: ServerListing, manifest: Manifest): void {
  const differences = listingDifferences(listed, manifest);
  if (differences.length > 0) throw new StationError('tools_differ', clip(`the server ${differences.join('; ')}`, 500));
}
