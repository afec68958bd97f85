// The commands of `station`, and how a run of one ends.
import { CommanderError } from 'commander';
import { problem, problemOf, type Problem } from '../../schemas/errors.js';
import { StationCommand } from './command.js';
import { defineConfigCommands } from './config/commands.js';
import { defineDemoCommand } from './demo.js';
import { print, finishWith } from './output.js';
import { defineAllocationCommands } from './station/allocation.js';
import { defineCallerCommands } from './station/callers.js';
import { defineForgeCommands } from './station/forge.js';
import { defineInspectCommands } from './station/inspect.js';
import { defineInvokeCommand } from './station/invoke.js';
import { defineRunCommands } from './station/run.js';
import { defineActionCommands } from './station/actions.js';
import { defineMcpCommands } from './station/mcp.js';
import { defineReconcileCommands } from './station/reconcile.js';
import { defineRecordCommands } from './station/records.js';
import { defineServeCommands } from './station/serve.js';
import { defineUndoCommand } from './station/undo.js';
import { defineUpkeepCommands } from './station/upkeep.js';

function fail(error: Problem): void {
  finishWith([error]);
  print({ json: process.argv.includes('--json') }, { error }, () => []);
}

// A reader such as `head` may close the pipe early; that is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const program = new StationCommand('station')
  .description('Run plugins that you do not fully trust, with git as the only way in.')
  .exitOverride()
  .configureOutput({ outputError: () => {} });
defineConfigCommands(program.commandsGroup('In a config repo:'));
defineReconcileCommands(program.commandsGroup('On a station:'));
defineServeCommands(program);
defineForgeCommands(program);
defineInspectCommands(program);
defineInvokeCommand(program);
defineMcpCommands(program);
defineCallerCommands(program);
defineRunCommands(program);
defineActionCommands(program);
defineUndoCommand(program);
defineRecordCommands(program);
defineAllocationCommands(program);
defineUpkeepCommands(program);
defineDemoCommand(program.commandsGroup('To learn:'));

// Node would exit with 0 if it ran out of work while the command still waits, and that must never pass for a verdict.
const unfinished = (): void => fail(problemOf(new Error('the command stopped before its end')));
process.once('beforeExit', unfinished);
void program
  .parseAsync()
  .catch((error: unknown) => {
    if (!(error instanceof CommanderError)) fail(problemOf(error));
    else if (error.code === 'commander.help') process.exitCode = error.exitCode === 0 ? 0 : 2;
    else if (error.exitCode !== 0) fail(problem('usage', error.message.replace(/^error: /, '').replaceAll('\n', ' ')));
  })
  .finally(() => process.off('beforeExit', unfinished));
