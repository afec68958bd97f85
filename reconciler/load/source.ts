import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { SourceFile } from '../../schemas/verifier.js';
import type { Tree } from '../ports.js';
import { irregular } from './scan.js';

export interface SourceFolder {
  path: string;
  sha256: string;
  files: (SourceFile & { bytes: Uint8Array })[];
}

/**
 * A source folder, or null if it holds nothing: git has no empty folders. Its digest is the SHA-256 of one line
 * for each file, `DIGEST  PATH\n` as `sha256sum` prints it, in the byte order of the paths.
 */
export async function readSource(tree: Tree, path: string): Promise<SourceFolder | null> {
  const folder = await tree.entry(path);
  if (!folder) return null;
  if (folder.kind !== 'folder') throw new StationError('not_regular', irregular(folder, 'folder'), { file: path });
  const entries = await tree.list(path);
  if (entries.length === 0) return null;
  if (entries.length > LIMITS.source_files)
    throw new StationError('source_too_large', `${path} holds more than ${LIMITS.source_files} files`, { file: path });

  const files: SourceFolder['files'] = [];
  let room: number = LIMITS.source_bytes;
  for (const entry of entries) {
    const place = { file: entry.path };
    if (entry.kind !== 'file') throw new StationError('not_regular', irregular(entry, 'file'), place);
    // Such a name could pass for a second line, and give two folders one digest.
    if (entry.path.includes('\n'))
      throw new StationError('not_regular', 'a file name holds a line break', { ...place, hint: 'rename the file' });
    const bytes = await tree.read(entry, room);
    if (!bytes)
      throw new StationError('source_too_large', `${path} holds more than ${LIMITS.source_bytes} bytes`, place);
    room -= bytes.length;
    files.push({ path: entry.path.slice(path.length + 1), sha256: sha256(bytes), size: bytes.length, bytes });
  }
  files.sort((a, b) => Buffer.compare(Buffer.from(a.path), Buffer.from(b.path)));
  return { path, sha256: sha256(files.map((file) => `${file.sha256}  ${file.path}\n`).join('')), files };
}
