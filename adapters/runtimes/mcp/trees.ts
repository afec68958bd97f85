// The unpacked archives of servers, each in a folder named after its digest. A folder that an earlier process left is used only
// once it has been compared with freshly checked bytes, which is much quicker than deleting and unpacking it again.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Artifact } from '../../../station/ports/runtime.js';
import { orUndefined } from '../../fallible.js';

interface Tree {
  ready: Promise<void>;
  /** The servers that run from the folder. */
  users: number;
  /** Whether it goes when its last user does. */
  retired: boolean;
}

export class Trees {
  readonly #trees = new Map<string, Tree>();
  /** By the name of the folder. */
  readonly #removals = new Map<string, Promise<unknown>>();

  constructor(private readonly root: string) {}

  async acquire(artifact: Artifact): Promise<{ path: string; release: () => void }> {
    const { sha256 } = artifact;
    const path = join(this.root, sha256);
    const tree = this.#trees.get(sha256) ?? { ready: this.#prepare(artifact, path), users: 0, retired: false };
    this.#trees.set(sha256, Object.assign(tree, { users: tree.users + 1, retired: false }));
    const release = (): void => {
      if (--tree.users === 0 && tree.retired && this.#trees.get(sha256) === tree) this.forget(sha256);
    };
    await tree.ready.catch((error: unknown) => {
      tree.retired = true;
      release();
      throw error;
    });
    if (existsSync(path)) return { path, release };
    // Someone has deleted the cache folder, so unpack again.
    if (this.#trees.get(sha256) === tree) this.#trees.delete(sha256);
    return this.acquire(artifact);
  }

  /** Deletes the folder, once no server runs from it. */
  forget(sha256: string): void {
    const tree = this.#trees.get(sha256);
    if (tree && tree.users > 0) return void (tree.retired = true);
    this.#trees.delete(sha256);
    this.#remove(sha256);
  }

  /** Deletes what earlier processes left, unless it is still needed. */
  tidy(isNeeded: (sha256: string) => boolean): void {
    for (const name of orUndefined(() => readdirSync(this.root)) ?? [])
      if (!this.#trees.has(name) && !this.#removals.has(name) && !isNeeded(name)) this.#remove(name);
  }

  async settled(): Promise<void> {
    await Promise.all(this.#removals.values());
  }

  async #prepare(artifact: Artifact, path: string): Promise<void> {
    const [{ isUnpacked, unpack }, bytes] = [await import('./unpack.js'), artifact.read()];
    if (await isUnpacked(bytes, path)) return;
    this.#remove(artifact.sha256);
    await unpack(bytes, path);
  }

  /** The folder is moved aside at once, and deleted in the background, so that no call waits for that. */
  #remove(name: string): void {
    const aside = randomUUID();
    try {
      renameSync(join(this.root, name), join(this.root, aside));
    } catch {
      // It is gone already, or a later pass tries again.
      return;
    }
    const removal = rm(join(this.root, aside), { recursive: true, force: true }).catch(() => {});
    this.#removals.set(
      aside,
      removal.finally(() => this.#removals.delete(aside)),
    );
  }
}
