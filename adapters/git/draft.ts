import type { Mirror } from './mirror.js';
import {
  encodeFolder,
  FILE_MODE,
  FOLDER_MODE,
  nameKey,
  oidOf,
  parseFolder,
  type Folder,
  type GitObject,
} from './objects.js';

type File = [path: string, text: string];

/** New objects on top of a mirror, held in memory until they are pushed. */
export class Draft {
  private readonly added = new Map<string, GitObject>();

  constructor(private readonly mirror: Mirror) {}

  get objects(): GitObject[] {
    return [...this.added.values()];
  }

  add(object: GitObject): string {
    const oid = oidOf(object);
    this.added.set(oid, object);
    return oid;
  }

  /** The id of `tree` with `files` laid over it. Only the folders on the way to them are read. */
  async overlay(tree: string | undefined, files: File[]): Promise<string> {
    const folder = tree ? await this.readFolder(tree) : (new Map() as Folder);
    const deeper = new Map<string, File[]>();
    for (const [path, text] of files) {
      const [name = '', ...rest] = path.split('/');
      const key = nameKey(name);
      if (rest.length === 0) {
        folder.set(key, { mode: FILE_MODE, oid: this.add({ type: 'blob', bytes: Buffer.from(text) }) });
        continue;
      }
      const inside = deeper.get(key) ?? [];
      inside.push([rest.join('/'), text]);
      deeper.set(key, inside);
    }
    for (const [key, inside] of deeper) {
      const old = folder.get(key);
      const oid = await this.overlay(old?.mode === FOLDER_MODE ? old.oid : undefined, inside);
      folder.set(key, { mode: FOLDER_MODE, oid });
    }
    return this.add({ type: 'tree', bytes: encodeFolder(folder) });
  }

  private async readFolder(oid: string): Promise<Folder> {
    return parseFolder(oid, this.added.get(oid)?.bytes ?? (await this.mirror.read('tree', oid)));
  }
}
