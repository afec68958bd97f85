// K8. One process owns a home, by an OS lock. It alone writes, recovers and runs plugins.
import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { StationError } from '../schemas/errors.js';
import { LIMITS } from '../schemas/limits.js';
import { tryLock } from '../station/store/lock.js';
import { Store } from '../station/store/store.js';
import { inHome, type Home } from './home.js';

export interface Claim {
  store: Store;
  release(): void;
}

function tryClaim(home: Home): Claim | undefined {
  return inHome(home, () => {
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

/** Waits for any other owner to finish. */
export async function claimHome(home: Home, progress: (message: string) => void): Promise<Claim> {
  const deadline = Date.now() + LIMITS.home_wait_ms;
  for (let attempt = 1; Date.now() < deadline; attempt++) {
    const claim = tryClaim(home);
    if (claim) return claim;
    if (attempt === 20) progress('waiting for another station command to finish');
    await sleep(50);
  }
  throw new StationError(
    'home_busy',
    `another process has owned ${home.directory} for over ${LIMITS.home_wait_ms / 1000} s`,
  );
}
