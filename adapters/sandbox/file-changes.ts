// Changes files for a process. Landlock lets it change nothing in a directory that has a broker: the station reads the
// arguments once, asks the broker, and makes the change itself. A call about any other path runs on to Landlock, so a path
// that is swapped after the station has read it gains nothing.
import { chmodSync, fchmodSync, fstatSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { FileBroker, FileOperation } from '../../station/ports/folders.js';
import type { Area } from './areas.js';
import { type Given, type Target, throughBroker, withTarget } from './change-target.js';
import { hidesFiles } from './file-reads.js';
import { withDescriptor } from '../files.js';
import {
  AT_REMOVEDIR,
  AT_SYMLINK_NOFOLLOW,
  attempt,
  O_ACCMODE,
  O_CLOEXEC,
  O_CREAT,
  O_EXCL,
  O_NOCTTY,
  O_NOFOLLOW,
  O_PATH,
  O_WRONLY,
} from './linux.js';
import { cName } from './locate.js';
import type { OpenWriters } from './open-writers.js';
import { AT_FDCWD, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EACCES, EEXIST, EFBIG, EISDIR, ELOOP, ENOENT, ENOTDIR, EPERM, EXDEV } = constants.errno;
const [RENAME_NOREPLACE, RENAME_EXCHANGE, O_TMPFILE] = [1, 2, 0x400000];
const TWO_TIMESPECS = 32;

/** No set-id bits, and nothing that the station could not read back. */
const allowedMode = (mode: number, isFolder: boolean): number => (mode & 0o777) | (isFolder ? 0o500 : 0o400);

const refuseMetadata = (errno: number): number => (errno === EACCES ? EPERM : errno);

function umaskOf({ pid }: SyscallRequest): number {
  return Number.parseInt(/^Umask:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1] ?? '22', 8);
}

function writeOf({ path, stats }: Target): FileOperation {
  return { kind: 'write', path, type: stats?.isDirectory() ? 'folder' : stats?.isSymbolicLink() ? 'link' : 'file' };
}

/** With the slash that the process wrote, by which the kernel decides whether a move is valid. */
const asGiven = ({ name, slash }: Target): Buffer => (slash ? Buffer.concat([name.subarray(0, -1), cName('/')]) : name);

/** Follows no link, should one have taken the entry's place. */
function setMode({ folder, name }: Target, modeOf: (present: number) => number): number {
  const handle = attempt('openat', folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (handle < 0) return handle;
  return withDescriptor(handle, () => {
    const stats = fstatSync(handle);
    if (stats.isSymbolicLink()) return -ELOOP;
    try {
      const [present, wanted] = [stats.mode & 0o7777, modeOf(stats.mode & 0o7777)];
      if (wanted !== present) chmodSync(`/proc/self/fd/${handle}`, wanted);
      return 0;
    } catch (error) {
      return (error as NodeJS.ErrnoException).errno ?? -EPERM;
    }
  });
}

export class FileChanges {
  constructor(
    private readonly request: SyscallRequest,
    private readonly areas: Area<FileBroker>[],
    private readonly writers: OpenWriters,
  ) {}

  /** The path in argument `at`, from the descriptor in argument `baseAt`. */
  path(at: number, baseAt?: number): Given {
    const { request } = this;
    const pointer = request.pointer(at);
    return {
      base: baseAt === undefined ? AT_FDCWD : request.integer(baseAt),
      name: pointer === 0n ? '' : request.name(pointer),
    };
  }

  open(given: Given, flags: number, mode: number): SyscallAnswer {
    if (given.name === '') return ENOENT;
    // It needs write access, which Landlock refuses in a directory that has a broker.
    if (flags & O_TMPFILE) return 'continue';
    const exclusive = (flags & O_CREAT) !== 0 && (flags & O_EXCL) !== 0;
    // Landlock would not refuse such an open of a hidden file.
    const onlyReads = (flags & O_ACCMODE) === 0 && hidesFiles(this.areas);
    // A slash at the end makes the kernel follow a link despite O_NOFOLLOW.
    const slashFollows = given.name.endsWith('/') && !(flags & O_CREAT);
    const path = { ...given, follow: slashFollows || (!exclusive && !(flags & O_NOFOLLOW)) };
    return withTarget(
      this.request,
      this.areas,
      path,
      (errno) => (onlyReads ? errno : 'continue'),
      (target) => {
        const { broker, stats, slash } = target;
        if (!broker && !onlyReads) return 'continue';
        if (!stats && !(flags & O_CREAT)) return ENOENT;
        if (slash && flags & O_CREAT) return EISDIR;
        if (stats && exclusive) return EEXIST;
        if (stats?.isDirectory()) return EISDIR;
        if (stats?.isSymbolicLink()) return ELOOP;
        if (slash) return ENOTDIR;
        const operation = {
          kind: 'write',
          path: target.path,
          type: 'file',
          reads: (flags & O_ACCMODE) !== O_WRONLY,
        } as const;
        return throughBroker(target, operation, () => this.#give(target, flags, mode));
      },
    );
  }

  truncate(given: Given, length: bigint, most: number): SyscallAnswer {
    return this.#existing({ ...given, follow: true }, (target) => {
      if (target.stats?.isDirectory()) return EISDIR;
      if (length > most) return EFBIG;
      return throughBroker(target, writeOf(target), () => {
        const file = attempt('openat', target.folder, target.name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
        return file < 0 ? file : withDescriptor(file, () => attempt('ftruncate', file, length));
      });
    });
  }

  mkdir(given: Given, asked: number): SyscallAnswer {
    return this.#brokered(given, (target) => {
      if (target.stats) return EEXIST;
      const mode = allowedMode(asked & ~umaskOf(this.request), true);
      return throughBroker(target, { kind: 'write', path: target.path, type: 'folder' }, () => {
        // The station's own umask may have taken bits away.
        return attempt('mkdirat', target.folder, target.name, mode) || setMode(target, (present) => present | mode);
      });
    });
  }

  symlink(contents: string, given: Given): SyscallAnswer {
    return this.#brokered(given, (target) => {
      if (target.stats) return EEXIST;
      if (target.slash) return ENOENT;
      const operation = { kind: 'write', path: target.path, type: 'link' } as const;
      return throughBroker(target, operation, () => attempt('symlinkat', cName(contents), target.folder, target.name));
    });
  }

  remove(given: Given, flags: number): SyscallAnswer {
    return this.#existing(given, (target) => {
      if (target.stats?.isDirectory() !== Boolean(flags & AT_REMOVEDIR)) return flags & AT_REMOVEDIR ? ENOTDIR : EISDIR;
      return throughBroker(target, { kind: 'remove', path: target.path }, () =>
        attempt('unlinkat', target.folder, target.name, flags),
      );
    });
  }

  /** A move out of a directory or into it fails as one between file systems does, so that programs copy instead. */
  rename(source: Given, destination: Given, flags: number): SyscallAnswer {
    const { request, areas } = this;
    const unlessBrokered = (): SyscallAnswer => this.#brokered(destination, () => EXDEV);
    const move = (from: Target, to: Target): SyscallAnswer => {
      const exchange = flags === RENAME_EXCHANGE;
      if (from.broker !== to.broker) return EXDEV;
      if (!from.stats || (exchange && !to.stats)) return ENOENT;
      if (to.stats && flags === RENAME_NOREPLACE) return EEXIST;
      const operation = { kind: 'move', path: from.path, to: to.path, exchange } as const;
      return throughBroker(from, operation, () =>
        attempt('renameat2', from.folder, asGiven(from), to.folder, asGiven(to), flags),
      );
    };
    if (!namesEntry(source) || !namesEntry(destination)) return 'continue';
    return withTarget(
      request,
      areas,
      source,
      (errno) => (errno === EACCES ? unlessBrokered() : 'continue'),
      (from) =>
        from.broker
          ? withTarget(
              request,
              areas,
              destination,
              (errno) => (errno === EACCES ? EXDEV : errno),
              (to) => move(from, to),
            )
          : unlessBrokered(),
    );
  }

  chmod(given: Given, mode: number): SyscallAnswer {
    return this.#metadata({ ...given, follow: true }, (target) =>
      setMode(target, () => allowedMode(mode, target.stats?.isDirectory() ?? false)),
    );
  }

  /** No owner ever changes. But `cp -a` and `tar` set the one that a file has already, and give up if that fails. */
  chown(given: Given, owner: number, group: number): SyscallAnswer {
    const isKept = (asked: number, present: number): boolean => asked === -1 || asked >>> 0 === present;
    return withTarget(this.request, this.areas, given, refuseMetadata, ({ stats }) => {
      if (!stats) return ENOENT;
      return isKept(owner, stats.uid) && isKept(group, stats.gid) ? 0 : EPERM;
    });
  }

  setTimes(given: Given, timesAt: bigint, flags: number): SyscallAnswer {
    const times = timesAt === 0n ? 0 : this.request.read(timesAt, TWO_TIMESPECS);
    const follow = !(flags & AT_SYMLINK_NOFOLLOW) || given.name.endsWith('/');
    return this.#metadata({ ...given, follow }, ({ folder, name }) =>
      attempt('utimensat', folder, name, times, AT_SYMLINK_NOFOLLOW),
    );
  }

  #give(target: Target, flags: number, asked: number): number {
    const mode = target.stats ? 0o600 : allowedMode(asked & ~umaskOf(this.request), false);
    const file = attempt('openat', target.folder, target.name, flags | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, mode);
    if (file < 0) return file;
    return withDescriptor(file, () => {
      // The station's own umask may have taken bits away.
      const present = fstatSync(file).mode & 0o7777;
      if (!target.stats && mode & ~present) fchmodSync(file, present | mode);
      if (target.broker) this.writers.add(file);
      return this.request.addDescriptor(file, flags & O_CLOEXEC);
    });
  }

  /** Landlock does not restrict modes and times, which linkers, `touch` and `cp` need. So these calls never run. */
  #metadata(given: Given, perform: (target: Target) => number): SyscallAnswer {
    return withTarget(this.request, this.areas, given, refuseMetadata, (target) =>
      target.stats ? throughBroker(target, writeOf(target), () => perform(target)) : ENOENT,
    );
  }

  #brokered(given: Given, use: (target: Target) => SyscallAnswer): SyscallAnswer {
    if (!given.follow && !namesEntry(given)) return 'continue';
    return withTarget(
      this.request,
      this.areas,
      given,
      () => 'continue',
      (target) => (target.broker ? use(target) : 'continue'),
    );
  }

  #existing(given: Given, use: (target: Target) => SyscallAnswer): SyscallAnswer {
    return this.#brokered(given, (target) => {
      if (!target.stats) return ENOENT;
      return target.slash && !target.stats.isDirectory() ? ENOTDIR : use(target);
    });
  }
}

/** The kernel makes, moves and removes nothing by a path that ends in `.` or `..`. */
function namesEntry({ name }: Given): boolean {
  return !['.', '..', undefined].includes(name.split('/').findLast(Boolean));
}
