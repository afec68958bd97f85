import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Store } from '../store/store.js';
import { foldersAbove, workspacePath } from './paths.js';

/** The paths of one allocation within a range: its own files, and those of the base that it has not changed. */
const PATHS = `
  SELECT path FROM changes WHERE allocation = ? AND path >= ? AND path <= ? AND bytes IS NOT NULL
  UNION ALL
  SELECT path FROM base_files WHERE base = ? AND path >= ? AND path <= ?
    AND NOT EXISTS (SELECT 1 FROM changes WHERE allocation = ? AND path = base_files.path)
  ORDER BY path LIMIT ?`;

const LAST_CHARACTER = '\u{10ffff}';

/** The files of one allocation: an immutable shared base, under its own changes and tombstones. */
export class Workspace {
  constructor(
    private readonly store: Store,
    readonly name: string,
    private readonly base: string,
  ) {}

  read(given: string): Buffer {
    const path = workspacePath(given);
    const own = this.store.values<Buffer | null>(
      'SELECT bytes FROM changes WHERE allocation = ? AND path = ?',
      this.name,
      path,
    );
    const shared = 'SELECT bytes FROM base_files JOIN contents USING (sha256) WHERE base = ? AND path = ?';
    const [bytes] = own.length > 0 ? own : this.store.values<Buffer>(shared, this.base, path);
    if (!bytes) throw this.#missing(path);
    return bytes;
  }

  list(prefix: string): string[] {
    return this.#between(prefix, prefix + LAST_CHARACTER, -1);
  }

  write(given: string, bytes: Uint8Array): void {
    const path = workspacePath(given);
    if (bytes.length > LIMITS.file_bytes) {
      throw new StationError(
        'file_too_large',
        `${path} would have ${bytes.length} bytes; the limit is ${LIMITS.file_bytes}`,
      );
    }
    const [below] = this.#between(`${path}/`, `${path}/${LAST_CHARACTER}`, 1);
    const obstacle = below ?? foldersAbove(path).find((folder) => this.#has(folder));
    if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
    this.store.run('REPLACE INTO changes VALUES (?, ?, ?)', this.name, path, bytes);
  }

  remove(given: string): void {
    const path = workspacePath(given);
    if (!this.#has(path)) throw this.#missing(path);
    if (this.store.row('SELECT 1 FROM base_files WHERE base = ? AND path = ?', this.base, path)) {
      this.store.run('REPLACE INTO changes VALUES (?, ?, NULL)', this.name, path);
    } else {
      this.store.run('DELETE FROM changes WHERE allocation = ? AND path = ?', this.name, path);
    }
  }

  #has(path: string): boolean {
    return this.#between(path, path, 1).length > 0;
  }

  #between(first: string, last: string, limit: number): string[] {
    return this.store.values(PATHS, this.name, first, last, this.base, first, last, this.name, limit);
  }

  #missing(path: string): StationError {
    return new StationError('file_missing', `there is no file ${path}`);
  }
}
