// The commands that edit a config repo by what a station has recorded.
import type { Repo } from '../../repo/authoring/added.js';
import type { StationCommand } from '../command.js';
import { print, printPlain, printProblems } from '../output.js';
import { timeOf } from '../times.js';
import { ask, defineOnHome, homeOf, type HomeOptions } from './options.js';

type RepoOptions = HomeOptions & { dir: string };

async function inRepo(options: RepoOptions, work: (repo: Repo) => Promise<void>): Promise<void> {
  const repo = await (await import('../../repo/authoring/add.js')).openRepo(options.dir);
  if (!('problems' in repo)) return work(repo);
  printProblems(repo.problems);
  print(options, repo, () => []);
  process.exitCode = 1;
}

function record(id: string, options: RepoOptions & { name?: string }): Promise<void> {
  return inRepo(options, async (repo) => {
    const recorded = await ask(options, 'record_case', { id });
    const added = { ...recorded.case, name: options.name ?? recorded.case.name };
    const file = (await import('../../repo/authoring/suite.js')).addCase(repo, recorded.plugin, added);
    printPlain(options, { ...recorded, case: added, file }, [
      `Added the case "${added.name}" to ${file}.`,
      ...recorded.notes,
      "It holds the call's real input, files and answers, less the secrets that the station knows. Read it before you commit it.",
    ]);
  });
}

function trim(plugins: string[], options: RepoOptions & { since: string }): Promise<void> {
  const since = timeOf('--since', options.since, 'back').toISOString();
  return inRepo(options, async (repo) => {
    const result = (await import('../../repo/authoring/trim.js')).trim(repo, await homeOf(options), plugins, since);
    const { station, written } = result;
    printPlain(options, result, [
      `By the records of ${station} since ${since.slice(0, 19)}Z:`,
      ...result.plugins.flatMap(({ plugin, dropped, notes }) => [
        `  ${plugin}${dropped.length + notes.length === 0 ? ' keeps all that it is given' : ''}`,
        ...dropped.map((what) => `    loses ${what}`),
        ...notes.map((note) => `    ${note}`),
      ]),
      written.length > 0
        ? `Wrote ${written.join(', ')}. Another station, or a rare call, may need more: review \`station verify\` before you commit.`
        : 'Nothing changed.',
    ]);
  });
}

export function defineRecordCommands(program: StationCommand): void {
  defineOnHome(program, 'record <invocation>', "write a live call as a case in its plugin's regression suite")
    .examples("station record 3f2a9c1b --dir config --name 'sends a plain mail'")
    .option('--dir <dir>', 'the config root', '.')
    .option('--name <name>', "the case's name (default: its command, and the call's id)")
    .action(record);
  defineOnHome(program, 'trim [plugins...]', 'edit grants down to what the records show in use')
    .examples('station trim --dir config', 'station trim mail --since 90d')
    .option('--dir <dir>', 'the config root', '.')
    .option('--since <time>', 'the start of the period: an ISO 8601 time, or a span such as 30d', '30d')
    .action(trim);
}
