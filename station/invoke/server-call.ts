// What the documents give a call to an MCP server: how to start it, which tool, and its secrets.
import type { Grant, Manifest, PinnedTool, ServerRun } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { commandOf, serverProblem } from '../../schemas/server.js';
import type { Ports, Secret } from '../ports.js';

/** Many servers do not start without their secret, so a server that may not have the real one gets this. */
export async function placeholderSecret(): Promise<Secret> {
  return { value: 'stationmaster-placeholder', scrub: (text) => text };
}

export function asServer(manifest: Manifest): Manifest & { run: ServerRun; tools: PinnedTool[] } {
  const found = serverProblem(manifest);
  if (found) throw StationError.from(found);
  return manifest as Manifest & { run: ServerRun; tools: PinnedTool[] };
}

export function toolOf({ id, tools = [] }: Manifest, command: string): string {
  const tool = tools.find(({ name }) => commandOf(id, name) === command);
  if (!tool) throw new StationError('command_unknown', `${id} has no tool for the command ${command}`);
  return tool.name;
}

export async function secretsOf(sources: Grant['secrets'], read: Ports['readSecret']): Promise<Record<string, Secret>> {
  const secrets = Object.entries(sources).map(async ([name, source]) => [name, await read(source)] as const);
  return Object.fromEntries(await Promise.all(secrets));
}
