import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { same } from '../../schemas/json.js';
import type { FileContent } from '../ports/folders.js';
import type { Store } from '../store/store.js';
import { requireFileFits, requireRoom } from './bounds.js';
import { workspacePath } from './paths.js';

/** The paths of one allocation within a range: its own files, and those of the base that it has not changed. */
const PATHS = `
  SELECT path FROM changes WHERE allocation = ? AND path >= ? AND path <= ? AND bytes IS NOT NULL
  UNION ALL
  SELECT path FROM files_in_bases AS shared WHERE base = ? AND path >= ? AND path <= ?
    AND NOT EXISTS (SELECT 1 FROM changes WHERE allocation = ? AND path = shared.path)
  ORDER BY path LIMIT ?`;

/** The changes that leave a path other than the base has it. Its parameters are the base and the allocation. */
const DIFFERENCES = `
  SELECT json_object('path', path, 'before', json(before), 'after', json(after)) FROM (
    SELECT path, ${versionIn('own')} AS after,
      coalesce((SELECT ${versionIn('shared')} FROM files_in_bases AS shared WHERE base = ? AND path = own.path), 'null') AS before
    FROM changes AS own WHERE allocation = ?
  ) WHERE before != after ORDER BY path`;

export interface Version {
  sha256: string;
  size: number;
  executable: boolean;
  /** Its permissions. A file that only a Wasm or JavaScript plugin has written has none. */
  mode?: number;
}

/** Null stands for no file. */
export interface FileDifference {
  path: string;
  before: Version | null;
  after: Version | null;
}

/** SQL for the JSON text of a row's Version. */
function versionIn(table: string): string {
  return `iif(${table}.sha256 IS NULL, 'null', json_patch(json_object('sha256', ${table}.sha256, 'size', ${table}.size,
    'executable', json(iif(${table}.executable, 'true', 'false'))), json_object('mode', ${table}.mode)))`;
}

export function versionsOf(store: Store, base: string): Map<string, Version> {
  const sql = `SELECT json_array(path, json(${versionIn('files_in_bases')})) FROM files_in_bases WHERE base = ?`;
  return store.map(sql, base);
}

const LAST_CHARACTER = '\u{10ffff}';

/** The files of one allocation: an immutable shared base, under its own changes and tombstones. */
export class Workspace {
  constructor(
    private readonly store: Store,
    readonly name: string,
    readonly base: string,
  ) {}

  read(given: string): Buffer {
    const path = workspacePath(given);
    const own = this.store.values<Buffer | null>(
      'SELECT bytes FROM changes WHERE allocation = ? AND path = ?',
      this.name,
      path,
    );
    const shared =
      'SELECT bytes FROM contents WHERE sha256 = (SELECT sha256 FROM files_in_bases WHERE base = ? AND path = ?)';
    const [bytes] = own.length > 0 ? own : this.store.values<Buffer>(shared, this.base, path);
    if (!bytes) throw this.#missing(path);
    return bytes;
  }

  list(prefix: string): string[] {
    return this.#between(prefix, prefix + LAST_CHARACTER, -1);
  }

  /** Unless `permissions` are given, a file keeps those that it had. */
  write(given: string, bytes: Uint8Array, permissions?: Pick<Version, 'executable' | 'mode'>): void {
    const path = workspacePath(given);
    requireFileFits(path, bytes.length);
    const [below] = this.#between(`${path}/`, `${path}/${LAST_CHARACTER}`, 1);
    const obstacle = below ?? foldersAbove(path).find((folder) => this.#has(folder));
    if (obstacle) throw new StationError('path_conflict', `${path} cannot be a file while ${obstacle} is one`);
    const old = this.version(path);
    const { executable = false, mode = null } = permissions ?? old ?? {};
    this.store.transaction(() => {
      this.#grow(old ? 0 : 1, bytes.length - (old?.size ?? 0));
      const sql = 'REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)';
      this.store.run(sql, this.name, path, sha256(bytes), bytes.length, Number(executable), bytes, mode);
      if (!old) this.dropEmptyFolders(path);
    });
  }

  remove(given: string): void {
    const path = workspacePath(given);
    const old = this.version(path);
    if (!old) throw this.#missing(path);
    this.store.transaction(() => {
      this.#grow(-1, -old.size);
      if (this.store.row('SELECT 1 FROM files_in_bases WHERE base = ? AND path = ?', this.base, path)) {
        this.store.run('REPLACE INTO changes (allocation, path) VALUES (?, ?)', this.name, path);
      } else {
        this.store.run('DELETE FROM changes WHERE allocation = ? AND path = ?', this.name, path);
      }
    });
  }

  version(path: string): Version | null {
    const sql = `SELECT coalesce(
      (SELECT ${versionIn('changes')} FROM changes WHERE allocation = ? AND path = ?),
      (SELECT ${versionIn('files_in_bases')} FROM files_in_bases WHERE base = ? AND path = ?), 'null')`;
    return this.store.parsed<Version | null>(sql, this.name, path, this.base, path)[0] ?? null;
  }

  /** Every file that it shows. */
  versions(): Map<string, Version> {
    const versions = versionsOf(this.store, this.base);
    for (const { path, after } of this.changes()) {
      if (after) versions.set(path, after);
      else versions.delete(path);
    }
    return versions;
  }

  /** The paths that its calls have written, each with its place in the order of the last writes. */
  writeOrder(): Map<string, number> {
    return this.store.map('SELECT json_array(path, rowid) FROM changes WHERE allocation = ?', this.name);
  }

  /** Reads each of these files only when its turn comes: first those of the base, then the others as they were written. */
  *files(versions: [string, Version][]): Iterable<FileContent> {
    const order = this.writeOrder();
    for (const [path, { executable, mode }] of versions.toSorted(
      ([a], [b]) => (order.get(a) ?? 0) - (order.get(b) ?? 0),
    ))
      yield { path, bytes: this.read(path), executable, mode, is_newest: order.has(path) };
  }

  /** The empty folders that processes have left. */
  emptyFolders(): string[] {
    return this.store.values('SELECT path FROM empty_folders WHERE allocation = ? ORDER BY path', this.name);
  }

  setEmptyFolder(path: string, isEmptyFolder: boolean): void {
    const sql = isEmptyFolder
      ? 'REPLACE INTO empty_folders VALUES (?, ?)'
      : 'DELETE FROM empty_folders WHERE allocation = ? AND path = ?';
    this.store.run(sql, this.name, path);
  }

  /** Makes these its only empty folders. */
  setEmptyFolders(given: string[]): void {
    const paths = given.map((path) => workspacePath(path.replace(/\/$/, '')));
    const held = this.emptyFolders();
    if (same(held.toSorted(), paths.toSorted())) return;
    for (const path of held) this.setEmptyFolder(path, false);
    for (const path of paths) this.setEmptyFolder(path, true);
    this.#grow(0, 0);
  }

  /** Forgets those at and below `path`. */
  dropEmptyFolders(path: string): void {
    const sql = 'DELETE FROM empty_folders WHERE allocation = ? AND (path = ? OR path BETWEEN ? AND ?)';
    this.store.run(sql, this.name, path, `${path}/`, `${path}/${LAST_CHARACTER}`);
  }

  /** Gives these files the versions that the base has, and forgets these empty folders. */
  drop(changes: FileDifference[], folders: string[]): void {
    const original = this.original();
    this.store.transaction(() => {
      for (const { path, after } of changes) if (after) this.remove(path);
      for (const { path, before } of changes) if (before) this.write(path, original.read(path), before);
      for (const folder of folders) this.setEmptyFolder(folder, false);
      this.#grow(0, 0);
    });
  }

  /** A value that changes whenever the allocation's files do. */
  revision(): string | undefined {
    return this.store.values<string>('SELECT revision FROM allocations WHERE name = ?', this.name)[0];
  }

  atomically(work: () => void): void {
    this.store.transaction(work);
  }

  changes(): FileDifference[] {
    return this.store.parsed(DIFFERENCES, this.base, this.name);
  }

  /** The same allocation without its changes, for reading only. */
  original(): Pick<Workspace, 'read'> {
    return new Workspace(this.store, '', this.base);
  }

  #grow(files: number, size: number): void {
    const sql = `UPDATE allocations SET files = files + ?, size = size + ?, revision = hex(randomblob(12))
      WHERE name = ? RETURNING files, size`;
    const totals = this.store.row<{ files: number; size: number }>(sql, files, size, this.name);
    if (totals && (files > 0 || size > 0)) requireRoom(`the allocation ${this.name}`, totals.files, totals.size);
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
