import { open } from 'node:fs/promises';
import { setImmediate as yieldToEventLoop, setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { isStorageFault, type Problem, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import { MIGRATIONS } from './format.js';

type Parameter = string | number | Uint8Array | null;

const REMEMBERED_TABLES = /\b(?:serving|generations|policies|revocations|environments|settings)\b/;

/** One SQLite connection. Rows are trusted to have the shape that the query's caller names. */
export class Store {
  /** Hears of each failure of the disk or the file, whoever then handles the error. */
  onFault: ((fault: Problem) => void) | undefined;
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  /** The statements that can change what `remembered` holds. */
  readonly #forgetting = new Set<Database.Statement>();
  #remembered: LRUCache<string, { value: unknown }> | undefined;
  /** The last value of `othersVersion`, and whether it was read in this turn of the event loop. */
  #checkedVersion: { version: number; fresh: boolean } = { version: 0, fresh: false };
  #watches = 0;
  readonly #syncing = new Mutex();
  #nextSync: Promise<void> | undefined;
  #syncedAt = -Infinity;
  #transact: ((run: () => unknown) => unknown) | undefined;

  private constructor(database: Database.Database) {
    this.#database = database;
  }

  /** For the owner of a home: creates or migrates the database. */
  static open(path: string): Store {
    const store = new Store(new Database(path));
    const format = store.format();
    // Only an empty database accepts this setting. It lets free pages go back to the disk a few at a time.
    if (format === 0) store.#database.pragma('auto_vacuum = INCREMENTAL');
    store.#database.pragma('journal_mode = WAL');
    // A reopened WAL database falls back to NORMAL, which may lose acknowledged writes when the power fails.
    store.#database.pragma('synchronous = FULL');
    // Otherwise a row that has been moved or rewritten leaves a copy in its old page, which outlasts the row.
    store.#database.pragma('secure_delete = FAST');
    if (format < MIGRATIONS.length) store.#migrate(format);
    return store;
  }

  /** For a process that is not the owner. Undefined if the database has yet to be created or migrated. */
  static read(path: string): Store | undefined {
    const store = Store.unmigrated(path, { readonly: true });
    if (store.format() === MIGRATIONS.length) return store;
    store.close();
    return undefined;
  }

  /** Opens the database in the format that it has. Only the table of settings is the same in every format. */
  static unmigrated(path: string, options: { readonly: boolean }): Store {
    return new Store(new Database(path, options));
  }

  static #blank: Buffer | undefined;

  /** For a disposable station. Copying a blank database is far quicker than creating its tables. */
  static inMemory(): Store {
    Store.#blank ??= Store.open(':memory:').#database.serialize();
    return new Store(new Database(Store.#blank));
  }

  /** It closes the store and throws, if a later version wrote the database. */
  format(): number {
    const format = Number(this.#database.pragma('user_version', { simple: true }));
    if (format <= MIGRATIONS.length) return format;
    this.close();
    const message = `${this.#database.name} has format ${format}; this Stationmaster reads up to ${MIGRATIONS.length}`;
    throw new StationError('format_too_new', message);
  }

  #migrate(from: number): void {
    this.transaction(() => {
      for (const migration of MIGRATIONS.slice(from)) this.#database.exec(migration);
      this.#database.pragma(`user_version = ${MIGRATIONS.length}`);
    });
  }

  #watched<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      const found = error instanceof Database.SqliteError && problemOf(error);
      if (found && isStorageFault(found)) this.onFault?.(found);
      throw error;
    }
  }

  #prepared(sql: string): Database.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      this.#statements.set(sql, (statement = this.#database.prepare(sql)));
      if (!statement.readonly && REMEMBERED_TABLES.test(sql)) this.#forgetting.add(statement);
    }
    if (this.#forgetting.has(statement)) this.#remembered?.clear();
    return statement;
  }

  /**
   * For what every call reads several times, from the tables that say what may run. The value is shared, and lasts until one of
   * those tables is written. A write by another connection shows from the next turn of the event loop.
   */
  remembered<Value>(key: string, read: () => Value): Value {
    // A transaction may yet be undone.
    if (this.inTransaction) return read();
    const values = (this.#remembered ??= new LRUCache({ max: LIMITS.remembered_rows }));
    if (!this.#checkedVersion.fresh) {
      const checked = { version: this.othersVersion(), fresh: true };
      if (checked.version !== this.#checkedVersion.version) values.clear();
      this.#checkedVersion = checked;
      setImmediate(() => (checked.fresh = false));
    }
    const known = values.get(key) ?? { value: read() };
    values.set(key, known);
    return known.value as Value;
  }

  /** Gives the number of rows changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    return this.#watched(() => this.#prepared(sql).run(...parameters).changes);
  }

  /** Adds a row whose keys name its columns. */
  insert(table: string, row: Record<string, Parameter>): void {
    const columns = Object.keys(row);
    this.run(
      `INSERT INTO ${table} (${columns.join(', ')}) VALUES (${columns.map(() => '?').join(', ')})`,
      ...Object.values(row),
    );
  }

  rows<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#watched(() => this.#prepared(sql).all(...parameters) as Row[]);
  }

  row<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.#watched(() => this.#prepared(sql).get(...parameters) as Row | undefined);
  }

  /** The first column of each row. */
  values<Value>(sql: string, ...parameters: Parameter[]): Value[] {
    return this.#watched(
      () =>
        this.#prepared(sql)
          .pluck()
          .all(...parameters) as Value[],
    );
  }

  /** The first column of each row, parsed as JSON. */
  parsed<Value>(sql: string, ...parameters: Parameter[]): Value[] {
    return this.values<string>(sql, ...parameters).map((text) => JSON.parse(text) as Value);
  }

  /** The first column of each row, parsed as a JSON array of a key and its value. */
  map<Key, Value>(sql: string, ...parameters: Parameter[]): Map<Key, Value> {
    return new Map(this.parsed<[Key, Value]>(sql, ...parameters));
  }

  /** Tells `listener` the value of `column` in each row of these tables that this connection adds, changes or deletes. */
  watch(tables: string[], column: string, listener: (value: string) => void): void {
    const name = `watch_${this.#watches++}`;
    this.#database.function(name, (value: unknown) => {
      listener(String(value));
    });
    const rows = { INSERT: ['new'], UPDATE: ['old', 'new'], DELETE: ['old'] };
    for (const table of tables) {
      for (const [event, sides] of Object.entries(rows)) {
        const calls = sides.map((side) => `${name}(${side}.${column})`).join(', ');
        this.#database.exec(
          `CREATE TEMP TRIGGER ${name}_${table}_${event} AFTER ${event} ON ${table} BEGIN SELECT ${calls}; END`,
        );
      }
    }
  }

  /** A number that changes whenever another connection commits. */
  othersVersion(): number {
    return this.values<number>('PRAGMA data_version')[0] ?? 0;
  }

  get inTransaction(): boolean {
    return this.#database.inTransaction;
  }

  /** All of `work` happens, or none of it. Transactions nest. */
  transaction<Result>(work: () => Result): Result {
    const transact = (this.#transact ??= this.#database.transaction((run: () => unknown) => run()));
    return this.#watched(() => transact(work) as Result);
  }

  /** As `transaction`, without waiting for the disk. It outlasts this process, and a power cut once a later one has been synced. */
  unsyncedTransaction(work: () => void): void {
    this.#database.exec('PRAGMA synchronous = NORMAL');
    try {
      this.transaction(work);
    } finally {
      this.#database.exec('PRAGMA synchronous = FULL');
    }
  }

  /** Resolves once every earlier transaction is on the disk. Those who ask soon after one sync has begun share the next, and the thread goes on. */
  sync(): Promise<void> {
    return (this.#nextSync ??= this.#syncing.run(async () => {
      const pause_ms = this.#syncedAt + LIMITS.sync_gap_ms - performance.now();
      if (pause_ms > 0) await sleep(pause_ms);
      this.#nextSync = undefined;
      if (this.#database.memory) return;
      this.#syncedAt = performance.now();
      try {
        // SQLite holds no lock on its log, so closing another descriptor of that file releases none.
        const log = await open(`${this.#database.name}-wal`);
        await log.sync().finally(() => log.close());
      } catch (error) {
        if (isStorageFault(problemOf(error))) this.onFault?.(problemOf(error));
        throw error;
      }
    }));
  }

  /** Does `work` for each item, in transactions short enough for the thread to answer others between them. */
  async inBatches<Item>(items: Item[], work: (item: Item) => void): Promise<void> {
    for (let next = 0; next < items.length; await yieldToEventLoop()) {
      const deadline = performance.now() + LIMITS.batch_ms;
      this.transaction(() => {
        do work(items[next++] as Item);
        while (next < items.length && performance.now() < deadline);
      });
    }
  }

  /** The first thing that SQLite finds wrong with the file, if anything. */
  damage(): string | undefined {
    const [verdict] = this.values<string>('PRAGMA integrity_check(1)');
    if (verdict !== 'ok') return verdict;
    const [table] = this.values<string>('PRAGMA foreign_key_check');
    return table && `a row of ${table} refers to one that is gone`;
  }

  /** Throws unless the database can take a row of some size. */
  probe(): void {
    this.run(`REPLACE INTO contents VALUES ('probe', zeroblob(?))`, LIMITS.disk_probe_bytes / 4);
    this.run(`DELETE FROM contents WHERE sha256 = 'probe'`);
  }

  #number(pragma: string): number {
    return Number(this.#database.pragma(pragma, { simple: true }));
  }

  /** The size of the file, less its free pages. */
  usedBytes(): number {
    return (this.#number('page_count') - this.#number('freelist_count')) * this.#number('page_size');
  }

  /** While `work` runs, the pages of a large value are zeroed as it is deleted, so that no later row inherits a part of it. */
  async overwritingFreed(work: () => Promise<void>): Promise<void> {
    this.#database.pragma('secure_delete = ON');
    await work().finally(() => this.#database.pragma('secure_delete = FAST'));
  }

  /** Gives free pages back to the disk, in steps for which a full disk's reserve has room. */
  async shrink(): Promise<void> {
    const step = Math.ceil(LIMITS.reserve_bytes / 16 / this.#number('page_size'));
    for (let left = this.#number('freelist_count'); left > 0; left -= step) {
      this.#database.exec(`PRAGMA incremental_vacuum(${step})`);
      await yieldToEventLoop();
    }
    // Writing the file anew holds up the thread, so it waits until the file is small.
    if (this.row(`SELECT 1 FROM settings WHERE name = 'stale_pages'`) && this.usedBytes() <= LIMITS.vacuum_bytes) {
      try {
        this.#database.exec(`VACUUM; DELETE FROM settings WHERE name = 'stale_pages'`);
      } catch (error) {
        // A disk without room for a second copy gets another try at the next collection.
        if (problemOf(error).code !== 'storage_failed') throw error;
      }
    }
    this.#emptyLog();
  }

  /** For a small deletion whose rows must leave the files at once. */
  erase(work: () => void): void {
    const before = this.#number('secure_delete');
    this.#database.pragma('secure_delete = ON');
    try {
      this.transaction(work);
    } finally {
      if (before !== 1) this.#database.pragma('secure_delete = FAST');
    }
    this.#emptyLog();
  }

  #emptyLog(): void {
    // A long reader, such as a backup, would hold up the thread. The space then returns at a later checkpoint.
    const patience = this.#number('busy_timeout');
    this.#database.pragma('busy_timeout = 0');
    try {
      this.#database.pragma('wal_checkpoint(TRUNCATE)');
    } finally {
      this.#database.pragma(`busy_timeout = ${patience}`);
    }
  }

  close(): void {
    this.#database.close();
  }
}
