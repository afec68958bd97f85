// The commands of `station`, and how a run of one ends.
import { type Command, CommanderError } from 'commander';
import { orUndefined } from '../../adapters/fallible.js';
import { problem, problemOf, type Problem, StationError } from '../../schemas/errors.js';
import { StationCommand } from './command.js';
import { defineCommandsFor } from './modules.js';
import { finishWith, print, printProblems } from './output.js';

function fail(error: Problem): void {
  finishWith([error]);
  print({ json: process.argv.includes('--json') }, { error }, () => []);
}

// A reader such as `head` may close the pipe early; that is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') return;
  printProblems([problem('file_inaccessible', `cannot write to standard output: ${error.message}`)]);
  process.once('exit', () => (process.exitCode = 1));
});

// Left over in a shell, it would have the station send credentials to any host that claims a name.
delete process.env['NODE_TLS_REJECT_UNAUTHORIZED'];

const program = new StationCommand('station')
  .description('Run plugins that you do not fully trust, with git as the only way in.')
  .exitOverride()
  .configureOutput({ outputError: () => {} });

/**
 * Turns `help` at any level into the words that get a command's help, or else the error that names an unknown one. Commander's own
 * `help` takes only one name, and neither that nor its `--help` would suggest another.
 */
function withHelpAsOption(command: Command, words: string[], wantsHelp = false): string[] {
  const [name = '', ...rest] = words;
  if (command.commands.length === 0 || !/^\w/.test(name)) return wantsHelp ? ['--help'] : words;
  if (name === 'help') return withHelpAsOption(command, rest, true);
  const named = command.commands.find((one) => one.name() === name);
  if (!named) return [name];
  return [name, ...withHelpAsOption(named, rest, wantsHelp)];
}

async function run(words: string[]): Promise<void> {
  const [first = ''] = words;
  if (/^--(json|home)\b/.test(first))
    throw new StationError('usage', 'options go after the command, as in `station status --json`');
  if (orUndefined(() => process.cwd()) === undefined)
    throw new StationError('file_inaccessible', 'the current folder has been deleted', {
      hint: 'change to another one',
    });
  await defineCommandsFor(first, program);
  await program.parseAsync(withHelpAsOption(program, words), { from: 'user' });
}

// Node would exit with 0 if it ran out of work while the command still waits, and that must never pass for a verdict.
const unfinished = (): void => fail(problemOf(new Error('the command stopped before its end')));
process.once('beforeExit', unfinished);
void run(process.argv.slice(2))
  .catch((error: unknown) => {
    if (!(error instanceof CommanderError)) fail(problemOf(error));
    else if (error.code === 'commander.help') process.exitCode = error.exitCode === 0 ? 0 : 2;
    else if (error.exitCode !== 0) fail(problem('usage', error.message.replace(/^error: /, '').replaceAll('\n', ' ')));
  })
  .finally(() => process.off('beforeExit', unfinished));
