// The settings by which a Service gives authority. A running call, and narrowing (R4), keep only what two versions share.
import type { HttpService, Service, ServiceType } from './documents.js';
import { coveredByHosts } from './hosts.js';
import { coveredByPatterns } from './http-paths.js';
import { forCommand, hasOwnList } from './http-rules.js';
import { same } from './json.js';

/** Gives a predicate: does any one entry of `list` allow all that an item does? */
type CoveredBy = (list: string[]) => (item: string) => boolean;

export const listedIn: CoveredBy = (list) => (item) => list.includes(item);

/** A folder under `read` does not cover the paths inside it, since each may be a link that leads out. */
export const ALLOWANCES = [
  { type: 'http', key: 'methods', coveredBy: listedIn },
  { type: 'http', key: 'paths', coveredBy: coveredByPatterns },
  { type: 'toolchain', key: 'read', coveredBy: listedIn },
  { type: 'builder', key: 'plugins', coveredBy: listedIn },
  { type: 'proxy', key: 'hosts', coveredBy: coveredByHosts },
  { type: 'acp', key: 'read', coveredBy: listedIn },
  { type: 'acp', key: 'hosts', coveredBy: coveredByHosts },
  { type: 'acp', key: 'permit', coveredBy: listedIn },
] as const satisfies { type: ServiceType; key: string; coveredBy: CoveredBy }[];

/** Settings that give authority merely by being set. */
const SWITCHES: { type: ServiceType; key: string; off: unknown }[] = [
  { type: 'proxy', key: 'allow_private', off: false },
  { type: 'http', key: 'credential', off: undefined },
];

/** What both `items` and `allowed` allow. It is `items` itself if none of them is lost. */
function narrowList<Item extends string>(items: Item[], allowed: Item[], coveredBy: CoveredBy): Item[] {
  // This runs for each call to a service, and nearly always finds the same list.
  if (same(items, allowed)) return items;
  const isAllowed = coveredBy(allowed);
  const lost = items.filter((item) => !isAllowed(item));
  if (lost.length === 0) return items;
  return [...new Set([...items.filter(isAllowed), ...allowed.filter(coveredBy(lost))])].sort();
}

/** Each command's own lists, where either side has such. Undefined if none of them narrows. `http` has been narrowed itself. */
function narrowCommands(http: HttpService, written: HttpService[]): HttpService['commands'] {
  const sides = [http, ...written];
  const changed = [...new Set(sides.flatMap(({ commands = {} }) => Object.keys(commands)))].flatMap((command) => {
    const [before, given] = [forCommand(http, command), written.map((one) => forCommand(one, command))];
    const methods = narrowList(
      before.methods,
      given.flatMap((one) => one.methods),
      listedIn,
    );
    const paths = sides.some((one) => hasOwnList(one, command, 'paths'))
      ? narrowList(
          before.paths,
          given.flatMap((one) => one.paths),
          coveredByPatterns,
        )
      : before.paths;
    return methods === before.methods && paths === before.paths ? [] : [[command, { methods, paths }] as const];
  });
  return changed.length > 0 ? { ...http.commands, ...Object.fromEntries(changed) } : undefined;
}

/** What both `current` and at least one of `written` allow. It never gains anything. */
export function narrowService(current: Service, written: Service[]): Service {
  if (written.length === 0) return current;
  const read = (service: Service, type: ServiceType, key: string): unknown => Reflect.get(service[type] ?? {}, key);
  let result = current;
  const write = (type: ServiceType, key: string, value: unknown): void => {
    result = { ...result, [type]: { ...result[type], [key]: value } };
  };
  for (const { type, key, off } of SWITCHES)
    if (read(current, type, key) && !written.some((service) => read(service, type, key))) write(type, key, off);
  for (const { type, key, coveredBy } of ALLOWANCES) {
    const [items = [], ...lists] = [current, ...written].map((service) => (read(service, type, key) ?? []) as string[]);
    const left = narrowList(items, lists.flat(), coveredBy);
    if (left !== items) write(type, key, left);
  }
  const writtenHttp = written.flatMap(({ http }) => http ?? []);
  const commands = result.http && narrowCommands(result.http, writtenHttp);
  if (commands) write('http', 'commands', commands);
  return result;
}

/** The origins that only `before` has an http Service for. Such a Service kept their connections from the proxies beside it. */
export function droppedOrigins(before: Service[] = [], after: Service[] = []): string[] {
  const originsOf = (services: Service[]): string[] => services.flatMap(({ http }) => http?.origin ?? []);
  return [...new Set(originsOf(before))].filter((origin) => !originsOf(after).includes(origin));
}
