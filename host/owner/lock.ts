// K8. One process owns a home, by an OS lock. It alone writes, recovers and runs plugins.
import { mkdirSync, writeFileSync } from 'node:fs';
import { StationError } from '../../schemas/errors.js';
import { tryLock } from '../../station/store/lock.js';
import { Store } from '../../station/store/store.js';
import { type Home, inHome, refuseRootInOthersHome } from '../home/home.js';
import { contextOf, type Emit } from './context.js';
import { OwnerConnection } from './control/connection.js';
import { whenFree } from './control/wait.js';

export interface HomeLock {
  store: Store;
  release(): void;
}

export function tryLockHome(home: Home): HomeLock | undefined {
  return inHome(home, () => {
    refuseRootInOthersHome(home);
    mkdirSync(home.directory, { recursive: true, mode: 0o700 });
    const unlock = tryLock(home.lock);
    if (!unlock) return undefined;
    try {
      // SQLite gives its side files the mode of this one, so records stay private even in a directory that is not.
      writeFileSync(home.database, '', { flag: 'a', mode: 0o600 });
      const store = Store.open(home.database);
      return {
        store,
        release: () => {
          store.close();
          unlock();
        },
      };
    } catch (error) {
      unlock();
      throw error;
    }
  });
}

/** Waits for the home's lock. The current owner is asked to exit, unless it is the daemon. */
export function lockHome(home: Home, emit: Emit): Promise<HomeLock> {
  return whenFree(home, emit, async () => {
    const lock = tryLockHome(home);
    const owner = lock ? undefined : await OwnerConnection.open(home);
    try {
      if (owner?.daemon)
        throw new StationError('already_serving', `station serve (process ${owner.pid}) owns ${home.directory}`);
      await owner?.ask('leave', {}, contextOf({ via: 'cli', name: '' }, { emit })).catch(() => {});
    } finally {
      owner?.close();
    }
    return lock;
  });
}
