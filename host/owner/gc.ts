// `station gc`. Each kind of garbage is one SQL condition, which a dry run and a real run share.
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { LEDGER_ARTIFACTS, LEDGER_GARBAGE } from '../../reconciler/ledger/retention.js';
import { LIMITS } from '../../schemas/limits.js';
import { SERVER_LOG_PREFIX } from '../../station/invoke/server-logs.js';
import type { Station } from '../../station/station.js';

export type GcRequest = { dry_run: boolean; keep_days: number };
export type Removed = Record<string, { count: number; bytes: number }>;

interface Garbage {
  table: string;
  /** The column to page by. Rows that share a value are removed, and counted, as one item. */
  key: string;
  bytes: string;
  /** May select from the table `terms`: `cutoff`, `probation_cutoff` and `leased`. */
  where: string;
}

const DAY_MS = 86_400_000;

const WITH_TERMS = 'WITH terms (cutoff, probation_cutoff, leased) AS (VALUES (?, ?, ?))';
const CUTOFF = '(SELECT cutoff FROM terms)';

const UNENDED_RUN = `state IN ('running', 'paused')`;

const OLD_INVOCATION = `state != 'running' AND coalesce(ended_at, started_at) <= ${CUTOFF}`;

/** What a call changed in a live folder is kept as long as the call's record. */
const keptForUndo = (
  side: 'before' | 'after',
): string => `EXISTS (SELECT 1 FROM live_changes JOIN invocations ON id = invocation
  WHERE ${side}_sha256 = contents.sha256 AND NOT (${OLD_INVOCATION}))`;

const NEEDED_ARTIFACTS = `
  SELECT sha256 FROM generations JOIN serving USING (plugin, generation)
  UNION SELECT sha256 FROM generations JOIN predecessors USING (plugin, generation)
  UNION SELECT sha256 FROM generations WHERE installed_at > ${CUTOFF}
  UNION ${LEDGER_ARTIFACTS}
  UNION SELECT value ->> '$.manifest.sha256' FROM runs, json_each(guests) WHERE ${UNENDED_RUN}
  UNION SELECT value FROM terms, json_each(leased)`;

const GARBAGE: Record<string, Garbage> = {
  invocations: {
    table: 'invocations',
    key: 'rowid',
    bytes: 'octet_length(input) + coalesce(octet_length(output), 0)',
    where: OLD_INVOCATION,
  },
  runs: {
    table: 'runs',
    key: 'rowid',
    bytes: '(SELECT total(octet_length(event)) FROM run_events WHERE run = runs.id)',
    where: `NOT ${UNENDED_RUN} AND (SELECT max(event ->> 'at') FROM run_events WHERE run = runs.id) <= ${CUTOFF}`,
  },
  server_logs: {
    table: 'settings',
    key: 'name',
    bytes: 'octet_length(value)',
    where: `name GLOB '${SERVER_LOG_PREFIX}*' AND value ->> 'at' <= ${CUTOFF}`,
  },
  ...LEDGER_GARBAGE,
  artifacts: {
    table: 'artifacts',
    key: 'sha256',
    bytes: 'length(bytes)',
    where: `sha256 NOT IN (SELECT sha256 FROM (${NEEDED_ARTIFACTS}) WHERE sha256 IS NOT NULL)`,
  },
  bases: {
    table: 'base_files',
    key: 'base',
    bytes: 'octet_length(path)',
    where: 'base NOT IN (SELECT base FROM allocations)',
  },
  contents: {
    table: 'contents',
    key: 'sha256',
    bytes: 'length(bytes)',
    where: `NOT EXISTS (SELECT 1 FROM base_files JOIN allocations USING (base) WHERE base_files.sha256 = contents.sha256)
      AND NOT ${keptForUndo('before')} AND NOT ${keptForUndo('after')}`,
  },
};

/** Call it between passes. Plugin calls continue meanwhile, so each DELETE checks its condition again. */
export async function collect({ store, leases }: Station, { dry_run, keep_days }: GcRequest): Promise<Removed> {
  const now = Date.now();
  const params = (): [string, number, string] => [
    new Date(now - keep_days * DAY_MS).toISOString(),
    // Failures that began during a probation can still cause a rollback shortly after it has ended.
    now - LIMITS.probation_grace_ms,
    JSON.stringify(leases.all().map(({ manifest }) => manifest.sha256)),
  ];

  const removed: Removed = {};
  for (const [kind, { table, key, bytes, where }] of Object.entries(GARBAGE)) {
    const total = (removed[kind] = { count: 0, bytes: 0 });
    const page = `SELECT DISTINCT ${key} FROM ${table} WHERE ${key} > ? ORDER BY ${key} LIMIT ${LIMITS.batch_rows}`;
    const find = `${WITH_TERMS} SELECT ${key} AS id, sum(${bytes}) AS size FROM ${table}
      WHERE ${key} > ? AND ${key} <= ? AND ${where} GROUP BY ${key}`;
    const remove = `${WITH_TERMS} DELETE FROM ${table} WHERE ${key} = ? AND ${where}`;
    let first: string | number = key === 'rowid' || key === 'sequence' ? 0 : '';
    for (let last; (last = store.values<string | number>(page, first).at(-1)) !== undefined; first = last) {
      const garbage = store.rows<{ id: string | number; size: number }>(find, ...params(), first, last);
      await store.inBatches(garbage, ({ id, size }) => {
        if (!dry_run && store.run(remove, ...params(), id) === 0) return;
        total.count++;
        total.bytes += size;
      });
      await yieldToEventLoop();
    }
  }
  if (!dry_run) await store.shrink();
  return removed;
}
