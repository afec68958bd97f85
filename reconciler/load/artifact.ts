import { isAddress, isCovered } from '../../schemas/address.js';
import { sha256, short } from '../../schemas/digest.js';
import type { Manifest, Verifier } from '../../schemas/documents.js';
import { problem, problemOf, StationError, type Place, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { isRemote, pinnedBytes } from '../../schemas/remote.js';
import type { Downloads, Tree } from '../ports.js';
import type { Config } from './config.js';
import { irregular } from './paths.js';

export interface ArtifactFile {
  bytes: Uint8Array;
  /** The id of the file's content in git; null if it was downloaded. */
  blob: string | null;
}

const LFS_POINTER = 'version https://git-lfs.github.com/spec/';

function latin1(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('latin1');
}

/** Reads the artifact at `path` without checking a pin. `place` parses a file, so it is called only for an error. */
export async function readArtifactFile(tree: Tree, path: string, place: () => Place): Promise<ArtifactFile> {
  const entry = await tree.entry(path);
  if (!entry) throw new StationError('artifact_missing', `there is no file ${path}`, place());
  if (entry.kind !== 'file') throw new StationError('not_regular', irregular(entry, 'file'), place());
  const bytes = await tree.read(entry, LIMITS.artifact_bytes);
  if (!bytes) throw new StationError('artifact_too_large', `${path} is over ${LIMITS.artifact_bytes} bytes`, place());
  if (latin1(bytes.subarray(0, LFS_POINTER.length)) === LFS_POINTER)
    throw new StationError('digest_mismatch', `${path} is a Git LFS pointer, not the artifact`, {
      ...place(),
      hint: 'stations do not fetch from Git LFS: untrack the path there, and commit the bytes themselves',
    });
  return { bytes, blob: entry.id };
}

/** The line ends with which the bytes would match their pin, if there are such. */
function pinnedLineEnds(bytes: Uint8Array, pin: string): string | undefined {
  const text = latin1(bytes);
  const matches = (converted: string): boolean => sha256(Buffer.from(converted, 'latin1')) === pin;
  if (matches(text.replaceAll('\r\n', '\n'))) return 'LF';
  return matches(text.replace(/\r?\n/g, '\r\n')) ? 'CRLF' : undefined;
}

/** Everything from which a config's artifacts can be read. */
export interface ArtifactSources {
  tree: Tree;
  /** Trees of earlier commits, which may hold bytes that `tree` has lost. */
  older?: Tree[];
  config: Config;
  downloads: Downloads;
}

export function addressProblem(config: Config, pinned: Manifest | Verifier): Problem | undefined {
  if (pinned.kind === 'Plugin' && isRemote(pinned)) return undefined;
  if (!isAddress(pinned.artifact) || isCovered(pinned.artifact, config.station.artifact_sources)) return undefined;
  return problem(
    'artifact_source_denied',
    `${pinned.artifact} is not under artifact_sources`,
    config.locate(pinned, 'artifact'),
  );
}

async function download({ config, downloads }: ArtifactSources, pinned: Manifest | Verifier): Promise<ArtifactFile> {
  const denied = addressProblem(config, pinned);
  if (denied) throw StationError.from(denied);
  try {
    return {
      bytes: await downloads.fetch(pinned.artifact, config.station.artifact_sources, pinned.sha256),
      blob: null,
    };
  } catch (error) {
    throw StationError.from({ ...problemOf(error), ...config.locate(pinned, 'artifact') });
  }
}

/** The exact bytes that a document pins. */
export async function readArtifact(sources: ArtifactSources, pinned: Manifest | Verifier): Promise<ArtifactFile> {
  const { tree, config } = sources;
  const { artifact } = pinned;
  if (pinned.kind === 'Plugin' && isRemote(pinned)) return { bytes: pinnedBytes(pinned), blob: null };
  const file = isAddress(artifact)
    ? await download(sources, pinned)
    : await readArtifactFile(tree, artifact, () => config.locate(pinned, 'artifact'));
  const actual = sha256(file.bytes);
  if (actual === pinned.sha256) return file;
  const place = config.locate(pinned, 'sha256');
  const lineEnds = file.blob && pinnedLineEnds(file.bytes, pinned.sha256);
  if (lineEnds) {
    const hint = `mark it -text in .gitattributes, then restore its ${lineEnds} line ends and commit it again`;
    const converted = `the line ends of ${artifact} were converted: it was pinned with ${lineEnds}`;
    throw new StationError('digest_mismatch', converted, { ...place, hint });
  }
  const message = `${artifact} has the digest ${short(actual)}, but ${pinned.id} pins ${short(pinned.sha256)}`;
  throw new StationError('digest_mismatch', message, place);
}

/** As `readArtifact`, but it also looks in the `older` trees. */
export function findArtifact(sources: ArtifactSources, pinned: Manifest | Verifier): Promise<ArtifactFile> {
  const read = (tree: Tree): Promise<ArtifactFile> => readArtifact({ ...sources, tree }, pinned);
  const older = isAddress(pinned.artifact) ? [] : (sources.older ?? []);
  return older.reduce((attempt, tree) => attempt.catch(() => read(tree)), read(sources.tree));
}
