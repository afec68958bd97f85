import type { Document } from '../../schemas/documents.js';
import { problem, type Place, type Problem } from '../../schemas/errors.js';
import type { InvalidDocument, ParsedFile } from './file.js';
import { identityOf, KIND_NAMES, KINDS, type DocumentOf, type Kind } from './kinds.js';
import { descend, locateFile, type LocatedFile } from './located.js';

interface Position {
  file: ParsedFile;
  index: number;
}

type Step = string | number;

/** Loading sorts lists, so this replaces each index in a path with its item's name, which the file has too. */
function asWritten(value: unknown, [step, ...rest]: Step[]): Step[] {
  if (step === undefined) return [];
  const member: unknown = Reflect.get(Object(value) as object, step);
  const name: unknown = Reflect.get(Object(member) as object, 'id') ?? member;
  return [typeof step === 'number' && typeof name === 'string' ? name : step, ...asWritten(member, rest)];
}

/** The documents of one tree by kind and identity, and where each stands. */
export class Catalog {
  readonly #documents = new Map<Kind, Map<string, Document>>();
  /** Most catalogs are never asked where a document stands, so this is made on demand. */
  #positions: Map<Document, Position> | undefined;
  readonly #invalid = new Set<string>();
  /** Consecutive problems are usually in the same file, so only the last parsed file is kept. */
  #located: { file: ParsedFile; result: LocatedFile } | undefined;

  /** `kinds` has every file whose documents the catalog has or will get. */
  constructor(private readonly kinds: { files: ParsedFile[] }[]) {}

  /** A catalog for `kinds`, with this one's documents less those of `removed`. It shares the kinds that `changing` does not list. */
  without(removed: ParsedFile[], changing: Kind[], kinds: Catalog['kinds']): Catalog {
    const next = new Catalog(kinds);
    for (const kind of KIND_NAMES)
      next.#documents.set(kind, changing.includes(kind) ? new Map(this.all(kind)) : this.all(kind));
    for (const { document } of removed.flatMap(({ documents }) => documents))
      next.all(document.kind).delete(identityOf(document));
    return next;
  }

  /** Gives a problem for each document whose identity is taken. */
  add(file: ParsedFile): Problem[] {
    for (const invalidDocument of file.invalidDocuments) this.addInvalid(invalidDocument);
    return file.documents.flatMap(({ document, index }) => {
      const others: Map<string, Document> = this.all(document.kind);
      const id = identityOf(document);
      const first = others.get(id);
      if (!first) {
        others.set(id, document);
        return [];
      }
      const name = document.kind === 'Station' ? 'the Station' : `the ${document.kind} ${id}`;
      const message = `${name} is already defined in ${this.#positionOf(first)?.file.path}`;
      return [problem('id_repeated', message, this.#place({ file, index }, [KINDS[document.kind].identity]))];
    });
  }

  addInvalid({ kind, id }: InvalidDocument): void {
    this.#invalid.add(id === undefined || kind === 'Station' ? kind : `${kind} ${id}`);
  }

  all<K extends Kind>(kind: K): Map<string, DocumentOf<K>> {
    if (!this.#documents.has(kind)) this.#documents.set(kind, new Map());
    return this.#documents.get(kind) as Map<string, DocumentOf<K>>;
  }

  /** Whether the document is certainly not there, as opposed to there and broken. */
  lacks(kind: Kind, id: string): boolean {
    return !this.all(kind).has(id) && !this.#invalid.has(kind) && !this.#invalid.has(`${kind} ${id}`);
  }

  locate(document: Document, ...path: Step[]): Place {
    const own = this.all(document.kind).get(identityOf(document));
    const position = own && this.#positionOf(own);
    return position ? this.#place(position, asWritten(document, path)) : { file: KINDS[document.kind].home };
  }

  #positionOf(wanted: Document): Position | undefined {
    // One document may stand for its repeats in a file, and the first is the one that counts.
    this.#positions ??= new Map(
      this.kinds
        .flatMap(({ files }) => files)
        .flatMap((file) => file.documents.map(({ document, index }) => [document, { file, index }] as const))
        .reverse(),
    );
    return this.#positions.get(wanted);
  }

  #place({ file, index }: Position, path: Step[]): Place {
    if (this.#located?.file !== file) this.#located = { file, result: locateFile(file.path, file.text) };
    const { result } = this.#located;
    const item = result.nodes[index];
    return item ? result.place(descend(item, path)) : { file: file.path };
  }
}
