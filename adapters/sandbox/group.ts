// A sandboxed process tree is one process group, which its members cannot leave. This file kills and reaps it.
import { closeSync, readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, call, pipe } from './linux.js';

const [F_SETFL, F_SETOWN, F_SETSIG, O_ASYNC] = [4, 8, 10, 0x2000];
const [PR_SET_CHILD_SUBREAPER, WNOHANG, WALL] = [36, 1, 0x40000000];

/**
 * Opens a pipe that makes the kernel kill the group when either end closes, as both do if this process dies. Returns a
 * function that closes it. Unlike kill(2), this can never hit a later group that reuses the id.
 */
export function killOnClose(group: number): () => void {
  const ends = pipe();
  const close = (): void => ends.splice(0).forEach((end) => closeSync(end));
  try {
    for (const end of ends) {
      call('fcntl', end, F_SETOWN, -group);
      call('fcntl', end, F_SETSIG, constants.signals.SIGKILL);
      call('fcntl', end, F_SETFL, O_ASYNC);
    }
  } catch (error) {
    close();
    throw error;
  }
  return close;
}

let adopting = 0;

/** Adopts orphans until the returned function is called. It is temporary, as nothing reaps unrelated orphans. */
export function adoptOrphans(): () => void {
  call('prctl', PR_SET_CHILD_SUBREAPER, 1);
  adopting++;
  return () => {
    if (--adopting === 0) attempt('prctl', PR_SET_CHILD_SUBREAPER, 0);
  };
}

/** Reaps the rest of a killed group, after Node has reaped its leader. */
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
