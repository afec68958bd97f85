// Pinning reads YAML nodes, not loaded documents: a manifest whose digest is still a placeholder does not load.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { directoryTree, onDisk } from '../../../adapters/git/directory.js';
import { readArtifactFile } from '../../../reconciler/load/artifact.js';
import { readText } from '../../../reconciler/load/file.js';
import { bareDigest } from '../../../reconciler/load/normalise.js';
import { locateFile, textOf, type LocatedNode, type LocatedFile } from '../../../reconciler/load/located.js';
import { repositoryPath } from '../../../reconciler/load/paths.js';
import { scan } from '../../../reconciler/load/scan.js';
import type { Tree, TreeEntry } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import { sha256 } from '../../../schemas/digest.js';
import { problem, problemOf, StationError, type Problem } from '../../../schemas/errors.js';
import { openRepo } from './add.js';
import { type PinOptions, pinServers, type ServerPins } from './bump.js';
import { applyEdits, setKey, type Edit } from './edit.js';
import { downloadUnpinned } from './remote.js';
import { sourceDigest } from './source-digest.js';

interface Pin {
  /** The document file. */
  file: string;
  /** The artifact or source folder. */
  path: string;
  sha256: string;
  changed: boolean;
}

type Measured = Pick<Pin, 'path' | 'sha256'>;

interface Pinning {
  pins: Pin[];
  problems: Problem[];
}

/** `keys` are those of the file's documents. */
type FilePinning = Pinning & { keys?: string[] };

/** A mapping that holds a `sha256`, and the key beside it that says what is pinned. */
interface Slot {
  holder: LocatedNode;
  key: 'artifact' | 'path';
}

function slotsOf(document: LocatedNode): Slot[] {
  if (textOf(document.members.get('runtime')) === 'mcp-http') return [];
  const source = document.members.get('source');
  return [{ holder: document, key: 'artifact' }, ...(source ? [{ holder: source, key: 'path' } as const] : [])];
}

async function measure(tree: Tree, { holder, key }: Slot, file: LocatedFile): Promise<Measured | Problem> {
  const written = holder.members.get(key);
  const place = file.place(written ?? holder);
  const text = textOf(written);
  if (text === undefined) return problem('key_missing', `there is no ${key} to pin`, place);
  try {
    if (key === 'artifact' && isAddress(text))
      return { path: text, sha256: sha256((await downloadUnpinned(tree, text)).bytes) };
    const path = repositoryPath(tree.root, text);
    if (key === 'path') return { path, sha256: await sourceDigest(tree, path) };
    return { path, sha256: sha256((await readArtifactFile(tree, path, () => place)).bytes) };
  } catch (error) {
    return { ...problemOf(error), ...place };
  }
}

async function pinFile(dir: string, tree: Tree, entry: TreeEntry): Promise<FilePinning> {
  const text = await readText(tree, entry);
  if (typeof text !== 'string') return { pins: [], problems: [text] };
  const locatedFile = locateFile(entry.path, text);
  const { problems } = locatedFile;
  const pins: Pin[] = [];
  const edits: Edit[] = [];
  for (const slot of locatedFile.nodes.flatMap(slotsOf)) {
    const found = await measure(tree, slot, locatedFile);
    if ('code' in found) {
      problems.push(found);
      continue;
    }
    const old = textOf(slot.holder.members.get('sha256')) ?? '';
    const changed = bareDigest(old) !== found.sha256;
    const prefix = /^sha256:/i.exec(old)?.[0] ?? '';
    if (changed) edits.push(setKey(text, slot.holder, 'sha256', prefix + found.sha256, slot.key));
    pins.push({ file: entry.path, ...found, changed });
  }
  if (edits.length > 0) onDisk(() => writeFileSync(join(dir, entry.path), applyEdits(text, edits)));
  return { pins, problems, keys: locatedFile.nodes.flatMap(({ members }) => [...members.keys()]) };
}

/** Pins all that it can, and says what it could not. */
export async function pin(dir: string, options: PinOptions): Promise<Pinning & ServerPins> {
  const tree = await directoryTree(dir);
  if ((await scan(tree, 'Station')).files.length === 0)
    throw new StationError('station_missing', `${dir} has no station.yaml`);
  const results: FilePinning[] = [];
  for (const kind of ['Plugin', 'Verifier'] as const) {
    const { files, problems } = await scan(tree, kind);
    results.push({ pins: [], problems });
    for (const entry of files) results.push(await pinFile(dir, tree, entry));
  }
  const [pins, problems] = [results.flatMap((found) => found.pins), results.flatMap((found) => found.problems)];
  const has = (key: string): boolean => results.some(({ keys }) => keys?.includes(key));
  const unfinished = { pins, bumps: [], completed: [], repinned: [], warnings: [], problems };
  if (problems.length > 0 || !(has('run') || has('package') || has('url'))) return unfinished;
  const repo = await openRepo(dir);
  if ('problems' in repo) return has('package') || has('url') ? { ...unfinished, ...repo } : unfinished;
  const finished = await pinServers(repo, options);
  for (const { plugin } of [...finished.bumps, ...finished.completed]) {
    // The archive moves if the old one is shared.
    const old = repo.config.plugins.get(plugin.id) ?? plugin;
    const own = pins.find(({ file, path }) => file === repo.config.locate(old).file && path === old.artifact);
    Object.assign(own ?? {}, { path: plugin.artifact, sha256: plugin.sha256, changed: true });
  }
  return { pins, ...finished };
}
