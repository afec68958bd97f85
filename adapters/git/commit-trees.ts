import { posix } from 'node:path';
import type { Tree, TreeEntry } from '../../reconciler/ports.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { plain } from '../../schemas/text.js';
import { memo } from './memo.js';
import {
  type Folder,
  FOLDER_MODE,
  type FolderEntry,
  isFolder,
  keyName,
  nameKey,
  type ObjectReader,
  readFolder,
  TYPE_BITS,
} from './objects.js';

const KINDS: Record<number, TreeEntry['kind']> = { [FOLDER_MODE]: 'folder', 0o120000: 'link', 0o160000: 'submodule' };

/** The files of each commit, relative to the config root. Folders are cached by tree id, so commits share them. */
export function commitTrees(
  objects: ObjectReader,
  readCommit: (commit: string) => Promise<{ tree: string }>,
  root: string,
): (commit: string) => Tree {
  const folders = memo<Folder>((folder) => folder.size);
  const listings = memo<TreeEntry[]>((entries) => entries.length);
  const folderOf = (oid: string): Promise<Folder> => folders(oid, () => readFolder(objects, oid));

  async function entry(commit: string, path: string): Promise<TreeEntry | undefined> {
    if (posix.isAbsolute(path)) return undefined;
    const normal = normalizePath(path);
    let found = entryOf(normal, { mode: FOLDER_MODE, oid: (await readCommit(commit)).tree });
    // A path that leaves the repository keeps a leading `..`, and no folder has such an entry.
    for (const name of (root === '.' ? normal : posix.join(root, normal)).split('/')) {
      if (name === '.') continue;
      const next = found.kind === 'folder' ? (await folderOf(found.id)).get(nameKey(name)) : undefined;
      if (!next) return undefined;
      found = entryOf(found.path, next);
    }
    return found;
  }

  async function walk(top: TreeEntry): Promise<TreeEntry[]> {
    const entries = [top];
    for (const { path, kind, id } of entries) {
      if (kind !== 'folder') continue;
      const prefix = path === '.' ? '' : `${path}/`;
      for (const [key, child] of await folderOf(id)) entries.push(entryOf(prefix + keyName(key), child));
      // A few small trees that each repeat the next can stand for billions of paths.
      if (entries.length > LIMITS.git_list_entries) {
        throw new StationError('tree_invalid', `${plain(top.path)} holds more than ${LIMITS.git_list_entries} entries`);
      }
    }
    return entries.filter(({ kind }) => kind !== 'folder').sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  return (commit) => ({
    root,
    id: commit,
    entry: (path) => entry(commit, path),
    async list(folder) {
      const top = await entry(commit, folder);
      return top?.kind === 'folder' ? [...(await listings(`${top.id} ${top.path}`, () => walk(top)))] : [];
    },
    read: (file, maxBytes) => objects.readBlob(file.id, maxBytes),
    readHeld: (file, maxBytes) => objects.readHeldBlob(file.id, maxBytes),
    needsDownload: async (file) => !(await objects.holdsBlob(file.id)),
  });
}

export function normalizePath(path: string): string {
  return posix.normalize(path).replace(/\/$/, '') || '.';
}

function entryOf(path: string, { mode, oid }: FolderEntry): TreeEntry {
  return { path, kind: KINDS[mode & TYPE_BITS] ?? 'file', id: oid };
}

/** The sorted paths that differ between two trees. Folders that the two share are not read. */
export async function changedPaths(objects: ObjectReader, from: string, to: string): Promise<string[]> {
  const open = async (tree?: string): Promise<Folder> => (tree ? readFolder(objects, tree) : new Map());
  const treeOf = (entry?: FolderEntry): string | undefined => (entry && isFolder(entry) ? entry.oid : undefined);
  const paths: string[] = [];
  const pending: [prefix: string, from?: string, to?: string][] = [['', from, to]];
  for (const [prefix, oldTree, newTree] of pending) {
    const [before, after] = [await open(oldTree), await open(newTree)];
    for (const key of new Set([...before.keys(), ...after.keys()])) {
      const [old, next] = [before.get(key), after.get(key)];
      if (old?.oid === next?.oid && old?.mode === next?.mode) continue;
      const path = prefix + keyName(key);
      if ([old, next].some((entry) => entry && !isFolder(entry))) paths.push(path);
      if (treeOf(old) !== treeOf(next)) pending.push([`${path}/`, treeOf(old), treeOf(next)]);
    }
    // A few small trees that each repeat the next can stand for billions of paths.
    if (paths.length + pending.length > LIMITS.git_list_entries) {
      throw new StationError('tree_invalid', `a commit changes more than ${LIMITS.git_list_entries} entries`);
    }
  }
  return paths.sort();
}
