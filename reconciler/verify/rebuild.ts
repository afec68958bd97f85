// The probe's `build`: the one place where judging reaches a real service, and the verifier chooses nothing about it.
import { posix } from 'node:path';
import { sha256 } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import type { Probe } from '../../schemas/verifier.js';
import type { Directories, Ports } from '../../station/ports.js';
import { readSource } from '../load/source.js';
import type { Entrant } from '../plan/proposal.js';
import type { Tree } from '../ports.js';

type Built = Omit<Probe['build'], 'error'>;

async function digestOf(directories: Directories, directory: string, entry: string): Promise<string | null> {
  for await (const { path, bytes } of directories.read(directory)) if (path === entry) return sha256(bytes);
  return null;
}

/** Runs the entrant's toolchain on a private copy of its source. */
export async function rebuild(
  { services, directories }: Ports,
  tree: Tree,
  { plugin, manifest: { source }, toolchain }: Entrant,
  signal: AbortSignal,
): Promise<Built> {
  if (!source?.entry || !toolchain?.toolchain || !services.toolchain)
    throw new StationError('request_invalid', `${plugin} has no source with a toolchain and an entry`);
  const folder = await readSource(tree, source.path);
  if (!folder) throw new StationError('source_missing', `there are no source files in ${source.path}`);
  const absent = await services.toolchain.unavailable(toolchain.toolchain);
  if (absent)
    throw StationError.from({ ...absent, message: `the service ${toolchain.id} cannot work here: ${absent.message}` });

  const entry = posix.normalize(source.entry);
  // A committed entry would pass for the work of a build that wrote nothing.
  const path = await directories.create(folder.files.filter((file) => file.path !== entry));
  try {
    const answer = (await services.toolchain.call(
      toolchain.toolchain,
      {},
      {
        name: toolchain.id,
        signal,
        max_bytes: Infinity,
        uphold: () => {},
        inDirectory: (work) => work({ path, writable: true }),
      },
    )) as Omit<Built, 'sha256'>;
    return { ...answer, sha256: answer.exit_code === 0 ? await digestOf(directories, path, entry) : null };
  } finally {
    await directories.remove(path);
  }
}
