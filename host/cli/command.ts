import type { Command } from 'commander';

export interface CommonOptions {
  json?: boolean;
}

/** Adds a subcommand with what every one of them has: --json, and an example in its help. */
export function define(parent: Command, usage: string, summary: string, ...examples: string[]): Command {
  return parent
    .command(usage)
    .description(summary)
    .option('--json', 'print the result as JSON')
    .addHelpText('after', `\nExample:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}
