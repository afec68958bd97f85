// The npm and Python packages inside a server's archive, as they name themselves.
import { createHash } from 'node:crypto';
import { mapping, text } from '../../../schemas/guards.js';
import { groupBy } from '../../../schemas/group.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Package } from '../../../schemas/server.js';
import { parseJson } from '../../fallible.js';
import { readEntries } from './unpack.js';

/** The innermost npm package that holds a path. */
const NPM_FOLDER = /^(?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/]+\//s;
const PYTHON_METADATA = /^(.*\/)?([^/]+)-([^-/]+)\.dist-info\/METADATA$/s;
/** What an installer writes, which differs from one installation to the next. */
const INSTALLED = /^\.\.\/|\.dist-info\/|\.pyc$/;

/** `files` are paths with their digests. */
function digestOf(files: [string, string | undefined][]): string {
  const lines = files.map(([path, sha256]) => `${sha256} ${path}`).sort();
  return createHash('sha256').update(lines.join('\0')).digest('hex');
}

/** The digests of an archive's files, and the texts of those that describe a package, by path. */
type Contents = Record<'digests' | 'texts', Map<string, string>>;

async function contentsOf(archive: Uint8Array): Promise<Contents> {
  const contents: Contents = { digests: new Map(), texts: new Map() };
  await readEntries(archive, (entry) => {
    if (entry.type !== 'File') return entry.resume();
    const path = entry.path.replace(/^\.\//, '');
    const [hash, chunks] = [createHash('sha256'), [] as Buffer[]];
    const describes = /(?:^|\/)package\.json$|\.dist-info\/RECORD$/.test(path) && entry.size <= LIMITS.document_bytes;
    entry.on('end', () => {
      contents.digests.set(path, hash.digest('hex'));
      if (describes) contents.texts.set(path, new TextDecoder().decode(Buffer.concat(chunks)));
    });
    entry.on('data', (chunk: Buffer) => (hash.update(chunk), describes && chunks.push(chunk)));
  });
  return contents;
}

function npmPackages({ digests, texts }: Contents): Package[] {
  return [...groupBy([...digests], ([path]) => NPM_FOLDER.exec(path)?.[0] ?? '')].flatMap(([folder, own]) => {
    const fields = parseJson(texts.get(`${folder}package.json`) ?? '');
    const { name = /node_modules\/((?:@[^/]+\/)?[^/]+)\/$/.exec(folder)?.[1], version } = mapping(fields) ? fields : {};
    const files = digestOf(own.map(([path, sha256]) => [path.slice(folder.length), sha256]));
    return text(name) ? [{ name, version: text(version) ? version : 'without a version', files }] : [];
  });
}

/** A package's files are those that its RECORD names. The digests that stand there are not trusted. */
function pythonPackages({ digests, texts }: Contents): Package[] {
  return [...digests.keys()].flatMap((metadata) => {
    const [, folder = '', name, version] = PYTHON_METADATA.exec(metadata) ?? [];
    if (!name || !version) return [];
    const paths = (texts.get(metadata.replace(/METADATA$/, 'RECORD')) ?? '')
      .split('\n')
      .map((line) => line.split(',').slice(0, -2).join(',').replace(/^"|"$/g, ''))
      .filter((path) => path && !INSTALLED.test(path));
    return { name, version, files: digestOf(paths.map((path) => [path, digests.get(folder + path)])) };
  });
}

/** It throws at an archive that a station would not unpack. */
export async function packagesIn(archive: Uint8Array): Promise<Package[]> {
  const contents = await contentsOf(archive);
  return [...npmPackages(contents), ...pythonPackages(contents)];
}
