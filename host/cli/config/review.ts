import { Option, type Command } from 'commander';
import type { ReviewOptions } from './run-review.js';
import { define } from '../command.js';

function comparing(command: Command): Command {
  return command
    .option('--base <ref>', "what to compare with (default: the pull request's target, or the default branch)")
    .addOption(new Option('--format <format>', 'how to print it').choices(['text', 'markdown']).default('text'))
    .option('--post', 'also post it to the pull request, from CI');
}

export function defineReviewCommands(program: Command): void {
  comparing(
    define(
      program,
      'plan [dir]',
      'show what the working tree would change, authority first',
      'station plan --base origin/main',
      'station plan config --station edge-1',
    ),
  )
    .addOption(new Option('--station <name>', 'compare with what that station last reported').conflicts('base'))
    .action(async (dir: string | undefined, options: ReviewOptions) =>
      (await import('./run-review.js')).runPlan(dir ?? '.', options),
    );

  comparing(
    define(
      program,
      'verify [dir]',
      'show the plan, then run the real gate on it in a disposable station',
      'station verify --base origin/main',
    ),
  ).action(async (dir: string | undefined, options: ReviewOptions) =>
    (await import('./run-review.js')).runVerify(dir ?? '.', options),
  );
}
