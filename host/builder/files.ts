// The files of the builder's allocation, read into memory for one request.
import { StationError } from '../../schemas/errors.js';
import { foldersAbove } from '../../schemas/folders.js';
import { PathRules } from '../../schemas/path-rules.js';
import type { Directories, Directory } from '../../station/ports/folders.js';

export interface BuilderFiles {
  files: Map<string, Uint8Array>;
  write(written: Map<string, Uint8Array>, removed?: string[]): Promise<void>;
}

export async function openBuilderFiles(
  directories: Directories,
  { path: directory, writable, broker }: Directory,
): Promise<BuilderFiles> {
  if (broker?.isLiveFolder)
    throw new StationError('capability_denied', 'the builder works only in a copy, and this call is in a live folder', {
      hint: 'select the builder in an environment that is not live, or leave out --workspace',
    });
  const rules = broker && new PathRules(broker.lists);
  const files = new Map<string, Uint8Array>();
  for await (const { path, bytes } of directories.read(directory))
    if (!rules?.hides(path, 'file')) files.set(path, bytes);
  return {
    files,
    async write(written, removed = []) {
      if (!writable) throw new StationError('capability_denied', 'this call may not write to its allocation');
      const paths = new Set([...[...files.keys()].filter((path) => !removed.includes(path)), ...written.keys()]);
      const clash = [...paths].flatMap(foldersAbove).find((folder) => paths.has(folder));
      if (clash) throw new StationError('path_conflict', `${clash} cannot be both a file and a folder`);
      // Only the paths that the broker has allowed are captured.
      for (const path of removed) broker?.change({ kind: 'remove', path }, () => true);
      for (const path of written.keys()) broker?.change({ kind: 'write', path, type: 'file' }, () => true);
      await directories.update(
        directory,
        [...written].map(([path, bytes]) => ({ path, bytes })),
        removed,
      );
    },
  };
}
