// Nested values as block YAML, so that a reviewer can read them and a diff shows single lines.
import { Document, isMap, isNode, isScalar, isSeq, parseDocument, type Node } from 'yaml';

const STYLE = { lineWidth: 0, aliasDuplicateObjects: false, flowCollectionPadding: false };

function nameOf(item: unknown): unknown {
  if (isMap(item)) return item.get('name');
  if (isScalar(item)) return item.value;
  return typeof item === 'object' && item !== null ? Reflect.get(item, 'name') : item;
}

/** A node for `value` that keeps the comments and the style of whatever `old` still shares with it. */
function merged(document: Document, old: unknown, value: unknown): Node {
  if (isScalar(old) && old.value === value) return old;
  if (isSeq(old) && Array.isArray(value)) {
    const spare = [...old.items];
    old.items = value.map((item) => {
      const index = spare.findIndex((candidate) => nameOf(candidate) === nameOf(item));
      return merged(document, index < 0 ? undefined : spare.splice(index, 1)[0], item);
    });
    return old;
  }
  if (isMap(old) && typeof value === 'object' && value !== null && !Array.isArray(value)) {
    old.items = old.items.filter(({ key }) => isScalar(key) && Object.keys(value).includes(key.value as string));
    for (const [key, member] of Object.entries(value)) old.set(key, merged(document, old.get(key, true), member));
    return old;
  }
  const fresh = document.createNode(value, STYLE);
  return isNode(old) ? Object.assign(fresh, { comment: old.comment, commentBefore: old.commentBefore }) : fresh;
}

/** `key: value` with its line end. `old` is the text of the pair that it replaces. */
export function blockPair(key: string, value: object, old?: string): string {
  const document: Document = old === undefined ? new Document({}) : parseDocument(old);
  document.set(key, merged(document, document.get(key, true), value));
  return document.toString(STYLE);
}
