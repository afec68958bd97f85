// A user's own clone, read through the git program, which knows every layout that a clone can have.
import { execFile, spawn } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { short } from '../../schemas/digest.js';
import { StationError, type Code } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { CatFile } from './cat-file.js';
import { locate } from './directory.js';

/** Replace refs are disabled, since they would substitute one object for another. */
const ENV = { ...process.env, GIT_NO_REPLACE_OBJECTS: '1', GIT_LITERAL_PATHSPECS: '1', GIT_TERMINAL_PROMPT: '0' };
const KINDS: Record<string, TreeEntry['kind']> = { '040000': 'folder', '120000': 'link', '160000': 'submodule' };

export class Clone {
  readonly #objects = new CatFile((args) => spawn('git', ['-C', this.directory, ...args], { env: ENV }));

  /** `root` is the config root's path from the top of the repository, and `failure` the code of git's errors. */
  constructor(
    readonly directory: string,
    readonly root = '.',
    private readonly failure: Code = 'clone_unreadable',
  ) {}

  git(args: string[], timeout = 0): Promise<string> {
    const options = { env: ENV, maxBuffer: LIMITS.git_output_bytes, timeout };
    return new Promise((resolve, reject) => {
      execFile('git', ['-C', this.directory, ...args], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const cause = stderr.trim().split('\n')[0] || (error.killed ? 'it took too long' : (error.code ?? 'no reason'));
        const message = `git ${args[0]} failed: ${clip(String(cause).replace(/\/\/[^/@\s]*@/g, '//'), 300)}`;
        reject(new StationError(args[0] === 'fetch' ? 'remote_unreachable' : this.failure, message));
      });
    });
  }

  async lines(...args: string[]): Promise<string[]> {
    return (await this.git(args)).split('\n').filter(Boolean);
  }

  /** The first line of git's output, or undefined if git fails, as it does for something that does not exist. */
  async optional(...args: string[]): Promise<string | undefined> {
    return (await this.lines(...args).catch(() => []))[0];
  }

  /** The bytes of `OID` or `OID:PATH`; undefined if the object is missing or larger than `maxBytes`. */
  async read(name: string, maxBytes: number = LIMITS.status_file_bytes): Promise<Buffer | undefined> {
    const bytes = await this.#read(name, maxBytes);
    return typeof bytes === 'string' ? undefined : bytes;
  }

  async #read(name: string, maxBytes: number): Promise<Buffer | 'missing' | 'too_large'> {
    const answer = await this.#objects.read(name, maxBytes);
    if (answer === 'failed') throw new StationError(this.failure, `git cat-file stopped while it read ${name}`);
    return answer;
  }

  /** The full id of a commit that the clone holds. */
  resolve(name: string): Promise<string | undefined> {
    return this.optional('rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`);
  }

  mergeBase(commit: string): Promise<string | undefined> {
    return this.optional('merge-base', commit, 'HEAD');
  }

  async isShallow(): Promise<boolean> {
    return (await this.optional('rev-parse', '--is-shallow-repository')) === 'true';
  }

  /** The parents of the commits, up to `commit`, that added or removed `text` in a config folder. Newest first. */
  async beforeChangesOf(text: string, folder: string, commit: string, limit: number): Promise<string[]> {
    const options = ['--first-parent', '-m', '--no-patch', '--no-textconv', '--no-show-signature', '--format=%P', '-i'];
    const search = [`-S${text}`, `--max-count=${limit}`];
    const lines = await this.lines('log', ...options, ...search, commit, '--', posix.join(this.root, folder));
    return lines.map((parents) => parents.replace(/ .*/, ''));
  }

  /** The first-parent commits, up to `commit`, that changed a config file. Newest first. */
  changesOf(file: string, commit: string, limit: number): Promise<string[]> {
    return this.lines('rev-list', '--first-parent', `--max-count=${limit}`, commit, '--', posix.join(this.root, file));
  }

  /** Whether a first-parent commit after `from`, up to `to`, changes anything at or below `paths`. */
  async changes(paths: string[], from: string, to: string): Promise<boolean> {
    return (
      (await this.lines('rev-list', '--first-parent', '--max-count=1', `${from}..${to}`, '--', ...paths)).length > 0
    );
  }

  async descends(commit: string, ancestor: string): Promise<boolean> {
    return (await this.git(['merge-base', '--is-ancestor', ancestor, commit]).catch(() => undefined)) !== undefined;
  }

  /** Each station's status ref. What a remote has wins over a local branch, and `origin` over other remotes. */
  async statusRefs(): Promise<Map<string, string>> {
    const patterns = ['refs/heads/status/', 'refs/remotes/*/status/*'];
    const refs = await this.lines('for-each-ref', '--format=%(refname)', ...patterns);
    const rank = (ref: string): number =>
      ['refs/remotes/', 'refs/remotes/origin/'].filter((start) => ref.startsWith(start)).length;
    const named = new Map(refs.sort((a, b) => rank(a) - rank(b)).map((ref) => [posix.basename(ref), ref]));
    return new Map([...named].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  /** Brings every remote's branches up to date, the status branches even in a single-branch clone. */
  async fetch(timeout: number): Promise<void> {
    for (const remote of await this.lines('remote')) {
      const usual = await this.lines('config', '--get-all', `remote.${remote}.fetch`).catch(() => []);
      const status = `+refs/heads/status/*:refs/remotes/${remote}/status/*`;
      await this.git(['fetch', '--quiet', '--no-tags', '--', remote, ...usual, status], timeout);
    }
  }

  /** Everything in a commit, by its path from the top of the repository. */
  async #entries(commit: string): Promise<Map<string, Omit<TreeEntry, 'path'>>> {
    const rows = (await this.git(['ls-tree', '-r', '-t', '-z', '--full-tree', commit])).split('\0').filter(Boolean);
    const entries = rows.map((row) => {
      const [mode = '', , id = ''] = row.split(/[ \t]/, 3);
      return [row.slice(row.indexOf('\t') + 1), { kind: KINDS[mode] ?? 'file', id }] as const;
    });
    return new Map([['.', { kind: 'folder', id: commit }], ...entries]);
  }

  tree(commit: string, root = this.root): Tree {
    let listed: Promise<Map<string, Omit<TreeEntry, 'path'>>> | undefined;
    const entries = (): NonNullable<typeof listed> => (listed ??= this.#entries(commit));
    const full = (path: string): string => posix.join(root, path).replace(/\/$/, '');
    return {
      root,
      async entry(path) {
        const found = (await entries()).get(full(path));
        return found && { path, ...found };
      },
      async list(folder) {
        const prefix = full(folder) === '.' ? '' : `${full(folder)}/`;
        return [...(await entries())]
          .filter(([path, { kind }]) => kind !== 'folder' && path.startsWith(prefix))
          .map(([path, entry]) => ({ path: posix.join(folder, path.slice(prefix.length)), ...entry }))
          .sort((a, b) => (a.path < b.path ? -1 : 1));
      },
      read: async ({ path, id }, maxBytes) => {
        const bytes = await this.#read(id, maxBytes);
        if (bytes !== 'missing') return bytes === 'too_large' ? undefined : bytes;
        throw new StationError(this.failure, `the clone lacks the contents of ${path} in ${short(commit)}`);
      },
    };
  }

  /** Runs `work`, then ends the `git cat-file` that it started. */
  async use<Result>(work: (clone: Clone) => Promise<Result>): Promise<Result> {
    try {
      await this.git(['rev-parse', '--git-dir']);
      return await work(this);
    } finally {
      await this.#objects.close();
    }
  }
}

/** The clone whose work tree holds the config root `dir`. */
export function checkoutAt(dir: string): Clone {
  const { top, root } = locate(dir);
  if (!top) throw new StationError('checkout_unreadable', `${dir} is in no git repository, so it has no base`);
  return new Clone(top, root, 'checkout_unreadable');
}

/** Runs `work` in a temporary empty repository whose remote is `url`. */
export async function withScratchClone<Result>(url: string, work: (clone: Clone) => Promise<Result>): Promise<Result> {
  const clone = new Clone(await mkdtemp(join(tmpdir(), 'station-clone-')));
  try {
    await clone.git(['init', '--quiet', '--bare']);
    await clone.git(['remote', 'add', '--', 'origin', url]);
    return await clone.use(work);
  } finally {
    await rm(clone.directory, { recursive: true, force: true });
  }
}
