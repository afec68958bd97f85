import { resolve } from 'node:path';
import { InvalidArgumentError, type Command } from 'commander';
import { count, plain } from '../../../schemas/text.js';
import { exitCodeOf, print, printProblems, table } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

function days(text: string): number {
  if (!/^\d{1,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number of days, up to 99999.');
  return Number(text);
}

export function defineUpkeepCommands(program: Command): void {
  defineOnHome(
    program,
    'backup <file>',
    'save the database and the key in one file, or restore them',
    'station backup edge.backup',
    'station backup --restore edge.backup --home /var/lib/station',
  )
    .option('--restore', 'make a new home from the file')
    .action(async (given: string, options: HomeOptions & { restore?: boolean }) => {
      const [{ homeAt }, { backUp, restore }] = await Promise.all([
        import('../../home/home.js'),
        import('../../upkeep/backup.js'),
      ]);
      const [home, file] = [homeAt(options.home), resolve(given)];
      const station = await (options.restore ? restore : backUp)(home, file);
      const told = options.restore
        ? `Restored ${station} into ${home.directory}. Stop the old station before this one reports, and run \`station doctor\`.`
        : `Saved ${station} in ${file}. It holds the station's key and its records: keep it private.`;
      print(options, { station, file, home: home.directory }, () => [plain(told)]);
    });

  defineOnHome(program, 'gc', 'remove old records, and bytes that nothing uses', 'station gc --dry-run')
    .option('--dry-run', 'only say what would go')
    .option('--keep-days <days>', 'keep records and artifacts that are newer than this', days, 30)
    .action(async (options: HomeOptions & { dryRun?: boolean; keepDays: number }) => {
      const request = { dry_run: options.dryRun ?? false, keep_days: options.keepDays };
      const removed = await ask(options, 'gc', request);
      print(options, { ...request, removed }, () => [
        `${request.dry_run ? 'Would remove' : 'Removed'}, keeping the last ${count(request.keep_days, 'day')} and all that serves, is leased or is the next rollback:`,
        ...table(Object.entries(removed).map(([kind, one]) => ['', kind, `${one.count}`, count(one.bytes, 'byte')])),
      ]);
    });

  defineOnHome(program, 'doctor', 'check this machine and home, and say what to do', 'station doctor').action(
    async (options: HomeOptions) => {
      const [{ homeAt }, { examine }] = await Promise.all([
        import('../../home/home.js'),
        import('../../upkeep/doctor.js'),
      ]);
      const { OwnerConnection } = await import('../../owner/control/connection.js');
      const checks = await examine(homeAt(options.home), async (home) => {
        const owner = await OwnerConnection.open(home);
        owner?.close();
        return owner;
      });
      const problems = checks.flatMap(({ problem }) => problem ?? []);
      print(options, { checks }, () => table(checks.map(({ state, name, detail }) => [state, name, detail])));
      printProblems(problems);
      // A check that never answered may still hold the process open.
      process.stdout.write('', () => process.stderr.write('', () => process.exit(exitCodeOf(problems))));
    },
  );
}
