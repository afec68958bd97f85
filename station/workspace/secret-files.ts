import { Setting } from '../store/setting.js';
import type { Store } from '../store/store.js';

/** The files that the config or the station's settings have ever named as secret. One that is no longer named may still hold its secret. */
export class SecretFiles {
  readonly #stored: Setting<string[]>;

  constructor(private readonly store: Store) {
    this.#stored = new Setting(store, 'secret_files');
  }

  all(): string[] {
    return this.store.remembered('secret files', () => this.#stored.get() ?? []);
  }

  add(paths: (string | null | undefined)[]): void {
    const known = this.all();
    const all = new Set([...known, ...paths.flatMap((path) => path ?? [])]);
    if (all.size > known.length) this.#stored.set([...all]);
  }
}
