// R12. A report goes to git, and a candidate chooses the names in its effects after it has seen live data. So a name is
// published only if it is short, and already stands in git: in the candidate's bytes or in its documents.
import { createGunzip } from 'node:zlib';
import { LIMITS } from '../../../schemas/limits.js';

/** Whether two neighbouring characters are of one word. */
const joins = (left = '', right = ''): boolean => /\w\w/.test(left + right);

function standsIn(text: string, name: string): boolean {
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1))
    if (!joins(text[at - 1], name[0]) && !joins(name.at(-1), text[at + name.length])) return true;
  return false;
}

/** Pieces that overlap by more than a name. Some compilers store their texts in UTF-16. */
async function* textsOf(bytes: Uint8Array, isArchive: boolean): AsyncIterable<string> {
  const chunks = isArchive
    ? (createGunzip({ chunkSize: 2 ** 20 }).end(bytes) as AsyncIterable<Buffer>)
    : [Buffer.from(bytes)];
  let tail = '';
  for await (const chunk of chunks) {
    const text = tail + chunk.toString('latin1').replace(/(?<=[ -~])\0(?=[ -~]\0)/g, '');
    // The letters keep a word that is cut at either end from counting as a whole one.
    yield isArchive ? `${text}_` : text;
    tail = `_${text.slice(-2 * LIMITS.replay_name_chars)}`;
  }
}

/** Those of `names` that may be published. The archive of a server has been unpacked before, so its size is known to be bounded. */
export async function publicNames(
  names: string[],
  documents: unknown,
  bytes: Uint8Array,
  isArchive: boolean,
): Promise<Set<string>> {
  const sought = new Set(
    names.filter((name) => name.length <= LIMITS.replay_name_chars && /^[\w./:@*+-]+$/.test(name)),
  );
  const found = new Set<string>();
  const search = (text: string): void => {
    // Headers, hosts and addresses are compared in lower case.
    for (const form of [text, text.toLowerCase()])
      for (const name of sought) if (standsIn(form, name) && sought.delete(name)) found.add(name);
  };
  search(JSON.stringify(documents));
  if (sought.size > 0) for await (const text of textsOf(bytes, isArchive)) search(text);
  return found;
}
