// What one call changed in a live folder.
import { groupBy } from '../../schemas/group.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Store } from '../../station/store/store.js';
import { type LiveCall, type LiveChange, LiveHistory, type PathState } from '../../station/workspace/live-history.js';
import { patchOf } from './patch.js';

export interface LiveDiff extends LiveChange {
  change: 'added' | 'modified' | 'removed' | 'unknown';
  /** Set for an added file with the contents of this removed one. Neither then has a patch. */
  moved_from?: string;
  /** A unified diff. Null for a folder, a moved, large or binary file, or one whose contents are the same. */
  patch: string | null;
}

function changeOf({ before, after }: LiveChange): LiveDiff['change'] {
  if (after === 'unknown') return after;
  return before && after ? 'modified' : after ? 'added' : 'removed';
}

/** By the path of each added file that has the contents of a removed one: that one's path. */
function movesIn(changes: LiveChange[]): Map<string, string> {
  const gone = changes.filter(({ before, after }) => before?.size && !after).reverse();
  const removed = groupBy(gone, ({ before }) => before?.sha256 ?? '');
  return new Map(
    changes.flatMap(({ path, before, after }) => {
      const from = !before && after !== 'unknown' ? removed.get(after?.sha256 ?? '')?.pop()?.path : undefined;
      return from === undefined ? [] : [[path, from]];
    }),
  );
}

/** Undefined if the call changed no live folder. Only the first `patches` of the paths that `liveRows` lists get a patch. */
export function liveDiff(
  store: Store,
  invocation: string,
  patches = Infinity,
): (Pick<LiveCall, 'undone'> & { changes: LiveDiff[] }) | undefined {
  const history = new LiveHistory(store);
  const call = history.call(invocation);
  if (!call) return undefined;
  const changes = history.changes([invocation]).toSorted((one, other) => (one.path < other.path ? -1 : 1));
  const moves = movesIn(changes);
  const moved = new Set([...moves].flat());
  const bytesOf = (state: PathState): Buffer | null | undefined =>
    state?.sha256 ? (state.size <= LIMITS.file_bytes ? history.contents(state.sha256) : undefined) : null;
  const sources = new Set(moves.values());
  const patched = new Set(changes.filter(({ path }) => !sources.has(path)).slice(0, patches));
  const patchFor = ({ path, before, after }: LiveChange): string | null => {
    if (after === 'unknown' || moved.has(path) || (before?.sha256 ?? null) === (after?.sha256 ?? null)) return null;
    const [old, now] = [bytesOf(before), bytesOf(after)];
    return old === undefined || now === undefined ? null : patchOf(path, old, now);
  };
  return {
    undone: call.undone,
    changes: changes.map((one) => ({
      ...one,
      change: changeOf(one),
      moved_from: moves.get(one.path),
      patch: patched.has(one) ? patchFor(one) : null,
    })),
  };
}
