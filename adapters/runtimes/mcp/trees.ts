// Each artifact is unpacked once, from bytes that have just been checked. What an earlier owner left is not trusted.
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Artifact } from '../../../station/ports.js';

interface UnpackedArchive {
  path: string;
  ready: Promise<void>;
  /** The servers that run from it, and the cache itself while it is listed there. */
  users: number;
}

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

function release(tree: UnpackedArchive): void {
  if (--tree.users === 0) remove(tree.path);
}

export class Trees {
  readonly #trees = new Map<string, UnpackedArchive>();
  #cleared = false;

  constructor(private readonly root: string) {}

  /** The folder stays until it has been both given back and forgotten. */
  async borrow(artifact: Artifact): Promise<{ path: string; giveBack: () => void }> {
    const tree = this.#trees.get(artifact.sha256) ?? this.#add(artifact);
    tree.users++;
    await tree.ready.catch((error: unknown) => {
      this.#drop(artifact, tree);
      throw error;
    });
    if (existsSync(tree.path)) return { path: tree.path, giveBack: () => release(tree) };
    // Anyone may empty a cache.
    this.#drop(artifact, tree);
    return this.borrow(artifact);
  }

  forget(sha256: string): void {
    const tree = this.#trees.get(sha256);
    this.#trees.delete(sha256);
    if (tree) release(tree);
  }

  #drop({ sha256 }: Artifact, tree: UnpackedArchive): void {
    if (this.#trees.get(sha256) === tree) this.forget(sha256);
    release(tree);
  }

  #add(artifact: Artifact): UnpackedArchive {
    if (!this.#cleared) remove(this.root);
    this.#cleared = true;
    const path = join(this.root, randomUUID());
    const tree = { path, ready: import('./unpack.js').then(({ unpack }) => unpack(artifact.read(), path)), users: 1 };
    this.#trees.set(artifact.sha256, tree);
    return tree;
  }
}
