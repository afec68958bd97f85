// Git's objects as bytes, on which their hashes and signatures are checked.
import { createHash } from 'node:crypto';
import type { Commit } from '../../reconciler/ports.js';
import { short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';

export type ObjectType = 'commit' | 'tree' | 'blob';

export interface TreeReader {
  read(type: 'tree', oid: string): Promise<Buffer>;
}

/** Every object has been checked against its id. */
export interface ObjectReader extends TreeReader {
  /** Undefined if the file has more than `maxBytes`. */
  readBlob(oid: string, maxBytes: number): Promise<Buffer | undefined>;
  /** As `readBlob`, but undefined too if it would have to fetch anything. */
  readHeldBlob(oid: string, maxBytes: number): Promise<Buffer | undefined>;
  /** Whether `readBlob` needs no download. */
  holdsBlob(oid: string): Promise<boolean>;
}

export interface GitObject {
  type: ObjectType;
  bytes: Buffer;
}

export interface ParsedCommit extends Commit {
  tree: string;
  parents: string[];
}

export interface FolderEntry {
  mode: number;
  oid: string;
}

/** One tree object. Git's names are bytes, so the keys are latin1 strings: see `nameKey`. */
export type Folder = Map<string, FolderEntry>;

const OID_BYTES = 20;
const NOT_ASCII = /[^\0-\x7f]/;
export const FOLDER_MODE = 0o40000;
export const FILE_MODE = 0o100644;
export const TYPE_BITS = 0o170000;

export function isFolder({ mode }: FolderEntry): boolean {
  return (mode & TYPE_BITS) === FOLDER_MODE;
}

export function isOid(text: string): boolean {
  return /^[0-9a-f]{40}$/.test(text);
}

export function headerOf({ type, bytes }: GitObject): Buffer {
  return Buffer.from(`${type} ${bytes.length}\0`);
}

export function oidOf(object: GitObject): string {
  return createHash('sha1').update(headerOf(object)).update(object.bytes).digest('hex');
}

export function nameKey(name: string): string {
  return NOT_ASCII.test(name) ? Buffer.from(name).toString('latin1') : name;
}

export function keyName(key: string): string {
  return NOT_ASCII.test(key) ? Buffer.from(key, 'latin1').toString() : key;
}

export function parseCommit(oid: string, bytes: Buffer): ParsedCommit {
  const text = bytes.toString();
  const blank = text.indexOf('\n\n');
  const [header, message] = blank < 0 ? [text, ''] : [text.slice(0, blank), text.slice(blank + 2)];
  // Git reads the tree and parent lines only at the very start of the header.
  const [tree = '', ...parents] = /^tree \w{40}(\nparent \w{40})*/.exec(header)?.[0].match(/\w{40}/g) ?? [];
  const author = /\nauthor ([^\n]*>)/.exec(header)?.[1] ?? '';
  const time = Number(/\ncommitter [^\n]*> (\d+)/.exec(header)?.[1] ?? 0);
  const subject = message.trimStart().split('\n', 1)[0]?.trimEnd() ?? '';
  return { oid, tree, parents, parent: parents[0], author, time, message, subject };
}

/** Most entries of a large folder are never asked for their id, so it is spelt out on demand. */
class StoredEntry implements FolderEntry {
  constructor(
    readonly mode: number,
    private readonly tree: Buffer,
    private readonly at: number,
  ) {}

  get oid(): string {
    return this.tree.toString('hex', this.at, this.at + OID_BYTES);
  }
}

export async function readFolder(objects: TreeReader, oid: string): Promise<Folder> {
  const bytes = await objects.read('tree', oid);
  const text = bytes.toString('latin1');
  const folder: Folder = new Map();
  for (let at = 0; at < text.length;) {
    const [space, end, size] = [text.indexOf(' ', at), text.indexOf('\0', at), folder.size];
    const key = text.slice(space + 1, end);
    folder.set(key, new StoredEntry(Number.parseInt(text.slice(at, space), 8), bytes, end + 1));
    at = end + 1 + OID_BYTES;
    // With a repeated or path-like name, a reviewer's forge and the station could each see a different file.
    if (space < 0 || end < space || at > text.length || folder.size === size || /^\.{0,2}$|\//.test(key))
      throw new StationError('tree_invalid', `the tree ${short(oid)} has a malformed or repeated entry`);
  }
  return folder;
}

export function encodeFolder(folder: Folder): Buffer {
  const entries = [...folder]
    .map(([key, { mode, oid }]) => ({ key, mode, oid, order: mode === FOLDER_MODE ? `${key}/` : key }))
    .sort((a, b) => (a.order < b.order ? -1 : 1));
  return Buffer.concat(
    entries.flatMap(({ key, mode, oid }) => [
      Buffer.from(`${mode.toString(8)} ${key}\0`, 'latin1'),
      Buffer.from(oid, 'hex'),
    ]),
  );
}
