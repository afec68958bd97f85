// The files on disk, seen as the commit that `git add --all` would make of them.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, type Dirent } from 'node:fs';
import { dirname, join, posix, relative, sep } from 'node:path';
import { promisify } from 'node:util';
import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { oidOf } from './objects.js';

/** Turns a file system error into `file_inaccessible`. */
export function onDisk<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new StationError('file_inaccessible', error.message.replace(/^\w+: (.*?), \w+ /, '$1: '));
  }
}

/** The nearest directory, from `dir` up, that has a `.git`. */
export function repositoryTop(dir: string): string | undefined {
  if (existsSync(join(dir, '.git'))) return dir;
  return dirname(dir) === dir ? undefined : repositoryTop(dirname(dir));
}

/** The real path of `dir`, the top of its repository if it is in one, and its path from there. */
export function locate(dir: string): { real: string; top: string | undefined; root: string } {
  const real = onDisk(() => realpathSync(dir));
  const top = repositoryTop(real);
  return { real, top, root: relative(top ?? real, real).replaceAll(sep, '/') || '.' };
}

/** Only git knows all of its rules: global excludes, linked worktrees, and files tracked despite a pattern. */
async function ignoredPaths(top: string): Promise<Set<string>> {
  const options = ['--others', '--ignored', '--exclude-standard', '--directory', '-z'];
  try {
    const { stdout } = await promisify(execFile)('git', ['ls-files', ...options], { cwd: top, maxBuffer: Infinity });
    return new Set(stdout.split('\0').map((path) => path.replace(/\/$/, '')));
  } catch (error) {
    throw new StationError('file_inaccessible', `git cannot list which files it ignores: ${messageOf(error).trim()}`, {
      hint: `check that git is installed, and that \`git status\` works in ${top}`,
    });
  }
}

/** Paths inside this class are from the top of the repository. */
class DirectoryTree implements Tree {
  readonly #folders = new Map<string, Map<string, TreeEntry['kind']>>();

  constructor(
    private readonly top: string,
    readonly root: string,
    private readonly ignored: Set<string>,
  ) {}

  async entry(path: string): Promise<TreeEntry | undefined> {
    const full = this.#full(path);
    const kind = onDisk(() => this.#kind(full));
    return kind && { path, kind, id: onDisk(() => this.#id(full, kind)) };
  }

  async list(folder: string): Promise<TreeEntry[]> {
    const full = this.#full(folder);
    const entries = onDisk(() => (this.#kind(full) === 'folder' ? this.#walk(full, folder) : []));
    return entries.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  async read({ path }: TreeEntry, maxBytes: number): Promise<Uint8Array | undefined> {
    const file = join(this.top, this.#full(path));
    return onDisk(() => (lstatSync(file).size > maxBytes ? undefined : readFileSync(file)));
  }

  #full(path: string): string {
    return posix.join(this.root, path).replace(/\/$/, '');
  }

  /** Names are matched against listings, so that case counts here as it does in a commit. */
  #kind(full: string): TreeEntry['kind'] | undefined {
    if (full === '.') return 'folder';
    const parent = posix.dirname(full);
    return this.#kind(parent) === 'folder' ? this.#children(parent).get(posix.basename(full)) : undefined;
  }

  #children(folder: string): Map<string, TreeEntry['kind']> {
    const known = this.#folders.get(folder);
    if (known) return known;
    const children = new Map<string, TreeEntry['kind']>();
    for (const child of readdirSync(join(this.top, folder), { withFileTypes: true })) {
      const full = posix.join(folder, child.name);
      const kind = child.name === '.git' || this.ignored.has(full) ? undefined : this.#kindOf(child, full);
      if (kind) children.set(child.name, kind);
    }
    this.#folders.set(folder, children);
    return children;
  }

  /** Git skips sockets, pipes and devices. */
  #kindOf(child: Dirent, full: string): TreeEntry['kind'] | undefined {
    if (child.isSymbolicLink()) return 'link';
    if (child.isDirectory()) return existsSync(join(this.top, full, '.git')) ? 'submodule' : 'folder';
    return child.isFile() ? 'file' : undefined;
  }

  #walk(full: string, path: string): TreeEntry[] {
    return [...this.#children(full)].flatMap(([name, kind]) => {
      const [childFull, childPath] = [posix.join(full, name), posix.join(path, name)];
      return kind === 'folder'
        ? this.#walk(childFull, childPath)
        : [{ path: childPath, kind, id: this.#id(childFull, kind) }];
    });
  }

  /** Folders, submodules and oversized files are not hashed. They get a random id, which equals no other. */
  #id(full: string, kind: TreeEntry['kind']): string {
    const file = join(this.top, full);
    if (kind === 'link') return oidOf({ type: 'blob', bytes: readlinkSync(file, 'buffer') });
    const readable = kind === 'file' && lstatSync(file).size <= Math.max(LIMITS.artifact_bytes, LIMITS.source_bytes);
    return readable ? oidOf({ type: 'blob', bytes: readFileSync(file) }) : randomUUID();
  }
}

/** The tree caches its listings, so make a new one after changing files. */
export async function directoryTree(dir: string): Promise<Tree> {
  const { real, top, root } = locate(dir);
  const alone = new DirectoryTree(real, '.', new Set());
  if (!top) return alone;
  const tree = new DirectoryTree(top, root, await ignoredPaths(top));
  // A directory that its repository ignores, such as one under node_modules, is no part of it.
  return (await tree.entry('.')) ? tree : alone;
}
