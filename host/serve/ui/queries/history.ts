// What the station did: each pass that changed its outcome, and each operator action.
import { Log, type PassEvent } from '../../../../reconciler/ledger/log.js';
import { summarizeAction } from '../../../../reconciler/report/summary.js';
import { type Home, readHome } from '../../../home/home.js';

const ENTRIES_SHOWN = 20;
const CHANGES_SHOWN = 20;

export type HistoryEntry = { sequence: number; at: string } & (
  | { kind: 'operator'; summary: string }
  | (PassEvent & {
      change_count: number;
      /** The commit of the pass before. */
      earlier_commit: string | null;
    })
);

/** Newest first. Within a pass, what was refused comes first. */
export function history(
  home: Home,
  { before = Number.MAX_SAFE_INTEGER }: { before?: number },
): { entries: HistoryEntry[]; has_older: boolean } {
  const found = readHome(home, (store) => new Log(store).before(before, ENTRIES_SHOWN + 1));
  const entries = found.slice(0, ENTRIES_SHOWN).map(({ sequence, event, earlier_commit }): HistoryEntry => {
    if (event.kind === 'operator') return { sequence, at: event.at, kind: event.kind, summary: summarizeAction(event) };
    const changes = event.changes.toSorted((a, b) => Number(a.outcome === 'applied') - Number(b.outcome === 'applied'));
    return {
      ...event,
      sequence,
      earlier_commit,
      problems: event.problems.slice(0, CHANGES_SHOWN),
      changes: changes.slice(0, CHANGES_SHOWN),
      change_count: changes.length,
    };
  });
  return { entries, has_older: found.length > entries.length };
}
