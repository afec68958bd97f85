// The allocations whose changes wait for review.
import { LIMITS } from '../../../../schemas/limits.js';
import { type Allocation, Allocations } from '../../../../station/workspace/allocations.js';
import { diffsOf, listAllocations } from '../../../home/allocations.js';
import { copyRemark, type DiffRow } from '../../../home/diff-remarks.js';
import { type Home, readHome } from '../../../home/home.js';
import { firstDiffs } from './diffs.js';

/** One that came from no directory has nowhere to be applied, so it waits for nobody. */
export function copies(home: Home, _request: object): { rows: ReturnType<typeof listAllocations>; total: number } {
  const changed = listAllocations(home).filter(
    ({ changes, directory, fenced }) => directory !== null && (changes > 0 || fenced),
  );
  return { rows: changed.slice(0, LIMITS.ui_rows), total: changed.length };
}

export function copy(
  home: Home,
  { name }: { name: string },
): Allocation & { revision: string; changes: DiffRow[]; change_count: number } {
  return readHome(home, (store) => {
    const allocations = new Allocations(store);
    const [allocation, workspace] = [allocations.get(name), allocations.open(name)];
    return {
      ...allocation,
      revision: workspace.revision() ?? '',
      changes: firstDiffs(diffsOf(workspace)).map((diff) => ({
        change: diff.change,
        path: diff.path,
        remark: copyRemark(diff),
        patch: diff.patch,
      })),
      change_count: workspace.changes().length,
    };
  });
}
