import Database from 'better-sqlite3';

/**
 * K8. Takes the operating system's lock on `path`, and gives the way to release it; undefined if another has it.
 * Node has no call for such a lock, but SQLite holds one for an open transaction. It ends with the process.
 */
export function tryLock(path: string): (() => void) | undefined {
  const database = new Database(path, { timeout: 0 });
  try {
    database.pragma('journal_mode = MEMORY');
    database.exec('BEGIN EXCLUSIVE');
    return () => database.close();
  } catch (error) {
    database.close();
    if (error instanceof Database.SqliteError && error.code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
