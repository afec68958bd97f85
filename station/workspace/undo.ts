// K10. Puts back what calls changed in one live folder.
import { posix } from 'node:path';
import { messageOf, StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { LiveFolder, LiveFolders } from '../ports/folders.js';
import { stateOf } from './live-changes.js';
import { isSame, type LiveChange, type LiveHistory, type PathState } from './live-history.js';
import { type CallsWork, needsRemoval, planUndo, refuseDependents, type UndoPlan, type UndoStep } from './undo-plan.js';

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

/** Adds each path that fails to the plan's refusals. */
async function carryOut(history: LiveHistory, folder: LiveFolder, { steps, refused }: UndoPlan): Promise<void> {
  const attempt = async ({ path, now }: UndoStep, expected: LiveChange['after'], work: () => void): Promise<void> => {
    if (refused.has(path)) return;
    if (shouldYield()) await yieldToEventLoop();
    try {
      if (now !== 'unknown' && !isSame(stateOf(folder, path), expected)) throw new Error('it changed during the undo');
      folder.requireWritable(path);
      work();
    } catch (error) {
      refused.set(path, `could not be put back: ${messageOf(error)}`);
    }
  };
  const put = (path: string, wanted: NonNullable<PathState>): void => {
    const bytes = wanted.sha256 === null ? Buffer.alloc(0) : history.contents(wanted.sha256);
    if (!bytes) throw new Error('the station no longer holds its contents');
    folder.put(path, wanted, bytes);
  };
  // A folder goes after all that is in it, and comes before.
  for (const step of steps.filter(needsRemoval).reverse())
    await attempt(step, step.now, () => folder.remove(step.path));
  for (const step of steps) {
    const { path, now, wanted } = step;
    if (wanted) await attempt(step, needsRemoval(step) ? null : now, () => put(path, wanted));
  }
  await folder.sync(new Set(steps.map(({ path }) => posix.dirname(path))));
}

/** A folder that is gone is refused like a file, so that it stops no undo in another. */
export async function undo(
  { history, folders }: { history: LiveHistory; folders: LiveFolders },
  path: string,
  done: CallsWork,
  options: UndoOptions,
): Promise<Undone> {
  let folder: LiveFolder;
  try {
    folder = folders.open(path);
    if (folder.path !== path) throw new StationError('directory_unusable', 'it is now a link to another folder');
  } catch (error) {
    return { folder: path, restored: [], refused: [{ path: '.', reason: messageOf(error) }] };
  }
  const { steps, refused } = await planUndo(folder, done, options.force);
  if (!options.dry_run) {
    // What displaces nothing comes first, so that a moved file is removed only once it is back in its old place.
    const displaced = new Set(steps.filter(needsRemoval).map(({ path: name }) => name));
    const displaces = (step: UndoStep): boolean =>
      step.now !== null || foldersAbove(step.path).some((above) => displaced.has(above));
    const [known, rest] = [refused.size, { steps: steps.filter(displaces), refused }];
    await carryOut(history, folder, { steps: steps.filter((step) => !displaces(step)), refused });
    if (refused.size > known) await refuseDependents(folder, done, rest, options.force);
    await carryOut(history, folder, rest);
  }
  return {
    folder: path,
    restored: steps.flatMap((step) =>
      refused.has(step.path) ? [] : { path: step.path, action: step.wanted ? 'restored' : 'removed' },
    ),
    refused: [...refused].map(([name, reason]) => ({ path: name, reason })),
  };
}
