import { resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { LIMITS } from '../../../schemas/limits.js';
import { count } from '../../../schemas/text.js';
import type { StationCommand } from '../command.js';
import { finishWith, print, table, printPlain } from '../output.js';
import { ask, defineOnHome, type HomeOptions, homeOf, userName } from './options.js';

function days(text: string): number {
  if (!/^\d{1,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number of days, up to 99999.');
  return Number(text);
}

export function defineUpkeepCommands(program: StationCommand): void {
  defineOnHome(program, 'backup <file>', 'save the database and the key in one file, or restore them')
    .examples('station backup edge.backup', 'station backup --restore edge.backup --home /var/lib/station')
    .option('--restore', 'make a new home from the file')
    .action(async (given: string, options: HomeOptions & { restore?: boolean }) => {
      const [home, { backUp, restore }] = await Promise.all([homeOf(options), import('../../upkeep/backup.js')]);
      const file = resolve(given);
      const station = await (options.restore ? restore(home, file, userName()) : backUp(home, file));
      const message = options.restore
        ? `Restored ${station} into ${home.directory}. Stop the old station before this one reports, and run \`station doctor\`.`
        : `Saved ${station} in ${file}. It holds the station's key and its records: keep it private.`;
      printPlain(options, { station, file, home: home.directory }, message);
    });

  defineOnHome(program, 'gc', 'remove old records, and bytes that nothing uses')
    .examples('station gc --dry-run')
    .option('--dry-run', 'only show what would be removed')
    .option(
      '--keep-days <days>',
      "keep records and artifacts that are newer than this (default: the station's retention, or 30)",
      days,
    )
    .action(async (options: HomeOptions & { dryRun?: boolean; keepDays?: number }) => {
      const dry_run = options.dryRun ?? false;
      const done = await ask(options, 'gc', { dry_run, keep_days: options.keepDays });
      const { keep_days, retention, removed } = done;
      const data =
        retention && `${count(retention.data_days, 'day')} of inputs and outputs, up to ${retention.max_mib} MiB, `;
      print(options, { dry_run, ...done }, () => [
        `${dry_run ? 'Would remove' : 'Removed'}, keeping ${count(keep_days, 'day')} of records, ${data ?? ''}and all that serves, is leased or is the next rollback:`,
        ...table(Object.entries(removed).map(([kind, one]) => ['', kind, `${one.count}`, count(one.bytes, 'byte')])),
      ]);
    });

  defineOnHome(program, 'doctor', 'check this machine and home, and say what to do')
    .examples('station doctor')
    .action(async (options: HomeOptions) => {
      const [home, { examine }] = await Promise.all([homeOf(options), import('../../upkeep/doctor.js')]);
      const checks = await examine(home);
      const problems = checks.flatMap(({ problem }) => problem ?? []);
      print(options, { checks }, () => table(checks.map(({ state, name, detail }) => [state, name, detail])));
      finishWith(problems);
      // A check that never answered may still hold the process open.
      setTimeout(() => process.exit(), LIMITS.shutdown_grace_ms).unref();
    });
}
