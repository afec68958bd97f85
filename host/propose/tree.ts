// The base's tree with a proposal's files laid over it.
import { posix } from 'node:path';
import type { Draft } from '../../adapters/git/draft.js';
import type { Mirror } from '../../adapters/git/mirror.js';
import {
  encodeFolder,
  FILE_MODE,
  FOLDER_MODE,
  isFolder,
  nameKey,
  parseFolder,
  TYPE_BITS,
  type Folder,
} from '../../adapters/git/objects.js';
import { StationError } from '../../schemas/errors.js';
import { plain } from '../../schemas/text.js';

interface Change {
  path: string;
  names: string[];
  bytes: Uint8Array | null;
}

/** Names that leave the repo, and those that some file system would take for git's own folder. */
const UNSAFE_NAME = /^\.{0,2}$|^(\.git|git~1)[. ]*(:|$)|[\\\p{Cc}\p{Cf}]/iu;

function refusal(path: string, why: string): StationError {
  return new StationError('proposal_path_refused', `${plain(path)} ${why}`);
}

function changeOf(root: string, path: string, bytes: Uint8Array | null): Change {
  const names = posix.join(root, path).split('/');
  if (posix.isAbsolute(path) || names.some((name) => UNSAFE_NAME.test(name)))
    throw refusal(path, 'is not a path that a repository can safely hold');
  return { path, names, bytes };
}

export async function changedTree(
  mirror: Mirror,
  draft: Draft,
  base: string,
  root: string,
  files: Map<string, Uint8Array | null>,
): Promise<string> {
  const store = (folder: Folder): string => draft.add({ type: 'tree', bytes: encodeFolder(folder) });

  function write(folder: Folder, key: string, { path, bytes }: Change): void {
    const mode = folder.get(key)?.mode ?? FILE_MODE;
    if ((mode & TYPE_BITS) !== (FILE_MODE & TYPE_BITS)) throw refusal(path, 'is a folder, a link or a submodule');
    if (bytes) folder.set(key, { mode, oid: draft.add({ type: 'blob', bytes: Buffer.from(bytes) }) });
    else folder.delete(key);
  }

  async function apply(tree: string | undefined, changes: Change[]): Promise<Folder> {
    const folder: Folder = tree ? parseFolder(tree, await mirror.read('tree', tree)) : new Map();
    const deeper = new Map<string, Change[]>();
    for (const change of changes) {
      const [name = '', ...names] = change.names;
      const key = nameKey(name);
      if (names.length === 0) write(folder, key, change);
      else deeper.set(key, [...(deeper.get(key) ?? []), { ...change, names }]);
    }
    for (const [key, inside] of deeper) {
      const old = folder.get(key);
      if (old && !isFolder(old)) throw refusal(inside[0]?.path ?? key, 'lies below something that is not a folder');
      const child = await apply(old?.oid, inside);
      if (child.size > 0) folder.set(key, { mode: FOLDER_MODE, oid: store(child) });
      else folder.delete(key);
    }
    return folder;
  }

  const changes = [...files].map(([path, bytes]) => changeOf(root, path, bytes));
  return store(await apply(base, changes));
}
