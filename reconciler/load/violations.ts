// Says in a user's words what a validator found.
import type { Code } from '../../schemas/errors.js';
import type { Violation } from '../../schemas/generated/validators.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import { suggest } from './suggest.js';

/** A problem that knows its path within a document, but not yet its place in a file. */
export interface Fault {
  code: Code;
  message: string;
  path: string[];
  /** Point at the key, not at its value. */
  part?: 'key';
  hint?: string | undefined;
}

const TYPES: Record<string, string> = {
  string: 'text',
  array: 'a list',
  object: 'a mapping',
  integer: 'a whole number',
  boolean: 'true or false',
  null: 'null',
};

export function pathOf({ instancePath }: Violation): string[] {
  return instancePath
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function nameOf(path: string[]): string {
  const steps = path.map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`));
  return clip(steps.join('').replace(/^\./, ''), 120) || 'the document';
}

export function shown(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return typeof value === 'string' ? JSON.stringify(clip(value, 80)) : `${value as number | boolean}`;
}

export function choiceHint(typed: unknown, choices: string[]): string {
  const near = typeof typed === 'string' ? suggest(typed, choices) : undefined;
  return near ? `did you mean ${near}?` : `use one of: ${choices.join(', ')}`;
}

function keysOf({ parentSchema }: Violation): string[] {
  return Object.keys(parentSchema?.['properties'] as object).filter((key) => key !== '$schema');
}

function typeHint({ data, params }: Violation): string | undefined {
  if (params['type'] !== 'array') return undefined;
  if (data === null) return 'list the items, or write [] for none';
  return typeof data === 'string' ? 'write a list as [first, second]' : undefined;
}

function faultOf(violation: Violation): Fault {
  const { keyword, params, data, parentSchema } = violation;
  const path = pathOf(violation);
  const invalid = (text: string, hint?: string, code: Code = 'value_invalid'): Fault => ({
    code,
    message: `${nameOf(path)} ${text}`,
    path,
    hint,
  });
  const pinHint = [path.at(-1), params['missingProperty']].includes('sha256') ? 'run `station pin`' : undefined;
  switch (keyword) {
    case 'additionalProperties': {
      const key = String(params['additionalProperty']);
      const unknown = invalid(`has the unknown key ${shown(key)}`, choiceHint(key, keysOf(violation)), 'key_unknown');
      return { ...unknown, path: [...path, key], part: 'key' };
    }
    case 'required':
      return invalid(`has no ${String(params['missingProperty'])}`, pinHint, 'key_missing');
    case 'enum':
      return invalid(`cannot be ${shown(data)}`, choiceHint(data, params['allowedValues'] as string[]));
    case 'const':
      return invalid(`must be ${shown(params['allowedValue'])}, but is ${shown(data)}`);
    case 'type': {
      const wanted = [params['type'] as string | string[]].flat().map((type) => TYPES[type]);
      return invalid(`must be ${wanted.join(' or ')}, but is ${shown(data)}`, pinHint ?? typeHint(violation));
    }
    case 'pattern': {
      const form = String(parentSchema?.['description']).replace(/^./, (first) => first.toLowerCase());
      return invalid(`cannot be ${shown(data)}`, pinHint ?? `use ${form.replace(/\.$/, '')}`);
    }
    case 'minItems':
    case 'minLength':
      return invalid('must not be empty');
    case 'maxItems':
      return invalid(`has more than ${count(Number(params['limit']), 'item')}`);
    case 'maxLength':
      return invalid(`is longer than ${count(Number(params['limit']), 'character')}`);
    default:
      return invalid(`${violation.message}, but is ${shown(data)}`);
  }
}

/** Gives one fault for each mistake, so a misspelt key is not also reported as missing. */
export function faultsOf(all: Violation[]): Fault[] {
  // Suggestions take time. Two violations can be one mistake, so twice the file's limit is enough to fill its list.
  const violations = all.slice(0, 2 * (LIMITS.problems_per_file + 1));
  const misspelt = new Set(
    violations
      .filter(({ keyword }) => keyword === 'additionalProperties')
      .map((found) => `${found.instancePath}/${suggest(String(found.params['additionalProperty']), keysOf(found))}`),
  );
  // The violation of an `if` only repeats those of its branch.
  return violations
    .filter(({ keyword, instancePath, params }) =>
      keyword === 'required' ? !misspelt.has(`${instancePath}/${String(params['missingProperty'])}`) : keyword !== 'if',
    )
    .map(faultOf);
}
