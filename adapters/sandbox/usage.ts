// Measures a whole process tree, since rlimits apply only per process and per file. A process can end at any moment, so
// any read of /proc may fail.
import { readdirSync, readFileSync } from 'node:fs';
import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { membersOf } from './group.js';

const MIB = 2 ** 20;

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
const threadsOf = (pid: number): string[] => orUndefined(() => readdirSync(`/proc/${pid}/task`)) ?? [];

function fields(path: string, names: string[]): number[] {
  const text = orUndefined(() => readFileSync(path, 'utf8')) ?? '';
  return names.map((name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(text)?.[1] ?? 0));
}

/** Reads the last thread's status, because a main thread that has exited reports nothing. */
function residentBytes(pid: number): number {
  const status = `/proc/${pid}/task/${threadsOf(pid).at(-1)}/status`;
  return 1024 * sum(fields(status, ['RssAnon', 'RssShmem', 'VmSwap', 'VmPTE']));
}

export const heldBy = (members: number[]): number => sum(members.map(residentBytes));

export function threadCount(group: number): number {
  return sum(membersOf(group).map((pid) => threadsOf(pid).length));
}

/** Includes reaped children. `wchar` misses memory-mapped files, and `write_bytes` misses in-memory file systems. */
export function writtenBy(members: number[]): number {
  return sum(members.map((pid) => Math.max(...fields(`/proc/${pid}/io`, ['wchar', 'write_bytes']))));
}

/** Whether every thread of every process is stopped or dead. An unreadable thread counts as running. */
export function allStopped(members: number[]): boolean {
  return members.every((pid) => {
    const stats = threadsOf(pid).map((id) => orUndefined(() => readFileSync(`/proc/${pid}/task/${id}/stat`, 'latin1')));
    // Match the state after the last bracket, since the process controls the name before it.
    return stats.length > 0 && stats.every((stat = '') => /\) [TZ] [^)]*$/.test(stat));
  });
}

export function exceededLimit(members: number[], memory_mib: number, writtenBefore: number): Problem | undefined {
  if (heldBy(members) > memory_mib * MIB)
    return problem('memory_exhausted', `the processes together held more than ${memory_mib} MiB`);
  if (writtenBy(members) - writtenBefore > LIMITS.process_written_bytes)
    return problem('writes_exhausted', `the processes wrote more than ${LIMITS.process_written_bytes / MIB} MiB`);
  return undefined;
}
