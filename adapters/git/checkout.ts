// The commits of someone's own checkout. Only git knows all the forms that one takes: shallow, partial, linked.
import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { posix, relative, sep } from 'node:path';
import { promisify } from 'node:util';
import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { onDisk, repositoryTop } from './directory.js';

const KINDS: Record<string, TreeEntry['kind']> = { '040000': 'folder', '120000': 'link', '160000': 'submodule' };

type Listing = Map<string, Omit<TreeEntry, 'path'> & { size: number }>;

export class Checkout {
  readonly #top: string;
  /** The config root's path from the top of the repository. */
  readonly root: string;

  constructor(dir: string) {
    const real = onDisk(() => realpathSync(dir));
    const top = repositoryTop(real);
    if (!top) throw new StationError('checkout_unreadable', `${dir} is in no git repository, so it has no base`);
    this.#top = top;
    this.root = relative(top, real).replaceAll(sep, '/') || '.';
  }

  /** Git's queries say "there is none" by exit code 1, which gives no output here. */
  async #git(...words: string[]): Promise<Buffer> {
    const options = { cwd: this.#top, encoding: 'buffer', maxBuffer: Infinity } as const;
    try {
      return (await promisify(execFile)('git', ['--no-replace-objects', '--literal-pathspecs', ...words], options))
        .stdout;
    } catch (error) {
      const isQuery = ['rev-parse', 'merge-base', 'symbolic-ref'].includes(words[0] ?? '');
      if (isQuery && error instanceof Error && 'code' in error && error.code === 1) return Buffer.alloc(0);
      throw new StationError('checkout_unreadable', messageOf(error).trim());
    }
  }

  async #lines(...words: string[]): Promise<string[]> {
    return (await this.#git(...words)).toString().split('\n').filter(Boolean);
  }

  async resolve(ref: string): Promise<string | undefined> {
    return (await this.#lines('rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`))[0];
  }

  async mergeBase(commit: string): Promise<string | undefined> {
    return (await this.resolve('HEAD')) && (await this.#lines('merge-base', commit, 'HEAD'))[0];
  }

  async isShallow(): Promise<boolean> {
    return (await this.#lines('rev-parse', '--is-shallow-repository'))[0] === 'true';
  }

  async isDetached(): Promise<boolean> {
    return (await this.#lines('symbolic-ref', '--quiet', 'HEAD')).length === 0;
  }

  remotes(): Promise<string[]> {
    return this.#lines('remote');
  }

  /** `commit` and its first parents, newest first. */
  line(commit: string, limit: number): Promise<string[]> {
    return this.#lines('rev-list', '--first-parent', `--max-count=${limit}`, commit, '--');
  }

  /** The parent of each commit, up to `commit`, that added `text` to a folder of the config or took it out. Newest first. */
  async beforeChangesOf(text: string, folder: string, commit: string, limit: number): Promise<string[]> {
    const options = ['--first-parent', '-m', '--no-patch', '--no-textconv', '--no-show-signature', '--format=%P', '-i'];
    const path = posix.join(this.root, folder);
    const lines = await this.#lines('log', ...options, `-S${text}`, `--max-count=${limit}`, commit, '--', path);
    return lines.map((parents) => parents.replace(/ .*/, ''));
  }

  async #list(commit: string): Promise<Listing> {
    const rows = (await this.#git('ls-tree', '-r', '-t', '-l', '-z', '--full-tree', commit)).toString().split('\0');
    const listing: Listing = new Map([['.', { kind: 'folder', id: commit, size: 0 }]]);
    for (const row of rows.filter(Boolean)) {
      const tab = row.indexOf('\t');
      const [mode = '', , id = '', size] = row.slice(0, tab).split(/ +/);
      listing.set(row.slice(tab + 1), { kind: KINDS[mode] ?? 'file', id, size: Number(size) });
    }
    return listing;
  }

  tree(commit: string, root = this.root): Tree {
    let listed: Promise<Listing> | undefined;
    const listing = (): Promise<Listing> => (listed ??= this.#list(commit));
    const full = (path: string): string => posix.join(root, path).replace(/\/$/, '');
    return {
      root,
      async entry(path) {
        const found = (await listing()).get(full(path));
        return found && { path, kind: found.kind, id: found.id };
      },
      async list(folder) {
        const prefix = full(folder) === '.' ? '' : `${full(folder)}/`;
        return [...(await listing())]
          .filter(([path, { kind }]) => kind !== 'folder' && path.startsWith(prefix))
          .map(([path, { kind, id }]) => ({ path: posix.join(folder, path.slice(prefix.length)), kind, id }))
          .sort((a, b) => (a.path < b.path ? -1 : 1));
      },
      read: async ({ path, id }, maxBytes) =>
        ((await listing()).get(full(path))?.size ?? 0) > maxBytes ? undefined : this.#git('cat-file', 'blob', id),
    };
  }
}
