// The archive of an MCP server. Its bytes follow from the names, contents and execute bits of the files alone.
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header, Parser, Pax } from 'tar';
import { onDisk } from '../../../../adapters/git/directory.js';
import { StationError } from '../../../../schemas/errors.js';
import { LIMITS } from '../../../../schemas/limits.js';

interface ArchiveFile {
  bytes: Buffer;
  executable: boolean;
}

/** By path, with / between its parts. */
export type ArchiveFiles = Map<string, ArchiveFile>;

const BLOCK = 512;
const GZIP_SYSTEM_OFFSET = 9;
const GZIP_SYSTEM_UNKNOWN = 255;

/** Files that belong to the machine, not the server: git history, credentials, registry addresses and npm's links. */
const LEFT_OUT =
  /(^|\/)(\.git|\.npmrc|\.env(\.[^/]+)?|\.?package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|node_modules\/\.bin)$/;

/** `leaveOut` is given absolute paths. */
export function readFolder(root: string, leaveOut?: (path: string) => boolean): ArchiveFiles {
  const files: ArchiveFiles = new Map();
  let total = 0;
  const walk = (folder: string): void => {
    for (const name of readdirSync(join(root, folder))) {
      const path = folder + name;
      if (LEFT_OUT.test(path) || leaveOut?.(resolve(root, path))) continue;
      const stats = lstatSync(join(root, path));
      if (stats.isDirectory()) {
        walk(`${path}/`);
        continue;
      }
      if (!stats.isFile())
        throw new StationError('not_regular', `${path} is not a plain file or folder`, {
          hint: 'an archive holds no links: put a copy in its place',
        });
      total += stats.size;
      if (total > LIMITS.packed_bytes || files.size >= LIMITS.packed_files)
        throw new StationError(
          'artifact_too_large',
          `the server has over ${LIMITS.packed_bytes} bytes or ${LIMITS.packed_files} files`,
        );
      files.set(path, { bytes: readFileSync(join(root, path)), executable: (stats.mode & 0o100) !== 0 });
    }
  };
  onDisk(() => walk(''));
  return files;
}

function blocksOf(path: string, { bytes, executable }: ArchiveFile): Buffer[] {
  const block = Buffer.alloc(BLOCK);
  const mode = executable ? 0o755 : 0o644;
  const header = new Header({ path, type: 'File', mode, size: bytes.length, uid: 0, gid: 0, mtime: new Date(0) });
  const extension = header.encode(block) ? [new Pax({ path }).encode()] : [];
  return [...extension, block, bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)];
}

export function pack(files: ArchiveFiles): Buffer {
  const blocks = [...files].sort(([a], [b]) => (a < b ? -1 : 1)).flatMap(([path, file]) => blocksOf(path, file));
  const archive = gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]));
  archive[GZIP_SYSTEM_OFFSET] = GZIP_SYSTEM_UNKNOWN;
  if (archive.length > LIMITS.artifact_bytes)
    throw new StationError('artifact_too_large', `the server packs to over ${LIMITS.artifact_bytes} bytes`);
  return archive;
}

/** One small file of an archive, if it is there. */
export function fileIn(archive: Uint8Array, path: string): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    let found: Promise<Buffer> | undefined;
    const parser = new Parser({
      strict: true,
      filter: (name, { size }) => name === path && size <= LIMITS.document_bytes,
      onReadEntry: (entry) => (found = entry.concat()),
    });
    parser.on('error', ({ message }: Error) =>
      reject(new StationError('artifact_invalid', `the artifact is no readable .tar.gz: ${message}`)),
    );
    parser.on('end', () => resolve(found));
    parser.end(Buffer.from(archive));
  });
}
