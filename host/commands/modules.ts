// Which module defines which commands. Loading and defining them all would take a tenth of a short command's time.
import type { StationCommand } from './command.js';

type Module = [commands: string, load: () => Promise<(program: StationCommand) => void>];

/** By their heading in the help. */
const MODULES: Record<string, Module[]> = {
  'In a config repo:': [
    [
      'init add import pin validate plan verify propose audit fleet promote',
      async () => (await import('./config/commands.js')).defineConfigCommands,
    ],
  ],
  'On a station:': [
    ['follow reconcile accept retry', async () => (await import('./station/reconcile.js')).defineReconcileCommands],
    ['serve ui', async () => (await import('./station/serve.js')).defineServeCommands],
    ['forge', async () => (await import('./station/forge.js')).defineForgeCommands],
    ['status log', async () => (await import('./station/inspect.js')).defineInspectCommands],
    ['invoke', async () => (await import('./station/invoke.js')).defineInvokeCommand],
    ['mcp connect mcp-token', async () => (await import('./station/mcp.js')).defineMcpCommands],
    ['login logins logout state', async () => (await import('./station/callers.js')).defineCallerCommands],
    ['run runs', async () => (await import('./station/run.js')).defineRunCommands],
    [
      'revoke restore suspend resume cancel approvals approve deny',
      async () => (await import('./station/actions.js')).defineActionCommands,
    ],
    ['undo', async () => (await import('./station/undo.js')).defineUndoCommand],
    ['record trim', async () => (await import('./station/records.js')).defineRecordCommands],
    ['allocation', async () => (await import('./station/allocation.js')).defineAllocationCommands],
    ['backup gc doctor', async () => (await import('./station/upkeep.js')).defineUpkeepCommands],
  ],
  'To learn:': [['demo', async () => (await import('./demo.js')).defineDemoCommand]],
};

/** If `word` is no command, it defines them all, for the help or for a suggestion. */
export async function defineCommandsFor(word: string, program: StationCommand): Promise<void> {
  const all = Object.entries(MODULES).flatMap(([heading, modules]) =>
    modules.map(([commands, load]) => ({ heading, commands, load })),
  );
  const named = all.find(({ commands }) => commands.split(' ').includes(word));
  for (const { heading, load } of named ? [named] : all) (await load())(program.commandsGroup(heading));
  // Beside a command, this option would take the place of that command's own `--version`.
  if (!named) program.version((await import('../version.js')).version, '--version', 'print the version');
}
