// What the records of calls show that plugins have used and touched.
import type { Grant, Manifest } from '../../schemas/documents.js';
import { type EffectRecord, wasRefused } from '../../station/invoke/effects.js';
import type { Store } from '../../station/store/store.js';

/** A recorded effect of the kind `call`, in its parts. An attempt that no Service allowed has no `service`. */
export interface ServiceUse {
  service?: string;
  /** As HOST:PORT, a name that was looked up, or an origin. */
  host?: string;
  method?: string;
  path?: string;
}

export function serviceUseOf(target: string): ServiceUse {
  const [first = '', second, third] = target.replace(/ \((kept open|redirect)\)$/, '').split(/(?<=^\S+(?: \S+)?) /);
  if (['DNS', 'CONNECT', 'UDP'].includes(first)) return { host: second };
  if (first.includes('://')) return { host: first };
  if (second === 'CONNECT') return { service: first, host: third };
  return third?.startsWith('/') ? { service: first, method: second, path: third } : { service: first };
}

export interface Usage {
  /** Those that callers have called, as opposed to the station's own smoke tests and health probes. */
  commands: Set<string>;
  /** The kinds of effect on files. */
  files: Set<string>;
  services: ServiceUse[];
}

const OF_SERVING = '(plugin, generation) IN (SELECT plugin, generation FROM serving)';

export function hasSmokeRecord(store: Store, plugin: string): boolean {
  return (
    store.row(`SELECT 1 FROM invocations WHERE caller = 'gate' AND +plugin = ? AND ${OF_SERVING}`, plugin) !== undefined
  );
}

/** Of all calls that ended at `since` or later, and of each serving generation's smoke test, which the next version must pass too. What was refused was not used. */
export function usageSince(store: Store, since: string): Map<string, Usage> {
  const sql = `SELECT DISTINCT plugin, iif(caller IN ('gate', 'health'), NULL, command) AS command, kind, iif(kind = 'call', target, NULL) AS target, outcome
    FROM invocations LEFT JOIN effects ON invocation = id WHERE iif(caller = 'gate', ${OF_SERVING}, coalesce(ended_at, ':') >= ?)`;
  const usage = new Map<string, Usage>();
  for (const { plugin, command, kind, target, outcome } of store.rows<
    { plugin: string; command: string | null } & Partial<EffectRecord>
  >(sql, since)) {
    const own = usage.get(plugin) ?? { commands: new Set(), files: new Set(), services: [] };
    usage.set(plugin, own);
    if (command) own.commands.add(command);
    if (!kind || !outcome || wasRefused(outcome)) continue;
    if (target) own.services.push(serviceUseOf(target));
    else own.files.add(kind);
  }
  return usage;
}

/** The documents under which the plugin served at `time`, if it did. */
export function servedAt(store: Store, plugin: string, time: string): { manifest: Manifest; grant: Grant } | undefined {
  const latest = (column: string, table: string, made: string): string =>
    `SELECT ${column} FROM ${table} WHERE plugin = ? AND ${made} <= ? ORDER BY ${made} DESC LIMIT 1`;
  const [manifest] = store.parsed<Manifest>(latest('manifest', 'generations', 'installed_at'), plugin, time);
  const [grant] = store.parsed<Grant>(latest('grant', 'policies', 'made_at'), plugin, time);
  return manifest && grant && !grant.disabled ? { manifest, grant } : undefined;
}
