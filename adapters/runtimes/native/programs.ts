// A process needs a file to start from, so each artifact is written to disk once, from freshly checked bytes.
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Artifact } from '../../../station/ports/runtime.js';

export class Programs {
  /** The files that this process wrote. Those left by an earlier process are not trusted. */
  readonly #written = new Set<string>();

  constructor(private readonly root: string) {}

  pathOf(artifact: Artifact): string {
    const path = join(this.root, artifact.sha256);
    if (this.#written.has(path) && existsSync(path)) return path;
    const bytes = artifact.read();
    mkdirSync(this.root, { recursive: true, mode: 0o700 });
    rmSync(path, { force: true });
    writeFileSync(path, bytes, { mode: 0o500 });
    this.#written.add(path);
    return path;
  }

  /** The working directory of a call that has no allocation. */
  emptyFolder(): string {
    const path = join(this.root, 'empty');
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return path;
  }

  forget(sha256: string): void {
    const path = join(this.root, sha256);
    if (this.#written.delete(path)) rmSync(path, { force: true });
  }
}
