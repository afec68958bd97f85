// A base is named by its content, so allocations that start from the same files share one.
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import type { FileContent } from '../ports.js';
import type { Store } from '../store/store.js';
import { requireFileFits, requireRoom } from './bounds.js';
import { workspacePath } from './paths.js';
import { type Version, versionIn } from './workspace.js';

export interface Base {
  id: string;
  files: number;
  size: number;
}

/** A base that is still being stored. Until an allocation names it, what it has stored counts as garbage. */
export class BaseDraft {
  readonly #versions = new Map<string, Version>();
  #size = 0;

  constructor(private readonly store: Store) {}

  get versions(): ReadonlyMap<string, Version> {
    return this.#versions;
  }

  startFrom(base: string): void {
    const sql = `SELECT json_array(path, json(${versionIn('base_files')})) FROM base_files WHERE base = ?`;
    for (const [path, version] of this.store.parsed<[string, Version]>(sql, base)) this.set(path, version);
  }

  add({ path: given, bytes, executable = false, mode }: FileContent): void {
    const path = workspacePath(given);
    requireFileFits(path, bytes.length);
    const digest = sha256(bytes);
    this.set(path, { sha256: digest, size: bytes.length, executable, mode });
    this.store.run('INSERT OR IGNORE INTO contents VALUES (?, ?)', digest, bytes);
  }

  /** Holds only one batch in memory. */
  async addAll(files: AsyncIterable<FileContent>): Promise<void> {
    let batch: FileContent[] = [];
    let size = 0;
    for await (const file of files) {
      size += file.bytes.length;
      if (batch.push(file) < LIMITS.batch_rows && size < LIMITS.batch_bytes) continue;
      await this.store.inBatches(batch, (one) => this.add(one));
      [batch, size] = [[], 0];
    }
    await this.store.inBatches(batch, (one) => this.add(one));
  }

  drop(path: string): void {
    this.#size -= this.#versions.get(path)?.size ?? 0;
    this.#versions.delete(path);
  }

  /** Names the base. It is whole once every step has been taken. */
  finish(): { base: Base; steps: (() => void)[] } {
    requireRoom('the allocation', this.#versions.size, this.#size);
    const entries = [...this.#versions].sort(([one], [other]) => (one < other ? -1 : 1));
    const id = sha256(
      entries.map(([path, version]) => `${version.sha256} ${version.executable} ${version.mode} ${path}`).join('\n'),
    );
    const steps = entries.map(([path, version]) => (): void => {
      const obstacle = foldersAbove(path).find((folder) => this.#versions.has(folder));
      if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
      const sql = 'INSERT OR IGNORE INTO base_files VALUES (?, ?, ?, ?, ?, ?)';
      this.store.run(sql, id, path, version.sha256, version.size, Number(version.executable), version.mode ?? null);
    });
    return { base: { id, files: entries.length, size: this.#size }, steps };
  }

  async finishInBatches(): Promise<Base> {
    const { base, steps } = this.finish();
    await this.store.inBatches(steps, (step) => step());
    return base;
  }

  /** The contents of `version` must be stored already. */
  set(path: string, version: Version): void {
    this.drop(path);
    this.#versions.set(path, version);
    this.#size += version.size;
  }
}
