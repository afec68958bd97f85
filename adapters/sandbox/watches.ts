// Landlock does not restrict inotify, which tells the names of files. So the process never adds a watch: the station reads
// the path once and, if it lies in what the process was given, adds the watch to the process's instance.
import { fstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { PathRules } from '../../schemas/path-rules.js';
import type { FileBroker } from '../../station/ports/folders.js';
import { orUndefined } from '../fallible.js';
import { type Area, areaOf } from './areas.js';
import { withDescriptor } from '../files.js';
import { membersOf } from './group.js';
import { attempt, call, cString } from './linux.js';
import { reach, realPathOf, textOf } from './locate.js';
import { answerWith, AT_FDCWD, type Handlers, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EACCES, EMFILE, ENOSPC } = constants.errno;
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

/** Instances and watches are bounded, since all programs of the station's user share the kernel's. */
export function watchHandlers(group: number, areas: Area<FileBroker>[]): Handlers {
  let instances = 0;
  function init(): SyscallAnswer {
    // The station is not told when an instance is closed.
    if (instances >= LIMITS.process_watchers) instances = openInstances(group);
    return instances++ < LIMITS.process_watchers ? 'continue' : EMFILE;
  }
  const watchable = areas.map(({ path, broker }) => ({
    path,
    broker: broker && { ...broker, rules: new PathRules(broker.lists) },
  }));

  function mayWatch(handle: number): boolean {
    const area = areaOf(watchable, textOf(realPathOf(handle)));
    if (!area?.broker) return area !== undefined;
    return (
      area.broker.readable && !area.broker.rules.hides(area.path, fstatSync(handle).isDirectory() ? 'folder' : 'file')
    );
  }

  function add(request: SyscallRequest): SyscallAnswer {
    const handle = reach(request, AT_FDCWD, request.name(request.pointer(1)));
    if (handle < 0) return -handle;
    const watch = (instance: number): SyscallAnswer =>
      request.waiting()
        ? addWithinLimit(instance, `/proc/self/fd/${handle}`, request.integer(2) & ~IN_DONT_FOLLOW)
        : EACCES;
    return withDescriptor(handle, () => (mayWatch(handle) ? withCopyOf(request, request.integer(0), watch) : EACCES));
  }
  return { inotify_init: init, inotify_init1: init, inotify_add_watch: add };
}
