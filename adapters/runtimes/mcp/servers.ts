// The `mcp-stdio` runtime: an unmodified MCP server, started in the sandbox.
import { statSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { StationError } from '../../../schemas/errors.js';
import { RUN_VARIABLE } from '../../../schemas/server.js';
import { clip } from '../../../schemas/text.js';
import type { Servers, ServerStart } from '../../../station/ports/mcp.js';
import type { Confinement, Sandbox } from '../../../station/ports/sandbox.js';
import { orUndefined } from '../../fallible.js';
import { PROCESS_ENV, systemProgram } from '../../sandbox/environment.js';
import { Trees } from './trees.js';

function programOf(command: string, tree: string): string {
  const own = join(tree, command);
  if (own.startsWith(`${tree}/`) && statSync(own, { throwIfNoEntry: false })?.isFile()) return own;
  const found = !command.includes('/') && systemProgram(command);
  if (found) return found;
  throw new StationError('artifact_invalid', `${clip(command, 200)} is neither in the archive nor a system program`, {
    hint: 'correct run.command, or install the program',
  });
}

/** Puts the directories and secrets in the place of their names. */
function filler({ workspace, state, secrets }: ServerStart, tree: string): (text: string) => string {
  const paths: Record<string, string | undefined> = { artifact: tree, workspace: workspace.path, state: state?.path };
  return (text) =>
    text.replace(RUN_VARIABLE, (_, folder: string | undefined, name: string) => {
      if (folder) return paths[folder] ?? '';
      if (Object.hasOwn(secrets, name)) return secrets[name]?.value ?? '';
      throw new StationError(
        'capability_denied',
        `the server starts with the secret ${name}, which its grant does not give`,
      );
    });
}

function confinementOf(start: ServerStart, tree: string): Confinement {
  const { run, workspace, state, secrets, limits, network, origins } = start;
  const fill = filler(start, tree);
  const variables = [
    ...Object.entries(secrets).map(([name, { value }]) => [name, value] as const),
    // A secret wins over a variable of its name, unless that variable is made from it.
    ...Object.entries(run.env)
      .filter(([name, text]) => !Object.hasOwn(secrets, name) || text.includes('${secret:'))
      .map(([name, text]) => [name, fill(text)] as const),
  ];
  return {
    argv: [programOf(run.command, tree), ...run.args.map(fill)],
    env: { ...PROCESS_ENV, ...Object.fromEntries(variables) },
    cwd: workspace,
    state,
    read: [tree],
    limits,
    network,
    origins,
  };
}

/** Servers put their roots in the place of the folders among their arguments, so those folders are the roots. */
function rootsOf(start: ServerStart, tree: string): string[] {
  const named = start.run.args.filter((text) => /^\$\{(workspace|state)\}[^$]*$/.test(text)).map(filler(start, tree));
  const folders = named.filter((path) => orUndefined(() => statSync(path).isDirectory()));
  return folders.length > 0 || start.run.args.some((text) => text.startsWith('${workspace}'))
    ? folders
    : [start.workspace.path];
}

/** `root` is a private directory for the unpacked artifacts. */
export function mcpServers(sandbox: Sandbox, root: string): Servers & { close(): Promise<void> } {
  const trees = new Trees(root);
  const closers = new Set<() => Promise<void>>();
  return {
    async start(start) {
      const { path, release } = await trees.acquire(start.artifact);
      try {
        // The client library takes a while to load, and most stations never need it.
        const [process, { ProcessClient }] = await Promise.all([
          sandbox.spawn(confinementOf(start, path)),
          import('./process-client.js'),
        ]);
        process.ended.then(release).catch(() => {});
        return new ProcessClient(process, start.scrub, {
          features: start.features,
          roots: () => rootsOf(start, path),
          folders: { artifact: path, workspace: start.workspace.path, state: start.state?.path, home: process.home },
        });
      } catch (error) {
        release();
        throw error;
      }
    },
    unload: (sha256) => trees.forget(sha256),
    tidy: (isNeeded) => trees.tidy(isNeeded),
    machineBytes: () => Math.min(totalmem(), process.constrainedMemory() || Infinity),
    atClose: (work) => void closers.add(work),
    async close() {
      await Promise.all([...closers].map((work) => work()));
      await trees.settled();
    },
  };
}
