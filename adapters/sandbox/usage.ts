// What a tree uses as a whole. Resource limits bound only each process, and each file, by itself.
import { readdirSync, readFileSync } from 'node:fs';
import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { membersOf } from './group.js';

const MIB = 2 ** 20;

/** A process can end at any moment. */
function unlessGone<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
const threadsOf = (pid: number): string[] => unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [];

function fields(path: string, names: string[]): number[] {
  const text = unlessGone(() => readFileSync(path, 'utf8')) ?? '';
  return names.map((name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(text)?.[1] ?? 0));
}

/** Asked of the last thread, because a first thread that has exited reports nothing. */
function residentBytes(pid: number): number {
  const status = `/proc/${pid}/task/${threadsOf(pid).at(-1)}/status`;
  return 1024 * sum(fields(status, ['RssAnon', 'RssShmem', 'VmSwap', 'VmPTE']));
}

/** With that of the children it has reaped. The first count misses mapped files, the second file systems in memory. */
function writtenBytes(pid: number): number {
  return Math.max(...fields(`/proc/${pid}/io`, ['wchar', 'write_bytes']));
}

export function threadCount(group: number): number {
  return sum(membersOf(group).map((pid) => threadsOf(pid).length));
}

export function writtenBy(members: number[]): number {
  return sum(members.map(writtenBytes));
}

/** Whether each thread of each process is stopped or dead. What cannot be read may be running. */
export function allStopped(members: number[]): boolean {
  return members.every((pid) => {
    const stats = threadsOf(pid).map((id) => unlessGone(() => readFileSync(`/proc/${pid}/task/${id}/stat`, 'latin1')));
    // The state follows the last bracket: the name before it is the process's own choice.
    return stats.length > 0 && stats.every((stat = '') => /\) [TZ] [^)]*$/.test(stat));
  });
}

export function excess(members: number[], memory_mib: number, writtenBefore: number): Problem | undefined {
  if (sum(members.map(residentBytes)) > memory_mib * MIB)
    return problem('memory_exhausted', `the processes together held more than ${memory_mib} MiB`);
  if (writtenBy(members) - writtenBefore > LIMITS.process_written_bytes)
    return problem('writes_exhausted', `the processes wrote more than ${LIMITS.process_written_bytes / MIB} MiB`);
  return undefined;
}
