// Turns a parsed node into a valid document of one kind, or into a list of everything that is wrong with it.
import { isMap } from 'yaml';
import type { Document } from '../../schemas/documents.js';
import type { Violation } from '../../schemas/generated/validators.js';
import { isKind, KIND_NAMES, KINDS, type Kind } from './kinds.js';
import { normalise, type DocumentLocation } from './normalise.js';
import { descend, textOf, valueOf, type LocatedNode } from './located.js';
import { suggest } from './suggest.js';
import { choiceHint, faultsOf, nameOf, pathOf, shown, type Fault } from './violations.js';

type Holder = Record<string, unknown>;

function homeOf(kind: Kind): string {
  return kind === 'Station' ? KINDS[kind].home : `${KINDS[kind].home}/`;
}

/** A fault in the kind or version. The rest of the document is then not read, since its faults would follow from this one. */
function headerFault(item: LocatedNode, expected: Kind): Fault | undefined {
  const hint = `a document in ${homeOf(expected)} starts with kind: ${expected}`;
  if (!isMap(item.node))
    return {
      code: 'value_invalid',
      message: `a document must be a mapping, but this is ${shown(valueOf(item))}`,
      path: [],
      hint,
    };
  const kind = textOf(item.members.get('kind'));
  if (kind === undefined) return { code: 'key_missing', message: 'the document has no kind', path: ['kind'], hint };
  if (!isKind(kind)) {
    const near = suggest(kind, KIND_NAMES) ? choiceHint(kind, KIND_NAMES) : hint;
    return { code: 'value_invalid', message: `there is no kind ${shown(kind)}`, path: ['kind'], hint: near };
  }
  if (kind !== expected) {
    const message = `a ${kind} cannot stand in ${homeOf(expected)}`;
    return { code: 'kind_misplaced', message, path: ['kind'], hint: `move it to ${homeOf(kind)}` };
  }
  const version = item.members.get('api_version');
  if (!version || typeof valueOf(version) !== 'number' || valueOf(version) === 1) return undefined;
  const message = `this Stationmaster reads api_version 1, not ${textOf(version)}`;
  return { code: 'value_invalid', message, path: ['api_version'], hint: 'write 1, or upgrade Stationmaster' };
}

/**
 * YAML guesses types, and the schema knows better. Where it wants text, `1.10` is the text that was typed. Where
 * it has a default list or mapping, a key with no value gets that default. Other empty keys stay faults: the
 * absence of a grant's `commands` means all of them, which an emptied list must never come to mean.
 */
function retype(
  value: Holder,
  item: LocatedNode,
  violations: Violation[],
  validate: (value: unknown) => boolean,
): void {
  const emptied: [Holder, string][] = [];
  for (const violation of violations.filter(({ keyword }) => keyword === 'type')) {
    const path = pathOf(violation);
    const key = path.at(-1) ?? '';
    const holder = path.slice(0, -1).reduce((outer, step) => outer[step] as Holder, value);
    const wanted: unknown[] = [violation.params['type']].flat();
    const text = textOf(descend(item, path));
    if (wanted.includes('string') && text !== undefined) holder[key] = text;
    if (violation.data === null && !Array.isArray(holder) && (wanted.includes('array') || wanted.includes('object'))) {
      holder[key] = undefined;
      emptied.push([holder, key]);
    }
  }
  validate(value);
  for (const [holder, key] of emptied)
    // Whoever deletes the last line under `callers` means nobody, and that must take effect at once.
    if (key === 'callers') delete holder[key];
    else holder[key] ??= null;
}

/** Numbers that JSON cannot carry, or that would silently become another. */
function numberFaults(value: unknown, item: LocatedNode, path: string[]): Fault[] {
  if (typeof value === 'object' && value !== null)
    return [...item.members].flatMap(([key, member]) => numberFaults((value as Holder)[key], member, [...path, key]));
  if (typeof value !== 'number') return [];
  const text = textOf(item) ?? '';
  const fault = (why: string, hint: string): Fault[] => [
    { code: 'value_invalid', message: `${nameOf(path)} is ${text.slice(0, 80)}, ${why}`, path, hint },
  ];
  if (!Number.isFinite(value) || (/^[+-]?\d+$/.test(text) && !Number.isSafeInteger(value)))
    return fault('which a JSON number cannot hold exactly', 'put it in quotes if it is text');
  if (/^[+-]?0\d+$/.test(text))
    return fault('which could be decimal, octal or text', 'drop the leading zeros, or put it in quotes');
  return [];
}

export function readDocument(item: LocatedNode, kind: Kind, origin: DocumentLocation): Document | Fault[] {
  const header = headerFault(item, kind);
  if (header) return [header];
  const { validate } = KINDS[kind];
  const value: unknown = valueOf(item);
  if (!validate(value)) retype(value as Holder, item, validate.errors ?? [], validate);
  const numbers = numberFaults(value, item, []);
  if (!validate(value)) return [...faultsOf(validate.errors ?? []), ...numbers];
  const faults = [...numbers, ...normalise(value, origin)];
  return faults.length > 0 ? faults : value;
}
