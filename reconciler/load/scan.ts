import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Tree, TreeEntry } from '../ports.js';
import { KINDS, type Kind } from './kinds.js';
import { irregular } from './paths.js';

const DOCUMENT_NAME = /\.(ya?ml|json)$/i;

/** A tree cannot list one level alone, and the whole root may be large, so the spellings are looked up one by one. */
const STATION_NAMES = ['yaml', 'yml', 'json'].flatMap((extension) =>
  extension
    .split('')
    .reduce((names, letter) => names.flatMap((name) => [name + letter, name + letter.toUpperCase()]), ['station.']),
);

/** The files that hold the documents of one kind, and whatever may hide more of them. */
export async function scan(tree: Tree, kind: Kind): Promise<{ files: TreeEntry[]; problems: Problem[] }> {
  const { home } = KINDS[kind];
  const folder = kind === 'Station' ? undefined : await tree.entry(home);
  if (folder && folder.kind !== 'folder')
    return { files: [], problems: [problem('not_regular', irregular(folder, 'folder'), { file: home })] };
  const entries =
    kind === 'Station'
      ? (await Promise.all(STATION_NAMES.map((name) => tree.entry(name)))).filter((entry) => entry !== undefined)
      : await tree.list(home);
  const files = entries.filter((entry) => entry.kind === 'file' && DOCUMENT_NAME.test(entry.path));
  if (files.length > LIMITS.document_files) {
    const message = `${home}/ holds more than ${LIMITS.document_files} document files`;
    return { files: [], problems: [problem('document_too_large', message, { file: home })] };
  }
  // A link of any name may stand for a folder of documents.
  const problems = entries
    .filter((entry) => entry.kind !== 'file')
    .map((entry) => problem('not_regular', irregular(entry, 'file'), { file: entry.path }));
  return { files, problems };
}
