// Landlock does not restrict inotify, which tells the names of files. So the process never adds a watch: the station reads
// the path once and, if it lies in what the process was given, adds the watch to the process's instance.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { withDescriptor, withFile } from './files.js';
import { membersOf } from './group.js';
import { attempt, call, cString, O_PATH } from './linux.js';
import { answerWith, AT_FDCWD, type Handlers, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EACCES, EMFILE, ENOENT, ENOSPC } = constants.errno;
const IN_DONT_FOLLOW = 0x2000000;

function withCopyOf<Result>(request: SyscallRequest, descriptor: number, use: (copy: number) => Result): Result {
  return withDescriptor(call('pidfd_open', request.processId(), 0), (process) =>
    withDescriptor(call('pidfd_getfd', process, descriptor, 0), use),
  );
}

/** Watches are numbered in order, so they need counting only once a number has passed the limit. */
function addWithinLimit(instance: number, path: string, mask: number): SyscallAnswer {
  const watch = attempt('inotify_add_watch', instance, cString(path), mask);
  const count = (): number => readFileSync(`/proc/self/fdinfo/${instance}`, 'latin1').split('\ninotify ').length - 1;
  if (watch <= LIMITS.process_watches || count() <= LIMITS.process_watches) return answerWith(watch);
  attempt('inotify_rm_watch', instance, watch);
  return ENOSPC;
}

function openInstances(group: number): number {
  const targets = membersOf(group).flatMap((pid) =>
    (orUndefined(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((descriptor) =>
      orUndefined(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`)),
    ),
  );
  return targets.filter((target) => target === 'anon_inode:inotify').length;
}

/** `roots` are real paths. Instances and watches are bounded, since all programs of the station's user share the kernel's. */
export function watchHandlers(group: number, roots: string[]): Handlers {
  let instances = 0;
  function init(): SyscallAnswer {
    // The station is not told when an instance is closed.
    if (instances >= LIMITS.process_watchers) instances = openInstances(group);
    return instances++ < LIMITS.process_watchers ? 'continue' : EMFILE;
  }
  const inside = (path: string): boolean => roots.some((root) => path === root || path.startsWith(`${root}/`));

  function add(request: SyscallRequest): SyscallAnswer {
    try {
      return withFile(request.path(AT_FDCWD, request.pointer(1)), O_PATH, (file) => {
        const held = `/proc/self/fd/${file}`;
        if (!inside(readlinkSync(held))) return EACCES;
        return withCopyOf(request, request.integer(0), (instance) =>
          request.waiting() ? addWithinLimit(instance, held, request.integer(2) & ~IN_DONT_FOLLOW) : EACCES,
        );
      });
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'ENOENT' ? ENOENT : EACCES;
    }
  }
  return { inotify_init: init, inotify_init1: init, inotify_add_watch: add };
}
