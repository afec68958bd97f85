// Names a connection's private allocation. The same caller, environment and folder get the same one, unless another open
// connection holds it. That is told by a lock of the operating system, which outlasts a daemon and ends with its connection.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock } from '../../../station/store/lock.js';
import { type Home, inHome, refuseRootInOthersHome } from '../../home/home.js';

export interface PrivateCopy {
  name: string;
  release(): void;
}

export function claimPrivateCopy(home: Home, key: string): PrivateCopy {
  return inHome(home, () => {
    refuseRootInOthersHome(home);
    const locks = join(home.cache, 'connections');
    mkdirSync(locks, { recursive: true, mode: 0o700 });
    for (let number = 1; ; number++) {
      const name = number === 1 ? `mcp-${key}` : `mcp-${key}-${number}`;
      const release = tryLock(join(locks, name));
      if (release) return { name, release };
    }
  });
}
