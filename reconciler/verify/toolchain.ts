// Builds a plugin's source with the operator's toolchain. This is the one real service that judging uses, and a verifier
// chooses nothing about it.
import { posix } from 'node:path';
import type { Manifest, Service } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { ToolchainAnswer } from '../../schemas/verifier.js';
import type { Directories } from '../../station/ports/folders.js';
import type { Ports } from '../../station/ports/ports.js';
import { readSource } from '../load/source.js';
import type { Tree } from '../ports.js';

/** `bytes` is the entry file, if the build succeeded and wrote it. */
export type Build = ToolchainAnswer & { bytes: Uint8Array | undefined };

/** Builds the source that `manifest` declares, as `tree` has it. */
export type BuildSource = (
  tree: Tree,
  manifest: Manifest,
  toolchain: Service | undefined,
  signal: AbortSignal,
) => Promise<Build>;

async function fileIn(directories: Directories, directory: string, wanted: string): Promise<Uint8Array | undefined> {
  for await (const { path, bytes } of directories.read(directory)) if (path === wanted) return bytes;
  return undefined;
}

/** Each build runs on a private copy of the source. */
export function toolchainBuilds({ services: { toolchain: adapter }, directories }: Ports): BuildSource {
  return async (tree, { id, source }, service, signal) => {
    if (!source?.entry || !service?.toolchain || !adapter)
      throw new StationError('request_invalid', `${id} has no source with a toolchain and an entry`);
    const folder = await readSource(tree, source.path);
    if (!folder) throw new StationError('source_missing', `there are no source files in ${source.path}`);
    const absent = await adapter.unavailable(service.toolchain);
    if (absent)
      throw StationError.from({ ...absent, message: `the service ${service.id} cannot work here: ${absent.message}` });

    const entry = posix.normalize(source.entry);
    // A committed entry file would pass for the work of a build that wrote nothing.
    const path = await directories.create(folder.files.filter((file) => file.path !== entry));
    try {
      const answer = (await adapter.call(service.toolchain, null, {
        name: service.id,
        signal,
        max_bytes: Infinity,
        checkSettings: () => {},
        inDirectory: (work) => work({ path, writable: true }),
      })) as ToolchainAnswer;
      return { ...answer, bytes: answer.exit_code === 0 ? await fileIn(directories, path, entry) : undefined };
    } finally {
      await directories.remove(path);
    }
  };
}
