// Sorts the paths of a confinement by who enforces them: Landlock, or the station for a broker.
import { realpathSync } from 'node:fs';
import { LIMITS } from '../../schemas/limits.js';
import type { Directory, FileBroker } from '../../station/ports/folders.js';
import type { Confinement } from '../../station/ports/sandbox.js';
import type { Area } from './areas.js';
import type { LaunchRequest } from './channel.js';
import { systemPaths } from './landlock.js';

export interface GivenPaths extends Pick<LaunchRequest, 'paths' | 'file_bytes' | 'brokered'> {
  /** Where the process may change files, or ask a broker to. */
  writable: Area<FileBroker>[];
  /** Those, and whatever else of its own it may read. */
  own: Area<FileBroker>[];
  /** Those, and the system's programs and libraries. */
  readable: Area<FileBroker>[];
}

const real = (path: string): string => realpathSync.native(path);

let system: Area<FileBroker>[] | undefined;

export function givenPaths({ cwd, state, read }: Confinement, home: string): GivenPaths {
  const directories: Directory[] = [cwd, ...(state ? [state] : []), { path: home, writable: true }].map((one) => ({
    ...one,
    path: real(one.path),
  }));
  const pathsOf = (test: (directory: Directory) => unknown): string[] =>
    directories.filter(test).map(({ path }) => path);
  const paths = {
    run: pathsOf(({ broker }) => broker?.readable),
    read: [...read.map(real), ...pathsOf(({ broker, writable }) => !broker && !writable)],
    write: pathsOf(({ broker, writable }) => !broker && writable),
  };
  const writable = directories.filter((one) => one.broker ?? one.writable);
  const own = [...writable, ...paths.read.map((path) => ({ path }))];
  system ??= [...new Set(systemPaths().map(real))].map((path) => ({ path }));
  return {
    paths,
    file_bytes: cwd.broker?.isLiveFolder ? LIMITS.live_file_bytes : LIMITS.file_bytes,
    brokered: directories.some(({ broker }) => broker),
    writable,
    own,
    readable: [...own, ...system],
  };
}
