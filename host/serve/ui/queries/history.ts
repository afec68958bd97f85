// What the station did: each pass that changed its outcome, and each operator action.
import { type EarlierPasses, Log, type PassEvent } from '../../../../reconciler/ledger/log.js';
import { summarizeAction } from '../../../../reconciler/report/summary.js';
import { Records } from '../../../../station/invoke/records.js';
import type { Store } from '../../../../station/store/store.js';

const ENTRIES_SHOWN = 20;
const CHANGES_SHOWN = 20;

export type HistoryEntry = { sequence: number; at: string } & (
  | { kind: 'operator'; summary: string; /** The call that was cancelled or undone. */ call: string | undefined }
  | (PassEvent & {
      change_count: number;
      earlier: EarlierPasses;
    })
);

/** Newest first. Within a pass, what was refused comes first. */
export function history(
  store: Store,
  before = Number.MAX_SAFE_INTEGER,
): { entries: HistoryEntry[]; has_older: boolean } {
  const [found, records] = [new Log(store).before(before, ENTRIES_SHOWN + 1), new Records(store)];
  const entries = found.slice(0, ENTRIES_SHOWN).map(({ sequence, event, earlier }): HistoryEntry => {
    if (event.kind === 'operator') {
      const call =
        ['undo', 'cancel'].includes(event.lever) && event.target !== null && records.has(event.target)
          ? event.target
          : undefined;
      return { sequence, at: event.at, kind: event.kind, summary: summarizeAction(event), call };
    }
    const changes = event.changes.toSorted((a, b) => Number(a.outcome === 'applied') - Number(b.outcome === 'applied'));
    return {
      ...event,
      sequence,
      earlier,
      problems: event.problems.slice(0, CHANGES_SHOWN),
      changes: changes.slice(0, CHANGES_SHOWN),
      change_count: changes.length,
    };
  });
  return { entries, has_older: found.length > entries.length };
}
