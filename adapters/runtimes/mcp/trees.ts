// Unpacks each server archive once, from freshly checked bytes. Folders left by an earlier process are not trusted.
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Artifact } from '../../../station/ports.js';

interface UnpackedArchive {
  path: string;
  ready: Promise<void>;
  /** A reference count: one for each server that runs from the folder, and one while it is in the cache. */
  users: number;
}

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

function dropReference(tree: UnpackedArchive): void {
  if (--tree.users === 0) remove(tree.path);
}

export class Trees {
  readonly #trees = new Map<string, UnpackedArchive>();
  #cleared = false;

  constructor(private readonly root: string) {}

  /** The folder is deleted once every user has called `release` and `forget` has been called. */
  async acquire(artifact: Artifact): Promise<{ path: string; release: () => void }> {
    const tree = this.#trees.get(artifact.sha256) ?? this.#add(artifact);
    tree.users++;
    await tree.ready.catch((error: unknown) => {
      this.#drop(artifact, tree);
      throw error;
    });
    if (existsSync(tree.path)) return { path: tree.path, release: () => dropReference(tree) };
    // Someone has deleted the cache folder, so unpack again.
    this.#drop(artifact, tree);
    return this.acquire(artifact);
  }

  forget(sha256: string): void {
    const tree = this.#trees.get(sha256);
    this.#trees.delete(sha256);
    if (tree) dropReference(tree);
  }

  #drop({ sha256 }: Artifact, tree: UnpackedArchive): void {
    if (this.#trees.get(sha256) === tree) this.forget(sha256);
    dropReference(tree);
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
