import { Command } from 'commander';

export interface CommonOptions {
  json?: boolean;
}

export class StationCommand extends Command {
  override createCommand(name?: string): StationCommand {
    return new StationCommand(name);
  }

  examples(...lines: string[]): this {
    return this.addHelpText('after', `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`);
  }
}

export function define(parent: StationCommand, usage: string, summary: string): StationCommand {
  return parent.command(usage).description(summary).option('--json', 'print the result as JSON');
}

type Action<Args extends unknown[]> = (...args: Args) => Promise<void>;

/** Imports a command's module only when it runs, so that other commands start faster. */
export function lazy<Args extends unknown[]>(load: () => Promise<Action<Args>>): Action<Args> {
  return async (...args) => (await load())(...args);
}
