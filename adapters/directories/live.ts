// A caller's own folder. The kernel has checked each path before it asks for a change.
import {
  accessSync,
  chmodSync,
  constants,
  fsyncSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { foldersAbove, pathBelow } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import type { PathRules } from '../../schemas/path-rules.js';
import type { LiveFolder, LiveFolders } from '../../station/ports/folders.js';
import { orUndefined } from '../fallible.js';
import { identityOf, withFile } from '../files.js';
import { hiddenNameFinder } from '../hard-links.js';
import { syncFolder, temporaryFor } from './apply.js';
import { folderAt } from './folder.js';
import { gitPaths } from './git-paths.js';
import { inTermsOf, usableDirectory } from './places.js';
import { scan } from './scan.js';

const { O_WRONLY, O_CREAT, O_TRUNC, O_NOFOLLOW, O_NONBLOCK } = constants;

const statsOf = (path: string): Stats | undefined => orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));

/** Unlike realpath, this follows a link whose target does not exist yet. Undefined if the links form a loop. */
function followLinks(from: string, path: string): string | undefined {
  let [current, links] = [isAbsolute(path) ? '/' : from, 0];
  const parts = path.split('/');
  for (let part; (part = parts.shift()) !== undefined;) {
    const next = join(current, part);
    const target = statsOf(next)?.isSymbolicLink() ? orUndefined(() => readlinkSync(next)) : undefined;
    if (target === undefined) current = next;
    else if (++links > LIMITS.link_depth) return undefined;
    else {
      parts.unshift(...target.split('/'));
      if (isAbsolute(target)) current = '/';
    }
  }
  return current;
}

/** Runs `work` with the folder above `file` there and writable. */
function inFolderOf(file: string, work: () => void): void {
  const folder = dirname(file);
  if (followLinks('/', folder) !== folder) throw new Error('a link lies on the way to it');
  mkdirSync(folder, { recursive: true });
  const { mode } = lstatSync(folder);
  if (mode & 0o200) return work();
  chmodSync(folder, mode | 0o200);
  try {
    work();
  } finally {
    chmodSync(folder, mode);
  }
}

function put(file: string, { type, mode }: Parameters<LiveFolder['put']>[1], bytes: Uint8Array): void {
  if (type === 'folder') {
    if (!statsOf(file)?.isDirectory()) mkdirSync(file, mode);
    return chmodSync(file, mode);
  }
  const temporary = temporaryFor(file);
  try {
    rmSync(temporary, { force: true });
    if (type === 'link') symlinkSync(Buffer.from(bytes), temporary);
    else {
      writeFileSync(temporary, bytes, { flag: 'wx', flush: true, mode: 0o600 });
      chmodSync(temporary, mode);
    }
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** Throws if `path` lies on a read-only mount. Any other obstacle is left to the change itself. */
function requireWritable(root: string, path: string): void {
  const nearest = [path, ...foldersAbove(path).reverse()].find((one) => statsOf(join(root, one))) ?? '';
  try {
    accessSync(join(root, nearest), constants.W_OK);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EROFS') throw inTermsOf(root, error);
  }
}

/** A search takes as long as the folder is large, so the latest under each set of rules is kept from call to call. */
type Finders = WeakMap<PathRules, { root: string; finds: ReturnType<typeof hiddenNameFinder> }>;

function liveFolderAt(root: string, home: string, finders: Finders): LiveFolder {
  const resolve = (path: string): string | undefined => pathBelow(root, followLinks(root, path) ?? '');
  const folder = folderAt(root);
  return {
    ...folder,
    identity: identityOf(lstatSync(root, { bigint: true })),
    resolve,
    hasHiddenName(path, rules) {
      const known = finders.get(rules);
      const finder = known?.root === root ? known : { root, finds: hiddenNameFinder(root, rules) };
      finders.set(rules, finder);
      const stats = orUndefined(() => lstatSync(join(root, path), { bigint: true, throwIfNoEntry: false }));
      return stats !== undefined && finder.finds(stats);
    },
    async list(top: string, rules: PathRules) {
      const whySkip = (path: string, isFolder: boolean): string | undefined =>
        rules.hides(path, isFolder ? 'folder' : 'file') ? 'is hidden' : undefined;
      const paths: string[] = [];
      for await (const found of scan({ root, home }, whySkip, top && `${top}/`))
        if (!('reason' in found) && found.size <= LIMITS.file_bytes) paths.push(found.path);
      return paths;
    },
    gitPaths: () => gitPaths(root).flatMap((path) => resolve(path) || []),
    requireWritable: (path) => requireWritable(root, path),
    write(path, bytes) {
      const file = join(root, path);
      mkdirSync(dirname(file), { recursive: true });
      withFile(file, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK, (opened) => {
        writeFileSync(opened, bytes);
        fsyncSync(opened);
      });
    },
    put: (path, entry, bytes) => inFolderOf(join(root, path), () => put(join(root, path), entry, bytes)),
    remove(path) {
      const file = join(root, path);
      inFolderOf(file, () => (lstatSync(file).isDirectory() ? rmdirSync : unlinkSync)(file));
    },
    async sync(paths) {
      for (const path of paths) if (folder.entry(path)?.type === 'folder') await syncFolder(join(root, path));
    },
  };
}

/** `trusted` are the folders that decide what the station runs. They need not exist. */
export function liveFolders(givenHome: string, trusted: string[]): LiveFolders {
  const home = realpathSync.native(givenHome);
  const finders: Finders = new WeakMap();
  return {
    home,
    open: (path) => liveFolderAt(usableDirectory(path, home).root, home, finders),
    trusted: () => trusted.flatMap((path) => followLinks('/', path) ?? []),
  };
}
