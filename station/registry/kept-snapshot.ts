// Keeps what serves in memory, so that a pass among ten thousand plugins reads only those that changed. SQLite reports each
// row that this connection writes, and any commit by another, so drift is not hidden.
import type { Store } from '../store/store.js';
import type { Serving, Snapshot } from './registry.js';

export class KeptSnapshot {
  readonly #changed = new Set<string>();
  #snapshot: Snapshot = new Map();
  #version: number | undefined;

  constructor(
    private readonly store: Store,
    private readonly read: { all(): Snapshot; one(plugin: string): Serving | undefined },
  ) {
    store.watch(['serving', 'generations', 'policies'], 'plugin', (plugin) => this.#changed.add(plugin));
  }

  /** Not for use in a transaction, which may yet be undone. */
  get(): Snapshot {
    const version = this.store.othersVersion();
    if (version !== this.#version || this.#changed.size > this.#snapshot.size / 2) this.#snapshot = this.read.all();
    else {
      for (const plugin of this.#changed) {
        const serving = this.read.one(plugin);
        if (serving) this.#snapshot.set(plugin, serving);
        else this.#snapshot.delete(plugin);
      }
    }
    this.#version = version;
    this.#changed.clear();
    return this.#snapshot;
  }
}
