// A base is named by its content, so allocations that start from the same files share one. One that differs little
// from an earlier base of its directory stores only the differences.
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import type { FileContent } from '../ports/folders.js';
import { addContents } from '../store/contents.js';
import type { Store } from '../store/store.js';
import { requireFileFits, requireRoom } from './bounds.js';
import { workspacePath } from './paths.js';
import { type Version, versionsOf } from './workspace.js';

export interface Base {
  id: string;
  files: number;
  size: number;
}

/** A base with more differences than this share of its files is stored whole, and later ones build on that. */
const LAYER_SHARE = 1 / 16;

const textOf = (version: Version | undefined): string => `${version?.sha256} ${version?.executable} ${version?.mode}`;

/** A base that is still being stored. Until an allocation names it, what it has stored counts as garbage. */
export class BaseDraft {
  readonly #versions = new Map<string, Version>();
  #size = 0;

  constructor(
    private readonly store: Store,
    private readonly directory: string | null,
  ) {}

  get versions(): ReadonlyMap<string, Version> {
    return this.#versions;
  }

  startFrom(base: string): void {
    for (const [path, version] of versionsOf(this.store, base)) this.set(path, version);
  }

  add({ path: given, bytes, executable = false, mode }: FileContent): void {
    const path = workspacePath(given);
    requireFileFits(path, bytes.length);
    const digest = sha256(bytes);
    this.set(path, { sha256: digest, size: bytes.length, executable, mode });
    addContents(this.store, digest, bytes);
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
    for (const [path] of entries) {
      const obstacle = foldersAbove(path).find((folder) => this.#versions.has(folder));
      if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
    }
    const id = sha256(entries.map(([path, version]) => `${textOf(version)} ${path}`).join('\n'));
    return { base: { id, files: entries.length, size: this.#size }, steps: this.#stepsFor(id, entries) };
  }

  #stepsFor(id: string, entries: [string, Version][]): (() => void)[] {
    const { store, directory } = this;
    if (store.row('SELECT 1 FROM bases WHERE base = ?', id)) return [];
    const addFile = ([path, { sha256: digest, size, executable, mode }]: [string, Version]): number =>
      store.run(
        'INSERT OR IGNORE INTO base_files VALUES (?, ?, ?, ?, ?, ?)',
        id,
        path,
        digest,
        size,
        Number(executable),
        mode ?? null,
      );
    const addBase = (parent: string | null): number =>
      store.run('INSERT OR IGNORE INTO bases VALUES (?, ?, ?)', id, parent, directory);

    const layer = this.#layerFor(id, entries);
    if (!layer)
      return [...entries.map((entry) => () => addFile(entry)), ...(directory === null ? [] : [() => addBase(null)])];
    const addLayer = (): void => {
      addBase(layer.parent);
      for (const path of layer.masks) store.run('INSERT INTO base_masks VALUES (?, ?)', id, path);
      layer.files.forEach(addFile);
    };
    return [addLayer];
  }

  /** The differences from the directory's latest whole base, if they are few. */
  #layerFor(
    id: string,
    entries: [string, Version][],
  ): { parent: string; masks: string[]; files: [string, Version][] } | undefined {
    const latest = 'SELECT base FROM bases WHERE directory = ? AND parent IS NULL ORDER BY rowid DESC LIMIT 1';
    const [parent] = this.store.values<string>(latest, this.directory);
    // Files that are there already, from a base that was not finished, would be shown twice.
    if (parent === undefined || this.store.row('SELECT 1 FROM base_files WHERE base = ?', id)) return undefined;
    const shared = versionsOf(this.store, parent);
    const files = entries.filter(([path, version]) => textOf(version) !== textOf(shared.get(path)));
    const masks = [...shared].flatMap(([path, version]) =>
      textOf(version) === textOf(this.#versions.get(path)) ? [] : path,
    );
    return Math.max(files.length, masks.length) <= entries.length * LAYER_SHARE ? { parent, masks, files } : undefined;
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
