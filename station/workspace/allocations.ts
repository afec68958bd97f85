import { randomUUID } from 'node:crypto';
import { hashOf, sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import type { Store } from '../store/store.js';
import { foldersAbove, workspacePath } from './paths.js';
import { Workspace } from './workspace.js';

export interface BaseFile {
  path: string;
  bytes: Uint8Array;
}

export class Allocations {
  constructor(private readonly store: Store) {}

  open(name: string): Workspace {
    const [base] = this.store.values<string>('SELECT base FROM allocations WHERE name = ?', name);
    if (base === undefined) throw new StationError('allocation_unknown', `there is no allocation named ${name}`);
    return new Workspace(this.store, name, base);
  }

  /** Lends `work` an allocation that starts with `files`, and is gone afterwards. */
  async withScratch<Result>(files: BaseFile[], work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
    const name = `scratch-${randomUUID()}`;
    this.store.transaction(() =>
      this.store.run('INSERT INTO allocations VALUES (?, ?, 1)', name, this.#storeBase(files)),
    );
    try {
      return await work(this.open(name));
    } finally {
      this.store.run('DELETE FROM allocations WHERE name = ?', name);
    }
  }

  /** Only a new owner may call this: no call is left that could use one. */
  removeScratch(): void {
    this.store.run('DELETE FROM allocations WHERE scratch');
  }

  /** A base is named by its content, so allocations that start from the same files share one. */
  #storeBase(given: BaseFile[]): string {
    const files = given.map(({ path, bytes }) => ({ path: workspacePath(path), bytes, digest: sha256(bytes) }));
    const digests = new Map(files.map(({ path, digest }) => [path, digest]));
    const base = hashOf(Object.fromEntries(digests));
    for (const { path, bytes, digest } of files) {
      const obstacle = foldersAbove(path).find((folder) => digests.has(folder));
      if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
      this.store.run('INSERT OR IGNORE INTO contents VALUES (?, ?)', digest, bytes);
      this.store.run('REPLACE INTO base_files VALUES (?, ?, ?)', base, path, digest);
    }
    return base;
  }
}
