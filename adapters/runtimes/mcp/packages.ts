// The npm and Python packages inside a server's archive, as they name themselves.
import { createHash } from 'node:crypto';
import { mapping, text } from '../../../schemas/guards.js';
import { groupBy } from '../../../schemas/group.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Package } from '../../../schemas/server.js';
import { parseJson } from '../../fallible.js';
import { readEntries } from './unpack.js';

/** The innermost npm package that holds a path, or else the top of the archive. */
const NPM_FOLDER = /^(.*(?:^|\/)node_modules\/(?:@[^/]+\/)?[^/]+\/)?(.*)$/s;
const PYTHON_METADATA = /(?:^|\/)([^/]+)-([^-/]+)\.dist-info\/METADATA$/;

/** It throws at an archive that a station would not unpack. */
export async function packagesIn(archive: Uint8Array): Promise<Package[]> {
  const files: { folder: string; path: string; sha256: string }[] = [];
  const described = new Map<string, unknown>();
  const python: Package[] = [];
  await readEntries(archive, (entry) => {
    const [, name, version] = PYTHON_METADATA.exec(entry.path) ?? [];
    if (name && version) python.push({ name, version });
    if (entry.type !== 'File') return entry.resume();
    const [, folder = '', path = ''] = NPM_FOLDER.exec(entry.path.replace(/^\.\//, '')) ?? [];
    const [hash, chunks] = [createHash('sha256'), [] as Buffer[]];
    const describes = path === 'package.json' && entry.size <= LIMITS.document_bytes;
    entry.on('end', () => {
      files.push({ folder, path, sha256: hash.digest('hex') });
      if (describes) described.set(folder, parseJson(new TextDecoder().decode(Buffer.concat(chunks))));
    });
    entry.on('data', (chunk: Buffer) => (hash.update(chunk), describes && chunks.push(chunk)));
  });
  const npm = [...groupBy(files, ({ folder }) => folder)].flatMap(([folder, own]): Package[] => {
    const fields = described.get(folder);
    const { name = /node_modules\/((?:@[^/]+\/)?[^/]+)\/$/.exec(folder)?.[1], version } = mapping(fields) ? fields : {};
    const lines = own.map(({ path, sha256 }) => `${sha256} ${path}`).sort();
    const digest = createHash('sha256').update(lines.join('\0')).digest('hex');
    return text(name) ? [{ name, version: text(version) ? version : 'without a version', files: digest }] : [];
  });
  return [...npm, ...python];
}
