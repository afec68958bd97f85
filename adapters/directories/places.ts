// What is off limits in a user's directory, and how to look at it without following links.
import { constants, type Stats } from 'node:fs';
import { lstat, readFile, realpath } from 'node:fs/promises';
import { sep } from 'node:path';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';

/** A directory to work in, and the station's home, which may lie inside it. Both are real paths. */
export interface Site {
  root: string;
  home: string;
}

/** File systems variously ignore case, invisible characters, trailing dots and spaces, and have short names and streams. */
export function isGitName(name: string): boolean {
  return /^(\.git|git~1)[. ]*(:.*)?$/i.test(name.replaceAll(/\p{Cf}/gu, ''));
}

/** Case is ignored, as the file system may ignore it. */
export function inStationHome({ home }: Site, path: string): boolean {
  return (path + sep).toLowerCase().startsWith((home + sep).toLowerCase());
}

export function isExecutable({ mode }: Stats): boolean {
  return (mode & constants.S_IXUSR) !== 0;
}

export function statOf(path: string): Promise<Stats | undefined> {
  return lstat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return undefined;
    throw error;
  });
}

/** Fails on a link, and does not wait on a pipe, should either have taken the file's place. */
export function bytesOf(path: string): Promise<Buffer> {
  return readFile(path, { flag: constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK });
}

/** Names the directory in whatever goes wrong with its files. */
export async function onSite<Result>(
  directory: string,
  home: string,
  work: (site: Site) => Promise<Result>,
): Promise<Result> {
  const unusable = (why: string): StationError =>
    new StationError('directory_unusable', `cannot use ${directory}: ${why}`);
  try {
    const site = { root: await realpath(directory), home: await realpath(home) };
    if (!(await lstat(site.root)).isDirectory()) throw unusable('it is not a directory');
    if (inStationHome(site, site.root)) throw unusable("it is in the station's home");
    if (site.root.split(sep).some(isGitName)) throw unusable('it is in .git');
    return await work(site);
  } catch (error) {
    const ours = error instanceof Error && 'syscall' in error && problemOf(error).code === 'internal';
    throw ours ? unusable(messageOf(error)) : error;
  }
}
