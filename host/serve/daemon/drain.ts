import { outlasts } from '../../../schemas/abort.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { OwnerServer } from '../../owner/control/owner-server.js';

const SWEEP_MS = 50;

/** Takes no new work, lets calls finish until the time is up or `hurried` settles, and cancels the rest. */
export async function drain(ownerServer: OwnerServer, timeout_ms: number, hurried: Promise<unknown>): Promise<void> {
  const closed = ownerServer.close();
  await outlasts(Promise.race([closed, hurried]), timeout_ms);
  const reason = new StationError('cancelled', 'the station shut down before the call had finished');
  // Cancel repeatedly, because a call queued behind a cold replacement starts when the calls before it end.
  for (let waited = 0; waited < LIMITS.shutdown_grace_ms; waited += SWEEP_MS) {
    for (const lease of ownerServer.owner.station.leases.all()) lease.end(reason);
    if (!(await outlasts(closed, SWEEP_MS))) return;
  }
}
