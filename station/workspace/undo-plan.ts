// K10. Decides which paths an undo puts back. A path goes back only if it is as the calls left it, so nobody's later work is
// lost. Paths that are already right are skipped, so an undo that was cut short can be repeated.
import { foldersAbove } from '../../schemas/folders.js';
import { groupBy } from '../../schemas/group.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Folder } from '../ports/folders.js';
import { stateOf } from './live-changes.js';
import { isSame, type LiveChange, type PathState } from './live-history.js';
import { quoted } from './refusals.js';

type State = LiveChange['after'];

/** A folder's names end in a slash. */
export interface Move {
  from: string;
  to: string;
}

/** What some calls did in one folder, oldest first. */
export interface CallsWork {
  changes: LiveChange[];
  moves: Move[];
}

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

/** Where the moves have taken what was at `path`. */
function destinationOf(path: string, moves: Move[]): string {
  return moves.reduce((at, { from, to }) => {
    const moved = from.endsWith('/') ? at.startsWith(from) : at === from;
    return moved ? to + at.slice(from.length) : at;
  }, path);
}

/**
 * A file that was moved must stay where it is if it cannot go back, or its contents would be nowhere. It is known by a
 * recorded move, or by its contents, since some programs copy and then remove.
 */
async function refuseStranded(
  byPath: Map<string, LiveChange[]>,
  moves: Move[],
  { steps, refused }: UndoPlan,
  force: boolean,
): Promise<void> {
  const [byContents, byMove] = [new Map<string | null, string>(), new Map<string, string>()];
  for (const [path, changes] of byPath) {
    if (shouldYield()) await yieldToEventLoop();
    const lost = refused.has(path) ? changes.map(({ before }) => before) : force ? [] : editsBetween(changes);
    for (const state of lost) if (state?.size) byContents.set(state.sha256, path);
    if (lost.some((state) => state?.sha256)) byMove.set(destinationOf(path, moves), path);
  }
  for (const { path } of steps) {
    const held = (byPath.get(path) ?? []).map(({ after }) =>
      after && after !== 'unknown' ? byContents.get(after.sha256) : undefined,
    );
    const isOther = (one: string | undefined): boolean => one !== undefined && one !== path;
    const [moved, copied] = [[byMove.get(path)].find(isOther), held.find(isOther)];
    if (refused.has(path)) continue;
    if (moved !== undefined) refused.set(path, `was moved from ${moved}, where it cannot go back`);
    else if (copied !== undefined) refused.set(path, `holds what was in ${copied}, where that cannot go back`);
  }
}

/** The paths whose present entries the undo removes. */
function goingPaths({ steps, refused }: UndoPlan): Set<string> {
  return new Set(steps.filter((step) => needsRemoval(step) && !refused.has(step.path)).map(({ path }) => path));
}

/** Nothing can go back below a file or link that stays, or that goes back too. */
function refuseBlocked(folder: Folder, plan: UndoPlan): void {
  const going = goingPaths(plan);
  const wanted = plan.steps.filter((step) => step.wanted).map(({ path }) => path);
  const coming = new Map(plan.steps.map((step) => [step.path, plan.refused.has(step.path) ? null : step.wanted]));
  const blocks = (path: string): boolean => {
    const entry = coming.get(path) ?? (going.has(path) ? undefined : folder.entry(path));
    return entry !== undefined && entry.type !== 'folder';
  };
  const blocking = new Set([...new Set(wanted.flatMap(foldersAbove))].filter(blocks));
  for (const path of wanted) {
    const above = foldersAbove(path).find((one) => blocking.has(one));
    if (above !== undefined) plan.refused.set(path, `cannot go back, since ${quoted(above)} is no longer a folder`);
  }
}

function refuseFullFolders(folder: Folder, { steps, refused }: UndoPlan): void {
  const going = goingPaths({ steps, refused });
  // The deepest come first, so a folder that stays keeps those above it.
  for (const { path, now } of steps.toReversed()) {
    if (!going.has(path) || now === 'unknown' || now?.type !== 'folder') continue;
    const other = folder.names(path).find((name) => !going.has(`${path}/${name}`));
    if (other === undefined) continue;
    going.delete(path);
    refused.set(path, `holds ${quoted(other)}, which stays`);
  }
}

/** Adds each refusal that follows from another, as in a chain of moves. */
export async function refuseDependents(folder: Folder, work: CallsWork, plan: UndoPlan, force: boolean): Promise<void> {
  const byPath = groupBy(work.changes, (change) => change.path);
  for (let count = -1; count < plan.refused.size;) {
    count = plan.refused.size;
    refuseBlocked(folder, plan);
    await refuseStranded(byPath, work.moves, plan, force);
    refuseFullFolders(folder, plan);
  }
}

/** With `force`, a path goes back although it has changed since. */
export async function planUndo(folder: Folder, { changes, moves }: CallsWork, force: boolean): Promise<UndoPlan> {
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
  await refuseDependents(folder, { changes, moves }, plan, force);
  return { ...plan, steps: plan.steps.filter(({ path }) => !plan.refused.has(path)) };
}
