import { posix } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import { plain } from '../../schemas/text.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import {
  encodeFolder,
  FILE_MODE,
  type Folder,
  FOLDER_MODE,
  type GitObject,
  isFolder,
  nameKey,
  type ObjectReader,
  oidOf,
  readFolder,
  type TreeReader,
  TYPE_BITS,
} from './objects.js';

/** `path` is from the top of the repository. Null removes the file. */
export interface FileEdit {
  path: string;
  bytes: Uint8Array | null;
}

/** By path from the config root. Null removes a file. */
export type Changes = Map<string, Uint8Array | null>;

/** Names that leave the repository, and those that some file system would take for git's own folder. */
const UNSAFE_NAME = /^\.{0,2}$|^(\.git|git~1)[. ]*(:|$)|[\\\p{Cc}\p{Cf}]/iu;

function refusedPath(path: string, why: string): StationError {
  return new StationError('proposal_path_refused', `${plain(path)} ${why}`);
}

export function editsOf(root: string, changes: Changes): FileEdit[] {
  return [...changes].map(([given, bytes]) => {
    const path = posix.join(root, given);
    if (posix.isAbsolute(given) || path.split('/').some((name) => UNSAFE_NAME.test(name)))
      throw refusedPath(given, 'is not a path that a repository can safely hold');
    return { path, bytes };
  });
}

/** New objects on top of a mirror, held in memory. */
export class Draft {
  private readonly added = new Map<string, GitObject>();

  constructor(private readonly mirror: TreeReader) {}

  get objects(): GitObject[] {
    return [...this.added.values()];
  }

  async read(type: 'tree', oid: string): Promise<Buffer> {
    return this.added.get(oid)?.bytes ?? this.mirror.read(type, oid);
  }

  /** Reads the new objects, and those of `mirror`. */
  over(mirror: ObjectReader): ObjectReader {
    return {
      read: (type, oid) => this.read(type, oid),
      readBlob: async (oid, maxBytes) => {
        const bytes = this.added.get(oid)?.bytes ?? (await mirror.readBlob(oid, maxBytes));
        return bytes && bytes.length <= maxBytes ? bytes : undefined;
      },
      readHeldBlob: (oid, maxBytes) => mirror.readHeldBlob(oid, maxBytes),
      holdsBlob: async (oid) => this.added.has(oid) || mirror.holdsBlob(oid),
    };
  }

  add(object: GitObject): string {
    const oid = oidOf(object);
    this.added.set(oid, object);
    return oid;
  }

  /**
   * Applies `edits` to `tree` and returns the new tree's id. Only the folders on their paths are read. A link, folder
   * or file that is in the way is an error, unless `force` is set, which replaces it.
   */
  async overlay(tree: string | undefined, edits: FileEdit[], force: boolean): Promise<string> {
    return this.add({ type: 'tree', bytes: encodeFolder(await this.edit(tree, edits, 0, force)) });
  }

  private async edit(tree: string | undefined, edits: FileEdit[], depth: number, force: boolean): Promise<Folder> {
    const folder: Folder = tree ? await readFolder(this, tree) : new Map();
    const keyOf = ({ path }: FileEdit): string => nameKey(path.split('/')[depth] ?? '');
    const isDeeper = ({ path }: FileEdit): boolean => path.split('/').length > depth + 1;
    for (const edit of edits.filter((one) => !isDeeper(one))) {
      if (shouldYield()) await yieldToEventLoop();
      const key = keyOf(edit);
      const mode = force ? FILE_MODE : (folder.get(key)?.mode ?? FILE_MODE);
      if ((mode & TYPE_BITS) !== (FILE_MODE & TYPE_BITS))
        throw refusedPath(edit.path, 'is a folder, a link or a submodule');
      if (edit.bytes) folder.set(key, { mode, oid: this.add({ type: 'blob', bytes: Buffer.from(edit.bytes) }) });
      else folder.delete(key);
    }
    for (const [key, inside] of groupBy(edits.filter(isDeeper), keyOf)) {
      const old = folder.get(key);
      if (old && !isFolder(old) && !force)
        throw refusedPath(inside[0]?.path ?? key, 'lies below something that is not a folder');
      const child = await this.edit(old && isFolder(old) ? old.oid : undefined, inside, depth + 1, force);
      if (child.size > 0)
        folder.set(key, { mode: FOLDER_MODE, oid: this.add({ type: 'tree', bytes: encodeFolder(child) }) });
      else folder.delete(key);
    }
    return folder;
  }
}
