// The levers that stop things. They need no git, and act before they return.
import type { Command } from 'commander';
import { count, plain } from '../../../schemas/text.js';
import { print } from '../output.js';
import { ask, defineAction, type ActionOptions } from './options.js';

export function defineActionCommands(program: Command): void {
  defineAction(
    program,
    'revoke <plugin>',
    'stop a plugin now, running calls included, whatever git says',
    "station revoke notes --reason 'it leaks'",
  ).action(async (plugin: string, options: ActionOptions) => {
    const { calls_ended } = await ask(options, 'revoke', { plugin, why: options.reason ?? null });
    print(options, { plugin, revoked: true, calls_ended }, () => [
      plain(
        `${plugin} is revoked on this station; ${count(calls_ended, 'running call')} ended. \`station restore ${plugin}\` lifts it.`,
      ),
    ]);
  });

  defineAction(
    program,
    'restore <plugin>',
    'lift a revocation',
    "station restore notes --reason 'fixed in 1.2.1'",
  ).action(async (plugin: string, options: ActionOptions) => {
    await ask(options, 'restore', { plugin, why: options.reason ?? null });
    print(options, { plugin, revoked: false }, () => [plain(`${plugin} is no longer revoked on this station.`)]);
  });

  defineAction(
    program,
    'suspend',
    'apply nothing from git but what it takes away',
    "station suspend --reason 'incident in progress'",
  ).action(async (options: ActionOptions) => {
    await ask(options, 'suspend', { why: options.reason ?? null });
    print(options, { suspended: true }, () => [
      'Suspended: plugins keep serving, and proposals wait for `station resume`.',
    ]);
  });

  defineAction(program, 'resume', 'end a suspension', 'station resume').action(async (options: ActionOptions) => {
    await ask(options, 'resume', { why: options.reason ?? null });
    print(options, { suspended: false }, () => ['Resumed: the next pass applies what waits.']);
  });

  defineAction(
    program,
    'cancel <id>',
    'end a running call or a run; the edits that it made stay',
    'station cancel 0b9f6c1e-7d52-4b0e-9a55-3c1f2e8d4a70',
  ).action(async (id: string, options: ActionOptions) => {
    await ask(options, 'cancel', { id, why: options.reason ?? null });
    print(options, { id, state: 'cancelled' }, () => [plain(`${id} is cancelled.`)]);
  });
}
