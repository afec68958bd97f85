// `station gc`, and what the daemon does by itself: collects by age, then by size. Inputs and outputs go before records.
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Retention } from '../../../schemas/documents.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Store } from '../../../station/store/store.js';
import type { Owner } from '../owner.js';
import { DATA_SIZES, type Measure, RECORD_SIZES } from './garbage.js';
import { type Cutoffs, type Removed, Sweeper } from './sweep.js';

export type Keep = Omit<Retention, 'max_mib'> & Partial<Pick<Retention, 'max_mib'>>;

const [DAY_MS, MIB] = [86_400_000, 2 ** 20];

/** Shares of `max_mib`: what a collection aims for, and the newest data and records that it leaves, whatever else is too large. */
const SHARE = { aim: 0.9, data: 0.1, records: 0.5 };

/** Sizes are estimates, so one round may not free enough. */
const ROUNDS = 4;

/** Some calls or runs that ended one after the other: their size, and when the last ended. */
interface Page {
  size: number;
  at: string;
}

async function pagesOf(store: Store, { table, bytes, ended, where }: Measure): Promise<Page[]> {
  const sql = `SELECT rowid, ${bytes} AS size, ${ended} AS at FROM ${table}
    WHERE rowid < ? AND ${where} ORDER BY rowid DESC LIMIT ${LIMITS.batch_rows}`;
  const pages: Page[] = [];
  for (let before = Number.MAX_SAFE_INTEGER; ; await yieldToEventLoop()) {
    const rows = store.rows<Page & { rowid: number }>(sql, before);
    if (rows.length === 0) return pages;
    for (const { rowid, size, at } of rows) {
      const page = pages.at(-1);
      if (page && page.size + size <= LIMITS.gc_step_bytes) page.size += size;
      else pages.push({ size, at });
      before = rowid;
    }
  }
}

/** The time up to which calls and runs must go so that `excess` is freed, while the newest `least` bytes stay. */
async function cutoffFor(
  store: Store,
  measures: Measure[],
  excess: number,
  least: number,
): Promise<string | undefined> {
  const pages = (await Promise.all(measures.map((measure) => pagesOf(store, measure)))).flat();
  let room = Math.max(pages.reduce((sum, { size }) => sum + size, 0) - excess, least);
  return pages.sort((one, other) => (one.at > other.at ? -1 : 1)).find(({ size }) => (room -= size) < 0)?.at;
}

async function fitInto(store: Store, sweeper: Sweeper, byAge: Cutoffs, most: number): Promise<void> {
  if (store.usedBytes() <= most) return;
  const excess = (): number => store.usedBytes() - most * SHARE.aim;
  // Git has these artifacts too, so nothing is lost with them.
  const cutoffs = { ...byAge, artifact_cutoff: '9999' };
  await sweeper.sweep(cutoffs);
  for (let round = 0; round < ROUNDS && excess() > 0; round++) {
    const cutoff = await cutoffFor(store, DATA_SIZES, excess(), most * SHARE.data);
    if (!cutoff) break;
    await sweeper.sweep(Object.assign(cutoffs, { data_cutoff: cutoff }));
  }
  if (store.usedBytes() <= most) return;
  const cutoff = await cutoffFor(store, RECORD_SIZES, excess(), most * SHARE.records);
  if (cutoff) await sweeper.sweep({ ...cutoffs, record_cutoff: cutoff });
}

/** Ages count back from `now`, and `share` is that of the disk's reserve. A dry run goes by age alone, since it cannot see how much each step would free. */
export async function collect(
  owner: Owner,
  { data_days, record_days, max_mib }: Keep,
  { dry_run, now, share, signal }: { dry_run: boolean; now: number; share: number; signal: AbortSignal },
): Promise<Removed> {
  const { store } = owner.station;
  const ago = (days: number): string => new Date(now - days * DAY_MS).toISOString();
  const data_cutoff = ago(Math.min(data_days, record_days));
  const cutoffs = { record_cutoff: ago(record_days), data_cutoff, artifact_cutoff: data_cutoff };
  const sweeper = new Sweeper(owner, dry_run, signal);
  const byAge = (): Promise<void> => sweeper.sweep(cutoffs).then(() => sweeper.removeCredentials(ago(0), data_cutoff));
  if (dry_run) return byAge().then(() => sweeper.removed);

  let tries = 0;
  const work = async (): Promise<void> => {
    await byAge();
    if (max_mib !== undefined) await fitInto(store, sweeper, cutoffs, max_mib * MIB);
  };
  // Overwriting a large value takes as much room in the log as the value has, which a full disk lacks.
  const attempt = (): Promise<void> =>
    (tries++ === 0 ? store.overwritingFreed(work) : work()).then(() => store.shrink());
  await owner.collecting.run(() => owner.reserve.spendOn(attempt, share));
  owner.faults.check();
  return sweeper.removed;
}
