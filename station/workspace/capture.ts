// K5. What a process left in its directory, as changes to its allocation.
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import type { FileContent } from '../ports.js';
import { workspacePath } from './paths.js';
import type { Workspace } from './workspace.js';

export interface Capture {
  written: FileContent[];
  removed: string[];
}

/** `readable` says whether the directory began as a copy. If it began empty, a file that is not there was not removed. */
export async function capture(
  workspace: Pick<Workspace, 'list' | 'version'>,
  files: AsyncIterable<Required<FileContent>>,
  readable: boolean,
  maxBytes: number,
): Promise<Capture> {
  const unseen = new Set(readable ? workspace.list('') : []);
  const written: FileContent[] = [];
  let size = 0;
  for await (const { path: given, bytes, executable } of files) {
    const path = workspacePath(given);
    unseen.delete(path);
    const old = workspace.version(path);
    if (old?.size === bytes.length && old.sha256 === sha256(bytes) && (old.executable || !executable)) continue;
    if ((size += bytes.length) > maxBytes)
      throw new StationError('budget_exhausted', `its changes are over ${maxBytes} bytes`);
    // Many tools replace a file without carrying its mode over, so a file that was executable stays so.
    written.push({ path, bytes, executable: old?.executable || executable });
  }
  return { written, removed: [...unseen] };
}

/** Call it in a transaction. Removals go first, since a folder may have become a file. */
export function applyCapture(workspace: Workspace, { written, removed }: Capture): void {
  for (const path of removed) workspace.remove(path);
  for (const { path, bytes, executable } of written) workspace.write(path, bytes, executable);
}
