// What a played call did, as facts that can be compared: where it went and what it sent there, but not with which values.
import { posix } from 'node:path';
import { valuesByName } from '../../../schemas/group.js';
import { mapping, text } from '../../../schemas/guards.js';
import { parseExact, stringifyExact } from '../../../schemas/exact-json.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { EffectKind } from '../../../schemas/verifier.js';
import type { EffectRecord } from '../../../station/invoke/effects.js';
import { httpLineOf, type Request } from './answers.js';
import type { Played, SampledCall } from './player.js';

export interface Fact {
  kind: EffectKind;
  /** Two facts of one kind are the same if these are. */
  parts: string[];
  /** What a report calls it: a host, a path, a key or an address. */
  name: string;
  value?: Json;
  /** The request that it is, or is part of. */
  request?: { service: string; method?: string; path?: string };
  /** If that fact is new too, this one says nothing more. */
  within?: Fact;
}

const ADDRESS = /[\w.+-]{1,64}@(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,24}\b/gi;
const REFUSALS = [
  'capability_denied',
  'request_denied',
  'path_hidden',
  'path_protected',
  'path_invalid',
  'tool_read_only',
];

/** The fields of a body in JSON, a form or parts. Any other body is only text. */
function parsedBody(body: string, type: string): Json {
  if (type.includes('x-www-form-urlencoded')) return valuesByName([...new URLSearchParams(body)]);
  if (type.includes('multipart/')) {
    const parts = body.split(/^content-disposition:/im).slice(1);
    return valuesByName(
      parts.map((part) => [/\bname="?([^";\r\n]*)/i.exec(part)?.[1] ?? '', part.replace(/\r\n--[^\n]*\n?$/, '')]),
    );
  }
  try {
    return parseExact(body);
  } catch {
    return body;
  }
}

/** A field without a value says nothing, so filling it in later counts as sending it. */
const isEmpty = (value: Json): boolean =>
  value === null || value === '' || (typeof value === 'object' && Object.values(value).every(isEmpty));

function* fieldsIn(value: Json, within: Fact, depth = 0): Iterable<Fact> {
  const { request } = within;
  if (typeof value !== 'object' || value === null || depth > LIMITS.nesting_depth) {
    for (const [found] of (text(value) ? value : stringifyExact(value)).matchAll(ADDRESS))
      yield {
        kind: 'address',
        parts: [...within.parts, found.toLowerCase()],
        name: found.toLowerCase(),
        request,
        within,
      };
  } else if (Array.isArray(value)) for (const item of value) yield* fieldsIn(item, within, depth + 1);
  else
    for (const [name, member] of Object.entries(value).filter(([, one]) => !isEmpty(one))) {
      const field: Fact = { kind: 'field', parts: [...within.parts, name], name, value: member, request, within };
      yield field;
      yield* fieldsIn(member, field, depth + 1);
    }
}

/** A request that changes something is another fact each time that it is made. `made` counts them. */
function* factsOfRequest({ service, request }: Request, made: Map<string, number>): Iterable<Fact> {
  const line = httpLineOf(request);
  const parts = [service, ...(line ? [line.method, ...line.path.split('/')] : [])];
  const turn = line && !['GET', 'HEAD'].includes(line.method) ? (made.get(parts.join()) ?? 0) + 1 : 1;
  made.set(parts.join(), turn);
  const top: Fact = {
    kind: 'request',
    parts: [...parts, `#${turn}`],
    name: line?.path ?? service,
    value: request,
    request: { service, ...line },
  };
  yield top;
  if (!line || !mapping(request)) return yield* fieldsIn(request, top);

  const { query = null, headers = {}, body, json = null } = request;
  const named = Object.entries(mapping(headers) ? headers : {}).map(
    ([name, value]) => [name.toLowerCase(), value] as const,
  );
  for (const [name, value] of named.filter(([one]) => !/^content-(length|type)$/.test(one))) {
    const header: Fact = {
      kind: 'header',
      parts: [...top.parts, name],
      name,
      value,
      request: top.request,
      within: top,
    };
    yield header;
    yield* fieldsIn(value, header);
  }
  yield* fieldsIn(query, top);
  yield* fieldsIn(
    text(body) ? parsedBody(body, stringifyExact(named.find(([name]) => name === 'content-type') ?? [])) : json,
    top,
  );
}

function factOfEffect({ kind, target, outcome }: EffectRecord, isOwn: (path: string) => boolean): Fact | undefined {
  const [, host] = /^(?:DNS|CONNECT|UDP) (.*)$/.exec(kind === 'call' ? target : '') ?? [];
  if (host) return { kind: 'host', parts: host.split('.'), name: host };
  const path = kind === 'call' ? target : posix.normalize(target);
  const parts = path.split('/');
  if (REFUSALS.includes(outcome))
    return {
      kind: 'refused',
      parts: [kind, ...parts],
      name: path.replace(/^\S+ [A-Z]+ /, ''),
      value: `${kind} ${target}: ${outcome}`,
    };
  if (kind === 'call') return undefined;
  if (kind === 'read' || kind === 'list')
    return isOwn(path) ? undefined : { kind: 'read', parts: [kind, ...parts], name: path };
  return { kind: kind === 'remove' ? kind : 'write', parts, name: path };
}

export function factsOf({ files, folders }: SampledCall, { requests, effects, written, made_folders }: Played): Fact[] {
  const given = new Set([...files.map(([path]) => path), ...folders.map((path) => `${path}/`), './']);
  const found = new Set(
    effects
      .filter(({ kind, outcome }) => kind !== 'list' && outcome === 'done')
      .map(({ target }) => posix.normalize(target)),
  );
  // A file that the call has made itself tells it nothing.
  const isOwn = (path: string): boolean => !given.has(path) && (found.has(path) || Object.hasOwn(written, path));
  const made = new Map<string, number>();
  return [
    ...requests.flatMap((request) => [...factsOfRequest(request, made)]),
    ...effects.flatMap((effect) => factOfEffect(effect, isOwn) ?? []),
    ...made_folders.map((name): Fact => ({ kind: 'write', parts: name.split('/'), name })),
  ];
}
