// The operations on a git remote: list branches, fetch, and push.
import { rmSync } from 'node:fs';
import { basename, isAbsolute } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { accessTo, servingEnv } from './access.js';
import { httpStatusOf, remoteError, unsupported } from './failures.js';
import { GitFailure, type GitOptions, type GitSettings, runGit } from './program.js';
import { finalAddress } from './redirects.js';
import { isHttp, type Remote } from './remote.js';
import { inCache, type Repository } from './repository.js';

export const HEADS = 'refs/heads/';

/** A failed fetch that says more than its code does. */
export class FetchError extends StationError {
  constructor(
    { problem }: StationError,
    readonly kind: 'silent' | 'id_refused',
  ) {
    super(problem.code, problem.message, problem);
  }
}

export interface FetchOptions {
  depth?: number;
  /** As for `git fetch --filter`. A host may ignore it. */
  filter?: string;
  signal?: AbortSignal;
}

/** They are not in the repository's own config, or reading an absent object would fetch it, without limit or token. */
const partial = (filter: string): GitSettings => ({
  'remote.origin.promisor': 'true',
  'remote.origin.partialclonefilter': filter,
});

export class GitConnection {
  /** Where the remote's address has redirected to. */
  #moved: string | undefined;

  constructor(readonly remote: Remote) {}

  /** The tip of each branch. */
  async branches(): Promise<Map<string, string>> {
    const { url } = this.remote;
    // For a path, `ls-remote` would start a shell and then this same command.
    const { stdout } = isAbsolute(url)
      ? await this.#run(['upload-pack', '--advertise-refs', url], { env: servingEnv(url) })
      : await this.#run(['ls-remote', '--heads', 'origin'], {});
    if (/^[0-9a-f]{4}shallow /m.test(stdout)) throw unsupported('shallow');
    if (/^[0-9a-f]{64}/m.test(stdout)) throw unsupported('sha256');
    const found = [...stdout.matchAll(/([0-9a-f]{40})[ \t]refs\/heads\/([^\0\n]+)/g)];
    // Git takes a page that asks for a sign-in for an empty repo.
    if (found.length === 0 && isHttp(url)) await finalAddress(this.remote, await this.remote.token());
    return new Map(found.map(([, oid = '', name = '']) => [name, oid]));
  }

  /** `wanted` is a refspec or an object's id. Gives whether the host has applied the filter. */
  async fetch(into: Repository, wanted: string, { depth, filter, signal }: FetchOptions = {}): Promise<boolean> {
    const options = ['--progress', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--keep'];
    if (depth) options.push(`--depth=${depth}`);
    if (filter) options.push(`--filter=${filter}`);
    // Git stores each changed folder's old tree again beside its delta. A tree is mostly hashes, so compressing it only takes time.
    const settings = { 'fetch.unpackLimit': '1', 'core.compression': '0', ...(filter && partial(filter)) };
    try {
      const { lines } = await this.#run(['fetch', ...options, 'origin', wanted], {
        gitdir: into.gitdir,
        settings,
        signal,
      });
      return filter !== undefined && !lines.some((line) => line.includes('filtering not recognized'));
    } catch (error) {
      for (const path of into.packFiles().keys())
        if (basename(path).startsWith('tmp_')) inCache(() => rmSync(path, { force: true }));
      throw error;
    }
  }

  /** Moves a branch to a commit of `source`, only if the branch is still at `from`. */
  async push(source: Repository, branch: string, from: string | undefined, to: string): Promise<void> {
    const lease = `--force-with-lease=${HEADS}${branch}:${from ?? ''}`;
    const args = ['push', '--porcelain', '--progress', lease, 'origin', `${to}:${HEADS}${branch}`];
    const isPartial = [...source.packFiles().keys()].some((path) => path.endsWith('.promisor'));
    await this.#run(args, { gitdir: source.gitdir, settings: isPartial ? partial('blob:none') : {} }, branch);
  }

  async #run(args: string[], options: GitOptions, pushed?: string, mayMove = true): ReturnType<typeof runGit> {
    const { remote } = this;
    const token = await remote.token();
    const { settings, env } = accessTo({ ...remote, url: this.#moved ?? remote.url }, token);
    try {
      return await runGit(args, {
        gitdir: options.gitdir,
        settings: { ...settings, ...options.settings },
        env: { ...env, ...options.env },
        signal: options.signal ?? remote.signal,
      });
    } catch (error) {
      if (!(error instanceof GitFailure)) throw error;
      const status = isHttp(remote.url) ? (httpStatusOf(error) ?? 0) : 0;
      if (mayMove && ((status >= 300 && status < 400) || (status === 404 && this.#moved))) {
        this.#moved = await finalAddress(remote, token);
        return this.#run(args, options, pushed, false);
      }
      const found = remoteError(error, { url: remote.url, token, pushed });
      if (error.timedOut) throw new FetchError(found, 'silent');
      throw /unadvertised object|not our ref/.test(error.message) ? new FetchError(found, 'id_refused') : found;
    }
  }

  /** A fetch can fail over damage to `repository`, so it is tried once more into a new one. A silent host gets no second try. */
  async fetchOrReplace(repository: Repository, ref: string, fetch: (into: Repository) => Promise<void>): Promise<void> {
    try {
      const tip = repository.ref(ref);
      // Older versions of git fetch a tip that they cannot read by starting themselves again, without end.
      await repository.closeReader();
      const isSound =
        tip !== undefined && typeof (await repository.read('commit', tip, LIMITS.git_object_bytes)) !== 'string';
      if (isSound) return await fetch(repository);
    } catch (error) {
      const mayBeDamage =
        error instanceof StationError && error.code === 'remote_unreachable' && !(error instanceof FetchError);
      if (!mayBeDamage) throw error;
    }
    await repository.replace(fetch);
  }
}
