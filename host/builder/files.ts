// The files of the builder's allocation, read into memory for one request.
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import type { Directories, Directory } from '../../station/ports.js';

export interface BuilderFiles {
  files: Map<string, Uint8Array>;
  write(written: Map<string, Uint8Array>, removed?: string[]): Promise<void>;
}

export async function openBuilderFiles(directories: Directories, directory: Directory): Promise<BuilderFiles> {
  const files = new Map<string, Uint8Array>();
  for await (const { path, bytes } of directories.read(directory.path)) files.set(path, bytes);
  return {
    files,
    async write(written, removed = []) {
      if (!directory.writable) throw new StationError('capability_denied', 'this call may not write to its allocation');
      const paths = new Set([...[...files.keys()].filter((path) => !removed.includes(path)), ...written.keys()]);
      const clash = [...paths].flatMap(foldersAbove).find((folder) => paths.has(folder));
      if (clash) throw new StationError('path_conflict', `${clash} cannot be both a file and a folder`);
      const contents = [...written].map(([path, bytes]) => ({ path, bytes }));
      await directories.update(directory.path, contents, removed);
    },
  };
}
