// A user's own clone, read through the git program, which knows every layout that a clone can have.
import { execFile, spawn, type ChildProcessByStdio } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';

/** A replace ref would let one object pass for another. */
const ENV = { ...process.env, GIT_NO_REPLACE_OBJECTS: '1', GIT_LITERAL_PATHSPECS: '1', GIT_TERMINAL_PROMPT: '0' };
const KINDS: Record<string, TreeEntry['kind']> = { '040000': 'folder', '120000': 'link', '160000': 'submodule' };

export class Clone {
  #batch: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #chunks: AsyncIterator<Buffer> | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(readonly directory: string) {}

  git(words: string[], timeout = 0): Promise<string> {
    const options = { env: ENV, maxBuffer: LIMITS.git_response_bytes, timeout };
    return new Promise((resolve, reject) => {
      execFile('git', ['-C', this.directory, ...words], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const cause = stderr.trim().split('\n')[0] || (error.killed ? 'it took too long' : (error.code ?? 'no reason'));
        const message = `git ${words[0]} failed: ${clip(String(cause).replace(/\/\/[^/@\s]*@/g, '//'), 300)}`;
        reject(new StationError(words[0] === 'fetch' ? 'remote_unreachable' : 'clone_unreadable', message));
      });
    });
  }

  async lines(...words: string[]): Promise<string[]> {
    return (await this.git(words)).split('\n').filter(Boolean);
  }

  /** The bytes of `OID` or `OID:PATH`; undefined if there are none, or too many. */
  read(name: string, maxBytes: number = LIMITS.status_file_bytes): Promise<Buffer | undefined> {
    const answer = this.#turn.then(async () => {
      if (/[\r\n\0]/.test(name)) return undefined;
      const size = Number(/^[0-9a-f]+ \w+ (\d+)\n$/.exec((await this.#ask(`info ${name}`, 0)).toString())?.[1] ?? NaN);
      if (!(size <= maxBytes)) return undefined;
      return (await this.#ask(`contents ${name}`, size + 1)).subarray(-size - 1, -1);
    });
    this.#turn = answer.catch(() => {});
    return answer;
  }

  /** Gives a line of header and `more` bytes. */
  async #ask(command: string, more: number): Promise<Buffer> {
    if (!this.#batch) {
      const words = ['-C', this.directory, 'cat-file', '--batch-command'];
      this.#batch = spawn('git', words, { env: ENV, stdio: ['pipe', 'pipe', 'ignore'] }).on('error', () => {});
      this.#batch.stdin.on('error', () => {});
    }
    this.#chunks ??= this.#batch.stdout[Symbol.asyncIterator]();
    this.#batch.stdin.write(`${command}\n`);
    const parts: Buffer[] = [];
    for (let have = 0, wanted = Infinity; have < wanted;) {
      const next = await this.#chunks.next();
      if (next.done) throw new StationError('clone_unreadable', 'git cat-file stopped; git 2.36 or later is needed');
      if (wanted === Infinity && next.value.includes(10)) wanted = have + next.value.indexOf(10) + 1 + more;
      parts.push(next.value);
      have += next.value.length;
    }
    return Buffer.concat(parts);
  }

  /** The full id of a commit that the clone holds. */
  async commit(name: string): Promise<string | undefined> {
    const words = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`];
    return (await this.lines(...words).catch(() => []))[0];
  }

  async descends(commit: string, ancestor: string): Promise<boolean> {
    return this.git(['merge-base', '--is-ancestor', ancestor, commit]).then(
      () => true,
      () => false,
    );
  }

  /** Each station's status ref. What a remote has wins over a local branch, and `origin` over other remotes. */
  async statusRefs(): Promise<Map<string, string>> {
    const refs = await this.lines(
      'for-each-ref',
      '--format=%(refname)',
      'refs/heads/status/',
      'refs/remotes/*/status/*',
    );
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

  /** Everything in a commit, with paths from the top of the repository. */
  async entries(commit: string): Promise<TreeEntry[]> {
    const listing = await this.git(['ls-tree', '-r', '-t', '-z', '--full-tree', commit]);
    return listing
      .split('\0')
      .filter(Boolean)
      .map((line) => {
        const [mode = '', , id = ''] = line.split(/[ \t]/, 3);
        return { path: line.slice(line.indexOf('\t') + 1), kind: KINDS[mode] ?? 'file', id };
      });
  }

  async tree(commit: string, root: string): Promise<Tree> {
    const entries = new Map((await this.entries(commit)).map((entry) => [entry.path, entry]));
    return {
      root,
      entry: async (path) => {
        const found = entries.get(posix.join(root, path));
        return found && { ...found, path };
      },
      list: async (folder) => {
        const start = `${posix.join(root, folder)}/`;
        const within = [...entries.values()].filter(({ path, kind }) => kind !== 'folder' && path.startsWith(start));
        return within.map((entry) => ({ ...entry, path: `${folder}/${entry.path.slice(start.length)}` }));
      },
      read: ({ id }, maxBytes) => this.read(id, maxBytes),
    };
  }

  close(): void {
    this.#batch?.stdin.end();
  }
}

export async function withClone<Result>(directory: string, work: (clone: Clone) => Promise<Result>): Promise<Result> {
  const clone = new Clone(directory);
  try {
    await clone.git(['rev-parse', '--git-dir']);
    return await work(clone);
  } finally {
    clone.close();
  }
}

/** An empty repository whose remote is `url`, for as long as the work lasts. */
export async function withScratchClone<Result>(url: string, work: (clone: Clone) => Promise<Result>): Promise<Result> {
  const clone = new Clone(await mkdtemp(join(tmpdir(), 'station-clone-')));
  try {
    await clone.git(['init', '--quiet', '--bare']);
    await clone.git(['remote', 'add', '--', 'origin', url]);
    return await work(clone);
  } finally {
    clone.close();
    await rm(clone.directory, { recursive: true, force: true });
  }
}
