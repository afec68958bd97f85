// The entry that a system call would change, held so that the change lands where it was checked.
import { isUtf8 } from 'node:buffer';
import { closeSync, lstatSync, type Stats } from 'node:fs';
import { constants } from 'node:os';
import { type Code, problemOf } from '../../schemas/errors.js';
import type { FileBroker, FileOperation } from '../../station/ports/folders.js';
import { type Area, areaOf } from './areas.js';
import { cName, holdFolder, locate, textOf } from './locate.js';
import { answerWith, type SyscallAnswer, type SyscallRequest } from './request.js';

const { EACCES, EDQUOT, EILSEQ, EINVAL, EIO } = constants.errno;

const ERRNOS: Partial<Record<Code, number>> = {
  path_invalid: EINVAL,
  change_not_undoable: EDQUOT,
  allocation_too_large: EDQUOT,
  move_too_large: EDQUOT,
  storage_failed: EIO,
};

export interface Target {
  /** Undefined in a folder that the process may write by itself. */
  broker: FileBroker | undefined;
  /** Within its area. */
  path: string;
  /** The station's handle on the folder that holds the entry, and the entry's name there. */
  folder: number;
  name: Buffer;
  stats: Stats | undefined;
  /** Whether the process's path ended in a slash, so that it can only mean a folder. */
  slash: boolean;
}

/** Where a path was given: from which descriptor, and whether a link in its last part is followed. */
export interface Given {
  base: number;
  name: string;
  follow?: boolean;
}

/** Runs `use` if the entry lies inside one of `areas`. Otherwise it gives what `outside` makes of the errno. */
export function withTarget(
  request: SyscallRequest,
  areas: Area<FileBroker>[],
  { base, name, follow = false }: Given,
  outside: (errno: number) => SyscallAnswer,
  use: (target: Target) => SyscallAnswer,
): SyscallAnswer {
  const real = locate(request, base, name, follow);
  if (typeof real === 'number') return outside(-real);
  const area = areaOf(areas, textOf(real));
  if (!area?.path) return outside(EACCES);
  if (area.broker && !isUtf8(Buffer.from(real, 'latin1'))) return EILSEQ;
  const at = real.lastIndexOf('/') + 1;
  const folder = holdFolder(real.slice(0, at - 1) || '/');
  if (folder < 0) return -folder;
  try {
    const stats = lstatSync(Buffer.from(`/proc/self/fd/${folder}/${real.slice(at)}`, 'latin1'), {
      throwIfNoEntry: false,
    });
    const target = {
      broker: area.broker,
      path: area.path,
      folder,
      name: cName(real.slice(at)),
      stats,
      slash: name.endsWith('/'),
    };
    return request.waiting() ? use(target) : EACCES;
  } catch (error) {
    return -((error as NodeJS.ErrnoException).errno ?? -EIO);
  } finally {
    closeSync(folder);
  }
}

/** Makes the system call that `perform` makes, if the broker allows the operation. `perform` gives its result, or the negated errno. */
export function throughBroker({ broker }: Target, operation: FileOperation, perform: () => number): SyscallAnswer {
  if (!broker) return answerWith(perform());
  let result = 0;
  try {
    broker.change(operation, () => (result = perform()) >= 0);
    return answerWith(result);
  } catch (error) {
    return ERRNOS[problemOf(error).code] ?? EACCES;
  }
}
