// The read-only commands. They do not go through the home's owner, so they never wait for it.
import { InvalidArgumentError } from 'commander';
import { roleLines } from '../../../reconciler/report/roles.js';
import { AUTHORITIES } from '../../../reconciler/report/status.js';
import { plain } from '../../../schemas/text.js';
import { withCallFilter } from '../call-filter.js';
import { type StationCommand, lazy } from '../command.js';
import { print } from '../output.js';
import { defineOnHome, type HomeOptions, homeOf } from './options.js';
import { environmentTable, headline, noticeLines, pluginTable, reasonLines } from './status-view.js';

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

async function status(options: HomeOptions): Promise<void> {
  const [home, { statusOf }] = await Promise.all([homeOf(options), import('../../home/status.js')]);
  const found = statusOf(home);
  print(options, found, () => {
    const sections = [
      pluginTable(found),
      environmentTable(found),
      roleLines(found, plain),
      reasonLines(found, process.stdout),
      noticeLines(found),
    ];
    const details = sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : []));
    return [headline(found), AUTHORITIES[found.authority], ...details];
  });
}

export function defineInspectCommands(program: StationCommand): void {
  defineOnHome(program, 'status', 'show what runs, and why anything does not')
    .examples('station status')
    .action(status);
  withCallFilter(
    defineOnHome(program, 'log [invocation]', 'show reconciles and calls, or one call with its effects and its diff'),
  )
    .examples(
      'station log --plugin notes --limit 20',
      'station log --caller user:ada@example.com --state blocked --since 7d',
    )
    .option('--limit <count>', 'how many of the latest entries to show', positive, 50)
    .option(
      '--stderr <id>',
      'show what this MCP server had written to standard error when it last crashed or timed out',
    )
    .option('--replay <id>', "show what the last replays of this plugin's upgrades found, with the values")
    .action(lazy(async () => (await import('./log.js')).run));
}
