// Lists and diffs allocations. This bypasses the home's owner, so a large diff delays no call.
import { Allocations, type Allocation } from '../../station/workspace/allocations.js';
import type { FileDifference, Workspace } from '../../station/workspace/workspace.js';
import { readHome, type Home } from './home.js';
import { patchOf } from './patch.js';

export interface FileDiff extends FileDifference {
  change: 'added' | 'modified' | 'removed';
  /** A unified diff; null for a binary file. */
  patch: string | null;
}

export function listAllocations(home: Home): (Allocation & { changes: number })[] {
  return readHome(home, (store) => {
    const allocations = new Allocations(store);
    return allocations.list().map((one) => ({ ...one, changes: allocations.open(one.name).changes().length }));
  });
}

/** Each diff is made when it is taken. */
export function* diffsOf(workspace: Workspace): Generator<FileDiff> {
  for (const change of workspace.changes()) {
    const { path, before, after } = change;
    const patch = patchOf(path, before && workspace.original().read(path), after && workspace.read(path));
    yield { ...change, change: before && after ? 'modified' : after ? 'added' : 'removed', patch };
  }
}

export function diffAllocation(home: Home, name: string): { changes: FileDiff[]; empty_folders: string[] } {
  return readHome(home, (store) => {
    const workspace = new Allocations(store).open(name);
    return { changes: [...diffsOf(workspace)], empty_folders: workspace.emptyFolders() };
  });
}
