// An owner for work that must outlive the command that asked for it. It ends when nothing is left to do.
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../../schemas/limits.js';
import { tryClaim } from '../lock.js';
import { homeAt } from '../../home/home.js';
import { Tenure } from './owner-server.js';

const home = homeAt(process.argv[2]);
const claim = tryClaim(home);
if (claim) {
  const tenure = await Tenure.begin(home, claim, false);
  process.once('SIGTERM', () => void tenure.close());
  for (
    let idleSince = Date.now();
    !tenure.leaving && Date.now() - idleSince < LIMITS.background_idle_ms;
    await sleep(100)
  ) {
    if (tenure.busy) idleSince = Date.now();
  }
  await tenure.close();
}
