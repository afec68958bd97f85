// Workspace files and large inputs and outputs are stored by their digest, so that equal ones are stored once.
import type { Store } from './store.js';

export function addContents(store: Store, digest: string, bytes: Uint8Array): void {
  store.run('INSERT OR IGNORE INTO contents VALUES (?, ?)', digest, bytes);
}
