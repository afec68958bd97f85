// The options by which `station log` and `station audit --export` select calls.
import { Option } from 'commander';
import { CALL_STATES } from '../../schemas/call-states.js';
import { StationError } from '../../schemas/errors.js';
import type { CallFilter } from '../../station/invoke/call-log.js';
import type { StationCommand } from './command.js';
import { timeOf } from './times.js';

export function withCallFilter(command: StationCommand): StationCommand {
  return command
    .option('--caller <name>', 'only calls by this caller, such as user:ada@example.com, token:ci or cli:root')
    .option('--plugin <id>', 'only what concerns this plugin')
    .addOption(new Option('--state <state>', 'only calls in this state').choices(CALL_STATES))
    .option(
      '--since <time>',
      'only from this ISO 8601 time on, in UTC unless it has a zone, or from 90m, 12h or 30d ago',
    )
    .option('--until <time>', 'only before this time');
}

export function callFilterOf({ caller, plugin, state, ...times }: CallFilter): CallFilter {
  const [since, until] = (['since', 'until'] as const).map((key) => {
    const text = times[key];
    return text === undefined ? undefined : timeOf(`--${key}`, text, 'back').toISOString();
  });
  if (since && until && since >= until)
    throw new StationError('usage', '--since must be before --until', { hint: 'a date alone is its midnight' });
  return { caller, plugin, state, since, until };
}
