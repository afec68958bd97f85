// Reads a tree's document files, and parses only those that have changed.
import type { Problem } from '../../schemas/errors.js';
import { canonical } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { yieldToEventLoop, shouldYield } from '../../schemas/yield.js';
import type { Tree, TreeEntry } from '../ports.js';
import { assemble, type Assembled, type KindFiles } from './assemble.js';
import type { Loaded } from './config.js';
import { documentHash, restoreHash } from './document-hash.js';
import { type KnownFile, parseFile, readText, unreadFile } from './file.js';
import { type Kind, KIND_NAMES, KINDS } from './kinds.js';
import { scan } from './scan.js';

function parse(
  tree: Tree,
  entry: TreeEntry,
  kind: Kind,
  text: string | Problem,
  before: KnownFile | undefined,
): KnownFile {
  if (typeof text !== 'string') return { ...unreadFile(entry.path, kind, text), id: entry.id };
  const file = parseFile(text, kind, { root: tree.root, file: entry.path });
  const earlier = new Map(before?.documents.map(({ document }) => [canonical(document), document]));
  if (earlier.size > 0)
    for (const found of file.documents) found.document = earlier.get(canonical(found.document)) ?? found.document;
  return { ...file, id: entry.id };
}

/** With the hash of each of its documents. */
export type KeptFile = KnownFile & { hashes: string[] };

/** Keeps parsed files between processes. It must give back only what this same build wrote. */
export interface ParseCache {
  read(): KeptFile[];
  write(files: KeptFile[]): void;
}

/**
 * Remembers the files of the latest tree, so that the next load parses only those that changed. A document that
 * stays the same in its file stays the same object, so nobody may change one.
 */
export class Loader {
  #latest: (Assembled & { tree: Tree }) | undefined;
  /** How many files have been parsed since they were last kept. */
  #parsed = 0;

  constructor(private readonly keep?: ParseCache) {}

  async load(tree: Tree): Promise<Loaded> {
    // Whether a path leaves the repository depends on the root.
    const latest = this.#latest?.tree.root === tree.root ? this.#latest : undefined;
    if (tree.id !== undefined && latest?.tree.id === tree.id) return latest.loaded;
    const kept = latest ? [] : (this.keep?.read() ?? []);
    for (const { documents, hashes } of kept)
      documents.forEach(({ document }, index) => restoreHash(document, hashes[index] ?? ''));
    const kinds: KindFiles[] = [];
    for (const kind of KIND_NAMES) {
      const before = latest?.kinds.find((kindFiles) => kindFiles.kind === kind);
      const id = tree.id === undefined || kind === 'Station' ? undefined : (await tree.entry(KINDS[kind].home))?.id;
      kinds.push(
        id !== undefined && before?.id === id
          ? before
          : { id, ...(await this.#readKind(tree, kind, before?.files ?? kept)) },
      );
    }
    if (shouldYield()) await yieldToEventLoop();
    this.#latest = { tree, ...assemble(kinds, latest) };
    return this.#latest.loaded;
  }

  /** Writing all files takes about as long as parsing a fiftieth of them, so fewer new ones are not worth saving. */
  save(): void {
    const files = this.#latest?.kinds.flatMap((kindFiles) => kindFiles.files) ?? [];
    if (this.#parsed * 50 <= files.length) return;
    this.keep?.write(
      files.map((file) => ({ ...file, hashes: file.documents.map(({ document }) => documentHash(document)) })),
    );
    this.#parsed = 0;
  }

  async #readKind(tree: Tree, kind: Kind, before: KnownFile[]): Promise<Omit<KindFiles, 'id'>> {
    const { files: entries, problems: obstacles } = await scan(tree, kind);
    let known: Map<string, KnownFile> | undefined;
    const files: KnownFile[] = Array.from({ length: entries.length });
    const changed: { index: number; entry: TreeEntry; earlier: KnownFile | undefined }[] = [];
    entries.forEach((entry, index) => {
      const aligned = before[index];
      const earlier =
        aligned?.path === entry.path
          ? aligned
          : (known ??= new Map(before.map((file) => [file.path, file]))).get(entry.path);
      if (earlier?.id === entry.id) files[index] = earlier;
      else changed.push({ index, entry, earlier });
    });
    for (let start = 0; start < changed.length; start += LIMITS.git_read_batch) {
      const some = changed.slice(start, start + LIMITS.git_read_batch);
      const held = await Promise.all(some.map(async ({ entry }) => tree.readHeld?.(entry, LIMITS.document_bytes)));
      for (const [place, { index, entry, earlier }] of some.entries()) {
        if (shouldYield()) await yieldToEventLoop();
        files[index] = parse(tree, entry, kind, await readText(tree, entry, held[place]), earlier);
      }
    }
    this.#parsed += changed.length;
    return { kind, files, obstacles };
  }
}
