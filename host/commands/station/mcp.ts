// Serving an environment to MCP clients, and the tokens of those that come over HTTP.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Option } from 'commander';
import { StationError } from '../../../schemas/errors.js';
import { pathBelow } from '../../../schemas/folders.js';
import { count, plainJson } from '../../../schemas/text.js';
import { isLive } from '../../../schemas/workspace-policy.js';
import { readEnvironments } from '../../../station/environment/stored.js';
import type { Home } from '../../home/home.js';
import { isExpired, type Placement } from '../../owner/tokens.js';
import type { StationCommand } from '../command.js';
import { print, progress, table, printPlain } from '../output.js';
import { timeOf } from '../times.js';
import { type ActionOptions, ask, defineAction, defineOnHome, homeOf, userName, type HomeOptions } from './options.js';
import { baseUrl, DEFAULT_LISTEN } from './serve.js';

interface PlaceOptions extends HomeOptions {
  workspace?: string;
  allocation?: string;
}

function withPlacement(command: StationCommand): StationCommand {
  return command
    .option(
      '--workspace <dir>',
      "the folder that a live environment's tools work in, and of which any other's get a copy (default: an empty copy)",
    )
    .addOption(new Option('--allocation <name>', 'work in this allocation instead').conflicts('workspace'));
}

function placementOf({ workspace, allocation }: PlaceOptions): Placement {
  if (workspace !== undefined && !statSync(workspace, { throwIfNoEntry: false })?.isDirectory())
    throw new StationError('usage', `the workspace ${workspace} is no directory`);
  return { allocation: allocation ?? null, workspace: workspace === undefined ? null : resolve(workspace) };
}

/** Clients start servers from any directory and with little on PATH, so every path is absolute. */
function stdioServer(
  home: Home,
  environment: string,
  { workspace, allocation }: Placement,
): { command: string; args: string[] } {
  const args = [
    fileURLToPath(new URL('../../cli/main.js', import.meta.url)),
    'mcp',
    environment,
    '--home',
    home.directory,
  ];
  if (workspace !== null) args.push('--workspace', workspace);
  if (allocation !== null) args.push('--allocation', allocation);
  return { command: process.execPath, args };
}

/** It throws if the options name an allocation that the home lacks. */
async function placedOn(options: PlaceOptions): Promise<{ home: Home; placement: Placement }> {
  const { homeAt, readHome } = await import('../../home/home.js');
  const [home, placement] = [homeAt(options.home), placementOf(options)];
  const { allocation } = placement;
  if (allocation !== null) {
    const { Allocations } = await import('../../../station/workspace/allocations.js');
    readHome(home, (store) => new Allocations(store).get(allocation));
  }
  return { home, placement };
}

/** Whether the tools will work in the folder itself. It warns if they would have, but no folder is named. */
async function worksLive(home: Home, id: string, { allocation, workspace }: Placement): Promise<boolean> {
  const { readHome } = await import('../../home/home.js');
  const environment = readHome(home, readEnvironments).get(id);
  if (!environment || !isLive(environment) || allocation !== null) return false;
  if (workspace === null) progress(`${id} is live, but without --workspace its tools work in an empty copy`);
  return workspace !== null;
}

async function mcp(environment: string, options: PlaceOptions & { printConfig?: boolean }): Promise<void> {
  const { home, placement } = await placedOn(options);
  await worksLive(home, environment, placement);
  if (options.printConfig) {
    await ask(options, 'tools_list', { environment });
    return print(
      { json: true },
      { mcpServers: { [environment]: stdioServer(home, environment, placement) } },
      () => [],
    );
  }
  const { serveOnStdio } = await import('../../serve/mcp/stdio.js');
  // The client may close stderr when it exits, and cleanup must still run.
  process.stderr.on('error', () => {});
  await serveOnStdio(home, userName(), { environment, ...placement }, process.stdout, progress);
}

async function connectClient(
  client: string,
  environment: string,
  options: PlaceOptions & { file?: string },
): Promise<void> {
  const [{ home, placement }, { connect }] = await Promise.all([placedOn(options), import('../../clients/connect.js')]);
  const tools = await ask(options, 'tools_list', { environment });
  const variables = await ask(options, 'secret_variables', { environment });
  const connected = await connect(
    client,
    environment,
    { ...stdioServer(home, environment, placement), variables },
    options.file,
  );
  const { file, changed, others, passes_variables } = connected;
  const liesInFolder =
    (await worksLive(home, environment, placement)) && pathBelow(placement.workspace ?? '', resolve(file));
  const where = passes_variables
    ? `where ${client} starts, or run \`station serve\` with them`
    : `for \`station serve\`, and run that: ${client} cannot pass them on`;
  printPlain(options, { ...connected, variables }, [
    `${changed ? 'Wrote' : 'Nothing changed in'} ${file}: its server ${environment} has ${count(tools.length, 'tool')}. Restart ${client}.`,
    ...(variables.length > 0 ? [`The plugins' secrets are in ${variables.join(', ')}. Set these ${where}.`] : []),
    ...(changed && liesInFolder
      ? ['If git tracks that file, commit it. It is hidden from the tools, so their `git diff` fails until then.']
      : []),
    ...(others.length > 0
      ? [
          `The client still starts these by itself, outside the station: ${others.join(', ')}. Remove any that you have imported.`,
        ]
      : []),
  ]);
}

function defineTokenCommands(tokens: StationCommand): void {
  withPlacement(
    defineAction(tokens, 'create <name> <environment>', 'make a token for one caller, and print its client config'),
  )
    .examples('station mcp-token create review-bot coding --workspace /srv/app --expires 90d')
    .option('--url <address>', 'where the caller reaches the daemon', baseUrl, `http://${DEFAULT_LISTEN}`)
    .option('--expires <time>', 'when it ends: an ISO 8601 time, or a span such as 12h or 90d (default: never)')
    .action(
      async (
        name: string,
        environment: string,
        options: PlaceOptions & ActionOptions & { url: string; expires?: string },
      ) => {
        const expires =
          options.expires === undefined ? undefined : timeOf('--expires', options.expires, 'ahead').toISOString();
        const url = `${options.url}/mcp/${environment}`;
        const request = { name, environment, url, expires, by: userName(), ...placementOf(options) };
        const { token } = await ask(options, 'token_create', { ...request, why: options.reason ?? null });
        const headers = { Authorization: `Bearer ${token}` };
        const config = { mcpServers: { [environment]: { type: 'http', url, headers } } };
        progress(`The token of ${name} is shown only this once. It works while station serve runs.`);
        print(options, { ...request, token, config }, () => [plainJson(config, 2)]);
      },
    );

  defineOnHome(tokens, 'list', 'list the tokens, without their secrets')
    .examples('station mcp-token list')
    .action(async (options: HomeOptions) => {
      const all = await ask(options, 'token_list', {});
      const { readHome } = await import('../../home/home.js');
      const environments = readHome(await homeOf(options), readEnvironments);
      const live = [...environments.values()].filter(isLive).map(({ id }) => id);
      const rows = all.map(({ name, environment, allocation, workspace, created, by, expires }) => [
        name,
        environment,
        allocation ??
          (workspace === null
            ? 'private, empty'
            : `${live.includes(environment) ? 'live, in' : 'private, from'} ${workspace}`),
        created,
        by,
        expires === undefined ? 'never' : `${expires}${isExpired({ expires }) ? ' (expired)' : ''}`,
      ]);
      const header = ['NAME', 'ENVIRONMENT', 'ALLOCATION', 'CREATED', 'BY', 'EXPIRES'];
      print(options, { tokens: all }, () => (rows.length > 0 ? table([header, ...rows]) : ['There is no token.']));
    });

  defineAction(tokens, 'revoke <name>', 'revoke a token, and cancel its calls')
    .examples('station mcp-token revoke review-bot')
    .action(async (name: string, options: ActionOptions) => {
      await ask(options, 'token_revoke', { name, why: options.reason ?? null });
      printPlain(options, { name, state: 'revoked' }, `The token ${name} is revoked.`);
    });
}

export function defineMcpCommands(program: StationCommand): void {
  withPlacement(defineOnHome(program, 'mcp <environment>', "serve an environment's tools to an MCP client, over stdio"))
    .examples('station mcp coding --workspace . --print-config')
    .option('--print-config', 'print the config that makes a client run this command')
    .action(mcp);
  withPlacement(
    defineOnHome(
      program,
      'connect <client> <environment>',
      'add an environment to the config of claude, claude-desktop, cursor, vscode or codex',
    ),
  )
    .examples('station connect cursor coding --workspace .')
    .option(
      '--file <file>',
      "the client's config (default: its usual one, for claude, cursor and vscode in this folder)",
    )
    .action(connectClient);
  defineTokenCommands(program.command('mcp-token').description('let callers reach an environment over HTTP'));
}
