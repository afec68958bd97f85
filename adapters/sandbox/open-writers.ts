// The files that a process has been given for writing. It can change one for as long as any descriptor or mapping of it lives.
// Times and inotify miss some writes through a mapping, but the kernel refuses a read lease exactly while a writer exists.
import { closeSync, fstatSync } from 'node:fs';
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { attempt, cString, O_CLOEXEC } from './linux.js';
import { realPathOf, textOf } from './locate.js';
import { AT_FDCWD } from './request.js';

const [F_SETSIG, F_SETLEASE, F_RDLCK, F_UNLCK] = [10, 1024, 0, 2];

/** No directory holds this path, so the kernel ends the process before its next call. */
const UNKNOWN_FILE = '';

export class OpenWriters {
  /** The station's own descriptors, by device and inode. */
  readonly #files = new Map<string, number>();
  #lostTrack = false;

  add(written: number): void {
    const { dev, ino } = fstatSync(written, { bigint: true });
    if (this.#files.has(`${dev}:${ino}`) || this.#lostTrack) return;
    if (this.#files.size >= LIMITS.process_open_writes) this.#dropClosed();
    const file =
      this.#files.size < LIMITS.process_open_writes
        ? attempt('openat', AT_FDCWD, cString(`/proc/self/fd/${written}`), O_CLOEXEC)
        : -1;
    if (file < 0) this.#lostTrack = true;
    else this.#files.set(`${dev}:${ino}`, file);
  }

  /** The real paths of those that can still be written. */
  paths(): string[] {
    this.#dropClosed();
    return this.#lostTrack ? [UNKNOWN_FILE] : [...this.#files.values()].map((file) => textOf(realPathOf(file)));
  }

  close(): void {
    for (const file of this.#files.values()) closeSync(file);
    this.#files.clear();
  }

  #dropClosed(): void {
    for (const [identity, file] of this.#files) {
      if (fstatSync(file).nlink > 0 && this.#hasWriter(file)) continue;
      closeSync(file);
      this.#files.delete(identity);
    }
  }

  #hasWriter(file: number): boolean {
    // Whoever opens the file during the lease makes the kernel signal the station. This signal is ignored, and the usual one kills.
    attempt('fcntl', file, F_SETSIG, constants.signals.SIGURG);
    const result = attempt('fcntl', file, F_SETLEASE, F_RDLCK);
    if (result === 0) attempt('fcntl', file, F_SETLEASE, F_UNLCK);
    // Some file systems have no leases, and only a file's owner may take one.
    else if (result !== -constants.errno.EAGAIN) this.#lostTrack = true;
    return result !== 0;
  }
}
