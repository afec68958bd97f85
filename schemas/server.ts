// What the documents of an MCP server must say, and how its tools become commands.
import type { Description, Grant, Manifest, PinnedTool } from './documents.js';
import { problem, type Problem } from './errors.js';
import { clip } from './text.js';

/** The command that calls a server's tool. */
export function commandOf(pluginId: string, toolName: string): string {
  return `${pluginId}.${toolName.replace(/[^\w.-]/g, '_')}`;
}

export function descriptionOf(pluginId: string, tools: PinnedTool[]): Description {
  return { api_version: 1, commands: tools.map((tool) => ({ ...tool, name: commandOf(pluginId, tool.name) })) };
}

function fault({ id, runtime, run, tools, commands }: Manifest, grant: Grant | undefined): string | undefined {
  if (runtime !== 'mcp-stdio') {
    if (run ?? tools) return `has ${run ? 'run' : 'tools'}, which only the runtime mcp-stdio takes`;
    const secret = Object.keys(grant?.secrets ?? {}).length > 0;
    return secret ? 'is granted secrets, which only an mcp-stdio server can be handed' : undefined;
  }
  if (!run || !tools) return `is an mcp-stdio server, and needs ${run ? 'tools' : 'run'}`;
  const made = tools.map(({ name }) => commandOf(id, name));
  const repeated = made.find((command, index) => made.indexOf(command) !== index);
  if (repeated) return `has two tools that would both be the command ${repeated}`;
  const missing = made.find((command) => !commands.includes(command));
  if (missing) return `pins a tool whose command, ${missing}, is not among its commands`;
  const stray = commands.find((command) => !made.includes(command));
  return stray && `declares ${stray}, which is the command of none of its tools`;
}

export function serverProblem(manifest: Manifest, grant?: Grant): Problem | undefined {
  const found = fault(manifest, grant);
  return found ? problem('server_misdeclared', clip(`${manifest.id} ${manifest.version} ${found}`, 500)) : undefined;
}
