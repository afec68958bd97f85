// The names of tools and prompts as the strictest clients and models take them.
import { groupBy } from '../../schemas/group.js';
import { type ServerCommand, withDigest } from '../../schemas/server.js';

type Named = Pick<ServerCommand, 'method'> & { name: string };

/**
 * Clients join a tool's name to that of its server, which is the environment's id. Together the two may have this many
 * characters: Cursor hides a tool at 60, and Claude's models refuse one whose mcp__SERVER__TOOL passes 64.
 */
const JOINED_CHARS = 57;
const LEAST_CHARS = 24;

const dotsIn = ({ name }: Named): number => name.split('.').length;

function plainName({ name, method }: Named): string {
  if (method === 'prompts/get') return name.replace('.prompts.', '.').replaceAll('.', '_');
  // No client is shown the name of a command for resources.
  return method === 'tools/call' ? name.replaceAll('.', '_') : name;
}

/** For the tools of one plugin. Of those that would share a name, only one with the fewest dots keeps it. */
export function withWireNames<Tool extends Named>(
  tools: Tool[],
  environment: string,
): (Tool & { wire_name: string })[] {
  const length = Math.max(LEAST_CHARS, JOINED_CHARS - environment.length);
  const keyOf = (tool: Named): string => `${tool.method} ${plainName(tool)}`;
  const sharing = groupBy(tools, keyOf);
  return tools.map((tool) => {
    const rivals = sharing.get(keyOf(tool))?.filter(({ name }) => name !== tool.name) ?? [];
    const plain = plainName(tool);
    const keeps = plain.length <= length && rivals.every((rival) => dotsIn(rival) > dotsIn(tool));
    return { ...tool, wire_name: keeps ? plain : withDigest(plain, tool.name, length) };
  });
}
