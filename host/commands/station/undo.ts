// `station undo`: put back what calls changed in a live folder.
import { problem, StationError } from '../../../schemas/errors.js';
import { count, plain } from '../../../schemas/text.js';
import type { UndoReport } from '../../owner/operations/undo.js';
import type { StationCommand } from '../command.js';
import { finishWith, print, shortened, table } from '../output.js';
import { timeOf } from '../times.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

interface UndoOptions extends HomeOptions {
  since?: string;
  caller?: string;
  dryRun?: boolean;
  force?: boolean;
}

/** Gives an invocation's id as it is, and a time as `log` reads it, so that both commands choose the same calls. */
function sinceOf(text: string): string {
  return /^[\da-f]{8}[\da-f-]*$/.test(text) ? text : timeOf('--since', text, 'back').toISOString();
}

function reportLines({ invocations, folders }: UndoReport, dryRun: boolean): string[] {
  const lines = folders.flatMap(({ folder, restored }) => {
    if (restored.length === 0) return [];
    const what = `${count(restored.length, 'path')} in ${folder}, from ${count(invocations.length, 'call')}`;
    const rows = restored.map(({ path, action }) => ['', dryRun ? action.slice(0, -1) : action, path]);
    return [plain(`${dryRun ? 'Would put' : 'Put'} back ${what}:`), ...shortened(table(rows))];
  });
  if (lines.length > 0 || folders.some(({ refused }) => refused.length > 0)) return lines;
  return [
    invocations.length > 0
      ? 'Nothing to undo: each path that was changed is already as it was before.'
      : 'Nothing to undo: no call that is still on record changed a file.',
  ];
}

async function run(invocation: string | undefined, options: UndoOptions): Promise<void> {
  const { since, caller, dryRun = false, force = false } = options;
  if ((invocation === undefined) === (since === undefined) || (invocation !== undefined && caller !== undefined))
    throw new StationError('usage', 'give an invocation, or else --since and --caller');
  const report = await ask(options, 'undo', { invocation, since, caller, dry_run: dryRun, force });
  print(options, report, () => reportLines(report, dryRun));
  const refused = report.folders.flatMap((one) =>
    one.refused.map(({ path, reason }) => ['', `${one.folder}/${path}`, reason]),
  );
  if (refused.length === 0) return;
  finishWith([
    problem(
      'undo_refused',
      `${count(refused.length, 'path')} ${dryRun ? 'would be' : refused.length > 1 ? 'were' : 'was'} left as found`,
      force ? { hint: 'move what is in their way, and undo again' } : {},
    ),
  ]);
  process.stderr.write(`${shortened(table(refused)).join('\n')}\n`);
}

export function defineUndoCommand(program: StationCommand): void {
  defineOnHome(program, 'undo [invocation]', 'put back what a call, or a stretch of calls, changed in a live folder')
    .examples('station undo 0b9f6c1e-7d52-4b0e-9a55-3c1f2e8d4a70', 'station undo --since 30m --caller token:review-bot')
    .option(
      '--since <when>',
      "undo --caller's calls since this age (30m, 2h), invocation or ISO 8601 time, in UTC unless it has a zone",
      sinceOf,
    )
    .option('--caller <name>', 'whose calls, as `station log` names the caller')
    .option('--dry-run', 'only show what would be put back')
    .option('--force', 'also put back files that have changed since, and lose those edits')
    .action(run);
}
