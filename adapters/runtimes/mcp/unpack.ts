// Unpacks a server's untrusted .tar.gz. Only plain files and folders are allowed, up to a total count and size.
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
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

async function extract(bytes: Uint8Array, folder: string): Promise<void> {
  let [entries, size] = [0, 0];
  let file: number | undefined;
  const close = (): void => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
  const take = (entry: ReadEntry): void => {
    close();
    requirePlain(entry);
    if (++entries > LIMITS.server_unpacked_entries)
      throw new Error(`it holds more than ${LIMITS.server_unpacked_entries} files and folders`);
    if (size + entry.size > LIMITS.server_unpacked_bytes)
      throw new Error(`it unpacks to more than ${LIMITS.server_unpacked_bytes} bytes`);
    const path = join(folder, entry.path);
    mkdirSync(entry.type === 'File' ? dirname(path) : path, { recursive: true });
    if (entry.type !== 'File') return entry.resume();
    const opened = (file = openSync(path, 'wx', (entry.mode ?? 0) & 0o100 ? 0o500 : 0o400));
    entry.on('data', (chunk: Buffer) => writeFileSync(opened, chunk));
  };
  // The parser runs synchronously in `write`, so errors from its listeners are thrown there.
  const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry: take });
  parser.on('ignoredEntry', requirePlain).on('error', (error: Error) => {
    throw error;
  });
  try {
    for await (const chunk of createGunzip({ chunkSize: 256 * BLOCK_BYTES }).end(bytes) as AsyncIterable<Buffer>) {
      // The parser would decompress a second gzip layer itself, bypassing the size limit.
      if (size === 0 && chunk[0] === GZIP_MAGIC) throw new Error('it is compressed twice');
      parser.write(chunk);
      if ((size += chunk.length) > LIMITS.server_unpacked_bytes)
        throw new Error(`it unpacks to more than ${LIMITS.server_unpacked_bytes} bytes`);
    }
    parser.end();
  } finally {
    close();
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
