import type { Store } from './store.js';

/** A single named value in the database. */
export class Setting<Value> {
  constructor(
    private readonly store: Store,
    private readonly name: string,
  ) {}

  get(): Value | undefined {
    return this.store.parsed<Value>('SELECT value FROM settings WHERE name = ?', this.name)[0];
  }

  set(value: Value): void {
    this.store.run('REPLACE INTO settings VALUES (?, ?)', this.name, JSON.stringify(value));
  }

  clear(): void {
    this.store.run('DELETE FROM settings WHERE name = ?', this.name);
  }
}
