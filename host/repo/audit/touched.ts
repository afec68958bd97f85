// Who called some artifacts on a station, and which files and hosts those calls touched.
import type { Grant } from '../../../schemas/documents.js';
import { type EffectRecord, wasRefused } from '../../../station/invoke/effects.js';
import { Records } from '../../../station/invoke/records.js';
import type { Store } from '../../../station/store/store.js';
import { serviceUseOf } from '../../home/usage.js';

export interface Touched {
  /** Calls before this time may have no record. */
  records_from: string | null;
  callers: { caller: string; plugin: string; calls: number; first: string; last: string }[];
  files: (Pick<EffectRecord, 'kind' | 'outcome'> & {
    workspace: string;
    path: string;
    to: string | null;
    calls: number;
  })[];
  /** A Service that names no one host, such as a toolchain, stands here by its id. */
  hosts: { host: string; refused: boolean; uses: number }[];
}

const OF_DIGESTS = 'sha256 IN (SELECT value FROM json_each(?))';

function hostsOf(store: Store, digests: string): Touched['hosts'] {
  const sql = `SELECT target, outcome, count(*) AS uses, (SELECT grant FROM policies WHERE plugin = call.plugin AND revision = policy_revision) AS grant
    FROM invocations AS call JOIN effects ON invocation = id WHERE ${OF_DIGESTS} AND kind = 'call' GROUP BY plugin, policy_revision, target, outcome`;
  const reached = store
    .rows<Pick<EffectRecord, 'target' | 'outcome'> & { uses: number; grant: string | null }>(sql, digests)
    .flatMap((row) => {
      const { service, host } = serviceUseOf(row.target);
      const { http, model, acp } =
        (JSON.parse(row.grant ?? '{}') as Partial<Grant>).service_documents?.find(({ id }) => id === service) ?? {};
      const places = acp?.hosts ?? [host ?? http?.origin ?? model?.base_url ?? `the service ${service}`];
      return service === 'client' && !http
        ? []
        : places.map((place) => ({ host: place, refused: wasRefused(row.outcome), uses: row.uses }));
    });
  const totals = new Map<string, Touched['hosts'][number]>();
  for (const one of reached) {
    const key = `${one.refused} ${one.host}`;
    totals.set(key, { ...one, uses: one.uses + (totals.get(key)?.uses ?? 0) });
  }
  return [...totals.keys()].sort().flatMap((key) => totals.get(key) ?? []);
}

export function touchedBy(store: Store, digests: string[]): Touched {
  const listed = JSON.stringify(digests);
  return {
    records_from: new Records(store).wholeFrom.get() ?? null,
    callers: store.rows(
      `SELECT caller, plugin, count(*) AS calls, min(started_at) AS first, max(started_at) AS last
        FROM invocations WHERE ${OF_DIGESTS} GROUP BY caller, plugin`,
      listed,
    ),
    files: store.rows(
      `SELECT allocation AS workspace, target AS path, destination AS "to", kind, outcome, count(DISTINCT id) AS calls
        FROM invocations JOIN effects ON invocation = id WHERE ${OF_DIGESTS} AND kind != 'call' GROUP BY 1, 2, 3, 4, 5`,
      listed,
    ),
    hosts: hostsOf(store, listed),
  };
}
