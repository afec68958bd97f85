import { sha256 } from '../../schemas/digest.js';
import type { Manifest, Service } from '../../schemas/documents.js';
import { problem, StationError, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { SourceFile } from '../../schemas/verifier.js';
import type { Tree } from '../ports.js';
import type { Config } from './config.js';
import { irregular } from './paths.js';

export interface SourceFolder {
  path: string;
  sha256: string;
  /** The folder's own id in the tree. */
  tree: string;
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
  const digest = sha256(files.map((file) => `${file.sha256}  ${file.path}\n`).join(''));
  return { path, sha256: digest, tree: folder.id, files };
}

export function toolchainOf({ services }: Config, { source }: Manifest): Service | undefined {
  return source?.toolchain === undefined ? undefined : services.get(source.toolchain);
}

/** The loader has seen to it that the Service exists, but not that it is of the right type. */
export function toolchainProblem(config: Config, manifest: Manifest): Problem | undefined {
  const service = toolchainOf(config, manifest);
  if (!service || service.toolchain) return undefined;
  return problem('reference_dangling', `source.toolchain names ${service.id}, but that Service is not a toolchain`, {
    ...config.locate(manifest, 'source', 'toolchain'),
    hint: 'name a Service that has a toolchain section',
  });
}
