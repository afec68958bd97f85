// Unpacks a server's untrusted .tar.gz. Only plain files and folders are allowed, up to a total count and size.
import { closeSync, lstatSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { messageOf, problemOf, StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';

const BLOCK_BYTES = 512;
const GZIP_MAGIC = 0x1f;

function requirePlain({ path, type }: ReadEntry): void {
  const parts = path.split('/');
  const named = JSON.stringify(clip(path, 200));
  if (type !== 'File' && type !== 'Directory') throw new Error(`${named} is a link or a special file`);
  if (path.startsWith('/') || parts.includes('..')) throw new Error(`${named} leaves the archive`);
  if (path.length > LIMITS.path_bytes || parts.length > LIMITS.nesting_depth)
    throw new Error(`${named} is nested too deeply`);
}

const modeOf = ({ mode = 0 }: ReadEntry): number => (mode & 0o100 ? 0o500 : 0o400);

/** `onEntry` must read or resume each entry, and may throw. */
export async function readEntries(bytes: Uint8Array, onEntry: (entry: ReadEntry) => void): Promise<void> {
  let [entries, size] = [0, 0];
  const take = (entry: ReadEntry): void => {
    requirePlain(entry);
    if (++entries > LIMITS.server_unpacked_entries)
      throw new Error(`it holds more than ${LIMITS.server_unpacked_entries} files and folders`);
    if (size + entry.size > LIMITS.server_unpacked_bytes)
      throw new Error(`it unpacks to more than ${LIMITS.server_unpacked_bytes} bytes`);
    onEntry(entry);
  };
  // The parser runs synchronously in `write`, so errors from its listeners are thrown there.
  const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry: take });
  parser.on('ignoredEntry', requirePlain).on('error', (error: Error) => {
    throw error;
  });
  for await (const chunk of createGunzip({ chunkSize: 256 * BLOCK_BYTES }).end(bytes) as AsyncIterable<Buffer>) {
    // The parser would decompress a second gzip layer itself, bypassing the size limit.
    if (size === 0 && chunk[0] === GZIP_MAGIC) throw new Error('it is compressed twice');
    parser.write(chunk);
    if ((size += chunk.length) > LIMITS.server_unpacked_bytes)
      throw new Error(`it unpacks to more than ${LIMITS.server_unpacked_bytes} bytes`);
  }
  parser.end();
}

async function extract(bytes: Uint8Array, folder: string): Promise<void> {
  let file: number | undefined;
  const close = (): void => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
  await readEntries(bytes, (entry) => {
    close();
    const path = join(folder, entry.path);
    mkdirSync(entry.type === 'File' ? dirname(path) : path, { recursive: true });
    if (entry.type !== 'File') return entry.resume();
    const opened = (file = openSync(path, 'wx', modeOf(entry)));
    entry.on('data', (chunk: Buffer) => writeFileSync(opened, chunk));
  }).finally(close);
}

/** Whether the folder holds exactly the archive's files. */
export async function isUnpacked(bytes: Uint8Array, folder: string): Promise<boolean> {
  const differs = new Error('the folder differs from the archive');
  const unseen = new Set<string>();
  const compare = (entry: ReadEntry): void => {
    const path = join(folder, entry.path);
    if (entry.type !== 'File') return entry.resume();
    const stats = unseen.delete(path) ? lstatSync(path) : undefined;
    if (!stats?.isFile() || stats.size !== entry.size || (stats.mode & 0o700) !== modeOf(entry)) throw differs;
    let rest = readFileSync(path);
    entry.on('data', (chunk: Buffer) => {
      if (!chunk.equals(rest.subarray(0, chunk.length))) throw differs;
      rest = rest.subarray(chunk.length);
    });
  };
  try {
    for (const found of await readdir(folder, { recursive: true, withFileTypes: true }))
      if (!found.isDirectory()) unseen.add(join(found.parentPath, found.name));
    await readEntries(bytes, compare);
    return unseen.size === 0;
  } catch {
    return false;
  }
}

export async function unpack(bytes: Uint8Array, folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  await extract(bytes, folder).catch((error: unknown) => {
    if (problemOf(error).code === 'storage_failed') throw error;
    const message = `the archive cannot be unpacked: ${messageOf(error).replaceAll(`${folder}/`, '')}`;
    throw new StationError('artifact_invalid', message, {
      hint: 'a server is a .tar.gz of plain files and folders, as `station add` packs it',
    });
  });
}
