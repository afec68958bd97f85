// `station allocation`: create private workspaces, review their changes, and apply them to a directory.
import { resolve } from 'node:path';
import { count, plain } from '../../../schemas/text.js';
import type { Home } from '../../home/home.js';
import type { StationCommand } from '../command.js';
import { print, printPlain, progress, table } from '../output.js';
import { copyDiffLines } from './diff-view.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

const HEADER = ['NAME', 'FILES', 'BYTES', 'CHANGES', 'STATE', 'CALLER', 'DIRECTORY'];

const absolute = (path: string): string => resolve(path);

/** What is shown must be what `apply` would write, so edits that a crash left uncaptured are captured first. */
async function openCaptured(
  options: HomeOptions,
): Promise<typeof import('../../home/allocations.js') & { home: Home }> {
  const [{ homeAt, readHome }, { anyUncaptured }, allocations] = await Promise.all([
    import('../../home/home.js'),
    import('../../../station/workspace/materializations.js'),
    import('../../home/allocations.js'),
  ]);
  const home = homeAt(options.home);
  if (readHome(home, anyUncaptured)) await ask(options, 'allocation_settle', {});
  return { ...allocations, home };
}

export function defineAllocationCommands(program: StationCommand): void {
  const parent = program
    .command('allocation')
    .description('create private workspaces, and review and apply their changes');

  defineOnHome(parent, 'create <name>', 'make an allocation, empty or from a directory')
    .examples('station allocation create site --from .')
    .option('--from <dir>', 'copy this directory, except what .gitignore excludes', absolute)
    .action(async (name: string, options: HomeOptions & { from?: string }) => {
      const created = await ask(options, 'allocation_create', { name, from: options.from });
      for (const { path, reason } of created.skipped) progress(`skipped ${path}, which ${reason}`);
      printPlain(
        options,
        created,
        `Created ${name} with ${count(created.files, 'file')} (${count(created.size, 'byte')}).`,
      );
    });

  defineOnHome(parent, 'list', 'show every allocation')
    .examples('station allocation list')
    .action(async (options: HomeOptions) => {
      const { home, listAllocations } = await openCaptured(options);
      const allocations = listAllocations(home);
      const rows = allocations.map(({ name, files, size, changes, fenced, caller, directory }) =>
        [name, files, size, changes, fenced ? 'fenced' : 'open', caller ?? '-', directory ?? '-'].map(String),
      );
      print(options, { allocations }, () => table([HEADER, ...rows]));
    });

  defineOnHome(parent, 'diff [name]', 'show what plugins have changed (default: default)')
    .examples('station allocation diff site')
    .action(async (given: string | undefined, options: HomeOptions) => {
      const { home, diffAllocation, listAllocations } = await openCaptured(options);
      const name = given ?? 'default';
      const { changes, empty_folders } = diffAllocation(home, name);
      const fence = listAllocations(home).find((one) => one.name === name)?.fenced;
      if (fence) progress(`${name} is fenced, and this leaves out the last call's edits: ${fence}`);
      print(options, { name, changes, ...(empty_folders.length > 0 && { empty_folders }) }, () => [
        plain(`${name} has ${count(changes.length + empty_folders.length, 'change')}.`),
        ...copyDiffLines(changes, empty_folders),
      ]);
    });

  defineOnHome(parent, 'apply <name> [paths...]', 'write the changes, or those to some paths, back to the directory')
    .examples('station allocation apply site', 'station allocation apply site src/app.js docs')
    .option('--to <dir>', 'write to this directory, not the one that it was created from', absolute)
    .action(async (name: string, paths: string[], options: HomeOptions & { to?: string }) => {
      const done = await ask(options, 'allocation_apply', { name, paths, to: options.to });
      printPlain(options, { name, ...done }, [
        `Applied ${count(done.applied.length, 'change')} to ${done.directory}.`,
        ...done.merged.map((path) => `  merged ${path} with the edits there`),
      ]);
    });

  defineOnHome(parent, 'drop <name> <paths...>', 'take the changes to some paths out of an allocation')
    .examples('station allocation drop site package-lock.json')
    .action(async (name: string, paths: string[], options: HomeOptions) => {
      const { dropped } = await ask(options, 'allocation_drop', { name, paths });
      printPlain(options, { name, dropped }, `Dropped ${count(dropped.length, 'change')} from ${name}.`);
    });

  defineOnHome(parent, 'recover <name>', 'capture the directory of a fenced allocation as it now is')
    .examples('station allocation recover site')
    .option('--discard', 'drop that directory, and keep the allocation as it was before the call')
    .action(async (name: string, options: HomeOptions & { discard?: boolean }) => {
      const { captured } = await ask(options, 'allocation_recover', { name, discard: options.discard ?? false });
      printPlain(options, { name, captured }, `${name} takes calls again; ${count(captured, 'change')} captured.`);
    });

  defineOnHome(parent, 'remove <name>', 'drop an allocation; `default` is only emptied')
    .examples('station allocation remove site')
    .option('--force', 'drop changes that were never applied')
    .action(async (name: string, options: HomeOptions & { force?: boolean }) => {
      await ask(options, 'allocation_remove', { name, force: options.force ?? false });
      printPlain(options, { name, removed: true }, `${name === 'default' ? 'Emptied' : 'Removed'} ${name}.`);
    });
}
