// A confined tree is one process group, which its members cannot leave. This is how it is ended and reaped.
import { closeSync, readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, call, pipe } from './linux.js';

const [F_SETFL, F_SETOWN, F_SETSIG, O_ASYNC] = [4, 8, 10, 0x2000];
const [PR_SET_CHILD_SUBREAPER, WNOHANG, WALL] = [36, 1, 0x40000000];

/**
 * A pipe, both ends held here, that makes the kernel kill the group when either closes, as they do if this process
 * dies. Gives the function that cuts it. Unlike kill(2), that can never reach a later group with the same number.
 */
export function lifeline(group: number): () => void {
  const ends = pipe();
  const cut = (): void => ends.splice(0).forEach((end) => closeSync(end));
  try {
    for (const end of ends) {
      call('fcntl', end, F_SETOWN, -group);
      call('fcntl', end, F_SETSIG, constants.signals.SIGKILL);
      call('fcntl', end, F_SETFL, O_ASYNC);
    }
  } catch (error) {
    cut();
    throw error;
  }
  return cut;
}

let adopting = 0;

/** Orphans become children of this process until the result is called. Not for longer: nothing would reap others'. */
export function adoptOrphans(): () => void {
  call('prctl', PR_SET_CHILD_SUBREAPER, 1);
  adopting++;
  return () => {
    if (--adopting === 0) attempt('prctl', PR_SET_CHILD_SUBREAPER, 0);
  };
}

/** For a killed group whose leader Node has reaped. */
export async function reap(group: number): Promise<void> {
  for (let reaped; (reaped = attempt('wait4', -group, 0, WNOHANG | WALL)) >= 0;) if (reaped === 0) await sleep(1);
}

export function isMember(group: number, pid: number): boolean {
  return pid > 0 && attempt('getpgid', pid) === group;
}

export function membersOf(group: number): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => isMember(group, pid));
}
