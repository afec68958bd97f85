#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { problem, problemOf, type Problem } from '../../schemas/errors.js';
import { defineAuditCommand } from './config/audit.js';
import { defineConfigCommands } from './config/commands.js';
import { defineProposeCommand } from './config/propose.js';
import { defineReviewCommands } from './config/review.js';
import { defineFleetCommands } from './config/fleet.js';
import { defineDemoCommand } from './demo.js';
import { exitCodeOf, print, printProblems } from './output.js';
import { defineAllocationCommands } from './station/allocation.js';
import { defineForgeCommands } from './station/forge.js';
import { defineApprovalCommands } from './station/approvals.js';
import { defineInspectCommands } from './station/inspect.js';
import { defineInvokeCommand } from './station/invoke.js';
import { defineRunCommands } from './station/run.js';
import { defineActionCommands } from './station/actions.js';
import { defineMcpCommands } from './station/mcp.js';
import { defineReconcileCommands } from './station/reconcile.js';
import { defineServeCommand } from './station/serve.js';
import { defineUpkeepCommands } from './station/upkeep.js';

function fail(error: Problem): void {
  printProblems([error]);
  print({ json: process.argv.includes('--json') }, { error }, () => []);
  process.exitCode = exitCodeOf([error]);
}

// A reader such as `head` may close the pipe early; that is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const program = new Command('station')
  .description('Run plugins that you do not fully trust, with git as the only way in.')
  .exitOverride()
  .configureOutput({ outputError: () => {} });
defineConfigCommands(program.commandsGroup('In a config repo:'));
defineReviewCommands(program);
defineProposeCommand(program);
defineAuditCommand(program);
defineFleetCommands(program);
program.commandsGroup('On a station:');
defineReconcileCommands(program);
defineServeCommand(program);
defineForgeCommands(program);
defineInspectCommands(program);
defineInvokeCommand(program);
defineMcpCommands(program);
defineRunCommands(program);
defineActionCommands(program);
defineApprovalCommands(program);
defineAllocationCommands(program);
defineUpkeepCommands(program);
defineDemoCommand(program.commandsGroup('To learn:'));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) fail(problemOf(error));
  else if (error.code === 'commander.help') process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error.exitCode !== 0) fail(problem('usage', error.message.replace(/^error: /, '').replaceAll('\n', ' ')));
}
