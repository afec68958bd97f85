// Making allocations, applying their changes, and removing them.
import { StationError } from '../../../schemas/errors.js';
import { flag, optional, text } from '../../../schemas/guards.js';
import { count } from '../../../schemas/text.js';
import type { Station } from '../../../station/station.js';
import type { Workspace } from '../../../station/workspace/workspace.js';
import { absolutePath, operation } from './define.js';
import type { Created } from './import-directory.js';

/** Runs `work` on an allocation that is not fenced, and that no call or run uses meanwhile. */
async function exclusively<Result>(
  { allocations, materializations, leases, runs }: Station,
  name: string,
  work: (workspace: Workspace) => Promise<Result>,
): Promise<Result> {
  await materializations.recovered;
  const lease = leases.all().find(({ allocation }) => allocation === name);
  if (lease) throw new StationError('allocation_busy', `the call ${lease.invocation} is using the allocation ${name}`);
  const run = runs.using(name);
  if (run) throw new StationError('allocation_busy', `the run ${run} is using the allocation ${name}`);
  materializations.requireUnfenced(name);
  return allocations.hold(name, work);
}

export const ALLOCATION_OPERATIONS = {
  allocation_create: operation(
    { name: text, from: optional(absolutePath) },
    async ({ station: { allocations }, home }, { name, from }, { signal }): Promise<Created> => {
      if (from === undefined) return { ...(await allocations.create(name)), skipped: [] };
      return (await import('./import-directory.js')).createFromDirectory(allocations, home, { name, from }, signal);
    },
  ),
  allocation_apply: operation({ name: text, to: optional(absolutePath) }, ({ station, home }, { name, to }) =>
    exclusively(station, name, async (workspace) => {
      const directory = to ?? station.allocations.get(name).directory;
      if (!directory) throw new StationError('usage', `${name} came from no directory`, { hint: 'name one with --to' });
      const { onSite } = await import('../../../adapters/directories/places.js');
      const { applyChanges } = await import('../../../adapters/directories/apply.js');
      return onSite(directory, home.directory, async (site) => {
        const changes = workspace.changes();
        await applyChanges(site, changes, (path) => workspace.read(path));
        if (changes.length > 0) await station.allocations.rebase(workspace, site.root);
        return { directory: site.root, applied: changes.map(({ path }) => path) };
      });
    }),
  ),
  /** Returns once the edits left by a crashed owner's processes are captured, or their allocations fenced. */
  allocation_settle: operation({}, ({ station }) => station.materializations.recovered.then(() => {})),
  allocation_recover: operation({ name: text, discard: flag }, async ({ station }, { name, discard }, { signal }) => {
    const { written, removed } = await station.materializations.recover(name, discard, signal);
    return { captured: written.length + removed.length };
  }),
  allocation_remove: operation({ name: text, force: flag }, ({ station }, { name, force }) =>
    exclusively(station, name, async (workspace) => {
      const { length } = workspace.changes();
      if (length > 0 && !force)
        throw new StationError('allocation_unapplied', `${name} has ${count(length, 'unapplied change')}`);
      station.allocations.remove(name);
    }),
  ),
};
