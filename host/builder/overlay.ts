import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { sha256 } from '../../schemas/digest.js';

/** By path from the config root. Null removes a file. */
export type Changes = Map<string, Uint8Array | null>;

/** The tree that a commit of `changes` on top of `base` would have. */
export function overlay(base: Tree, changes: Changes): Tree {
  const written = [...changes].flatMap(([path, bytes]): TreeEntry[] =>
    bytes ? [{ path, kind: 'file', id: sha256(bytes) }] : [],
  );
  const below = (folder: string): TreeEntry[] =>
    written.filter(({ path }) => folder === '.' || path.startsWith(`${folder}/`));
  return {
    root: base.root,
    async entry(path) {
      if (changes.has(path)) return written.find((entry) => entry.path === path);
      const inside = below(path);
      return inside.length > 0 ? { path, kind: 'folder', id: sha256(JSON.stringify(inside)) } : base.entry(path);
    },
    async list(folder) {
      const kept = (await base.list(folder)).filter(({ path }) => !changes.has(path));
      return [...kept, ...below(folder)].sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    async read(file, maxBytes) {
      const bytes = changes.get(file.path);
      if (!bytes) return base.read(file, maxBytes);
      return bytes.length > maxBytes ? undefined : bytes;
    },
  };
}
