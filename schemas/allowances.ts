// The lists by which a Service allows things. Each is authority, so what one loses is taken away at once (R4).
import type { Service, ServiceType } from './documents.js';

/** Whether all that `item` allows is also allowed by `by`. */
type Covers = (by: string, item: string) => boolean;

const equal: Covers = (by, item) => by === item;

const folderCovers: Covers = (by, item) => `${item}/`.startsWith(by.endsWith('/') ? by : `${by}/`);

const patternCovers: Covers = (by, item) => {
  const [wide, narrow] = [by.split('/'), item.split('/')];
  const open = wide.at(-1) === '**';
  const fixed = open ? wide.slice(0, -1) : wide;
  const fits = (part: string, index: number): boolean =>
    part === narrow[index] || (part === '*' && !['', '**', undefined].includes(narrow[index]));
  return fixed.every(fits) && (open ? narrow.length > fixed.length : narrow.length === fixed.length);
};

const ALLOWANCES: { type: ServiceType; key: string; covers: Covers }[] = [
  { type: 'http', key: 'methods', covers: equal },
  { type: 'http', key: 'paths', covers: patternCovers },
  { type: 'toolchain', key: 'read', covers: folderCovers },
  { type: 'builder', key: 'plugins', covers: equal },
  { type: 'proxy', key: 'hosts', covers: equal },
  { type: 'acp', key: 'read', covers: folderCovers },
  { type: 'acp', key: 'hosts', covers: equal },
  { type: 'acp', key: 'permit', covers: equal },
];

/** `service` with each of its lists changed. `listOf` reads the same list of another Service. */
export function mapAllowances(
  service: Service,
  change: (items: string[], listOf: (other: Service | undefined) => string[] | undefined, covers: Covers) => string[],
): Service {
  return ALLOWANCES.reduce((result, { type, key, covers }) => {
    const listOf = (other: Service | undefined): string[] | undefined =>
      Reflect.get(other?.[type] ?? {}, key) as string[] | undefined;
    const items = listOf(result);
    return items ? { ...result, [type]: { ...result[type], [key]: change(items, listOf, covers) } } : result;
  }, service);
}

/** What both `current` and at least one of `written` allow. It never gains anything. */
export function narrowedService(current: Service, written: Service[]): Service {
  if (written.length === 0) return current;
  const { proxy } = current;
  const closed = proxy?.allow_private && !written.some((service) => service.proxy?.allow_private);
  return mapAllowances(
    closed ? { ...current, proxy: { ...proxy, allow_private: false } } : current,
    (items, listOf, covers) => {
      const allowed = written.flatMap((service) => listOf(service) ?? []);
      const lost = items.filter((item) => !allowed.some((by) => covers(by, item)));
      const partsLeft = allowed.filter((part) => lost.some((item) => covers(item, part)));
      return lost.length === 0
        ? items
        : [...new Set([...items.filter((item) => !lost.includes(item)), ...partsLeft])].sort();
    },
  );
}
