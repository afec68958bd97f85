// Operator actions and approvals. They need no git, and take effect before the command returns.
import { count, plain, plainJson } from '../../../schemas/text.js';
import type { StationCommand } from '../command.js';
import { print, paint, printPlain } from '../output.js';
import { ask, defineAction, type ActionOptions, defineOnHome, type HomeOptions } from './options.js';

export function defineActionCommands(program: StationCommand): void {
  defineAction(program, 'revoke <plugin>', 'stop a plugin now, running calls included, whatever git says')
    .examples("station revoke notes --reason 'it leaks'")
    .action(async (plugin: string, options: ActionOptions) => {
      const { calls_ended } = await ask(options, 'revoke', { plugin, why: options.reason ?? null });
      const message = `${plugin} is revoked on this station; ${count(calls_ended, 'running call')} ended. \`station restore ${plugin}\` lifts it.`;
      printPlain(options, { plugin, revoked: true, calls_ended }, message);
    });

  defineAction(program, 'restore <plugin>', 'lift a revocation')
    .examples("station restore notes --reason 'fixed in 1.2.1'")
    .action(async (plugin: string, options: ActionOptions) => {
      await ask(options, 'restore', { plugin, why: options.reason ?? null });
      printPlain(options, { plugin, revoked: false }, `${plugin} is no longer revoked on this station.`);
    });

  defineAction(program, 'suspend', 'stop applying commits, except for the permissions that they remove')
    .examples("station suspend --reason 'incident in progress'")
    .action(async (options: ActionOptions) => {
      await ask(options, 'suspend', { why: options.reason ?? null });
      printPlain(options, { suspended: true }, 'Suspended: plugins keep serving; proposals wait for `station resume`.');
    });

  defineAction(program, 'resume', 'end a suspension')
    .examples('station resume')
    .action(async (options: ActionOptions) => {
      await ask(options, 'resume', { why: options.reason ?? null });
      printPlain(options, { suspended: false }, 'Resumed: the next pass applies what waits.');
    });

  defineAction(program, 'cancel <id>', 'end a call or a run; the edits that it made stay')
    .examples('station cancel 0b9f6c1e-7d52-4b0e-9a55-3c1f2e8d4a70')
    .action(async (given: string, options: ActionOptions) => {
      const { id } = await ask(options, 'cancel', { id: given, why: options.reason ?? null });
      printPlain(options, { id, state: 'cancelled' }, `${id} is cancelled.`);
    });

  defineOnHome(program, 'approvals', 'list the calls that wait for approval')
    .examples('station approvals')
    .action(async (options: HomeOptions) => {
      const waiting = await ask(options, 'approvals', {});
      // The input is shown whole, since that is what gets approved.
      const lines = waiting.flatMap(({ id, tool, environment, caller, allocation, gate, reason, input }) => [
        `${paint('bold', id)}  ${plain(`${tool} in ${environment}, by ${caller}, on ${allocation.startsWith('live:') ? '' : 'the allocation '}${allocation}`)}`,
        plain(`  ${gate} asks: ${reason ?? 'no reason given'}`),
        `  input: ${plainJson(input)}`,
      ]);
      print(options, { waiting }, () => (lines.length > 0 ? lines : ['No call waits for approval.']));
    });

  for (const [action, summary, done] of [
    ['approve', 'let a waiting call go on', 'approved'],
    ['deny', 'refuse a waiting call', 'denied'],
  ] as const) {
    defineAction(program, `${action} <id>`, summary)
      .examples(`station ${action} 0b9f6c1e-7d52 --reason 'checked the diff'`)
      .action(async (given: string, options: ActionOptions) => {
        const { id } = await ask(options, 'decide', { decision: action, id: given, why: options.reason ?? null });
        printPlain(options, { id, state: done }, `${id} is ${done}.`);
      });
  }
}
