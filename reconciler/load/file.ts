import type { Document } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Tree, TreeEntry } from '../ports.js';
import { readDocument } from './document.js';
import { isKind, KINDS, type Kind } from './kinds.js';
import type { DocumentLocation } from './normalise.js';
import { descend, locateFile, textOf, type LocatedNode } from './located.js';

/** The kind and id that an invalid document seems to have. Without an id, it could be any document of its kind. */
export interface InvalidDocument {
  kind: Kind;
  id?: string | undefined;
}

/** Syntax trees are many times the size of their text, so only the text is kept, and parsed again to find a place. */
export interface ParsedFile {
  path: string;
  text: string;
  /** The valid documents, each with its position among the documents of the file. */
  documents: { document: Document; index: number }[];
  invalidDocuments: InvalidDocument[];
  problems: Problem[];
}

/** The text keeps its byte-order mark, so that an edited file does. `held` are its bytes, if they have been read. */
export async function readText(tree: Tree, entry: TreeEntry, held?: Uint8Array): Promise<string | Problem> {
  const place = { file: entry.path, line: 1, column: 1 };
  const bytes = held ?? (await tree.read(entry, LIMITS.document_bytes));
  if (!bytes) return problem('document_too_large', `the file is over ${LIMITS.document_bytes} bytes`, place);
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return problem('encoding_invalid', 'the file is not UTF-8 text', place);
  }
}

export function unreadFile(path: string, kind: Kind, why: Problem): ParsedFile {
  return { path, text: '', documents: [], invalidDocuments: [{ kind }], problems: [why] };
}

function invalidDocumentOf({ members }: LocatedNode, expected: Kind): InvalidDocument {
  const written = textOf(members.get('kind'));
  const kind = isKind(written) ? written : expected;
  return { kind, id: textOf(members.get(KINDS[kind].identity))?.toLowerCase() };
}

export function byPlace(a: Problem, b: Problem): number {
  if (a.file !== b.file) return (a.file ?? '') < (b.file ?? '') ? -1 : 1;
  return (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0);
}

function capped(problems: Problem[]): Problem[] {
  const [first, ...others] = problems.slice(LIMITS.problems_per_file - 1);
  if (!first || others.length === 0) return problems;
  const message = `${first.message} (the problems after this one in the file are not listed)`;
  return [...problems.slice(0, LIMITS.problems_per_file - 1), { ...first, message }];
}

export function parseFile(text: string, kind: Kind, origin: DocumentLocation): ParsedFile {
  const locatedFile = locateFile(origin.file, text);
  const { problems } = locatedFile;
  const documents: ParsedFile['documents'] = [];
  const invalidDocuments: InvalidDocument[] = problems.length > 0 ? [{ kind }] : [];
  const listed = problems.length + LIMITS.problems_per_file;
  for (const [index, item] of locatedFile.nodes.entries()) {
    const read = readDocument(item, kind, origin);
    if (!Array.isArray(read)) {
      documents.push({ document: read, index });
      continue;
    }
    const invalid = invalidDocumentOf(item, kind);
    if (!same(invalid, invalidDocuments.at(-1))) invalidDocuments.push(invalid);
    if (problems.length > listed) continue;
    for (const { code, message, path, part, hint } of read)
      problems.push(problem(code, message, { ...locatedFile.place(descend(item, path), part), hint }));
  }
  return { path: origin.file, text, documents, invalidDocuments, problems: capped(problems.sort(byPlace)) };
}

/** A parsed file with its content id. */
export type KnownFile = ParsedFile & { id: string };
