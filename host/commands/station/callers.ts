// Signing in to MCP servers, and what the station keeps for each caller.
import { StationError } from '../../../schemas/errors.js';
import { count } from '../../../schemas/text.js';
import type { ServerState } from '../../../station/workspace/server-states.js';
import type { StationCommand } from '../command.js';
import { print, printPlain, table } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

type CallerOptions = HomeOptions & { caller?: string };

async function login(plugin: string, options: CallerOptions): Promise<void> {
  const who = { plugin, caller: options.caller };
  const { caller, secrets, oauth } = await ask(options, 'login_needs', who);
  if (secrets.length === 0 && !oauth)
    throw new StationError('usage', `${plugin} needs no sign-in`, {
      hint: 'its grant has neither remote.oauth nor a per_caller secret',
    });
  const { promptSecrets, promptSignIn } = await import('../prompt.js');
  if (secrets.length > 0) await ask(options, 'login_secrets', { ...who, values: await promptSecrets(secrets) });
  if (oauth) {
    const { throughBrowser } = await import('../../../adapters/oauth/loopback.js');
    const [flow, answer] = await throughBrowser(
      oauth.has_client,
      (redirect_uri) => ask(options, 'login_begin', { plugin, redirect_uri }),
      promptSignIn,
    );
    await ask(options, 'login_finish', { ...who, flow, answer: String(answer) });
  }
  const own = caller === 'local' ? "this home's own user" : caller;
  printPlain(
    options,
    { plugin, caller: oauth?.account ?? caller },
    `Signed in to ${plugin}, for ${oauth?.account === 'shared' ? 'all callers' : own}.`,
  );
}

function requireScope(plugin: string | undefined, { caller }: CallerOptions): void {
  if ((plugin ?? caller) === undefined) throw new StationError('usage', 'give a plugin, --caller, or both');
}

function stateTable(states: ServerState[]): string[] {
  const rows = states.map(({ plugin, lineage, caller, files, size }) => [
    plugin,
    /^[\da-f]*$/.test(lineage) ? lineage.slice(0, 12) || '-' : lineage,
    caller,
    String(files),
    String(size),
  ]);
  return table([['PLUGIN', 'PACKAGE', 'CALLER', 'FILES', 'BYTES'], ...rows]);
}

function defineStateCommands(state: StationCommand): void {
  const caller = ['--caller <name>', "only this caller's: user:NAME, token:NAME or local"] as const;
  defineOnHome(state, 'list [plugin]', 'list what MCP servers keep in ${state}, for each caller')
    .examples('station state list memory')
    .option(...caller)
    .action(async (plugin: string | undefined, options: CallerOptions) => {
      const states = await ask(options, 'state_list', { plugin, caller: options.caller });
      print(options, { states }, () => (states.length > 0 ? stateTable(states) : ['There is no such state.']));
    });
  defineOnHome(state, 'clear [plugin]', "delete a plugin's state, a caller's, or that of one caller in one plugin")
    .examples('station state clear memory --caller user:ada@example.com')
    .option(...caller)
    .action(async (plugin: string | undefined, options: CallerOptions) => {
      requireScope(plugin, options);
      const cleared = await ask(options, 'state_clear', { plugin, caller: options.caller });
      print(options, { cleared }, () =>
        cleared.length > 0 ? ['Cleared:', ...stateTable(cleared)] : ['There is no such state.'],
      );
    });
}

export function defineCallerCommands(program: StationCommand): void {
  defineOnHome(program, 'login <plugin>', 'sign in to an MCP server, or give it your own secrets')
    .examples('station login linear', 'station login tracker --caller token:review-bot < key.txt')
    .option('--caller <token:name>', "for this token, and not for the home's own user")
    .action(login);
  defineOnHome(program, 'logins', 'list who has signed in to which MCP server')
    .examples('station logins')
    .action(async (options: HomeOptions) => {
      const logins = await ask(options, 'login_list', {});
      const rows = logins.map(({ plugin, caller, name, updated_at, in_use }) => [
        plugin,
        caller,
        name,
        `${updated_at.slice(0, 19)}Z`,
        in_use ? 'yes' : 'no',
      ]);
      print(options, { logins }, () =>
        rows.length > 0
          ? table([['PLUGIN', 'CALLER', 'CREDENTIAL', 'UPDATED', 'IN USE'], ...rows])
          : ['Nobody has signed in.'],
      );
    });
  defineOnHome(program, 'logout [plugin]', "delete a caller's credentials for one MCP server, or for all")
    .examples('station logout linear', 'station logout --caller user:ada@example.com')
    .option('--caller <name>', "user:NAME or token:NAME (default: the home's own user, and the shared account)")
    .action(async (plugin: string | undefined, options: CallerOptions) => {
      requireScope(plugin, options);
      const removed = await ask(options, 'logout', { plugin, caller: options.caller });
      printPlain(
        options,
        { removed },
        removed.length > 0
          ? `Deleted ${count(removed.length, 'credential')}.`
          : 'There is no such credential: `station logins` lists them.',
      );
    });
  defineStateCommands(program.command('state').description("list and clear MCP servers' state"));
}
