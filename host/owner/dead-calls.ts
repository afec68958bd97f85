// K4. For commands that read the records without owning the home.
import { orUndefined } from '../../adapters/fallible.js';
import { Records } from '../../station/invoke/records.js';
import { type Home, readHome } from '../home/home.js';

/** Marks the calls of an owner that has died as interrupted. If another process has the lock, its calls are still alive. */
export async function interruptDeadCalls(home: Home): Promise<void> {
  if (!readHome(home, (store) => new Records(store).anyRunning())) return;
  const { tryLockHome } = await import('./lock.js');
  // A home that cannot be written, such as an auditor's copy, can still be read.
  const lock = orUndefined(() => tryLockHome(home));
  if (lock) new Records(lock.store).interruptAll();
  lock?.release();
}
