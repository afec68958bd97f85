// Parses the text of a file into nodes, each of which knows where and how its value was written.
import { isAlias, isMap, isScalar, LineCounter, type ParsedNode, type YAMLMap } from 'yaml';
import { problem, StationError, type Code, type Place, type Problem } from '../../schemas/errors.js';
import { nestsDeeper, type Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { parseSyntax, QUOTE_HINT, TOO_DEEP, type Syntax } from './syntax.js';

export interface LocatedNode {
  /** Behind an alias, the node that it stands for. Null for a key that has no value. */
  node: ParsedNode | null;
  /** The key that holds this value, if a mapping does. */
  key?: ParsedNode;
  /** A mapping's values by key, or a list's by index. */
  members: Map<string, LocatedNode>;
}

export interface LocatedFile {
  /** One for each readable document that is not empty. */
  nodes: LocatedNode[];
  /** Why the other documents are not readable. */
  problems: Problem[];
  place(item: LocatedNode, part?: 'key'): Place;
}

export function valueOf({ node, members }: LocatedNode): Json {
  if (node === null) return null;
  if (isScalar(node)) return node.value as Json;
  if (isMap(node)) return Object.fromEntries([...members].map(([key, member]) => [key, valueOf(member)]));
  return [...members.values()].map(valueOf);
}

/** A scalar as its author typed it: `1.10`, where its value is 1.1. */
export function textOf(item: LocatedNode | undefined): string | undefined {
  return isScalar(item?.node) && item.node.value !== null ? item.node.source : undefined;
}

/** The value at `path`, or the last one on the way. A list item is also found by its text or its id. */
export function descend(item: LocatedNode, path: (string | number)[]): LocatedNode {
  const [step, ...rest] = path;
  if (step === undefined) return item;
  const named = (item: LocatedNode): boolean => textOf(item.members.get('id') ?? item) === step;
  const next =
    item.members.get(String(step)) ?? (isMap(item.node) ? undefined : [...item.members.values()].find(named));
  return next ? descend(next, rest) : item;
}

class NodeLocator {
  readonly problems: Problem[] = [];
  readonly #anchors = new Map<string, { item: LocatedNode; bytes: number }>();
  #aliasBytes = 0;

  constructor(private readonly at: (offset: number) => Place) {}

  /** One unreadable document must not hide the next, which may be a grant that narrows. */
  documents(syntax: Syntax): LocatedNode[] {
    if ('code' in syntax) {
      this.problems.push(problem(syntax.code, syntax.message, { ...this.at(syntax.offset), hint: syntax.hint }));
      return [];
    }
    try {
      return this.#documents(syntax.contents);
    } catch (error) {
      if (!(error instanceof StationError)) throw error;
      this.problems.push(error.problem);
      return [];
    }
  }

  #documents(contents: ParsedNode | null): LocatedNode[] {
    const problemsBefore = this.problems.length;
    this.#anchors.clear();
    const item = this.#locate(contents, LIMITS.nesting_depth);
    if (this.problems.length > problemsBefore) return [];
    // A list is the only way for a JSON file to hold several documents.
    return isMap(contents) || textOf(item) !== undefined ? [item] : [...item.members.values()];
  }

  #fail(code: Code, message: string, node: ParsedNode, hint?: string): never {
    throw new StationError(code, message, { ...this.at(node.range[0]), hint });
  }

  #locate(node: ParsedNode | null, depth: number): LocatedNode {
    if (node === null) return { node, members: new Map() };
    if (isAlias(node)) return this.#expand(node, node.source, depth);
    if (depth === 0 && !isScalar(node)) this.#fail('document_too_large', TOO_DEEP, node);
    const aliasBytesBefore = this.#aliasBytes;
    const item = { node, members: new Map<string, LocatedNode>() };
    if (isMap(node)) item.members = this.#pairs(node, depth - 1);
    else if (!isScalar(node))
      node.items.forEach((child, index) => item.members.set(String(index), this.#locate(child, depth - 1)));
    const bytes = node.range[1] - node.range[0] + this.#aliasBytes - aliasBytesBefore;
    if (node.anchor) this.#anchors.set(node.anchor, { item, bytes });
    return item;
  }

  /** An anchor counts only once its value has ended, so no value can hold itself. */
  #expand(alias: ParsedNode, name: string, depth: number): LocatedNode {
    const anchor = this.#anchors.get(name);
    if (!anchor)
      this.#fail('syntax_invalid', `the alias *${clip(name, 80)} has no complete anchor before it`, alias, QUOTE_HINT);
    this.#aliasBytes += anchor.bytes;
    if (this.#aliasBytes > LIMITS.alias_bytes)
      this.#fail('document_too_large', `aliases expand to more than ${LIMITS.alias_bytes} bytes`, alias);
    if (nestsDeeper(valueOf(anchor.item), depth)) this.#fail('document_too_large', TOO_DEEP, alias);
    return anchor.item;
  }

  #pairs(map: YAMLMap.Parsed, depth: number): Map<string, LocatedNode> {
    const own = new Map<string, LocatedNode>();
    const merged: LocatedNode[] = [];
    for (const { key, value } of map.items) {
      const name = isScalar(key) ? key.source : '';
      const member = { key, ...this.#locate(value, depth) };
      if (name === '<<' && isScalar(key) && key.type === 'PLAIN') {
        const maps = isMap(member.node) || member.members.size === 0 ? [member] : [...member.members.values()];
        if (!maps.every(({ node }) => isMap(node))) this.#fail('syntax_invalid', '<< can merge only mappings', key);
        for (const source of maps) merged.push(source);
      } else if (own.has(name)) {
        const message = `the key ${JSON.stringify(clip(name, 80))} is given twice`;
        this.problems.push(problem('key_repeated', message, this.at(key.range[0])));
      } else own.set(name, member);
    }
    for (const [name, member] of merged.flatMap(({ members }) => [...members]))
      if (!own.has(name)) own.set(name, member);
    return own;
  }
}

export function locateFile(file: string, text: string): LocatedFile {
  const lineCounter = new LineCounter();
  const at = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: line === 1 && text.startsWith('\uFEFF') ? Math.max(1, col - 1) : col };
  };
  const place = (item: LocatedNode, part?: 'key'): Place => {
    const node = part === 'key' || textOf(item) === undefined ? (item.key ?? item.node) : item.node;
    return at(node?.range[0] ?? 0);
  };
  const locator = new NodeLocator(at);
  const nodes = parseSyntax(text, lineCounter).flatMap((syntax) => locator.documents(syntax));
  return { nodes, problems: locator.problems, place };
}
