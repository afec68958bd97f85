// What commands can ask of the owner about allocations. Paths are absolute: the owner has a directory of its own.
import type { Watch } from '../../reconciler/gate/gate.js';
import { StationError } from '../../schemas/errors.js';
import { count } from '../../schemas/text.js';
import type { Workspace } from '../../station/workspace/workspace.js';
import type { Owner } from '../owner.js';
import type { Created } from './create.js';

export interface WorkspaceOperations {
  allocation_create(request: { name: string; from?: string }, watch: Watch): Promise<Created>;
  allocation_apply(request: { name: string; to?: string }): Promise<{ directory: string; applied: string[] }>;
  /** Answers once whatever a dead owner's processes left has been captured or fenced. */
  allocation_settle(request: object): Promise<void>;
  allocation_recover(request: { name: string; discard: boolean }, watch: Watch): Promise<{ captured: number }>;
  allocation_remove(request: { name: string; force: boolean }): Promise<void>;
}

export function workspaceOperations({ station, home }: Owner): WorkspaceOperations {
  const { allocations, materializations, leases } = station;
  const alone = async <Result>(name: string, work: (workspace: Workspace) => Promise<Result>): Promise<Result> => {
    await materializations.recovered;
    const lease = leases.all().find(({ allocation }) => allocation === name);
    if (lease)
      throw new StationError('allocation_busy', `the call ${lease.invocation} is using the allocation ${name}`);
    const run = station.runs.using(name);
    if (run) throw new StationError('allocation_busy', `the run ${run} is using the allocation ${name}`);
    return allocations.hold(name, work);
  };

  return {
    async allocation_create({ name, from }, { signal }) {
      if (from === undefined) return { ...(await allocations.create(name)), skipped: [] };
      return (await import('./create.js')).createFromDirectory(allocations, home, { name, from }, signal);
    },
    allocation_apply: async ({ name, to }) =>
      alone(name, async (workspace) => {
        materializations.requireUnfenced(name);
        const directory = to ?? allocations.get(name).directory;
        if (!directory)
          throw new StationError('usage', `${name} came from no directory`, { hint: 'name one with --to' });
        const { onSite } = await import('../../adapters/directories/places.js');
        const { applyChanges } = await import('../../adapters/directories/apply.js');
        return onSite(directory, home.directory, async (site) => {
          const changes = workspace.changes();
          await applyChanges(site, changes, (path) => workspace.read(path));
          if (changes.length > 0) await allocations.rebase(workspace, site.root);
          return { directory: site.root, applied: changes.map(({ path }) => path) };
        });
      }),
    async allocation_settle() {
      await materializations.recovered;
    },
    async allocation_recover({ name, discard }, { signal }) {
      const { written, removed } = await materializations.recover(name, discard, signal);
      return { captured: written.length + removed.length };
    },
    allocation_remove: async ({ name, force }) =>
      alone(name, async (workspace) => {
        materializations.requireUnfenced(name);
        const { length } = workspace.changes();
        if (length > 0 && !force)
          throw new StationError('allocation_unapplied', `${name} has ${count(length, 'unapplied change')}`);
        allocations.remove(name);
      }),
  };
}
