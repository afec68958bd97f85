import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { isFolder, keyName, type Folder, type FolderEntry } from './objects.js';

type TreeId = string | undefined;

/** The sorted paths that differ between two trees. Folders that the two share are not read. */
export async function changedPaths(
  read: (oid: string) => Promise<Folder>,
  from: string,
  to: string,
): Promise<string[]> {
  const open = async (tree: TreeId): Promise<Folder> => (tree ? read(tree) : new Map());
  const paths: string[] = [];
  const pending: [prefix: string, from: TreeId, to: TreeId][] = [['', from, to]];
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

function treeOf(entry: FolderEntry | undefined): TreeId {
  return entry && isFolder(entry) ? entry.oid : undefined;
}
