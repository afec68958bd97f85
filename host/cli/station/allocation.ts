// `station allocation`: create private workspaces, review their changes, and apply them to a directory.
import { resolve } from 'node:path';
import { count, plain } from '../../../schemas/text.js';
import type { Home } from '../../home/home.js';
import type { FileDiff } from '../../home/allocations.js';
import type { StationCommand } from '../command.js';
import { paint, print, progress, table, printPlain, plainWithTabs } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

const HEADER = ['NAME', 'FILES', 'BYTES', 'CHANGES', 'STATE', 'DIRECTORY'];

const absolute = (path: string): string => resolve(path);

function remark({ before, after, patch }: FileDiff): string {
  const modeChange =
    after &&
    after.executable !== (before?.executable ?? false) &&
    (after.executable ? 'executable' : 'no longer executable');
  return [patch === null && `binary, ${before?.size ?? 0} to ${count(after?.size ?? 0, 'byte')}`, modeChange]
    .filter(Boolean)
    .join('; ');
}

function patchLine(line: string): string {
  const safe = plainWithTabs(line);
  if (line.startsWith('@')) return paint('cyan', safe);
  if (line.startsWith('+')) return paint('green', safe);
  return line.startsWith('-') ? paint('red', safe) : safe;
}

function diffLines(name: string, changes: FileDiff[]): string[] {
  return [
    plain(`${name} has ${count(changes.length, 'change')}.`),
    ...table(changes.map((one) => ['', one.change, one.path, remark(one)])),
    ...changes.flatMap(({ patch }) => (patch ? ['', ...patch.slice(0, -1).split('\n').map(patchLine)] : [])),
  ];
}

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
      const rows = allocations.map(({ name, files, size, changes, fenced, directory }) =>
        [name, files, size, changes, fenced ? 'fenced' : 'open', directory ?? '-'].map(String),
      );
      print(options, { allocations }, () => table([HEADER, ...rows]));
    });

  defineOnHome(parent, 'diff [name]', 'show what plugins have changed (default: default)')
    .examples('station allocation diff site')
    .action(async (given: string | undefined, options: HomeOptions) => {
      const { home, diffAllocation, listAllocations } = await openCaptured(options);
      const name = given ?? 'default';
      const changes = diffAllocation(home, name);
      const fence = listAllocations(home).find((one) => one.name === name)?.fenced;
      if (fence) progress(`${name} is fenced, and this leaves out the last call's edits: ${fence}`);
      print(options, { name, changes }, () => diffLines(name, changes));
    });

  defineOnHome(parent, 'apply <name>', 'write the changes back to the directory')
    .examples('station allocation apply site')
    .option('--to <dir>', 'write to this directory, not the one that it was created from', absolute)
    .action(async (name: string, options: HomeOptions & { to?: string }) => {
      const done = await ask(options, 'allocation_apply', { name, to: options.to });
      printPlain(options, { name, ...done }, `Applied ${count(done.applied.length, 'change')} to ${done.directory}.`);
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
