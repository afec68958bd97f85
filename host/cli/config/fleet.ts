import type { Command } from 'commander';
import type { FleetOptions, PromoteOptions } from './run-fleet.js';
import { define } from '../command.js';

export function defineFleetCommands(program: Command): void {
  define(
    program,
    'fleet [url-or-dir]',
    "show every station's last report, or wait for a commit",
    'station fleet',
    'station fleet --wait HEAD --timeout 10m',
  )
    .option('--station <name>', 'only this station; may be repeated', (name: string, earlier: string[] | undefined) => [
      ...(earlier ?? []),
      name,
    ])
    .option('--wait <commit>', 'wait until each has reported this commit or a descendant')
    .option('--timeout <time>', 'how long to wait', '5m')
    .action(async (where: string | undefined, options: FleetOptions) =>
      (await import('./run-fleet.js')).runFleet(where ?? '.', options),
    );

  define(
    program,
    'promote <id>',
    "give one stage another's version of a plugin",
    'station promote notes --from staging --to production',
  )
    .requiredOption('--from <stage>', 'the config root that has the version')
    .requiredOption('--to <stage>', 'the config root to edit')
    .option('--dir <dir>', 'the folder that holds the stages', '.')
    .action(async (id: string, options: PromoteOptions) => (await import('./run-fleet.js')).runPromote(id, options));
}
