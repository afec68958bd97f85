// K10. Puts back what calls changed in one live folder. A path is put back only if it is as those calls left it, so nobody's
// later work is lost. Paths that are already right are skipped, so an undo that was cut short can be repeated.
import { posix } from 'node:path';
import { messageOf } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { LiveFolder } from '../ports.js';
import { readState } from './live-changes.js';
import type { LiveChange, LiveHistory, PathState } from './live-history.js';

export interface UndoOptions {
  dry_run: boolean;
  /** Also put back the paths that have changed since. */
  force: boolean;
}

export interface Undone {
  folder: string;
  restored: { path: string; action: 'restored' | 'removed' }[];
  refused: { path: string; reason: string }[];
}

type State = LiveChange['after'];

/** A folder's mode is no work that could be lost. */
function isSame(one: State, other: State, exactly = false): boolean {
  if (one === 'unknown' || other === 'unknown') return false;
  if (!one || !other) return one === other;
  return (
    one.type === other.type &&
    one.sha256 === other.sha256 &&
    (one.mode === other.mode || (one.type !== 'file' && !exactly))
  );
}

/** Whether `now` is what the changes, oldest first, made of the path, with nobody else's edit between them or after. */
function followsFrom(changes: LiveChange[], now: State): boolean {
  // The newest changes may have been undone already.
  const last = changes.findIndex(({ after }) => isSame(after, now));
  let state = now;
  for (const { before, after } of changes.slice(0, last + 1).reverse()) {
    if (!isSame(state, after) && !isSame(state, before)) return false;
    state = before;
  }
  return last >= 0;
}

/** An undo that was cut short may have removed an entry, and not yet made the one of another type that takes its place. */
function isHalfUndone(changes: LiveChange[], now: State): boolean {
  const [before, after] = [changes[0]?.before, changes.at(-1)?.after];
  return now === null && after !== 'unknown' && after?.type !== before?.type;
}

function stateOf(folder: LiveFolder, path: string): State {
  try {
    return readState(folder, path).state;
  } catch {
    return 'unknown';
  }
}

interface Step {
  path: string;
  now: State;
  wanted: PathState;
}

async function plan(
  folder: LiveFolder,
  changes: LiveChange[],
  force: boolean,
): Promise<{ steps: Step[]; refused: Undone['refused'] }> {
  const [steps, refused]: [Step[], Undone['refused']] = [[], []];
  for (const [path, ofPath] of groupBy(changes, (change) => change.path)) {
    if (shouldYield()) await yieldToEventLoop();
    const [now, wanted] = [stateOf(folder, path), ofPath[0]?.before ?? null];
    if (isSame(now, wanted, true)) continue;
    if (force || isSame(now, wanted) || followsFrom(ofPath, now) || isHalfUndone(ofPath, now))
      steps.push({ path, now, wanted });
    else if (ofPath.at(-1)?.after === 'unknown')
      refused.push({ path, reason: 'may have changed since: what the call left is not known' });
    else refused.push({ path, reason: now === null ? 'has been removed since' : 'has changed since' });
  }
  return { steps: steps.sort((one, other) => (one.path < other.path ? -1 : 1)), refused };
}

/** `changes` are oldest first. */
export async function undo(
  history: LiveHistory,
  folder: LiveFolder,
  changes: LiveChange[],
  options: UndoOptions,
): Promise<Undone> {
  const { steps, refused } = await plan(folder, changes, options.force);
  const failed = new Set<string>();
  const attempt = async ({ path, now }: Step, expected: State, work: () => void): Promise<void> => {
    if (options.dry_run || failed.has(path)) return;
    if (shouldYield()) await yieldToEventLoop();
    try {
      if (now !== 'unknown' && !isSame(stateOf(folder, path), expected)) throw new Error('it changed during the undo');
      work();
    } catch (error) {
      failed.add(path);
      refused.push({ path, reason: `could not be put back: ${messageOf(error)}` });
    }
  };
  // A file or link replaces another in one step. Any other entry must go first, and a folder after all that is in it.
  const goesFirst = ({ now, wanted }: Step): boolean =>
    now !== null && (!wanted || now === 'unknown' || (now.type === 'folder') !== (wanted.type === 'folder'));
  for (const step of steps.filter(goesFirst).reverse()) await attempt(step, step.now, () => folder.remove(step.path));
  for (const step of steps) {
    const { path, wanted } = step;
    if (!wanted) continue;
    await attempt(step, goesFirst(step) ? null : step.now, () => {
      const bytes = wanted.sha256 === null ? Buffer.alloc(0) : history.contents(wanted.sha256);
      if (!bytes) throw new Error('the station no longer holds its contents');
      folder.put(path, wanted, bytes);
    });
  }
  const done = steps.filter(({ path }) => !failed.has(path));
  if (!options.dry_run) await folder.sync(new Set(done.map(({ path }) => posix.dirname(path))));
  return {
    folder: folder.path,
    restored: done.map(({ path, wanted }) => ({ path, action: wanted ? 'restored' : 'removed' })),
    refused,
  };
}
