// Calls that stay running until a test lets them go on.
import { eventually } from './story.js';

/** Starts a call that makes `effects` once the file `go` exists, and waits until it is running. */
export async function pausedCall(station, effects, more) {
  const { allocations } = station.owner.station;
  const ended = station.call('a.do', [['write', 'started', ''], ['until', 'go'], ...effects], more);
  const workspace = allocations.open('default');
  await eventually(() => workspace.list('started').length > 0);
  return { ended, go: () => workspace.write('go', Buffer.alloc(0)) };
}

/** The plugin `a`, with the budget to wait in a loop. */
export const patient = (repo) => repo.manifest('a', '1').grant('a', { limits: { host_calls: 1_000_000, fuel: 1e15 } });
