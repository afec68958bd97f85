// K4. For commands that read the records without owning the home.
import { Records } from '../../station/invoke/records.js';
import { type Home, isRootInOthersHome, readHome } from '../home/home.js';

/** Marks the calls of an owner that has died as interrupted. If another process has the lock, its calls are still alive. */
export async function interruptDeadCalls(home: Home): Promise<void> {
  if (!readHome(home, (store) => new Records(store).anyRunning()) || isRootInOthersHome(home)) return;
  const lock = (await import('./lock.js')).tryLockHome(home);
  if (lock) new Records(lock.store).interruptAll();
  lock?.release();
}
