// The `mcp-stdio` runtime: an unmodified MCP server, started in the sandbox.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { StationError } from '../../../schemas/errors.js';
import { clip } from '../../../schemas/text.js';
import type { Confinement, Sandbox, Servers, ServerStart } from '../../../station/ports.js';
import { PROCESS_ENV } from '../../sandbox/environment.js';
import { clientOf } from './client.js';
import { Trees } from './trees.js';

function programOf(command: string, tree: string): string {
  const own = [join(tree, command)].filter((path) => path.startsWith(`${tree}/`));
  const folders = command.includes('/') ? [] : (PROCESS_ENV['PATH'] ?? '').split(':');
  const found = [...own, ...folders.map((folder) => join(folder, command))].find((path) =>
    statSync(path, { throwIfNoEntry: false })?.isFile(),
  );
  if (found) return found;
  throw new StationError('artifact_invalid', `${clip(command, 200)} is neither in the archive nor a system program`, {
    hint: 'correct run.command, or install the program',
  });
}

function confinementOf({ run, workspace, state, secrets, limits, connect }: ServerStart, tree: string): Confinement {
  const paths: Record<string, string | undefined> = { artifact: tree, workspace: workspace.path, state };
  const fill = (text: string): string =>
    text.replace(/\$\{(artifact|workspace|state)\}/g, (_, name: string) => paths[name] ?? '');
  const variables = [
    ...Object.entries(run.env).map(([name, text]) => [name, fill(text)] as const),
    ...Object.entries(secrets).map(([name, { value }]) => [name, value] as const),
  ];
  return {
    argv: [programOf(run.command, tree), ...run.args.map(fill)],
    env: { ...PROCESS_ENV, ...Object.fromEntries(variables) },
    cwd: workspace.path,
    read: workspace.writable ? [tree] : [tree, workspace.path],
    write: [...(workspace.writable ? [workspace.path] : []), ...(state ? [state] : [])],
    limits,
    ...(connect && { connect }),
  };
}

/** `root` is a private directory for the unpacked artifacts. */
export function mcpServers(sandbox: Sandbox, root: string): Servers & { close(): Promise<void> } {
  const trees = new Trees(root);
  const closers = new Set<() => Promise<void>>();
  return {
    async start(start) {
      const { path, release } = await trees.acquire(start.artifact);
      const secrets = Object.values(start.secrets).sort((one, other) => other.value.length - one.value.length);
      try {
        const process = await sandbox.spawn(confinementOf(start, path));
        process.ended.then(release).catch(() => {});
        return clientOf(process, (text) => secrets.reduce((rest, { scrub }) => scrub(rest), text));
      } catch (error) {
        release();
        throw error;
      }
    },
    unload: (sha256) => trees.forget(sha256),
    atClose: (work) => void closers.add(work),
    async close() {
      await Promise.all([...closers].map((work) => work()));
    },
  };
}
