// Opens files for a process to read, and checks the programs that it runs.
//
// A program in the workspace can be run only if Landlock lets the process read it, so Landlock cannot keep a hidden file
// from it. Where anything is hidden, no open for reading is therefore left to the kernel, which would read the path again:
// the station opens the file, checks where the descriptor really leads, and hands over that descriptor.
import { type BigIntStats, closeSync, fstatSync, lstatSync } from 'node:fs';
import { constants } from 'node:os';
import { posix } from 'node:path';
import { PathRules } from '../../schemas/path-rules.js';
import type { FileBroker, FileRead } from '../../station/ports/folders.js';
import { orUndefined } from '../fallible.js';
import { hiddenNameFinder } from '../hard-links.js';
import { type Area, areaOf } from './areas.js';
import { withDescriptor } from '../files.js';
import { attempt, cString, O_CLOEXEC, O_DIRECTORY, O_NOCTTY, O_NOFOLLOW } from './linux.js';
import { locate, namesOwnFile, reach, realPathOf, textOf } from './locate.js';
import { AT_FDCWD, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EACCES, ELOOP, ENOENT, ENOTDIR } = constants.errno;

export type ReadArea = Area<Pick<FileBroker, 'readable' | 'lists'>>;

export const hidesFiles = (areas: ReadArea[]): boolean => areas.some(({ broker }) => broker?.lists.hide.length);

interface Reader {
  /** Its area's place in the list. */
  index: number;
  readable: boolean;
  rules: PathRules;
  hasHiddenName: (stats: BigIntStats) => boolean;
}

/** A file may be replaced again and again while the station looks at it. */
const ATTEMPTS = 8;

/** A file that an editor has just replaced, or one in another process's mounts, has a path by which it cannot be judged. */
function liesAt(real: string, { dev, ino }: BigIntStats): boolean {
  const found = orUndefined(() => lstatSync(Buffer.from(real, 'latin1'), { bigint: true }));
  return found?.dev === dev && found.ino === ino;
}

/** Whether the station can open it as Landlock would have let the process, without blocking or showing its own /proc. */
function isPlain(real: string, stats: BigIntStats): boolean {
  return !stats.isFIFO() && !/^\/proc\/\d/.test(real);
}

export class FileReads {
  readonly #areas: Area<Reader>[];
  /** Whether a call that the station leaves alone could read a hidden file. */
  readonly strict: boolean;

  constructor(
    areas: ReadArea[],
    private readonly note: (area: number, read: FileRead) => void,
  ) {
    this.strict = hidesFiles(areas);
    this.#areas = areas.map(({ path, broker }, index) => {
      if (!broker) return { path };
      const rules = new PathRules(broker.lists);
      return {
        path,
        broker: { index, readable: broker.readable, rules, hasHiddenName: hiddenNameFinder(path, rules) },
      };
    });
  }

  open(request: SyscallRequest, base: number, name: string, flags: number): SyscallAnswer {
    if (name === '') return ENOENT;
    if (!this.strict && !this.#mayBeBrokered(name)) return 'continue';
    for (let attempts = 0; attempts < ATTEMPTS; attempts++) {
      const answer = this.#openOnce(request, base, name, flags);
      if (answer !== undefined) return answer;
    }
    return ENOENT;
  }

  /** The kernel reads the path again, so another thread could swap it for that of a hidden program. */
  execute(request: SyscallRequest, base: number, name: string): SyscallAnswer {
    const handle = reach(request, base, name);
    if (handle < 0) return 'continue';
    return withDescriptor(handle, () => {
      const { broker, path = '' } = areaOf(this.#areas, textOf(realPathOf(handle))) ?? {};
      return !broker || this.#admit(broker, path, fstatSync(handle, { bigint: true })) ? 'continue' : EACCES;
    });
  }

  /** Most opens are of the program's own files, by their whole path. */
  #mayBeBrokered(name: string): boolean {
    const area = name.startsWith('/') && !name.includes('..') ? areaOf(this.#areas, textOf(name)) : undefined;
    return !area || area.broker !== undefined;
  }

  /** Undefined if the file was replaced meanwhile. */
  #openOnce(request: SyscallRequest, base: number, name: string, flags: number): SyscallAnswer | undefined {
    let handle = reach(request, base, name, O_NOFOLLOW);
    try {
      if (handle >= 0 && fstatSync(handle).isSymbolicLink()) {
        if (flags & O_NOFOLLOW) return flags & O_DIRECTORY ? ENOTDIR : ELOOP;
        const { broker, path = '' } = areaOf(this.#areas, textOf(realPathOf(handle))) ?? {};
        if (broker?.rules.hides(path, 'link')) {
          this.note(broker.index, { kind: 'read', path, refusal: 'path_hidden' });
          return EACCES;
        }
        closeSync(handle);
        handle = reach(request, base, name);
      }
      if (handle === -ENOENT) this.#noteMiss(request, base, name);
      if (handle < 0) return this.strict ? -handle : 'continue';
      const [real, stats] = [realPathOf(handle), fstatSync(handle, { bigint: true })];
      const area = areaOf(this.#areas, textOf(real));
      if (!area?.broker && !this.strict) return 'continue';
      const own = !area?.broker && namesOwnFile(name);
      if (!(area ? isPlain(real, stats) : own && real.startsWith('pipe:'))) return EACCES;
      if (!own && !liesAt(real, stats)) return undefined;
      if (flags & O_DIRECTORY && !stats.isDirectory()) return ENOTDIR;
      if (area?.broker && !this.#admit(area.broker, area.path, stats)) return EACCES;
      const file = attempt(
        'openat',
        AT_FDCWD,
        cString(`/proc/self/fd/${handle}`),
        (flags & ~O_NOFOLLOW) | O_CLOEXEC | O_NOCTTY,
      );
      return file < 0 ? -file : withDescriptor(file, () => request.give(file, flags));
    } finally {
      if (handle >= 0) closeSync(handle);
    }
  }

  #noteMiss(request: SyscallRequest, base: number, name: string): void {
    const from = name.startsWith('/') ? '/' : locate(request, base, '.', true);
    const { broker, path = '' } =
      (typeof from === 'string' && areaOf(this.#areas, textOf(posix.join(from, name)))) || {};
    if (broker) this.note(broker.index, { kind: 'read', path, refusal: 'file_missing' });
  }

  #admit({ index, readable, rules, hasHiddenName }: Reader, path: string, stats: BigIntStats): boolean {
    const isFolder = stats.isDirectory();
    if (!isFolder && !stats.isFile()) return false;
    const hidden = (): boolean => rules.hides(path, isFolder ? 'folder' : 'file') || hasHiddenName(stats);
    const refusal = readable ? (hidden() ? 'path_hidden' : undefined) : 'capability_denied';
    this.note(index, { kind: isFolder ? 'list' : 'read', path, refusal });
    return refusal === undefined;
  }
}
