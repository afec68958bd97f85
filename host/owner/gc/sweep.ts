// Removes garbage in short transactions. Calls and passes go on meanwhile, so each statement checks its condition again.
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { steadyNow } from '../../../schemas/clock.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Station } from '../../../station/station.js';
import type { Passes } from '../passes.js';
import { ARTIFACT_GARBAGE, FILE_GARBAGE, type Garbage, RECORD_GARBAGE } from './garbage.js';

/** What ended, or was installed, at or before these times is old. */
export interface Cutoffs {
  record_cutoff: string;
  data_cutoff: string;
  artifact_cutoff: string;
}

export type Removed = Record<string, { count: number; bytes: number }>;

const WITH_TERMS =
  'WITH terms (record_cutoff, data_cutoff, artifact_cutoff, probation_cutoff, leased) AS (VALUES (?, ?, ?, ?, ?))';

export class Sweeper {
  readonly removed: Removed = {};

  constructor(
    private readonly deps: { station: Station; passes: Passes },
    private readonly dryRun: boolean,
    private readonly signal: AbortSignal,
  ) {}

  async sweep(cutoffs: Cutoffs): Promise<void> {
    const { station, passes } = this.deps;
    const each = async (kinds: Record<string, Garbage>): Promise<void> => {
      for (const [kind, garbage] of Object.entries(kinds)) await this.#remove(kind, garbage, cutoffs);
    };
    if (!this.dryRun) station.records.forgetUpTo(cutoffs.record_cutoff);
    await each(RECORD_GARBAGE);
    // A pass stores artifacts, and an import files, before any row refers to them. No pass waits for the other kinds.
    await passes.between(() => each(ARTIFACT_GARBAGE));
    await station.allocations.storing.run(() => each(FILE_GARBAGE));
  }

  /** They lie outside the database, so its size does not make them go early. */
  removeCredentials(now: string, cutoff: string): void {
    const count = this.deps.station.credentials.collect(now, cutoff, this.dryRun);
    if (count > 0) this.removed['credentials'] = { count, bytes: 0 };
  }

  async #remove(kind: string, { table, key, bytes, where, update, partOf }: Garbage, cutoffs: Cutoffs): Promise<void> {
    const { store, leases } = this.deps.station;
    const terms = (): (string | number)[] => [
      cutoffs.record_cutoff,
      cutoffs.data_cutoff,
      cutoffs.artifact_cutoff,
      // Failures that began during a probation can still cause a rollback shortly after it has ended.
      steadyNow() - LIMITS.probation_grace_ms,
      JSON.stringify(leases.all().map(({ manifest }) => manifest.sha256)),
    ];
    const total = (this.removed[partOf ?? kind] ??= { count: 0, bytes: 0 });
    const page = `SELECT DISTINCT ${key} FROM ${table} WHERE ${key} > ? ORDER BY ${key} LIMIT ${LIMITS.batch_rows}`;
    const find = `${WITH_TERMS} SELECT ${key} AS id, sum(${bytes}) AS size FROM ${table}
      WHERE ${key} > ? AND ${key} <= ? AND ${where} GROUP BY ${key}`;
    const action = update ? `UPDATE ${table} SET ${update}` : `DELETE FROM ${table}`;
    const remove = `${WITH_TERMS} ${action} WHERE ${key} = ? AND ${where}`;
    let first: string | number = key === 'rowid' || key === 'sequence' ? 0 : '';
    for (let last; (last = store.values<string | number>(page, first).at(-1)) !== undefined; first = last) {
      this.signal.throwIfAborted();
      const garbage = store.rows<{ id: string | number; size: number }>(find, ...terms(), first, last);
      const gone: number[] = [];
      await store.inBatches(garbage, ({ id, size }) => {
        if (this.dryRun || store.run(remove, ...terms(), id) > 0) gone.push(size);
      });
      // Only now is it sure that no transaction was undone.
      total.count += partOf ? 0 : gone.length;
      total.bytes += gone.reduce((sum, size) => sum + size, 0);
      await yieldToEventLoop();
    }
  }
}
