// K10. Decides which paths an undo puts back. A path goes back only if it is as the calls left it, so nobody's later work is
// lost. Paths that are already right are skipped, so an undo that was cut short can be repeated.
import { groupBy } from '../../schemas/group.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Folder } from '../ports.js';
import { readState } from './live-changes.js';
import type { LiveChange, PathState } from './live-history.js';
import { quoted } from './refusals.js';

type State = LiveChange['after'];

export interface UndoStep {
  path: string;
  now: State;
  wanted: PathState;
}

export interface UndoPlan {
  /** Sorted by path. */
  steps: UndoStep[];
  /** The reason, by path. */
  refused: Map<string, string>;
}

/** Unless `exactly`, a folder's mode does not count, since it is no work that could be lost. */
export function isSame(one: State, other: State, exactly = false): boolean {
  if (one === 'unknown' || other === 'unknown') return false;
  if (!one || !other) return one === other;
  return (
    one.type === other.type &&
    one.sha256 === other.sha256 &&
    (one.mode === other.mode || (one.type !== 'file' && !exactly))
  );
}

export function stateOf(folder: Folder, path: string): State {
  try {
    return readState(folder, path).state;
  } catch {
    return 'unknown';
  }
}

/** A file or link replaces another in one step. Any other entry must be removed first. */
export function needsRemoval({ now, wanted }: Omit<UndoStep, 'path'>): boolean {
  return now !== null && (!wanted || now === 'unknown' || (now.type === 'folder') !== (wanted.type === 'folder'));
}

/** What someone else put at the path between two of its changes, which are oldest first. An undo of the earlier one is not that. */
function editsBetween(changes: LiveChange[]): PathState[] {
  const known: State[] = [];
  return changes.flatMap(({ before, after }) => {
    const foreign = known.length > 0 && !known.some((state) => isSame(state, before));
    known.push(before, after);
    return foreign ? [before] : [];
  });
}

function whyRefused(changes: LiveChange[], { now, wanted }: UndoStep): string | undefined {
  const left = changes.at(-1)?.after ?? null;
  // An undo that was cut short may have removed an entry, and not yet made the one that takes its place.
  const halfUndone = now === null && left !== 'unknown' && needsRemoval({ now: left, wanted });
  // The newest changes may have been undone already.
  const last = halfUndone ? changes.length - 1 : changes.findLastIndex(({ after }) => isSame(after, now));
  if (last >= 0)
    return editsBetween(changes.slice(0, last + 1)).length > 0
      ? 'was changed by someone else between the calls'
      : undefined;
  if (isSame(now, wanted)) return undefined;
  if (left === 'unknown') return 'may have changed since: what the call left is not known';
  return now === null ? 'has been removed since' : 'has changed since';
}

/** A file that was moved must stay where it is if it cannot go back, or its contents would be nowhere. */
function refuseStranded(byPath: Map<string, LiveChange[]>, { steps, refused }: UndoPlan): void {
  const origins = new Map<string | null, string>();
  for (const [path, changes] of byPath)
    for (const state of refused.has(path) ? changes.map(({ before }) => before) : editsBetween(changes))
      if (state?.size) origins.set(state.sha256, path);
  for (const { path } of steps) {
    const held = (byPath.get(path) ?? []).map(({ after }) =>
      after && after !== 'unknown' ? origins.get(after.sha256) : undefined,
    );
    const origin = held.find((one) => one !== undefined && one !== path);
    if (origin !== undefined) refused.set(path, `was moved from ${origin}, where it cannot go back`);
  }
}

function refuseFullFolders(folder: Folder, { steps, refused }: UndoPlan): void {
  const going = new Set(steps.filter((step) => needsRemoval(step) && !refused.has(step.path)).map(({ path }) => path));
  // The deepest come first, so a folder that stays keeps those above it.
  for (const { path, now } of steps.toReversed()) {
    if (!going.has(path) || now === 'unknown' || now?.type !== 'folder') continue;
    const other = folder.names(path).find((name) => !going.has(`${path}/${name}`));
    if (other === undefined) continue;
    going.delete(path);
    refused.set(path, `holds ${quoted(other)}, which stays`);
  }
}

/** `changes` are oldest first. With `force`, a path goes back although it has changed since. */
export async function planUndo(folder: Folder, changes: LiveChange[], force: boolean): Promise<UndoPlan> {
  const plan: UndoPlan = { steps: [], refused: new Map() };
  const byPath = groupBy(changes, (change) => change.path);
  for (const [path, ofPath] of [...byPath].sort(([one], [other]) => (one < other ? -1 : 1))) {
    if (shouldYield()) await yieldToEventLoop();
    const step = { path, now: stateOf(folder, path), wanted: ofPath[0]?.before ?? null };
    if (isSame(step.now, step.wanted, true)) continue;
    const reason = force ? undefined : whyRefused(ofPath, step);
    if (reason) plan.refused.set(path, reason);
    else plan.steps.push(step);
  }
  if (!force) refuseStranded(byPath, plan);
  refuseFullFolders(folder, plan);
  return { ...plan, steps: plan.steps.filter(({ path }) => !plan.refused.has(path)) };
}
