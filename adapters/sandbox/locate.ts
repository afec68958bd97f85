// Finds what a path means to the process that gave it. Names need not be UTF-8, so they are held one byte to a character.
import { closeSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { withDescriptor } from '../files.js';
import { attempt, O_CLOEXEC, O_DIRECTORY, O_PATH } from './linux.js';
import { AT_FDCWD, type SyscallRequest } from './request.js';

const { ENOENT, ELOOP } = constants.errno;

/** These would lead the station to its own files, and not to the process's. */
const OWN_LINK = /^\/(?:dev\/std(in|out|err)$|(?:dev|proc\/self|proc\/thread-self)\/(fd\/\d+|cwd|exe)(?:\/+|$))/;

export const cName = (name: string): Buffer => Buffer.from(`${name}\0`, 'latin1');
export const textOf = (name: string): string => Buffer.from(name, 'latin1').toString();

/** The real path of what one of the station's descriptors holds. */
export const realPathOf = (handle: number): string => readlinkSync(`/proc/self/fd/${handle}`, 'latin1');

/** Not openat2, which systemd forbids to a unit that has RestrictSUIDSGID. So callers check where a handle has led. */
function openHandle(base: number, name: string, flags: number): number {
  return attempt('openat', base, cName(name), O_PATH | O_CLOEXEC | flags);
}

/** A handle on the folder with this real path, or the negated errno. */
export function holdFolder(real: string): number {
  const handle = openHandle(AT_FDCWD, real, O_DIRECTORY);
  if (handle < 0 || realPathOf(handle) === real) return handle;
  closeSync(handle);
  return -ELOOP;
}

/** Whether the path names one of the process's own descriptors, as /dev/stdin does. */
export const namesOwnFile = (name: string): boolean => OWN_LINK.exec(name)?.[0] === name;

/**
 * A handle (O_PATH) on what `name` leads to from the process's descriptor `base`, or the negated errno. An empty name stands
 * for that descriptor's own file. Through /proc, a name can also lead to a file that another process has open.
 */
export function reach(request: SyscallRequest, base: number, name: string, flags = 0): number {
  const [matched, stream, link = stream && `fd/${['in', 'out', 'err'].indexOf(stream)}`] = OWN_LINK.exec(name) ?? [];
  if (!link && name.startsWith('/')) return openHandle(AT_FDCWD, name, flags);
  const from = openHandle(AT_FDCWD, `/proc/${request.pid}/${link ?? (base === AT_FDCWD ? 'cwd' : `fd/${base}`)}`, 0);
  const rest = name.slice(matched?.length);
  if (from < 0 || rest === '') return from;
  return withDescriptor(from, () => openHandle(from, rest, flags));
}

/**
 * The real path of the entry that `name` stands for, which need not exist, or the negated errno. With `follow`, a link in the
 * last part is followed too.
 */
export function locate(
  request: SyscallRequest,
  base: number,
  name: string,
  follow: boolean,
  links = 0,
): string | number {
  const last = name.split('/').findLast(Boolean) ?? '';
  const folder = name.slice(0, name.lastIndexOf(last));
  if (follow || ['', '.', '..'].includes(last)) {
    const whole = reach(request, base, name);
    if (whole >= 0) return withDescriptor(whole, realPathOf);
    if (whole !== -ENOENT || !follow) return whole;
  }
  const parent = reach(request, base, folder || '.', O_DIRECTORY);
  if (parent < 0) return parent;
  const above = withDescriptor(parent, realPathOf).replace(/\/?$/, '/');
  const target = follow ? orUndefined(() => readlinkSync(Buffer.from(above + last, 'latin1'), 'latin1')) : undefined;
  if (target === undefined) return above + last;
  return links < LIMITS.link_depth
    ? locate(request, base, target.startsWith('/') ? target : above + target, true, links + 1)
    : -ELOOP;
}
