// Making allocations, applying their changes, and removing them.
import { problemOf, StationError } from '../../../schemas/errors.js';
import { flag, list, optional, text } from '../../../schemas/guards.js';
import { count } from '../../../schemas/text.js';
import type { Station } from '../../../station/station.js';
import type { DirectoryFiles } from '../../../station/workspace/allocations.js';
import { workspacePath } from '../../../station/workspace/paths.js';
import type { FileDifference, Workspace } from '../../../station/workspace/workspace.js';
import { SHARES } from '../../home/reserve.js';
import { callerOf, type OperationContext } from '../context.js';
import type { Owner } from '../owner.js';
import { absolutePath, operation, recordFileAction } from './define.js';
import type { Skipped } from './import-directory.js';

/** Runs `work` on an allocation that is not fenced, and that no call or run uses meanwhile. */
async function exclusively<Result>(
  station: Station,
  name: string,
  work: (workspace: Workspace) => Promise<Result>,
): Promise<Result> {
  const { allocations, materializations, leases, runs } = station;
  await station.recovered;
  const lease = leases.all().find(({ allocation }) => allocation === name);
  if (lease) throw new StationError('allocation_busy', `the call ${lease.invocation} is using the allocation ${name}`);
  const run = runs.using(name);
  if (run) throw new StationError('allocation_busy', `the run ${run} is using the allocation ${name}`);
  materializations.requireUnfenced(name);
  return allocations.hold(name, work);
}

/** What to copy. `environment` and `caller` are those of the connection whose private allocation it is. */
interface Origin {
  from?: string;
  environment?: string;
  caller?: string;
}

async function importing(
  { home, station }: Owner,
  { from, environment }: Origin & { from: string },
  signal: AbortSignal,
  store: (files: DirectoryFiles) => Promise<unknown>,
): Promise<Skipped[]> {
  const isHidden = station.workspaces.hiddenByFolder({
    environment: station.environments.get(environment ?? ''),
    folder: from,
  });
  return (await import('./import-directory.js')).importDirectory(home, { from, isHidden }, signal, store);
}

async function create(
  owner: Owner,
  name: string,
  { from, environment, caller }: Origin,
  signal: AbortSignal,
): Promise<Skipped[]> {
  const { allocations } = owner.station;
  allocations.requireFreeName(name);
  if (from === undefined) return allocations.create(name, caller).then(() => []);
  return importing(owner, { from, environment }, signal, (files) => allocations.create(name, caller, files));
}

/** Gives no files in place of a failure with one of these codes. */
function unless(codes: string[], work: Promise<Skipped[]>): Promise<Skipped[]> {
  return work.catch((error: unknown) => (codes.includes(problemOf(error).code) ? [] : Promise.reject(error)));
}

/** Makes a connection's private allocation, unless it exists. */
export function createPrivate(
  owner: Owner,
  name: string,
  origin: Origin,
  context: OperationContext,
): Promise<Skipped[]> {
  return unless(['allocation_exists'], create(owner, name, { ...origin, caller: callerOf(context) }, context.signal));
}

/** The changes and empty folders at or below `paths`, or all of them if no path is given. */
function selection(workspace: Workspace, paths: string[] = []): { changes: FileDifference[]; folders: string[] } {
  const [changes, folders] = [workspace.changes(), workspace.emptyFolders()];
  if (paths.length === 0) return { changes, folders };
  const tops = paths.map((path) => workspacePath(path.replace(/(?<=.)\/+$/, '')));
  const lies = (path: string, top: string): boolean => `${path}/`.startsWith(`${top}/`);
  const unknown = tops.find((top) => ![...changes.map(({ path }) => path), ...folders].some((path) => lies(path, top)));
  if (unknown !== undefined)
    throw new StationError('usage', `${workspace.name} has no change to ${unknown}`, {
      hint: `give paths as \`station allocation diff ${workspace.name}\` shows them`,
    });
  const chosen = (path: string): boolean => tops.some((top) => lies(path, top));
  return { changes: changes.filter(({ path }) => chosen(path)), folders: folders.filter(chosen) };
}

/** `revision` is that of the files whose diff the operator has seen. */
const REVIEWED = { name: text, revision: optional(text), why: optional(text) };

/** As `selection`. After a review it refuses whatever the operator has not seen and chosen. */
function reviewed(
  workspace: Workspace,
  paths: string[] | undefined,
  revision: string | undefined,
): ReturnType<typeof selection> {
  if (revision === undefined) return selection(workspace, paths);
  if (revision !== workspace.revision())
    throw new StationError('allocation_changed', `${workspace.name} has changed since its diff was shown`);
  const selected = selection(workspace, paths);
  const below = selected.changes.find(({ path }) => !paths?.includes(path));
  if (!below) return selected;
  throw new StationError('usage', `${below.path} lies below one of the chosen paths, so it would go with that`, {
    hint: 'choose both or neither, or use `station allocation`',
  });
}

export const ALLOCATION_OPERATIONS = {
  allocation_create: operation(
    { name: text, from: optional(absolutePath) },
    async (owner, { name, from }, { signal }) => {
      const skipped = await create(owner, name, { from }, signal);
      return { ...owner.station.allocations.get(name), skipped };
    },
  ),
  /** For a client that has connected: makes its private allocation, or gives that the folder's present files. */
  allocation_connect: operation(
    { name: text, from: optional(absolutePath), environment: text },
    (owner, { name, from, environment }, context) => {
      const { station } = owner;
      if (!station.allocations.lasts(name)) return createPrivate(owner, name, { from, environment }, context);
      station.allocations.attribute(name, callerOf(context));
      if (from === undefined) return [];
      const refresh = (workspace: Workspace): Promise<Skipped[]> =>
        importing(owner, { from, environment }, context.signal, (files) =>
          station.allocations.refresh(workspace, files),
        );
      return unless(['allocation_busy', 'allocation_fenced'], exclusively(station, name, refresh));
    },
  ),
  allocation_apply: operation(
    { ...REVIEWED, paths: optional(list(text)), to: optional(absolutePath) },
    (owner, { name, paths, to, revision, why }, context) =>
      exclusively(owner.station, name, async (workspace) => {
        const { station, home } = owner;
        const directory = to ?? station.allocations.get(name).directory;
        if (!directory)
          throw new StationError('usage', `${name} came from no directory`, { hint: 'name one with --to' });
        const { onSite } = await import('../../../adapters/directories/places.js');
        const { applyChanges } = await import('../../../adapters/directories/apply.js');
        return onSite(directory, home.directory, async (site) => {
          const { changes, folders } = reviewed(workspace, paths, revision);
          const contents = {
            changes: workspace.changes(),
            order: workspace.writeOrder(),
            before: (path: string) => workspace.original().read(path),
            after: (path: string) => workspace.read(path),
          };
          const applied = [...changes.map(({ path }) => path), ...folders.map((path) => `${path}/`)];
          const target = `${name} (${count(applied.length, 'change')})`;
          // An apply that is cut short has changed the directory too, so the record comes first.
          const merged = await applyChanges(site, { changes, folders }, contents, () => {
            if (applied.length > 0) recordFileAction(owner, context, { lever: 'allocation_apply', target, why });
          });
          if (changes.length > 0 || to !== undefined)
            await owner.reserve
              .spendOn(() => station.allocations.rebase(workspace, site.root, changes, merged), SHARES.allocation)
              .catch((error: unknown) => {
                const hint = `${site.root} has the changes, and ${name} still lists them: apply again when this is mended`;
                throw StationError.from({ ...problemOf(error), hint });
              });
          if (folders.length > 0) owner.reserve.spendOnSync(() => workspace.drop([], folders));
          return { directory: site.root, applied, merged: [...merged.keys()] };
        });
      }),
  ),
  allocation_drop: operation({ ...REVIEWED, paths: list(text) }, (owner, { name, paths, revision, why }, context) =>
    exclusively(owner.station, name, async (workspace) => {
      const { changes, folders } = reviewed(workspace, paths, revision);
      await owner.reserve.spendOn(async () => workspace.drop(changes, folders), SHARES.allocation);
      const dropped = [...changes.map(({ path }) => path), ...folders.map((path) => `${path}/`)];
      const target = `${name} (${count(dropped.length, 'change')})`;
      if (dropped.length > 0) recordFileAction(owner, context, { lever: 'allocation_drop', target, why });
      return { dropped };
    }),
  ),
  /** Returns once what a crashed owner's processes did to files has been recorded. */
  allocation_settle: operation({}, ({ station }) => station.recovered.then(() => {})),
  allocation_recover: operation({ name: text, discard: flag }, async ({ station }, { name, discard }, { signal }) => ({
    captured: await station.materializations.recover(name, discard, signal),
  })),
  allocation_remove: operation({ name: text, force: flag }, ({ station, reserve }, { name, force }) =>
    exclusively(station, name, async (workspace) => {
      const unapplied = workspace.changes().length + workspace.emptyFolders().length;
      if (unapplied > 0 && !force)
        throw new StationError('allocation_unapplied', `${name} has ${count(unapplied, 'unapplied change')}`);
      reserve.spendOnSync(() => station.allocations.remove(name));
      // Each connection ends with a removal that is not forced, and replay needs the samples of its calls.
      if (force) reserve.spendOnSync(() => station.samples.forgetAllocation(name));
    }),
  ),
};
