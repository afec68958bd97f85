// Changes single values in the text of a YAML or JSON file, and leaves every other character as it is.
import { isMap, isScalar, isSeq, stringify, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import type { LocatedNode } from '../../../reconciler/load/located.js';
import { blockPair } from './block.js';

export type Value = string | string[] | Record<string, string>;

export interface Edit {
  start: number;
  end: number;
  text: string;
}

/** The YAML for a value on one line, in quotes only where it needs them. */
export function inline(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (typeof value === 'string') return /^[\w./+:-]+$/.test(value) ? stringify(value).trim() : JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${key}: ${inline(member)}`);
  return `{ ${members.join(', ')} }`;
}

function lineStart(text: string, offset: number): number {
  return Math.max(...['\n', '\r', '\uFEFF'].map((end) => (offset === 0 ? -1 : text.lastIndexOf(end, offset - 1)))) + 1;
}

function lineEnd(text: string, offset: number): number {
  const ends = /[\r\n]|$/g;
  ends.lastIndex = offset;
  return ends.exec(text)?.index ?? text.length;
}

function lineBreak(text: string): string {
  return /\r\n?|\n/.exec(text)?.[0] ?? '\n';
}

/** Where a value's last character ends. The range of a block runs on to the next line. */
function endOf(text: string, { range }: ParsedNode): number {
  return range[0] + text.slice(range[0], range[1]).trimEnd().length;
}

function isJson(map: YAMLMap.Parsed): boolean {
  return map.flow === true && map.items.every(({ key }) => isScalar(key) && key.type === 'QUOTE_DOUBLE');
}

/** A block list cannot be empty, so `[]` follows the colon of its key. The comments between the two stay. */
function emptiedListEdit(text: string, start: number, end: number): Edit {
  const colon = text.slice(0, start).search(/:(?:\s+#[^\r\n]*)*\s*$/) + 1;
  return { start: colon, end, text: ` []${text.slice(colon, start).trimEnd()}` };
}

/** Edits a block list by adding and removing whole lines, so that the comments on the other items stay. */
function blockListEdit(text: string, list: YAMLSeq.Parsed, items: string[]): Edit {
  const [start, end] = [lineStart(text, list.range[0]), lineEnd(text, endOf(text, list))];
  if (items.length === 0) return emptiedListEdit(text, start, end);
  const present = list.items.filter((item) => isScalar(item));
  const dropped = present
    .filter((item) => !items.includes(item.source))
    .map(({ range }) => text.slice(lineStart(text, range[0]), lineEnd(text, range[0])));
  const kept = text
    .slice(start, end)
    .split(lineBreak(text))
    .filter((line) => !dropped.includes(line));
  const added = items
    .filter((item) => !present.some(({ source }) => source === item))
    .map((item) => `${' '.repeat(list.range[0] - start)}- ${inline(item)}`);
  return { start, end, text: [...kept, ...added].join(lineBreak(text)) };
}

function replacement(text: string, old: ParsedNode, value: Value, json: boolean): Edit {
  if (isSeq(old) && !old.flow && Array.isArray(value)) return blockListEdit(text, old, value);
  const [start, end] = [old.range[0], endOf(text, old)];
  const quoted = json || text[start] === '"';
  const written = quoted ? JSON.stringify(value) : inline(value);
  if (text[start] === "'" && typeof value === 'string') return { start, end, text: `'${value.replaceAll("'", "''")}'` };
  if (start < end) return { start, end, text: written };
  // The place of an empty value may touch the colon before it, or a comment after it.
  return { start, end, text: `${text[start - 1] === ':' ? ' ' : ''}${written}${text[start] === '#' ? ' ' : ''}` };
}

function insertion(text: string, map: YAMLMap.Parsed, pair: string, after: string): Edit {
  const neighbour = map.items.find(({ key }) => isScalar(key) && key.source === after) ?? map.items.at(-1);
  const [keyStart = 0] = neighbour?.key.range ?? [];
  const end = endOf(text, neighbour?.value ?? neighbour?.key ?? map);
  const before = text.slice(lineStart(text, keyStart), keyStart);
  const newLine = lineBreak(text) + before.replace(/\S/g, ' ');
  if (map.flow) return { start: end, end, text: `,${before.trim() === '' ? newLine : ' '}${pair}` };
  return { start: lineEnd(text, end), end: lineEnd(text, end), text: newLine + pair };
}

/** Returns `key` of a mapping this value. A new key goes below the key `after`. */
export function setKey(text: string, { node: map }: LocatedNode, key: string, value: Value, after: string): Edit {
  if (!isMap(map)) throw new Error(`${key} is not within a mapping`);
  const json = isJson(map);
  const pair = json ? `"${key}": ${JSON.stringify(value)}` : `${key}: ${inline(value)}`;
  const old = map.items.find((item) => isScalar(item.key) && item.key.source === key);
  if (!old) return insertion(text, map, pair, after);
  if (!old.value) return { start: old.key.range[0], end: old.key.range[1], text: pair };
  return replacement(text, old.value, value, json);
}

/** As `setKey`, for a nested value. A new key goes last. */
export function setBlock(text: string, { node: map }: LocatedNode, key: string, value: object): Edit {
  if (!isMap(map)) throw new Error(`${key} is not within a mapping`);
  const old = map.items.find((item) => isScalar(item.key) && item.key.source === key);
  const [start = 0] = (old ?? map.items[0])?.key.range ?? [];
  const last = endOf(text, old?.value ?? old?.key ?? map);
  const end = map.flow ? last : lineEnd(text, last);
  const indent = text.slice(lineStart(text, start), start).replace(/\S/g, ' ');
  const written = map.flow
    ? `"${key}": ${JSON.stringify(value, null, 2)}`
    : blockPair(key, value, old && `${indent}${text.slice(start, end)}\n`).replace(/\n$/, '');
  const pair = written.replaceAll('\n', lineBreak(text) + indent);
  return old ? { start, end, text: pair } : insertion(text, map, pair, key);
}

/** Adds an item to the end of the list under `key`, which need not be there yet. */
export function appendItem(text: string, parent: LocatedNode, key: string, item: object): Edit {
  const list = parent.members.get(key)?.node;
  const last = isSeq(list) ? (list.items.at(-1) as ParsedNode | undefined) : undefined;
  if (!isSeq(list) || !last) return setBlock(text, parent, key, [item]);
  const end = endOf(text, last);
  if (list.flow) return { start: end, end, text: `, ${JSON.stringify(item)}` };
  const start = list.range?.[0] ?? 0;
  const [indent, newLine] = [' '.repeat(start - lineStart(text, start)), lineBreak(text)];
  const lines = blockPair(key, [item]).split('\n').slice(1);
  const written = lines.map((line) => line && indent + line.slice(2)).join(newLine);
  // The blank lines after a `|+` text are part of it, so none may be taken from the last item or given to the new one.
  const keepsBlanks = /[|>]\d?\+/.test(text.slice(last.range[0], end) + written);
  const [gap = ''] =
    (keepsBlanks ? /^(?: *(?:\r\n?|\n))+/ : /^(?:\r\n?|\n)/).exec(text.slice(lineEnd(text, end))) ?? [];
  const at = lineEnd(text, end) + gap.length;
  return { start: at, end: at, text: gap ? written : newLine + written };
}

/** A mapping that several documents share through an alias gets the same edit from each; it is made once. */
export function applyEdits(text: string, edits: Edit[]): string {
  const distinct = [...new Map(edits.map((edit) => [JSON.stringify(edit), edit])).values()];
  return distinct
    .sort((a, b) => a.start - b.start)
    .reduceRight((result, edit) => result.slice(0, edit.start) + edit.text + result.slice(edit.end), text);
}
