// Calls that a tool gate has made wait.
import type { Command } from 'commander';
import { plain, plainJson } from '../../../schemas/text.js';
import { paint, print } from '../output.js';
import { ask, defineAction, defineOnHome, type HomeOptions, type ActionOptions } from './options.js';

export function defineApprovalCommands(program: Command): void {
  defineOnHome(program, 'approvals', 'list the calls that wait for approval', 'station approvals').action(
    async (options: HomeOptions) => {
      const waiting = await ask(options, 'approvals', {});
      // The input is shown whole, since that is what gets approved.
      const lines = waiting.flatMap(({ id, tool, environment, caller, allocation, gate, reason, input }) => [
        `${paint('bold', id)}  ${plain(`${tool} in ${environment}, by ${caller}, on the allocation ${allocation}`)}`,
        plain(`  ${gate} asks: ${reason ?? 'no reason given'}`),
        `  input: ${plainJson(input)}`,
      ]);
      print(options, { waiting }, () => (lines.length > 0 ? lines : ['No call waits for approval.']));
    },
  );

  for (const [lever, summary, done] of [
    ['approve', 'let a waiting call go on', 'approved'],
    ['deny', 'refuse a waiting call', 'denied'],
  ] as const) {
    defineAction(
      program,
      `${lever} <id>`,
      summary,
      `station ${lever} 0b9f6c1e-7d52 --reason 'checked the diff'`,
    ).action(async (id: string, options: ActionOptions) => {
      await ask(options, 'decide', { lever, id, why: options.reason ?? null });
      print(options, { id, state: done }, () => [plain(`${id} is ${done}.`)]);
    });
  }
}
