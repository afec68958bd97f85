// The files that a process tree has been given for writing. It can change one for as long as any descriptor or mapping of it
// lives. /proc, times and inotify each miss some of those, but the kernel refuses a read lease exactly while a writer exists.
import { closeSync, fstatSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { identityOf } from '../files.js';
import { attempt, cString, O_CLOEXEC } from './linux.js';
import { realPathOf, textOf } from './locate.js';
import { AT_FDCWD } from './request.js';

const [F_SETSIG, F_SETLEASE, F_RDLCK, F_UNLCK] = [10, 1024, 0, 2];

/** Also true where no lease can be had: some file systems have none, and only a file's owner may take one. */
function mayHaveWriter(file: number): boolean {
  // Whoever opens the file during the lease makes the kernel signal the station. This signal is ignored, and the usual one kills.
  attempt('fcntl', file, F_SETSIG, constants.signals.SIGURG);
  return attempt('fcntl', file, F_SETLEASE, F_RDLCK) !== 0 || attempt('fcntl', file, F_SETLEASE, F_UNLCK) !== 0;
}

/** The inodes of the files that a process can be seen to hold for writing. */
function writtenInodes(pid: number): string[] {
  const links = readdirSync(`/proc/${pid}/fd`).map((name) => `/proc/${pid}/fd/${name}`);
  const mappings = readFileSync(`/proc/${pid}/maps`, 'latin1').matchAll(/^\S+ .w.s \S+ \S+ (\d+)/gm);
  return [
    ...links.filter((link) => lstatSync(link).mode & 0o200).map((link) => String(statSync(link, { bigint: true }).ino)),
    ...[...mappings].flatMap(([, inode]) => inode ?? []),
  ];
}

export class OpenWriters {
  /** The station's own descriptors, by identity. */
  readonly #files = new Map<string, number>();
  #lostTrack = false;

  add(written: number): void {
    const identity = identityOf(fstatSync(written, { bigint: true }));
    if (this.#files.has(identity) || this.#lostTrack) return;
    const hasRoom = (): boolean => this.#files.size < LIMITS.process_open_writes;
    if (!hasRoom()) this.#dropClosed();
    const file = hasRoom() ? attempt('openat', AT_FDCWD, cString(`/proc/self/fd/${written}`), O_CLOEXEC) : -1;
    if (file < 0) this.#lostTrack = true;
    else this.#files.set(identity, file);
  }

  /** Call it when the tree has stopped. A writer that /proc does not show may be another program, or may be hiding. */
  review(members: () => number[]): void {
    this.#dropClosed();
    if (this.#files.size === 0) return;
    const held = new Set(members().flatMap((pid) => orUndefined(() => writtenInodes(pid)) ?? []));
    this.#lostTrack ||= [...this.#files.values()].some(
      (file) => !held.has(String(fstatSync(file, { bigint: true }).ino)),
    );
  }

  /** A file that someone else has replaced since the review gives an empty path, since writes to it would reach nobody. */
  paths(): string[] {
    if (this.#lostTrack) return [''];
    return [...this.#files.values()].map((file) => (fstatSync(file).nlink > 0 ? textOf(realPathOf(file)) : ''));
  }

  close(): void {
    for (const file of this.#files.values()) closeSync(file);
    this.#files.clear();
  }

  #dropClosed(): void {
    for (const [identity, file] of this.#files) {
      if (fstatSync(file).nlink > 0 && mayHaveWriter(file)) continue;
      closeSync(file);
      this.#files.delete(identity);
    }
  }
}
