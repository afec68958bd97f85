import { sha256 } from '../../schemas/digest.js';

/** Where the status branch keeps a plugin's latest decisions. Sharded, so that a commit rewrites only small trees. */
export function reportPath(plugin: string): string {
  return `reports/${sha256(plugin).slice(0, 2)}/${plugin}.json`;
}
